package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"time"

	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/app/gateway"
	"github.com/onceward/onceward/store"
)

func (s *server) setUpGateway(ctx context.Context) error {
	cfg := &s.cfg.Gateway
	options := idem.Options{
		Lease: s.cfg.Lease.Duration, Wait: zeroMeansOff(cfg.Wait), CacheTTL: zeroMeansOff(cfg.Cache), Settle: cfg.Settle.Duration, Logger: s.log,
	}
	if err := options.Validate(); err != nil {
		return s.cfg.Invalid("gateway", "%w", err)
	}
	s.keys = idem.New(s.store, options)
	if !cfg.Enabled() || s.cfg.AdminOnly {
		return nil
	}
	proxy, err := s.newGateway(ctx)
	if err != nil {
		return err
	}
	s.mount("/", s.cutStalledBodies(proxy))
	// CORS goes around the limit on requests, whose refusals a page must read too.
	mounted := &s.public[len(s.public)-1]
	mounted.handler = proxy.WithCORS(mounted.handler)
	s.workers = append(s.workers, proxy.Run)
	s.interrupters = append(s.interrupters, proxy.EndStreams)
	s.drainers = append(s.drainers, s.keys.Shutdown)
	s.closers = append(s.closers, func() error { proxy.Close(); return nil })
	s.hints = append(s.hints, func(publicURL, _ string) string {
		return fmt.Sprintf("Requests to %s go to %s. Those with an Idempotency-Key take effect once.", publicURL, cmp.Or(cfg.Upstream, "each route's upstream"))
	})
	return nil
}

func (s *server) newGateway(ctx context.Context) (*gateway.Gateway, error) {
	if dir := s.cfg.Gateway.SpoolDir; dir != "" {
		if info, err := os.Stat(string(dir)); err != nil || !info.IsDir() {
			return nil, s.cfg.Invalid("gateway.spool_dir", "%s is not a folder", dir)
		}
	}
	options, err := gatewayOptions(&s.cfg.Gateway)
	if err != nil {
		return nil, err
	}
	options.Logger = s.log
	proxy, err := gateway.New(ctx, s.store, s.keys, options)
	return proxy, locateKeyChange(s.cfg, err)
}

// checkGatewayKeys fails if serve would refuse the settings that form keys.
func checkGatewayKeys(ctx context.Context, cfg *config.Config, st *store.Store) error {
	if !cfg.Gateway.Enabled() || cfg.AdminOnly {
		return nil
	}
	options, err := gatewayOptions(&cfg.Gateway)
	if err != nil {
		return err
	}
	return locateKeyChange(cfg, gateway.CheckKeys(ctx, st, options))
}

func locateKeyChange(cfg *config.Config, err error) error {
	if change, ok := errors.AsType[*gateway.KeyChangeError](err); ok {
		return cfg.Invalid("gateway", "%w", change)
	}
	return err
}

func gatewayOptions(cfg *config.Gateway) (gateway.Options, error) {
	options := gateway.Options{
		ScopeHeader: cfg.ScopeHeader, AuthorizeURL: cfg.AuthorizeURL, CORSOrigins: cfg.CORSOrigins,
		KeyVersion: cfg.KeyVersion, SameScopesVersion: cfg.SameScopesVersion,
	}
	for _, network := range cfg.TrustedProxies {
		options.TrustedProxies = append(options.TrustedProxies, network.Prefix)
	}
	for _, r := range cfg.AllRoutes() {
		upstream, err := url.Parse(r.Upstream)
		if err != nil {
			return gateway.Options{}, err
		}
		route := gateway.Route{
			Path: r.Path, Upstream: upstream, PreserveHost: upstream.Scheme == "http", ExpectContinue: r.ExpectContinue != nil && *r.ExpectContinue,
			Rules: cfg.Middleware(r), ReconcileURL: r.ReconcileURL, ReconcileToken: r.ReconcileToken,
		}
		if r.PreserveHost != nil {
			route.PreserveHost = *r.PreserveHost
		}
		options.Routes = append(options.Routes, route)
	}
	return options, nil
}

// zeroMeansOff translates a setting for an option whose zero is the default.
func zeroMeansOff(setting *config.Duration) time.Duration {
	switch {
	case setting == nil:
		return 0
	case setting.Duration == 0:
		return -1
	}
	return setting.Duration
}
