package server

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/inbox/registry"
	"github.com/onceward/onceward/internal/app/config"
)

const callbacksPath = "/callbacks/"

func (s *server) setUpCallbacks(ctx context.Context) (err error) {
	s.inbox, err = inbox.New(s.store, s.events, inbox.Options{
		MaxInFlight: s.cfg.Limits.Requests,
		BodyTimeout: min(s.cfg.Limits.Stall.Duration, inbox.DefaultBodyTimeout),
		Alone:       s.cfg.Store == "", // One process holds the embedded store.
		Logger:      s.log,
	})
	if err != nil || s.cfg.AdminOnly {
		return err
	}
	if err := s.applyNowAndOnReload(ctx, s.prepareSources); err != nil {
		return err
	}
	if !s.checking {
		// Other nodes must know of the sources before this one is ready. After a
		// failure, Run tries again and logs it.
		_ = s.inbox.Announce(ctx)
	}
	s.mountCallbacks()
	s.workers = append(s.workers, s.inbox.Run)
	if len(s.cfg.Sources) > 0 {
		s.hints = append(s.hints, s.hintAtCallbacks)
	}
	return nil
}

// mountCallbacks leaves the path to later features, such as the gateway, only while
// no node on the store has sources.
func (s *server) mountCallbacks() {
	later := len(s.public) + 1
	s.mount(callbacksPath, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !s.inbox.Claims(r) {
			s.public[later:].ServeHTTP(w, r)
			return
		}
		s.inbox.ServeHTTP(w, r)
	}))
}

func (s *server) hintAtCallbacks(publicURL, _ string) string {
	var text strings.Builder
	text.WriteString("Callbacks are received at:")
	const shown = 20
	sources := s.inbox.Sources()
	for _, source := range sources[:min(shown, len(sources))] {
		fmt.Fprintf(&text, "\n  %s%s%s (%s)", publicURL, callbacksPath, source.Name, source.Provider)
	}
	if len(sources) > shown {
		fmt.Fprintf(&text, "\n  and %d more", len(sources)-shown)
	}
	return text.String()
}

func (s *server) prepareSources(_ context.Context, cfg *config.Config) (apply func(), err error) {
	sources, err := cfg.LoadSources()
	if err != nil {
		return nil, err
	}
	original := slices.DeleteFunc(slices.Sorted(maps.Keys(sources)), func(name string) bool {
		return !slices.ContainsFunc(cfg.Delivery.From(name), func(to config.Destination) bool { return to.Format == config.FormatOriginal })
	})
	s.markNoticesOnly(sources, original)
	judge, err := newJudge(cfg, sources, original)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(original, func(name string) bool { return cfg.Sources[name].Kind().SignatureExpires }); i >= 0 {
		s.log.Warn("original notices cannot be signed afresh without the provider's private key, so after an outage of over 5 minutes "+
			"their signatures are stale; widen the handler's check of the timestamp, or use the event format", "source", original[i])
	}
	return func() {
		s.judge.Store(&judge)
		_ = s.inbox.SetSources(sources) // LoadSources has validated them.
	}, nil
}

// newJudge reads replies to the original notices of the named sources. Replies are
// judged by provider, so that provider's sources must agree on what success is.
func newJudge(cfg *config.Config, sources map[string]inbox.Source, original []string) (event.Judge, error) {
	var providers []inbox.Provider
	for _, kind := range registry.All() {
		if kind.Judge != nil {
			providers = append(providers, kind.Judge)
		}
	}
	first := map[string]string{}
	for _, name := range original {
		profile := sources[name].Provider.Profile()
		other, seen := first[profile.Name]
		if !seen {
			first[profile.Name], providers = name, append(providers, sources[name].Provider)
		} else if sources[other].Provider.Profile().Success != profile.Success {
			return nil, cfg.Invalid("sources."+name+".success_body", "must equal that of source %q, since both are delivered in the original format", other)
		}
	}
	return inbox.Judge(providers...), nil
}

// judgeReply and prepareOriginal serve the destinations of original notices, which
// are set up before the inbox.
func (s *server) judgeReply(provider string, status int, body []byte) error {
	return (*s.judge.Load())(provider, status, body)
}

func (s *server) prepareOriginal(ctx context.Context, source string, notice *event.Notice, request *http.Request) error {
	return s.inbox.Prepare(ctx, source, notice, request)
}
