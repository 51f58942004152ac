package snowflake

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

const (
	// maxLead is how far a slot's mark may be ahead of the store's clock for the
	// slot to be used. A clock that once leapt forward would otherwise date its
	// ids in the future for good.
	maxLead        = time.Hour
	releaseTimeout = 5 * time.Second
)

// claimAny tries worker 0 first, so that a lone node resumes from its own mark,
// and the others at random, so that many nodes starting at once seldom meet.
func (g *Generator) claimAny(ctx context.Context) error {
	order := []int{0}
	for _, n := range rand.Perm(workers - 1) {
		order = append(order, n+1)
	}
	for _, worker := range order {
		if won, err := g.claim(ctx, worker); won || err != nil {
			return err
		}
	}
	return ErrNoWorkerID
}

func (g *Generator) claim(ctx context.Context, worker int) (won bool, err error) {
	seen, err := g.store.Get(ctx, slotKey(worker))
	if err != nil {
		return false, fmt.Errorf("snowflake: lease a worker id: %w", err)
	}
	found, err := decodeSlot(seen)
	if err != nil {
		return false, err
	}
	now := storeTime(seen)
	if now.millis < 0 || now.millis > maxMillis {
		return false, ErrClock
	}
	if found.owner != 0 && !seen.Due(leaseLane) || found.mark-now.millis > maxLead.Milliseconds() {
		return false, nil
	}
	// After a step back, carry on from the mark and do not wait for the clock.
	start := timeline{max(now.millis, found.mark+1), now.at}
	reserved := start.millis + g.lease.Milliseconds()
	w := slot{g.token, reserved}.write(g.lease)
	w.Key, w.If = seen.Key, seen.Revision
	g.seen, won, err = g.store.Swap(ctx, *w)
	if err != nil {
		return false, fmt.Errorf("snowflake: lease a worker id: %w", err)
	}
	g.worker, g.storeTime, g.timeline, g.reserved, g.millis = worker, now, start, reserved, found.mark
	return won, nil
}

// Run renews the lease until ctx ends, then stops the generator, frees its worker
// id and returns nil. It returns [ErrLeaseLost] if another generator has taken
// the worker id: make a new one. Call it once.
func (g *Generator) Run(ctx context.Context) error {
	if err := g.keepLease(ctx); err != nil {
		g.stop()
		return err
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), releaseTimeout)
	defer cancel()
	// Handing back the unused time lets the next holder start from the present.
	if err := g.replace(ctx, slot{mark: g.stop()}); err != nil && !errors.Is(err, ErrLeaseLost) {
		g.logger.WarnContext(ctx, "cannot free the worker id; its lease will run out", "worker", g.worker, "error", err)
	}
	return nil
}

// keepLease renews until ctx ends, or a renewal fails for a reason other than an outage.
func (g *Generator) keepLease(ctx context.Context) (failure error) {
	backoff, failures := retry.Backoff{Base: g.lease / 100, Cap: g.lease / 10}, 0
	periodic.Loop(ctx, g.lease/3, func() time.Duration {
		err := g.renew(ctx)
		if err == nil {
			failures = 0
			return g.lease / 3
		}
		if !errors.Is(err, store.ErrUnavailable) {
			failure = err
			return periodic.Done
		}
		failures++
		if failures == 1 && ctx.Err() == nil {
			g.logger.WarnContext(ctx, "cannot renew the worker id; will keep trying", "worker", g.worker, "error", err)
		}
		return backoff.Wait(failures)
	})
	return failure
}

func (g *Generator) renew(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, g.lease/3)
	defer cancel()
	// The time is read before the write is sent, so ids stop no later than the lease.
	next := latest(g.timeline, g.storeTime)
	reserved := next.read(time.Now()) + g.lease.Milliseconds()
	if err := g.replace(ctx, slot{g.token, reserved}); err != nil {
		return err
	}
	g.storeTime = storeTime(g.seen)
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timeline, g.reserved = next, reserved
	return nil
}

// replace stores s if the slot is still this generator's. The token decides and
// not the revision, which a write whose reply was lost has changed.
func (g *Generator) replace(ctx context.Context, s slot) (err error) {
	g.seen, err = g.store.Update(ctx, g.seen, func(current store.Record) (*store.Write, error) {
		held, err := decodeSlot(current)
		if err == nil && held.owner != g.token {
			err = ErrLeaseLost
		}
		return s.write(g.lease), err
	})
	return err
}

// stop makes Next fail from now on, and returns the time of the last id.
func (g *Generator) stop() (millis int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.reserved = -1
	return g.millis
}
