package idem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/idem/internal/keyed"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

// Options configures an [Engine]. The zero value is safe.
type Options struct {
	// Lease is how long a key stays running after its owner was last heard
	// from: 30 s by default, at least 10 ms. It is renewed while the effect
	// runs. Too little lets a pause or a store blip cancel an effect; too much
	// is slow to show a crash.
	Lease time.Duration
	// Retention is how long an outcome is replayed: 24 h by default. A retry
	// after that runs the effect again; more costs space in the store.
	Retention time.Duration
	// Wait is how long a duplicate waits for the first call before it gets
	// [ErrInProgress]: 10 s by default, not at all if negative. Too little
	// makes clients poll; too much holds their connections.
	Wait time.Duration
	// Timeout is how long an effect may run before its context is cancelled:
	// 10 min by default. Too little turns slow effects into unknown keys; too
	// much delays the time when a reconciler's "nothing happened" counts.
	Timeout time.Duration
	// Settle is how long after its timeout an effect may still be on its way:
	// 1 min by default. Too little lets a reconciler rerun an effect that then
	// happens twice; too much keeps a key unknown.
	Settle time.Duration
	// CacheTTL is how long this process remembers an outcome that it has
	// replayed: 10 s by default, not at all if negative. It spares the store
	// in a retry storm, and never changes an answer. Errors are not cached,
	// since an operator may release them through another process.
	CacheTTL time.Duration
	// CacheBytes bounds that cache: 32 MiB by default.
	CacheBytes int64
	// Logger hears of every key that becomes unknown. Nil means slog.Default().
	Logger *slog.Logger
}

// The defaults of [Options.Retention] and [Options.Timeout].
const (
	DefaultRetention = 24 * time.Hour
	DefaultTimeout   = 10 * time.Minute
)

const minLease = 10 * time.Millisecond

// Validate reports a bad option. An engine made with one returns the same error
// from every call.
func (o Options) Validate() error {
	err := errors.Join(
		keyed.CheckDuration("Lease", o.Lease), keyed.CheckDuration("Retention", o.Retention),
		keyed.CheckDuration("Timeout", o.Timeout), keyed.CheckDuration("Settle", o.Settle))
	switch {
	case err != nil:
		return err
	case o.Lease != 0 && o.Lease < minLease:
		return fmt.Errorf("idem: Lease is at least %s, not %s", minLease, o.Lease)
	case o.CacheBytes < 0:
		return errors.New("idem: CacheBytes is negative; a negative CacheTTL turns the cache off")
	}
	return nil
}

// An Engine runs keys on one store. Engines in any number of processes may share
// the store. It is safe for concurrent use, and has no goroutine while idle.
type Engine struct {
	store *store.Store
	// options have their defaults filled in. If they are wrong, every call returns invalid.
	options   Options
	invalid   error
	cache     *keyed.Cache
	flights   flights
	telemetry telemetry

	// background counts the writes that go on after their callers have left.
	// withdrawals counts those of them that undo a claim.
	background, withdrawals atomic.Int64
	// stopping is set when Shutdown is called, and halted ends when it runs out of time.
	stopping atomic.Bool
	halted   context.Context
	halt     context.CancelFunc
}

// New returns an engine that keeps its keys in st.
func New(st *store.Store, options Options) *Engine {
	e := &Engine{store: st, invalid: options.Validate(), flights: flights{active: map[flightKey]*flight{}}, telemetry: newTelemetry()}
	e.options = Options{
		Lease:     cmp.Or(options.Lease, 30*time.Second),
		Retention: cmp.Or(options.Retention, DefaultRetention),
		Wait:      max(cmp.Or(options.Wait, 10*time.Second), 0),
		Timeout:   cmp.Or(options.Timeout, DefaultTimeout),
		Settle:    cmp.Or(options.Settle, time.Minute),
		Logger:    cmp.Or(options.Logger, slog.Default()),
	}
	if st == nil {
		e.invalid = errors.New("idem: the store is nil")
	}
	if e.invalid == nil && options.CacheTTL >= 0 {
		e.cache = keyed.NewCache(cmp.Or(options.CacheTTL, 10*time.Second), cmp.Or(options.CacheBytes, 32<<20))
	}
	e.halted, e.halt = context.WithCancel(context.Background())
	return e
}

// Logger returns [Options.Logger], which the middleware shares.
func (e *Engine) Logger() *slog.Logger { return e.options.Logger }

// Shutdown refuses new calls with [ErrStopped], and waits until every running
// effect has ended and been recorded. Call it before closing the store, and a
// deploy leaves no unknown key. If ctx ends first, Shutdown cancels the effects
// and returns ctx's error.
func (e *Engine) Shutdown(ctx context.Context) error {
	const pollInterval = 10 * time.Millisecond
	e.stopping.Store(true)
	// Flights are counted first: one starts its background writes before it ends, so none is missed.
	for e.flights.count() > 0 || e.background.Load() > 0 {
		if err := retry.Sleep(ctx, pollInterval); err != nil {
			e.halt()
			e.flights.stopEffects()
			return err
		}
	}
	return nil
}

// draining reports whether ctx belongs to an effect that Shutdown is waiting for,
// and whose own calls must therefore go ahead.
func (e *Engine) draining(ctx context.Context) bool {
	current, _ := keyed.CurrentOf(ctx)
	a, ok := current.Attempt.(*attempt)
	return ok && a.engine == e && !a.ended.Load() && e.halted.Err() == nil
}

// inBackground runs a task that Shutdown waits for. The caller leads a flight.
func (e *Engine) inBackground(task func()) {
	e.background.Add(1)
	go func() {
		defer e.background.Add(-1)
		task()
	}()
}
