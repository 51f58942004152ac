package server

import (
	"context"
	"crypto/tls"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/app/alerts"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/app/telemetry"
	"github.com/onceward/onceward/paymentcheck"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/upload"
)

type server struct {
	cfg   *config.Config
	log   *slog.Logger
	store *store.Store
	// checking is set when the server is only assembled to validate cfg. It must
	// then create nothing on disk, and its store is a scratch one.
	checking bool
	// generated maps the names of generated secrets to their values.
	generated sync.Map

	// Each feature is there for those set up after it, even if it is not configured.
	// With AdminOnly, the inbox has no sources and only the alerts run.
	telemetry *telemetry.Telemetry
	events    *event.Queue
	inbox     *inbox.Inbox
	checks    *paymentcheck.Checker
	uploads   *upload.Service
	keys      *idem.Engine
	alerts    *alerts.Monitor
	// blobs is nil if this node takes no uploads, and uploads then only lists and cancels.
	blobs blob.Store

	// load reads the configuration afresh, for the reloaders.
	load      func() (*config.Config, error)
	reloaders []reloader
	reloading sync.Mutex
	// reloadFailure is why the latest reload failed, or nil.
	reloadFailure atomic.Pointer[string]
	// judge changes with the sources.
	judge atomic.Pointer[event.Judge]
	// publicTLS and adminTLS are what each listener presents now, or nil for plain HTTP.
	publicTLS, adminTLS atomic.Pointer[tls.Config]
	// requestLimit is the last result of capacity, which each new connection calls.
	requestLimit atomic.Int64

	public router
	admin  *http.ServeMux

	// workers run from the start until requests have drained.
	workers []func(context.Context) error
	// interrupters are called as a stop begins, to end requests that can resume elsewhere.
	interrupters []func()
	// drainers are called once the listeners have drained, to wait for detached work.
	drainers []func(context.Context) error
	// closers are called last, in reverse order.
	closers []func() error
	// hints are shown to the user once the listeners are open. They hold no secret.
	hints []func(publicURL, adminURL string) string
}

// assemble sets up every feature, and starts none. With AdminOnly, features
// still build what the admin API needs; their routes and workers go unused.
func (s *server) assemble(ctx context.Context) error {
	s.admin = http.NewServeMux()
	for _, setUp := range []func(context.Context) error{
		s.setUpTelemetry, s.setUpDelivery, s.setUpCallbacks, s.setUpChecks, s.setUpUploads, s.setUpGateway, s.setUpGauges, s.setUpAdmin,
	} {
		if err := setUp(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (s *server) close() (err error) {
	for _, closePart := range slices.Backward(s.closers) {
		err = errors.Join(err, closePart())
	}
	return err
}
