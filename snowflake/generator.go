package snowflake

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/onceward/onceward/store"
)

var (
	// ErrLeaseLost means that the generator does not hold its worker id: it has
	// stopped, could not renew in time, or was replaced.
	ErrLeaseLost = errors.New("snowflake: the lease on the worker id is lost")
	// ErrNoWorkerID means that all 1,024 worker ids are leased.
	ErrNoWorkerID = errors.New("snowflake: no worker id is free")
	// ErrClock means that the store's clock is outside the years 2026 to 2095.
	ErrClock = errors.New("snowflake: the store's clock is outside the years 2026 to 2095")
)

// Options configures a [Generator].
type Options struct {
	// Lease is how long the worker id is held without renewal: 30 s by default,
	// from 1 s to 1 h. Too short stops ids in a brief store outage; too long
	// keeps the worker ids of crashed processes out of use.
	Lease time.Duration
	// Logger hears of failed renewals. Nil means slog.Default().
	Logger *slog.Logger
}

// A Generator makes ids, each greater than its last. It is safe for concurrent use.
type Generator struct {
	store  *store.Store
	lease  time.Duration
	logger *slog.Logger
	token  uint64
	worker int

	// seen is the slot as last read, and storeTime the store's clock then. They
	// belong to New and then to Run.
	seen      store.Record
	storeTime timeline

	mu sync.Mutex
	// Ids may have times up to reserved. The last had millis and sequence.
	timeline timeline
	reserved int64
	millis   int64
	sequence int
}

// New leases a worker id. Start [Generator.Run] next, to keep it.
func New(ctx context.Context, st *store.Store, options Options) (*Generator, error) {
	lease := cmp.Or(options.Lease, 30*time.Second)
	if lease < time.Second || lease > time.Hour {
		return nil, fmt.Errorf("snowflake: a lease is from 1s to 1h, not %s", lease)
	}
	if st == nil {
		return nil, errors.New("snowflake: the store is nil")
	}
	g := &Generator{store: st, lease: lease, logger: cmp.Or(options.Logger, slog.Default()), token: uint64(store.NewRevision())}
	if err := g.claimAny(ctx); err != nil {
		return nil, err
	}
	return g, nil
}

// Worker returns the leased worker id.
func (g *Generator) Worker() int { return g.worker }

// Next returns a new id without calling the store. After 4,096 ids in one
// millisecond it waits for the next. It fails with [ErrLeaseLost] while the lease
// has lapsed, and works again if Run renews it before anyone else takes it.
func (g *Generator) Next() (ID, error) {
	for {
		if id, err := g.next(); !errors.Is(err, errMillisecondFull) {
			return id, err
		}
		time.Sleep(100 * time.Microsecond)
	}
}

var errMillisecondFull = errors.New("snowflake: this millisecond's ids are used up")

func (g *Generator) next() (ID, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch now := g.timeline.read(time.Now()); {
	case now > g.reserved:
		return 0, ErrLeaseLost
	case now > maxMillis:
		return 0, ErrClock
	case now > g.millis:
		g.millis, g.sequence = now, 0
	case g.sequence < maxSequence:
		g.sequence++
	default:
		return 0, errMillisecondFull
	}
	return compose(g.millis, g.worker, g.sequence), nil
}
