package idem

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/store"
)

// An attempt is a call that has claimed its key. It implements [keyed.Attempt].
type attempt struct {
	*call
	engine *Engine
	claim  record
	// undo replaces the claim if the effect turns out not to have happened. It is a
	// tombstone or, for a rerun, the unknown record that was there before.
	undo store.Write
	// held is the claim as first written, and leaseEnd the end of its first lease.
	// The times are by this process's monotonic clock.
	held               store.Record
	leaseEnd, deadline time.Time

	// These are set as the effect starts. stop ends ctx and the renewals, and may be
	// called again.
	ctx          context.Context
	stop         func(cause error)
	firstRenewal *time.Timer
	ended        atomic.Bool
}

// maxShown bounds the scope and the path that a claim keeps for an operator.
const maxShown = 1024

var errSlowClaim = fmt.Errorf("%w: it took longer than the lease to answer", store.ErrUnavailable)

// claim tries to replace seen with a claim, and leaves the current record in seen.
// It returns no attempt if the record has changed meanwhile.
func (e *Engine) claim(ctx context.Context, c *call, seen *store.Record, undo store.Write) (*attempt, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	sent, token := time.Now(), store.NewRevision()
	a := &attempt{call: c, engine: e, undo: undo, leaseEnd: sent.Add(e.options.Lease), deadline: sent.Add(c.timeout)}
	a.claim = record{
		phase: phaseClaimed, fingerprint: c.Fingerprint, token: uint64(token), retention: c.retention, started: c.started,
		key: c.Key, method: c.Method, path: c.Path[:min(len(c.Path), maxShown)], scope: c.Scope[:min(len(c.Scope), maxShown)],
	}
	w := a.leaseWrite(a.leaseEnd)
	w.Key, w.If, w.Revision = seen.Key, seen.Revision, token
	w.Deferrable = true // Any client can cause a claim, so a full store refuses claims before payment notices.
	current, won, err := e.store.Swap(ctx, w)
	if won && !time.Now().Before(a.leaseEnd) {
		err = errSlowClaim
	}
	if err != nil {
		if transient(err) && !errors.Is(err, store.ErrFull) && !errors.Is(err, store.ErrNotSent) {
			a.withdraw(w.Key, w.If)
		}
		return nil, err
	}
	a.held, *seen = current, current
	if !won {
		return nil, nil
	}
	return a, nil
}

// leaseWrite returns the claim with a new lease. The store times that by its own clock,
// and leaseEnd is its end by this process's.
func (a *attempt) leaseWrite(leaseEnd time.Time) store.Write {
	claim := a.claim
	claim.grace = a.graceAfter(leaseEnd)
	return store.Write{Value: claim.openValue(), Places: []store.Place{{Lane: openLane, After: a.engine.options.Lease}}}
}

// graceAfter returns how long after t the effect may still happen.
func (a *attempt) graceAfter(t time.Time) time.Duration {
	return max(a.deadline.Sub(t), 0) + a.engine.options.Settle
}

// maxWithdrawals bounds the memory that an outage takes. The claims most likely
// to have been stored are the first to fail, and those are the ones withdrawn.
const maxWithdrawals = 1024

// withdraw undoes a claim whose write returned an error. Its effect never started, but
// the claim may have been stored all the same, or may still be on its way. So the undo
// is written over the claim if that is there. If the record still has the revision
// that the claim expects, the undo is written over that, and a late claim then fails.
func (a *attempt) withdraw(key string, expected store.Revision) {
	e := a.engine
	if e.withdrawals.Add(1) > maxWithdrawals {
		e.withdrawals.Add(-1)
		return
	}
	e.inBackground(func() {
		defer e.withdrawals.Add(-1)
		err := e.retryWrite(backgroundPatience, func() error {
			stored, err := e.store.Get(e.halted, key)
			if err != nil {
				return err
			}
			_, err = e.store.Update(e.halted, stored, func(current store.Record) (*store.Write, error) {
				if current.Revision != expected && !a.owns(&current) {
					return nil, nil
				}
				return new(a.undo), nil
			})
			return err
		})
		if err != nil {
			e.warn(e.halted, a.call, "cannot withdraw a claim; nothing ran, but the key may become unknown", err)
		}
	})
}

// owns reports whether nobody has resolved, released or taken over the claim.
func (a *attempt) owns(stored *store.Record) bool {
	r, err := decode(stored)
	return err == nil && r.open() && r.token == a.claim.token
}
