package server

import (
	"cmp"
	"context"
	"errors"
	"os"
	"time"

	"github.com/cockroachdb/pebble/v2/vfs"
	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/internal/app/telemetry"
	"github.com/onceward/onceward/internal/version"
)

// lastPushTimeout keeps a dead collector from holding up a stop.
const lastPushTimeout = 3 * time.Second

func (s *server) setUpTelemetry(ctx context.Context) (err error) {
	settings := s.cfg.Telemetry
	opts := telemetry.Options{
		Version: cmp.Or(settings.ServiceVersion, version.String()),
		Headers: settings.OTLPHeaders, SampleRatio: settings.SampleRatio, Logger: s.log, NoPush: s.checking,
	}
	if endpoint := cmp.Or(os.Getenv("OTEL_EXPORTER_OTLP_ENDPOINT"), settings.OTLPEndpoint); endpoint != "" {
		opts.OTLP, err = s.cfg.HTTPURL("telemetry.otlp_endpoint", endpoint)
		if err != nil {
			return err
		}
	}
	s.telemetry, err = telemetry.Start(ctx, opts)
	if err != nil {
		return err
	}
	s.closers = append(s.closers, s.stopTelemetry)
	s.admin.Handle("GET /metrics", s.telemetry.Handler())
	s.store, err = s.telemetry.TimeStore(s.store)
	return err
}

const (
	// maxCountedKeys bounds what a scrape costs. Any unknown key needs attention.
	maxCountedKeys = 1000
	// gaugeTimeout keeps a store that hangs from costing a scrape its other metrics.
	gaugeTimeout = 3 * time.Second
)

// setUpGauges reports what only the whole server knows.
func (s *server) setUpGauges(context.Context) error {
	gauge := func(name, unit, description string, observe func(context.Context, metric.Int64Observer)) error {
		// A callback that failed would keep every other metric from being pushed.
		callback := func(ctx context.Context, to metric.Int64Observer) error { observe(ctx, to); return nil }
		_, err := s.telemetry.Meter.Int64ObservableGauge(name, metric.WithUnit(unit), metric.WithDescription(description), metric.WithInt64Callback(callback))
		return err
	}
	return errors.Join(
		gauge("onceward.disk.free", "By", "Free space under the data folder", s.observeFreeDisk),
		gauge("onceward.idem.unknown_keys", "{key}", "Keys whose outcome is unknown, up to 1,000", s.observeUnknownKeys),
		gauge("onceward.listener.certificate.expiry", "s", "When a listener's own certificate expires, in Unix time", s.observeCertificates),
		gauge("onceward.config.reload_failed", "", "1 if the latest reload of the configuration failed", s.observeReload))
}

func (s *server) observeFreeDisk(_ context.Context, gauge metric.Int64Observer) {
	if free, ok := s.freeDisk(); ok {
		gauge.Observe(free)
	}
}

// observeUnknownKeys asks the store, since no counter shows the key of an owner that was killed.
func (s *server) observeUnknownKeys(ctx context.Context, gauge metric.Int64Observer) {
	ctx, cancel := context.WithTimeout(ctx, gaugeTimeout)
	defer cancel()
	if count, err := s.keys.Count(ctx, idem.Unknown, maxCountedKeys); err != nil {
		otel.Handle(err)
	} else {
		gauge.Observe(int64(count))
	}
}

func (s *server) observeCertificates(_ context.Context, gauge metric.Int64Observer) {
	for _, certificate := range s.certificates() {
		gauge.Observe(certificate.Expires.Unix(), metric.WithAttributes(attribute.String("setting", certificate.Setting)))
	}
}

func (s *server) observeReload(_ context.Context, gauge metric.Int64Observer) {
	var failed int64
	if s.reloadFailure.Load() != nil {
		failed = 1
	}
	gauge.Observe(failed)
}

// freeDisk reports false if there is no data folder, as on a node that keeps nothing there.
func (s *server) freeDisk() (bytes int64, ok bool) {
	usage, err := vfs.Default.GetDiskUsage(string(s.cfg.Data))
	return int64(usage.AvailBytes), err == nil
}

func (s *server) stopTelemetry() error {
	ctx, cancel := context.WithTimeout(context.Background(), lastPushTimeout)
	defer cancel()
	if err := s.telemetry.Shutdown(ctx); err != nil {
		s.log.Warn("the last telemetry was not pushed", "error", err)
	}
	return nil
}
