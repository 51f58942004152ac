package server

import (
	"context"
	"errors"

	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/config"
)

// A reloader prepares one feature for a new configuration, and changes nothing.
// Once every reloader has succeeded, their apply functions are called in order.
type reloader func(ctx context.Context, cfg *config.Config) (apply func(), err error)

// applyNowAndOnReload applies the present configuration through prepare, and each later one too.
func (s *server) applyNowAndOnReload(ctx context.Context, prepare reloader) error {
	apply, err := prepare(ctx, s.cfg)
	if err != nil {
		return err
	}
	apply()
	s.reloaders = append(s.reloaders, prepare)
	return nil
}

// reload applies all that can change in a running server or, after an error, none of it.
func (s *server) reload(ctx context.Context) (adminapi.Reloaded, error) {
	s.reloading.Lock()
	defer s.reloading.Unlock()
	cfg, err := s.load()
	if err == nil {
		err = s.apply(ctx, cfg)
	}
	if err != nil {
		s.reloadFailure.Store(new(err.Error()))
		s.log.ErrorContext(ctx, "reload failed, and changed nothing", "error", err)
		return adminapi.Reloaded{}, err
	}
	s.reloadFailure.Store(nil)
	done := adminapi.Reloaded{Sources: len(cfg.Sources), Destinations: len(cfg.Delivery.Destinations), NeedsRestart: s.cfg.NeedsRestartFor(cfg)}
	s.log.InfoContext(ctx, "reloaded keys, certificates, sources and destinations", "sources", done.Sources, "named_destinations", done.Destinations)
	if len(done.NeedsRestart) > 0 {
		s.log.WarnContext(ctx, "some changed settings need a restart", "settings", done.NeedsRestart)
	}
	return done, nil
}

func (s *server) apply(ctx context.Context, cfg *config.Config) error {
	changes, errs := make([]func(), len(s.reloaders)), make([]error, len(s.reloaders))
	for i, prepare := range s.reloaders {
		changes[i], errs[i] = prepare(ctx, cfg)
	}
	if err := errors.Join(errs...); err != nil {
		return err
	}
	for _, apply := range changes {
		apply()
	}
	return nil
}
