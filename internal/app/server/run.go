package server

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/app/backup"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/version"
)

// Options connects a server to its process.
type Options struct {
	Logger *slog.Logger
	// Greeting receives first steps for a person, unless logs are JSON.
	Greeting io.Writer
	// Reload reads the configuration again, for each signal on Reloads and for the admin API.
	Reloads <-chan os.Signal
	Reload  func() (*config.Config, error)
}

// Run serves until ctx ends or a part fails, and then stops gracefully.
func Run(ctx context.Context, cfg *config.Config, opts Options) (err error) {
	s := &server{cfg: cfg, log: opts.Logger, load: opts.Reload}
	defer func() { err = errors.Join(err, s.close()) }()
	s.store, err = OpenStore(ctx, cfg, s.log)
	if err != nil {
		return ignore(err, context.Canceled) // A signal may end the wait for a database.
	}
	s.closers = append(s.closers, s.store.Close)
	if err := backup.CheckFinished(ctx, s.store); err != nil {
		return err
	}
	if err := s.assemble(ctx); err != nil {
		return err
	}
	if err := s.upgradeStore(ctx); err != nil {
		return ignore(err, context.Canceled)
	}
	if err := s.markMove(); err != nil {
		s.log.Warn("the data folder does not say which store is in use, so always give backup the store", "error", err)
	}

	parts, running := errgroup.WithContext(ctx)
	s.addProbes(running)
	admin, err := s.listen(adminSide, s.cutStalledBodies(s.admin))
	if err != nil {
		return err
	}
	// Workers outlive ctx, because requests that are draining still need them.
	working, stopWorkers := context.WithCancel(context.WithoutCancel(ctx))
	defer stopWorkers()
	public := &endpoint{Server: &http.Server{ReadHeaderTimeout: headerTimeout}}
	if !cfg.AdminOnly {
		observed, err := s.telemetry.Observe(s.public)
		if err != nil {
			return err
		}
		public, err = s.listen(publicSide, observed)
		if err != nil {
			return err
		}
		s.warnOfLowCapacity()
		parts.Go(public.serve)
		for _, work := range s.workers {
			parts.Go(func() error { return ignore(work(working), context.Canceled) })
		}
	}
	parts.Go(admin.serve)
	parts.Go(func() error { return s.alerts.Run(running) })
	s.leaveAdminURL(admin.url)
	s.announce(opts.Greeting, public.url, admin.url)

	for running.Err() == nil {
		select {
		case <-opts.Reloads:
			_, _ = s.reload(running) // It logs the result.
		case <-running.Done():
		}
	}
	err = s.drain(public)
	stopWorkers()
	return errors.Join(err, admin.Close(), parts.Wait())
}

// upgradeStore makes sure that no node of release 0.1.0 is running, or can start.
// Such a node would not know some notices for repeats.
func (s *server) upgradeStore(ctx context.Context) error {
	if err := s.events.CheckUpgrade(ctx); err != nil {
		return err
	}
	return backup.Fence(ctx, s.store)
}

func (e *endpoint) serve() error { return ignore(e.Serve(e.listener), http.ErrServerClosed) }

func ignore(err, expected error) error {
	if errors.Is(err, expected) {
		return nil
	}
	return err
}

// leaveAdminURL lets commands on this machine find the server. They can be told
// instead, so a node with a read-only file system still runs.
func (s *server) leaveAdminURL(url string) {
	if err := s.writeDataFile(AdminURLFile, url); err != nil {
		s.log.Warn("commands on this machine will not find the admin address by themselves", "error", err)
	}
}

func (s *server) announce(greeting io.Writer, publicURL, adminURL string) {
	s.log.Info("ready", "version", version.String(), "public", publicURL, "admin", adminURL, "data", s.cfg.Data)
	if len(s.public) == 0 && !s.cfg.AdminOnly {
		s.log.Warn("nothing is served: configure [gateway], [uploads] or [sources.NAME]")
	}
	for _, hint := range s.hints {
		if text := hint(publicURL, adminURL); s.cfg.Log.Format == config.LogText {
			fmt.Fprintf(greeting, "\n%s\n", text)
		}
	}
}

// drain lets running effects finish and be recorded, so a stop leaves no key unknown.
func (s *server) drain(public *endpoint) error {
	limit := s.cfg.Limits.Drain.Duration
	s.log.Info("stopping", "drain", limit)
	ctx, cancel := context.WithTimeout(context.Background(), limit)
	defer cancel()
	for _, interrupt := range s.interrupters {
		interrupt()
	}
	if public.clients != nil {
		go public.clients.CutWaiting(ctx)
	}
	if public.Shutdown(ctx) != nil {
		s.log.Warn("cutting the requests that outlasted limits.drain")
	}
	err := public.Close()
	for _, drainPart := range s.drainers {
		err = errors.Join(err, drainPart(ctx))
	}
	if err != nil {
		return fmt.Errorf("work was still running after limits.drain (%s): %w", limit, err)
	}
	return nil
}
