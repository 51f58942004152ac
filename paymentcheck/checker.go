package paymentcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/keylock"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

var (
	// ErrInvalid reports a request that will never be accepted.
	ErrInvalid = errors.New("invalid")
	// ErrNotFound reports an id that no expected order, statement or difference has.
	ErrNotFound = errors.New("not found")
	// ErrState reports a request that contradicts what is stored.
	ErrState = errors.New("not possible")
	// ErrProvider reports that a provider did not give what it was asked for.
	ErrProvider = errors.New("the call to the provider failed")
)

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// Options configure a [Checker]. Each account's own are in [inbox.CheckOptions].
type Options struct {
	// Lease is how long the work of a node that died waits for another: 10 s by
	// default. It is renewed during slow work. Too little repeats calls when the store
	// is slow; too much delays recovery from a crash.
	Lease time.Duration
	// TempDir holds a statement while it is checked. Default os.TempDir().
	TempDir string
	// Logger reports failures and what was found. Nil means slog.Default().
	Logger *slog.Logger
}

const (
	defaultLease = 10 * time.Second
	minLease     = 100 * time.Millisecond
	// maxChecks is how many statements a node checks at once, each with an index in memory.
	maxChecks = 2
)

// A Checker looks for what an inbox's sources have missed. Any number may share a
// store. It is safe for concurrent use.
type Checker struct {
	store   *store.Store
	queue   *event.Queue
	inbox   *inbox.Inbox
	lease   time.Duration
	tempDir string
	log     *slog.Logger
	metrics metrics
	retrier *retry.Retrier

	served  atomic.Pointer[served]
	due     *store.Watcher
	running atomic.Bool
	// rateLocks is locked by account, so that a node's calls do not race for one record.
	rateLocks keylock.Locks[string]
	checks    *semaphore.Weighted
	// failures keeps an outage of a provider from flooding the log.
	failures rate.Sometimes
}

// New returns a checker for the sources of an inbox, which it follows as they
// change. Call it before the inbox is in use, with the inbox's store and queue.
func New(st *store.Store, queue *event.Queue, in *inbox.Inbox, options Options) (_ *Checker, err error) {
	if st == nil || queue == nil || in == nil {
		return nil, errors.New("paymentcheck: the store, the queue or the inbox is nil")
	}
	c := &Checker{
		store: st, queue: queue, inbox: in, due: st.Watch(dueLane),
		lease: cmp.Or(options.Lease, defaultLease), tempDir: options.TempDir, log: cmp.Or(options.Logger, slog.Default()),
		checks: semaphore.NewWeighted(maxChecks), failures: rate.Sometimes{Interval: 10 * time.Second},
	}
	if c.lease < minLease {
		return nil, fmt.Errorf("paymentcheck: a lease is at least %s, not %s", minLease, c.lease)
	}
	// A record that still fails falls due again, so a call needs few retries of its own.
	c.retrier, err = retry.New(retry.Options{Idempotent: true, MaxRetries: 2, Logger: c.log})
	if err != nil {
		return nil, err
	}
	c.metrics, err = newMetrics()
	if err != nil {
		return nil, err
	}
	in.SetReviewer(reviewer{c})
	return c, nil
}

// Run queries expected orders, fetches statements and follows up differences until
// ctx ends. It outlasts failures of the store and of providers.
func (c *Checker) Run(ctx context.Context) error {
	if !c.running.CompareAndSwap(false, true) {
		return errors.New("paymentcheck: the checker is already running")
	}
	defer c.running.Store(false)
	gauges, err := c.observeStats()
	if err != nil {
		return err
	}
	newWorker(c).run(ctx)
	return gauges.Unregister()
}
