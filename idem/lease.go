package idem

import (
	"context"
	"fmt"
	"time"

	"github.com/onceward/onceward/idem/internal/keyed"
	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/store"
)

// A lease is renewed when a third of it has gone. That is checked checksPerLease
// times a lease, so a renewal that fails is tried again several times.
const checksPerLease = 12

var errTimeout = fmt.Errorf("the effect ran past its timeout: %w", context.DeadlineExceeded)

// start makes the effect's context, and keeps the lease until a.stop is called. An
// effect that ends before its first renewal costs a timer, and no goroutine.
func (a *attempt) start(ctx context.Context) {
	if a.Detach {
		ctx = context.WithoutCancel(ctx)
	}
	ctx = keyed.WithCurrent(ctx, keyed.Current{ID: a.ID, Key: a.Key, Attempt: a})
	ctx, stopDeadline := context.WithDeadlineCause(ctx, a.deadline, errTimeout)
	ctx, cancel := context.WithCancelCause(ctx)
	// Renewal has a context of its own, since an effect may go on after it is cancelled.
	renewing, stopRenewing := context.WithCancel(context.Background())
	a.ctx, a.stop = ctx, func(cause error) {
		cancel(cause)
		stopDeadline()
		stopRenewing()
	}
	a.firstRenewal = time.AfterFunc(a.untilRenewal(a.leaseEnd), func() { a.keepLease(renewing) })
	a.engine.flights.setRunning(a)
}

func (a *attempt) Context() context.Context { return a.ctx }

func (a *attempt) untilRenewal(leaseEnd time.Time) time.Duration {
	return time.Until(leaseEnd) - a.engine.options.Lease*2/3
}

// keepLease renews the lease until ctx ends, and stops the effect if the lease is lost.
func (a *attempt) keepLease(ctx context.Context) {
	e, held, leaseEnd := a.engine, a.held, a.leaseEnd
	// A timer stops the effect when the lease ends, even if a renewal is stuck in the store (invariant 4).
	expiry := time.AfterFunc(time.Until(leaseEnd), func() { a.stop(ErrLeaseLost) })
	defer expiry.Stop()
	check := func() {
		sent := time.Now()
		// Past the deadline, the effect's context has ended and the lease is left to lapse.
		if a.untilRenewal(leaseEnd) > 0 || !sent.Before(a.deadline) || ctx.Err() != nil {
			return
		}
		renewed, err := a.renew(ctx, held, sent.Add(e.options.Lease))
		switch {
		case err == nil:
			held, leaseEnd = renewed, sent.Add(e.options.Lease)
			expiry.Reset(time.Until(leaseEnd))
		case !transient(err):
			a.stop(ErrLeaseLost)
		}
	}
	check()
	periodic.Every(ctx, e.options.Lease/checksPerLease, check)
}

func (a *attempt) renew(ctx context.Context, held store.Record, leaseEnd time.Time) (store.Record, error) {
	return a.engine.store.Update(ctx, held, func(current store.Record) (*store.Write, error) {
		if r, _ := decode(&current); r.phase != phaseClaimed || r.token != a.claim.token {
			return nil, ErrLeaseLost
		}
		return new(a.leaseWrite(leaseEnd)), nil
	})
}
