package paymentcheck

import (
	"context"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sync/semaphore"

	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

const (
	// dueLane lists all work by when it is due.
	dueLane      = "p!"
	pollInterval = time.Second
)

// A backlog is one account's work of one class. It is also the name of a lane that
// lists that work as dueLane does. Each backlog is drained by itself, so that no
// account waits behind another, and no query behind a statement.
type backlog string

// The classes of work, which start a backlog's name.
const (
	queries = "pq"
	fetches = "ps"
)

// limits are how many jobs of a class a node runs at once, for one account and for all.
var limits = map[string]struct{ account, node int }{queries: {16, 256}, fetches: {1, 8}}

func (b backlog) class() string   { return string(b[:len(queries)]) }
func (b backlog) account() string { return string(b[len(queries):]) }

// dueIn returns the places of a record that falls due after a delay.
func (b backlog) dueIn(delay time.Duration) []store.Place {
	return []store.Place{{Lane: dueLane, After: max(delay, 0)}, {Lane: string(b), After: max(delay, 0)}}
}

func isBacklog(place store.Place) bool {
	return strings.HasPrefix(place.Lane, queries) || strings.HasPrefix(place.Lane, fetches)
}

// A handler does the work of a due record, and returns the write that follows. After an
// error the record is left as it is, and falls due again when its lease ends.
type handler func(*Checker, context.Context, *account, store.Record) (*store.Write, error)

// handlers are found by the prefix of a record's key.
var handlers = map[string]handler{
	expectedPrefix:   (*Checker).followExpected,
	differencePrefix: (*Checker).followDifference,
	schedulePrefix:   (*Checker).followSchedule,
	fetchPrefix:      (*Checker).followFetch,
}

// A worker runs due work for as long as its checker runs. It has one goroutine for
// each backlog that has something due, and one for each job.
type worker struct {
	*Checker
	slots  map[string]*semaphore.Weighted
	drains sync.WaitGroup
	// scheduled is the set of sources whose schedules are known to be stored.
	scheduled *served

	mu sync.Mutex
	// draining has an entry for each backlog that has a goroutine. It is the due time
	// from which to read the backlog next, or zero if nothing more is known.
	draining map[backlog]time.Time
}

func newWorker(c *Checker) *worker {
	w := &worker{Checker: c, slots: map[string]*semaphore.Weighted{}, scheduled: new(served), draining: map[backlog]time.Time{}}
	for class, limit := range limits {
		w.slots[class] = semaphore.NewWeighted(int64(limit.node))
	}
	return w
}

func (w *worker) run(ctx context.Context) {
	periodic.Run(ctx, pollInterval, w.poll, func(err error) {
		w.log.Warn("cannot look for payment checks that are due; will keep trying", "error", err)
	})
	w.drains.Wait()
}

func (w *worker) poll(ctx context.Context) error {
	served := w.served.Load()
	if served != w.scheduled {
		if err := w.createSchedules(ctx, served, w.scheduled); err != nil {
			return err
		}
		w.scheduled = served
		w.due.Rescan() // Work that was passed over may be for an account that is here now.
	}
	if len(served.accounts) == 0 {
		return nil
	}
	return w.due.Poll(ctx, func(stored store.Record) bool {
		if i := slices.IndexFunc(stored.Places, isBacklog); i >= 0 {
			w.wake(ctx, backlog(stored.Places[i].Lane), stored.Places[i].At)
		}
		return true
	})
}

// accountOf returns nil if this node cannot do a backlog's work.
func (w *worker) accountOf(b backlog) *account {
	a := w.served.Load().accounts[b.account()]
	if a == nil || b.class() == fetches && a.caller == nil {
		return nil
	}
	return a
}

// wake says that a backlog has something due at or after a time.
func (w *worker) wake(ctx context.Context, b backlog, from time.Time) {
	if w.accountOf(b) == nil {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	known, draining := w.draining[b]
	if known.IsZero() || from.Before(known) {
		w.draining[b] = from
	}
	if !draining {
		w.drains.Go(func() { w.drain(ctx, b) })
	}
}

// drain reads a backlog, and reads it again if it was woken meanwhile. It ends once
// its jobs have, so that the limit for one account holds.
func (w *worker) drain(ctx context.Context, b backlog) {
	var jobs errgroup.Group
	jobs.SetLimit(limits[b.class()].account)
	for {
		from, more := w.nextPass(b)
		if !more {
			return
		}
		err := w.pass(ctx, b, from, &jobs)
		_ = jobs.Wait() // Jobs return nothing.
		// The poll logs a failure of the store.
		if err != nil && retry.Sleep(ctx, pollInterval) == nil {
			w.wake(ctx, b, from)
		}
	}
}

func (w *worker) nextPass(b backlog) (from time.Time, more bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	from, w.draining[b] = w.draining[b], time.Time{}
	if from.IsZero() {
		delete(w.draining, b)
	}
	return from, !from.IsZero()
}

func (w *worker) pass(ctx context.Context, b backlog, from time.Time, jobs *errgroup.Group) error {
	for stored, err := range w.store.ScanAll(ctx, store.Query{Lane: string(b), From: from, Due: true}) {
		a := w.accountOf(b)
		if err != nil || a == nil || ctx.Err() != nil {
			return err
		}
		jobs.Go(func() error {
			err := w.runJob(ctx, a, b, stored)
			if err != nil && ctx.Err() == nil {
				w.failures.Do(func() {
					w.log.Warn("a payment check failed, and will be tried again", "record", stored.Key, "error", err)
				})
			}
			return nil
		})
	}
	return nil
}

// runJob claims a due record, runs its handler, and stores the result. It gives way
// silently to any other writer: another node, a notice, or an operator.
func (w *worker) runJob(ctx context.Context, a *account, b backlog, seen store.Record) (err error) {
	follow := handlers[seen.Key[:len(expectedPrefix)]]
	if follow == nil || w.slots[b.class()].Acquire(ctx, 1) != nil {
		return nil
	}
	defer w.slots[b.class()].Release(1)
	claimed, won, err := w.extendLease(ctx, b, seen)
	if err != nil {
		at, _ := seen.Time(dueLane)
		if retry.Sleep(ctx, pollInterval) == nil {
			w.wake(ctx, b, at)
		}
	}
	if !won {
		return err
	}

	working, abandon := context.WithCancel(ctx)
	defer abandon()
	latest := claimed
	stopRenewing := periodic.Renew(w.lease/3, func() bool {
		renewed, won, err := w.extendLease(working, b, latest)
		if won {
			latest = renewed
		} else if err == nil {
			abandon()
		}
		return working.Err() == nil
	})
	defer func() {
		stopRenewing()
		if cause := recover(); cause != nil {
			err = fmt.Errorf("panic: %v\n%s", cause, debug.Stack())
		}
	}()
	next, err := follow(w.Checker, working, a, claimed)
	stopRenewing()
	if working.Err() != nil {
		return nil
	}
	if err != nil {
		return err
	}
	next.Key, next.If = latest.Key, latest.Revision
	_, _, err = w.store.Swap(ctx, *next)
	return err
}

// extendLease moves a record's due time one lease ahead, and changes nothing else.
func (w *worker) extendLease(ctx context.Context, b backlog, seen store.Record) (store.Record, bool, error) {
	places := slices.DeleteFunc(slices.Clone(seen.Places), func(place store.Place) bool { return place.Lane == dueLane || isBacklog(place) })
	return w.store.Swap(ctx, store.Write{Key: seen.Key, If: seen.Revision, Value: seen.Value, TTL: seen.TTL(), Places: append(places, b.dueIn(w.lease)...)})
}
