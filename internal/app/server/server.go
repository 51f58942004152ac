package server

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"sync"

	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/store"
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

	// What each feature shares with those set up after it.
	telemetryPart
	deliveryPart
	callbacksPart
	checksPart
	uploadsPart
	gatewayPart
	limitsPart
	reloadPart
	alertsPart
	certificatesPart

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
		s.setUpTelemetry, s.setUpDelivery, s.setUpCallbacks, s.setUpChecks, s.setUpUploads, s.setUpGateway, s.setUpGauges, s.setUpCertificateGauge, s.setUpReload, s.setUpAdmin,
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
