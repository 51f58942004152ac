package idem

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/onceward/onceward/idem/internal/keyed"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

// A call is an operation under a policy, with the engine's defaults filled in.
type call struct {
	*keyed.Operation
	retention, timeout time.Duration
	rerun              bool
	// reconcile, if set, returns an unknown key's outcome in its stored form.
	reconcile func(context.Context, Entry) ([]byte, error)
	started   time.Time
}

// newCall takes encode, which turns a reconciler's result into a stored outcome.
func newCall[T any](e *Engine, op *keyed.Operation, policy *Policy[T], encode func(T) ([]byte, error)) *call {
	c := &call{
		Operation: op, rerun: policy.Rerun, started: time.Now(),
		retention: cmp.Or(policy.Retention, e.options.Retention), timeout: cmp.Or(policy.Timeout, e.options.Timeout),
	}
	if ask := policy.Reconcile; ask != nil {
		c.reconcile = func(ctx context.Context, entry Entry) ([]byte, error) {
			result, err := ask(ctx, entry)
			if err != nil {
				return nil, err
			}
			return encode(result)
		}
	}
	return c
}

// Begin is how package idemhttp enters the engine. Applications call [Do].
//
// It returns one of three things: an attempt, whose effect the caller must now run
// and end; the outcome to replay, which it must not modify; or an error, in which
// case it runs nothing.
func (e *Engine) Begin(ctx context.Context, op *keyed.Operation, policy Policy[Outcome]) (keyed.Attempt, []byte, error) {
	a, outcome, err := e.begin(ctx, newCall(e, op, &policy, Outcome.encode))
	if a == nil {
		return nil, outcome, err
	}
	return a, nil, nil
}

func (e *Engine) begin(ctx context.Context, c *call) (a *attempt, outcome []byte, err error) {
	defer func() {
		if a == nil && !errors.Is(err, keyed.ErrAbsent) {
			e.telemetry.report(ctx, c.Key, resultOf(err))
		}
	}()
	if e.invalid != nil {
		return nil, nil, e.invalid
	}
	if cached, ok := e.cache.Get(c.ID); ok {
		outcome, err := c.replay(cached)
		return nil, outcome, err
	}
	for ctx.Err() == nil {
		f, leads := e.flights.join(c)
		if leads {
			return e.lead(ctx, c)
		}
		select {
		case <-f.done:
			if f.outcome != nil || f.refusal != nil {
				return nil, f.outcome, f.refusal
			}
		case <-ctx.Done():
		case <-time.After(e.waitLeft(c)):
			outcome, err := e.lastLook(ctx, c)
			return nil, outcome, err
		}
	}
	return nil, nil, ctx.Err()
}

// waitLeft returns how much longer a duplicate may wait for the first call.
func (e *Engine) waitLeft(c *call) time.Duration { return e.options.Wait - time.Since(c.started) }

func (c *call) replay(prior keyed.Prior) ([]byte, error) {
	if err := c.Check(prior); err != nil {
		return nil, err
	}
	return prior.Outcome, nil
}

// lastLook reads the key for a duplicate whose wait is over. The flight's leader may be
// slow only in reading a key that is done, and the duplicate then gets its outcome.
func (e *Engine) lastLook(ctx context.Context, c *call) ([]byte, error) {
	stored, err := e.store.Get(ctx, storeKey(c.ID))
	if err != nil {
		return nil, err
	}
	r, err := decode(&stored)
	switch {
	case err != nil:
		return nil, err
	case r.phase == phaseDone:
		return c.replay(r.prior(&stored))
	case r.open() && r.state(&stored) == Unknown:
		return nil, cmp.Or(c.Check(r.prior(&stored)), ErrUnknown)
	}
	return nil, ErrInProgress
}

// lead goes to the store for all the calls of a flight. The flight ends here,
// unless the effect is to run.
func (e *Engine) lead(ctx context.Context, c *call) (a *attempt, outcome []byte, err error) {
	defer func() { // Deferred, because a reconciler may end its goroutine.
		switch {
		case a != nil:
		case ctx.Err() != nil, errors.Is(err, ErrInProgress), errors.Is(err, keyed.ErrAbsent):
			e.flights.end(c, outcome, nil) // This refusal is the leader's alone, so the others try for themselves.
		default:
			e.flights.end(c, outcome, err)
		}
	}()
	if e.stopping.Load() && !e.draining(ctx) {
		return nil, nil, ErrStopped
	}
	a, outcome, err = e.claimOrReplay(ctx, c)
	if a != nil {
		a.start(ctx)
	}
	return a, outcome, err
}

