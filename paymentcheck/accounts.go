package paymentcheck

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
)

const (
	defaultQueryAfter = 5 * time.Second
	defaultQueryRate  = 50
)

// served is the sources that have any checks. It never changes: a reload replaces it.
type served struct {
	sources  map[string]*source
	accounts map[string]*account
}

// An account is one merchant at one provider. Records belong to accounts, so they
// outlast the renaming of a source, and serve every source of the merchant.
type account struct {
	id      string
	sources []string
	// caller is the first of its sources that has a key for the API, or nil.
	caller *source
	// noticesOnly is [inbox.Source.NoticesOnly] for any of its sources.
	noticesOnly bool
	// keyedAt is when this node first saw it with a key.
	keyedAt time.Time
}

type source struct {
	inbox.Checks
	name    string
	account *account
}

func newServed(sources map[string]inbox.Source, earlier *served) *served {
	s := &served{sources: map[string]*source{}, accounts: map[string]*account{}}
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		checks := sources[name].Provider.Profile().Checks
		hasKey := checks.Querier != nil || checks.Downloader != nil || checks.Lister != nil
		if !hasKey && checks.Reader == nil {
			continue
		}
		o := &checks.Options
		o.QueryAfter, o.QueryRate = cmp.Or(o.QueryAfter, defaultQueryAfter), cmp.Or(o.QueryRate, defaultQueryRate)
		o.Statements = cmp.Or(o.Statements, inbox.RecoverStatements)

		id := cmp.Or(checks.Account, "source:"+name)
		a := cmp.Or(s.accounts[id], &account{id: id})
		src := &source{Checks: checks, name: name, account: a}
		a.sources, a.noticesOnly = append(a.sources, name), a.noticesOnly || sources[name].NoticesOnly
		if hasKey && a.caller == nil {
			a.caller, a.keyedAt = src, time.Now()
			if earlier != nil && earlier.accounts[id] != nil {
				a.keyedAt = cmp.Or(earlier.accounts[id].keyedAt, a.keyedAt)
			}
		}
		s.sources[name], s.accounts[id] = src, a
	}
	return s
}

func (c *Checker) source(name string) (*source, error) {
	src := c.served.Load().sources[name]
	if src == nil {
		return nil, invalid("this node has no WeChat Pay or Alipay source named %.70q", name)
	}
	return src, nil
}

// querier returns the source through which to query for an account: the named one
// if it can, or else any. It returns nil if none can, or if the account is noticesOnly.
func (c *Checker) querier(a *account, name string) *source {
	for _, src := range []*source{c.served.Load().sources[name], a.caller} {
		if src != nil && src.account.id == a.id && src.Querier != nil && !a.noticesOnly {
			return src
		}
	}
	return nil
}

// inUseSince returns the time before which an account's payments were booked in some
// other way. Providers give times in whole seconds, so it is one too.
func (c *Checker) inUseSince(ctx context.Context, a *account) (time.Time, error) {
	if a.caller != nil && !a.caller.Options.InUseSince.IsZero() {
		return a.caller.Options.InUseSince, nil
	}
	stored, err := c.store.Get(ctx, schedulePrefix+a.id)
	if err != nil {
		return time.Time{}, err
	}
	s, err := decodeSchedule(stored)
	if err != nil {
		return time.Time{}, err
	}
	since := cmp.Or(s.keyedAt, a.keyedAt, stored.Now)
	for _, name := range a.sources {
		first, err := c.queue.List(ctx, event.Filter{Source: name, ByTimestamp: true, OldestFirst: true, Brief: true, Limit: 1})
		if err != nil {
			return time.Time{}, err
		}
		if len(first.Entries) > 0 && first.Entries[0].Received.Before(since) {
			since = first.Entries[0].Received
		}
	}
	return since.Truncate(time.Second), nil
}
