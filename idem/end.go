package idem

import (
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

const (
	// foregroundPatience is how long a caller waits for a failing store to take its
	// outcome. After that it has its answer, and the write goes on without it.
	foregroundPatience = 5 * time.Second
	// backgroundPatience is how long a write is retried after its caller has left.
	backgroundPatience = time.Hour
)

// Finish, Release and Abandon are the three forms of step 3. [keyed.Attempt] describes them.
func (a *attempt) Finish(outcome []byte) (instead []byte, err error) {
	w := doneWrite(a.Fingerprint, outcome, a.retention)
	w.Revision = store.NewRevision()
	current, reached := a.end(w)
	if !reached {
		a.report(resultExecuted, nil)
		return nil, nil
	}
	if current.Revision == w.Revision {
		a.report(resultExecuted, w.Value[len(w.Value)-len(outcome):])
		return nil, nil
	}
	a.warn("an effect finished after its key had been resolved, released or rerun; its outcome is discarded", ErrLeaseLost)
	if r, err := decode(&current); err == nil && r.phase == phaseDone && r.fingerprint == a.Fingerprint {
		a.report(resultSuperseded, r.outcome)
		return r.outcome, nil
	}
	a.report(resultSuperseded, nil)
	return nil, ErrUnknown
}

func (a *attempt) Release() {
	a.end(a.undo)
	a.report(resultNotApplied, nil)
}

func (a *attempt) Abandon(cause error) {
	a.warn("an effect ended with its outcome unknown", cause)
	a.end(abandonWrite(a.claim, a.graceAfter(time.Now())))
	a.report(resultAbandoned, nil)
}

// end replaces the claim with w, unless it is no longer a's, and returns the
// record as it then stands. If the store cannot be reached in time, it reports
// false and keeps trying in the background.
func (a *attempt) end(w store.Write) (_ store.Record, reached bool) {
	a.ended.Store(true)
	a.firstRenewal.Stop()
	a.stop(nil)
	e := a.engine
	held := a.held // If the lease has been renewed, the first swap fails and shows the current claim.
	write := func() error { return a.replace(&held, w) }
	err := write()
	if transient(err) {
		err = e.retryWrite(foregroundPatience, write)
	}
	if err == nil {
		return held, true
	}
	e.inBackground(func() {
		if transient(err) {
			err = e.retryWrite(backgroundPatience, write)
		}
		if err != nil {
			a.warn("cannot record how an effect ended; the key will be unknown", err)
		}
	})
	return store.Record{}, false
}

// replace is the fence of invariant 3: it writes only over a's own claim. It leaves the current
// record in held. The write is detached from the caller, who may have gone.
func (a *attempt) replace(held *store.Record, w store.Write) error {
	for {
		w.Key, w.If = held.Key, held.Revision
		current, won, err := a.engine.store.Swap(context.Background(), w)
		if err != nil {
			return err
		}
		*held = current
		if won || !a.owns(&current) {
			return nil
		}
	}
}

// report counts the attempt, and passes its outcome to the duplicates that wait.
func (a *attempt) report(r result, outcome []byte) {
	a.engine.telemetry.report(a.ctx, a.Key, r)
	a.engine.flights.end(a.call, outcome, nil)
}

func (a *attempt) warn(message string, err error) { a.engine.warn(a.ctx, a.call, message, err) }

var storeBackoff = retry.Backoff{Base: 10 * time.Millisecond, Cap: time.Second, Jitter: retry.ProportionalJitter}

// retryWrite repeats a write until it succeeds, cannot succeed, or patience runs out.
func (e *Engine) retryWrite(patience time.Duration, write func() error) error {
	start := time.Now()
	for failures := 1; ; failures++ {
		if err := retry.Sleep(e.halted, storeBackoff.Wait(failures)); err != nil {
			return ErrStopped
		}
		if err := write(); !transient(err) || time.Since(start) >= patience {
			return err
		}
	}
}

func transient(err error) bool {
	return errors.Is(err, store.ErrUnavailable) && !errors.Is(err, store.ErrClosed)
}
