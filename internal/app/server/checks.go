package server

import (
	"context"
	"time"

	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/paymentcheck"
)

// Checks follow the lease setting within these bounds. A lapse costs only a repeated
// query, so recovery can be quick.
const (
	minCheckLease = time.Second
	maxCheckLease = 10 * time.Second
)

func (s *server) setUpChecks(context.Context) (err error) {
	options := paymentcheck.Options{Lease: min(max(s.cfg.Lease.Duration, minCheckLease), maxCheckLease), Logger: s.log}
	if s.cfg.Store == "" { // Otherwise the data folder may be read-only.
		options.TempDir = string(s.cfg.Data)
	}
	s.checks, err = paymentcheck.New(s.store, s.events, s.inbox, options)
	if err != nil {
		return err
	}
	s.workers = append(s.workers, s.checks.Run)
	return nil
}

// markNoticesOnly sets that option on the sources that are delivered in the original format.
func (s *server) markNoticesOnly(sources map[string]inbox.Source, original []string) {
	warned := false
	for _, name := range original {
		source := sources[name]
		source.NoticesOnly = true
		sources[name] = source
		if !warned && source.Provider.Profile().Checks.Querier != nil {
			s.log.Warn("a source in the original format cannot expect orders, and its statements are only reported: a query has no notice to deliver", "source", name)
			warned = true
		}
	}
}
