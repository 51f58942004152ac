package event

import (
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/store"
)

const (
	maxPruneInterval = time.Hour
	// A repair reads every pending event. So it comes at most once a minute, and
	// takes at most a two-hundredth of the time.
	minRepairInterval = time.Minute
	repairDutyCycle   = 200
)

func (q *Queue) repairUntilDone(ctx context.Context) {
	// The first repair waits too, since a node that starts on a backlog should deliver it first.
	periodic.Loop(ctx, minRepairInterval, func() time.Duration {
		began := time.Now()
		if err := q.repair(ctx); err != nil && ctx.Err() == nil {
			q.log.WarnContext(ctx, "cannot check that every pending event is queued; will try again", "error", err)
		}
		return max(minRepairInterval, repairDutyCycle*time.Since(began))
	})
}

// repair enqueues the pending deliveries that are in no sequence. A crash before
// an acknowledgement leaves such a one, and so can a backup of a running store.
func (q *Queue) repair(ctx context.Context) error {
	pending := q.scan(ctx, []string{stateLane(Pending)}, store.Query{})
	_, err := q.forEach(ctx, pending, func(r *record) (bool, error) { return true, q.enqueue(ctx, r, r.deliveries, repair) })
	return err
}

func (q *Queue) pruneUntilDone(ctx context.Context) {
	periodic.Loop(ctx, 0, func() time.Duration {
		retention := q.routes.Load().retention
		if err := errors.Join(q.prune(ctx, retention), q.checkManifests(ctx)); err != nil && ctx.Err() == nil {
			q.log.WarnContext(ctx, "cannot drop the payloads of old events; will try again", "error", err)
		}
		return min(max(retention/10, pollInterval), maxPruneInterval)
	})
}

// prune drops the payloads of the events whose retention has passed. What stays
// still answers a repeat, finds a conflict, and says that an order was paid.
func (q *Queue) prune(ctx context.Context, retention time.Duration) error {
	now, err := q.store.Now(ctx)
	if err != nil {
		return err
	}
	cutoff := now.Add(-retention)
	// An event is received before it is delivered, so this finds every candidate.
	candidates := q.scan(ctx, []string{stateLane(Delivered)}, store.Query{Until: cutoff})
	_, err = q.forEach(ctx, candidates, func(before *record) (bool, error) {
		_, pruned, err := q.update(ctx, before.stored, func(r *record) error {
			if r.state() != Delivered || r.pruned || r.settled().After(cutoff) {
				return errUnchanged
			}
			return r.prune()
		})
		if pruned && before.overflow.key != "" {
			err = q.deleteOverflow(ctx, before.overflow)
		}
		return pruned, err
	})
	return err
}

func (r *record) prune() error {
	e, err := r.event()
	if err != nil {
		return err
	}
	r.pruned, r.overflow, r.receipts, r.traceParent, r.traceState = true, overflow{}, nil, "", ""
	for i := range r.deliveries {
		r.deliveries[i].history.attempts = nil
	}
	r.payload, err = summarise(e)
	return err
}

func (q *Queue) checkManifests(ctx context.Context) (failure error) {
	for stored, err := range q.store.ScanAll(ctx, store.Query{Lane: manifestLane, Due: true}) {
		if err != nil {
			return err
		}
		if err := q.checkManifest(ctx, stored); err != nil {
			failure = err
		}
	}
	return failure
}