// pollBackoff paces the one caller on each node that watches another node's claim.
var pollBackoff = retry.Backoff{Base: 5 * time.Millisecond, Cap: 250 * time.Millisecond, Jitter: retry.ProportionalJitter}

// claimOrReplay follows a key until the call has claimed it, has its outcome or is
// refused. Each step that goes to the store leaves the current record in seen.
func (e *Engine) claimOrReplay(ctx context.Context, c *call) (a *attempt, outcome []byte, err error) {
	// The key is presumed absent, so that the claim is also the first read.
	seen := store.Record{Key: storeKey(c.ID)}
	if c.MustExist {
		seen, err = e.store.Get(ctx, seen.Key)
	}
	for polls := 1; a == nil && err == nil; {
		var r record
		r, err = decode(&seen)
		if err == nil && r.phase != phaseFree {
			err = c.Check(r.prior(&seen))
		}
		switch {
		case err != nil:
		case r.phase == phaseFree && c.MustExist:
			err = keyed.ErrAbsent
		case r.phase == phaseFree:
			a, err = e.claim(ctx, c, &seen, tombstoneWrite())
		case r.phase == phaseDone:
			// An error is not cached, because an operator may release it on another node.
			if !isError(r.outcome) {
				// The call started before the store was read, so the entry cannot outlive the record.
				e.cache.Put(c.ID, r.prior(&seen), c.started.Add(seen.TTL()-store.Tick))
			}
			return nil, r.outcome, nil
		case r.state(&seen) == Running:
			err = e.poll(ctx, &seen, min(pollBackoff.Wait(polls), e.waitLeft(c)))
			polls++
		case c.reconcile != nil:
			a, err = e.reconcile(ctx, c, &seen, &r)
		case c.rerun:
			// The first attempt may have happened even if this one does not, so the undo makes the key unknown again.
			a, err = e.claim(ctx, c, &seen, store.Write{Value: seen.Value, Places: seen.Places})
		default:
			err = ErrUnknown
		}
	}
	return a, nil, err
}

func (e *Engine) poll(ctx context.Context, seen *store.Record, pause time.Duration) (err error) {
	if pause <= 0 {
		return ErrInProgress
	}
	if err := retry.Sleep(ctx, pause); err != nil {
		return err
	}
	*seen, err = e.store.Get(ctx, seen.Key)
	return err
}

// reconcile acts on what the real system says about an unknown key. Whether the
// key has settled is judged as of seen, which was read before asking.
func (e *Engine) reconcile(ctx context.Context, c *call, seen *store.Record, r *record) (*attempt, error) {
	outcome, err := c.askReconciler(ctx, r.entry(seen))
	switch remaining := r.settles(seen).Sub(seen.Now); {
	case keyed.IsNotApplied(err) && remaining > 0:
		return nil, fmt.Errorf("%w: %w", ErrUnknown, &keyed.UnsettledError{Remaining: remaining})
	case keyed.IsNotApplied(err):
		return e.claim(ctx, c, seen, tombstoneWrite())
	case err != nil:
		e.warn(ctx, c, "the reconciler cannot tell the outcome", err)
		return nil, fmt.Errorf("%w: reconcile: %w", ErrUnknown, err)
	}
	w := doneWrite(r.fingerprint, outcome, r.retention)
	w.Key, w.If = seen.Key, seen.Revision
	*seen, _, err = e.store.Swap(ctx, w)
	return nil, err
}

// askReconciler turns a panic into an error, which leaves the key unknown.
func (c *call) askReconciler(ctx context.Context, entry Entry) (outcome []byte, err error) {
	ctx, cancel := context.WithTimeout(keyed.WithCurrent(ctx, keyed.Current{ID: c.ID, Key: c.Key}), c.timeout)
	defer cancel()
	defer func() {
		if panicked := recover(); panicked != nil {
			err = fmt.Errorf("the reconciler panicked: %v\n%s", panicked, debug.Stack())
		}
	}()
	return c.reconcile(ctx, entry)
}
