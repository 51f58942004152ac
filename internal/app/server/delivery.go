package server

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/config"
)

const (
	eventSecretName = "event-secret"
	// Deliveries follow the lease setting within these bounds. A lapse costs only a
	// repeat, so recovery can be quick; but a claim must outlast a few store calls.
	minEventLease = time.Second
	maxEventLease = 5 * time.Second
)

func (s *server) setUpDelivery(ctx context.Context) error {
	options, generatedSecret, err := s.queueOptions(ctx, s.cfg)
	if err != nil {
		return err
	}
	s.events, err = event.NewQueue(s.store, options)
	if err != nil {
		return s.cfg.Invalid("delivery", "%w", err)
	}
	s.workers = append(s.workers, s.events.Run)
	// It comes before that of the sources, so a new source finds its destination there.
	s.reloaders = append(s.reloaders, s.reloadDelivery)
	s.warnOfWaitingSources(s.cfg)
	if generatedSecret {
		s.hints = append(s.hints, func(_, _ string) string {
			return fmt.Sprintf("Events are signed with the secret in %s", dataFile(s.cfg, eventSecretName))
		})
	}
	return nil
}

func (s *server) reloadDelivery(ctx context.Context, cfg *config.Config) (apply func(), err error) {
	options, _, err := s.queueOptions(ctx, cfg)
	if err != nil {
		return nil, err
	}
	if err := options.Validate(); err != nil {
		return nil, cfg.Invalid("delivery", "%w", err)
	}
	return func() {
		_ = s.events.Reconfigure(options) // They are valid.
		s.warnOfWaitingSources(cfg)
	}, nil
}

// queueOptions also reports whether some destination uses the generated secret.
func (s *server) queueOptions(ctx context.Context, cfg *config.Config) (options event.Options, generatedSecret bool, err error) {
	settings := cfg.Delivery
	options = event.Options{
		Sources:      map[string]event.Destination{},
		Destinations: map[string]event.Subscription{},
		Alone:        s.cfg.Store == "", // One process holds the embedded store.
		MinDelay:     settings.MinDelay.Duration,
		MaxDelay:     settings.MaxDelay.Duration,
		GiveUpAfter:  settings.GiveUpAfter.Duration,
		Retention:    settings.Retention.Duration,
		Lease:        min(max(s.cfg.Lease.Duration, minEventLease), maxEventLease),
		Logger:       s.log,
	}
	defaultSecret := sync.OnceValue(func() string {
		if s.cfg.AdminOnly { // It sends nothing, but must give a settled conflict the same destinations.
			return event.NewSecret()
		}
		secret, failure := s.generatedSecret(ctx, eventSecretName, event.NewSecret)
		generatedSecret, err = true, errors.Join(err, failure)
		return secret
	})
	options.Destination = s.destination(settings.Destination, defaultSecret)
	for name := range settings.Sources {
		options.Sources[name] = s.destination(settings.Of(name), defaultSecret)
	}
	for name := range settings.Destinations {
		named := settings.Named(name)
		options.Destinations[name] = event.Subscription{
			Destination: s.destination(named.Destination, defaultSecret),
			Types:       named.Types, Sources: named.Sources, Merchants: named.Merchants,
		}
	}
	return options, generatedSecret, err
}

func (s *server) destination(settings config.Destination, defaultSecret func() string) event.Destination {
	to := event.Destination{Unordered: settings.Ordered != nil && !*settings.Ordered}
	if settings.URL == "" {
		return to
	}
	if settings.Secret == "" {
		settings.Secret = defaultSecret()
	}
	to.URL, to.Secrets = settings.URL, append([]string{settings.Secret}, settings.PreviousSecrets...)
	to.Concurrency, to.Timeout = settings.Concurrency, settings.Timeout.Duration
	to.MinDelay, to.MaxDelay, to.GiveUpAfter = settings.MinDelay.Duration, settings.MaxDelay.Duration, settings.GiveUpAfter.Duration
	if settings.Format == config.FormatOriginal {
		to.Original, to.Prepare = s.judgeReply, s.prepareOriginal
	}
	return to
}

func (s *server) warnOfWaitingSources(cfg *config.Config) {
	if s.cfg.AdminOnly || s.checking {
		return
	}
	waiting := slices.DeleteFunc(slices.Sorted(maps.Keys(cfg.Sources)), func(name string) bool { return len(cfg.Delivery.From(name)) > 0 })
	if len(waiting) > 0 {
		s.log.Warn("a source has no destination, so its events wait; set delivery.url or --deliver-to", "source", waiting[0], "sources", len(waiting))
	}
}
