package server

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync/atomic"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/uploadhttp"
)

const (
	uploadTokenName = "upload-token"
	// generatedTenant owns what is uploaded with the generated token.
	generatedTenant = "default"
	// authorizerConnections is how many idle connections to the application are kept.
	authorizerConnections = 64
)

func (s *server) setUpUploads(ctx context.Context) (err error) {
	settings := s.cfg.Uploads
	if s.cfg.ServesUploads() && !s.cfg.AdminOnly {
		s.blobs, err = s.openBlobs(ctx)
		if err != nil {
			return err
		}
	}
	options := upload.Options{
		MaxStored:     settings.MaxStored.Bytes,
		MaxSize:       settings.MaxSize.Bytes,
		MaxUnfinished: settings.MaxUnfinished.Bytes,
		ExpireAfter:   settings.ExpireAfter.Duration,
		DeleteAfter:   settings.DeleteAfter.Duration,
		AllowDelete:   settings.AllowDelete,
		Lease:         s.cfg.Lease.Duration,
		Events:        s.events,
		Logger:        s.log,
	}
	if settings.CheckURL != "" {
		if err := s.setUpFileCheck(ctx, &options); err != nil {
			return err
		}
	}
	s.uploads, err = upload.New(s.store, s.blobs, options)
	if err != nil {
		return s.cfg.Invalid("uploads", "%w", err)
	}
	if s.blobs == nil {
		return nil
	}
	// Any other failure is the store's, and may pass.
	if err := s.uploads.Join(ctx); errors.Is(err, upload.ErrOtherBlobs) {
		return s.cfg.Invalid("blob", "%w", err)
	}
	s.workers = append(s.workers, s.uploads.Run)
	return s.serveUploads(ctx)
}

func (s *server) serveUploads(ctx context.Context) error {
	settings := s.cfg.Uploads
	options := uploadhttp.Options{
		Path:                settings.Path,
		PublicURL:           settings.PublicURL,
		Tokens:              settings.Tokens,
		TicketSecret:        []byte(settings.TicketSecret),
		Anonymous:           settings.Anonymous,
		Instant:             settings.Instant,
		RedirectDownloads:   settings.RedirectDownloads,
		Origins:             settings.CORSOrigins,
		NoDownloads:         !settings.Downloads,
		InterimThroughProxy: settings.InterimThroughProxy,
		Stall:               s.cfg.Limits.Stall.Duration,
		Logger:              s.log,
	}
	if err := s.chooseUploaders(ctx, &options); err != nil {
		return err
	}
	handler, err := uploadhttp.New(s.uploads, options)
	if err != nil {
		return s.cfg.Invalid(uploadSettingOf(err), "%w", err)
	}
	s.mount(settings.Path, handler)
	s.interrupters = append(s.interrupters, handler.Interrupt)
	return nil
}

// uploadSettingOf returns the setting that the handler refuses, to name its line.
func uploadSettingOf(err error) string {
	settings := map[string]string{"PublicURL": ".public_url", "Tokens": ".tokens", "Origins": ".cors_origins"}
	if refused, ok := errors.AsType[*uploadhttp.OptionError](err); ok {
		return "uploads" + settings[refused.Option]
	}
	return "uploads"
}

// applicationTransport returns a transport for questions to the application.
func (s *server) applicationTransport() http.RoundTripper {
	transport := &http.Transport{MaxIdleConnsPerHost: authorizerConnections, IdleConnTimeout: idleTimeout}
	s.closers = append(s.closers, func() error { transport.CloseIdleConnections(); return nil })
	return transport
}

// setUpFileCheck asks check_url about each file. Questions are signed as the events of
// uploads are, so a reload that changes those secrets changes these.
func (s *server) setUpFileCheck(ctx context.Context, options *upload.Options) error {
	settings, transport := s.cfg.Uploads, s.applicationTransport()
	var current atomic.Pointer[uploadhttp.Checker]
	prepare := func(ctx context.Context, cfg *config.Config) (apply func(), err error) {
		delivery := cfg.Delivery.Of(upload.EventSource)
		if delivery.Secret == "" {
			delivery.Secret, err = s.generatedSecret(ctx, eventSecretName, event.NewSecret)
		}
		if err != nil {
			return nil, err
		}
		checker, err := uploadhttp.NewChecker(uploadhttp.CheckOptions{
			URL: settings.CheckURL, Timeout: settings.CheckTimeout.Duration, Transport: transport,
			Secrets: append([]string{delivery.Secret}, delivery.PreviousSecrets...),
		})
		if err != nil {
			return nil, s.cfg.Invalid("uploads.check_url", "%w", err)
		}
		return func() { current.Store(checker) }, nil
	}
	options.Check = func(ctx context.Context, u upload.Upload, content io.Reader) error {
		return current.Load().Check(ctx, u, content)
	}
	return s.applyNowAndOnReload(ctx, prepare)
}

func (s *server) chooseUploaders(ctx context.Context, options *uploadhttp.Options) (err error) {
	settings, tokenFlag := s.cfg.Uploads, ""
	switch {
	case settings.AuthorizeURL != "":
		options.Authorize, err = uploadhttp.AskURL(settings.AuthorizeURL, s.applicationTransport())
		if err != nil {
			return s.cfg.Invalid("uploads.authorize_url", "%w", err)
		}
		return nil
	case len(settings.Tokens) > 0:
		return nil
	case !settings.Anonymous:
		token, err := s.generatedSecret(ctx, uploadTokenName, rand.Text)
		if err != nil {
			return err
		}
		options.Tokens = map[string]string{generatedTenant: token}
		tokenFlag = fmt.Sprintf(` --token "$(cat %q)"`, dataFile(s.cfg, uploadTokenName))
	}
	s.hints = append(s.hints, func(publicURL, _ string) string {
		return fmt.Sprintf("Send a first file:\n  onceward upload --to %s%s%s FILE", publicURL, settings.Path, tokenFlag)
	})
	return nil
}
