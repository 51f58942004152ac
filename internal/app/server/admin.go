package server

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/app/admin"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/admin/console"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/version"
	"github.com/onceward/onceward/upload/uploadhttp"
)

// Files under the data folder, by which commands on this machine find the server.
const (
	AdminURLFile   = "admin-url"
	AdminTokenFile = "admin-token"
)

func (s *server) setUpAdmin(ctx context.Context) error {
	where := "the token that you set"
	if s.cfg.Admin.Token == "" {
		where = "the token in " + dataFile(s.cfg, AdminTokenFile)
	}
	token, named, err := s.adminTokens(ctx, s.cfg)
	if err != nil {
		return err
	}
	files, err := s.consoleUploads()
	if err != nil {
		return err
	}
	started := time.Now().UTC()
	api := admin.New(admin.Options{
		Token: token, Logger: s.log, Store: s.store, Events: s.events, Keys: s.keys, Inbox: s.inbox, Checks: s.checks, Uploads: s.uploads, Files: files,
		Node:   func() adminapi.Node { return s.describeNode(started) },
		Totals: s.telemetry.Totals, Reload: s.reload,
	})
	api.SetTokens(token, named)
	s.reloaders = append(s.reloaders, func(ctx context.Context, cfg *config.Config) (func(), error) {
		token, named, err := s.adminTokens(ctx, cfg)
		return func() { api.SetTokens(token, named) }, err
	})
	if err := s.setUpAlerts(ctx, api); err != nil {
		return err
	}
	api.Register(s.admin)
	console.Register(s.admin)
	s.workers = append(s.workers, api.Run)
	s.hints = append(s.hints, func(_, adminURL string) string {
		return fmt.Sprintf("Open the console at %s/ and sign in with %s", adminURL, where)
	})
	return nil
}

func (s *server) adminTokens(ctx context.Context, cfg *config.Config) (full string, named []admin.Token, err error) {
	full = cfg.Admin.Token
	if full == "" {
		full, err = s.generatedSecret(ctx, AdminTokenFile, rand.Text)
	}
	for name, settings := range cfg.Admin.Tokens {
		if settings.Token == full {
			return "", nil, cfg.Invalid("admin.tokens."+name+".token", "is the same as the generated admin token, so a call would not say who made it")
		}
		named = append(named, admin.Token{Actor: adminapi.Actor{Name: name, Role: settings.Role}, Secret: settings.Token})
	}
	return full, named, err
}

func (s *server) describeNode(started time.Time) adminapi.Node {
	scheme, _, _ := strings.Cut(s.cfg.Store, ":")
	node := adminapi.Node{
		Version: version.String(), Started: started, Store: cmp.Or(scheme, "embedded"),
		AdminOnly: s.cfg.AdminOnly, Gateway: s.cfg.Gateway.Enabled() && !s.cfg.AdminOnly, Certificates: s.certificates(),
	}
	if failure := s.reloadFailure.Load(); failure != nil {
		node.ReloadError = *failure
	}
	if free, ok := s.freeDisk(); ok {
		node.FreeDisk = &free
	}
	return node
}

// consoleUploads returns nil on a node that takes no uploads.
func (s *server) consoleUploads() (http.Handler, error) {
	if s.blobs == nil {
		return nil, nil
	}
	handler, err := uploadhttp.New(s.uploads, uploadhttp.Options{
		Path: admin.FilesPath, NoDownloads: true, Stall: s.cfg.Limits.Stall.Duration, Logger: s.log,
		// The API has checked the token.
		Authorize: func(uploadhttp.Request) (string, error) { return admin.ConsoleTenant, nil },
	})
	if err != nil {
		return nil, err
	}
	s.interrupters = append(s.interrupters, handler.Interrupt)
	return handler, nil
}
