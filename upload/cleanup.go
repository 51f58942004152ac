package upload

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

const (
	// sweepInterval is the time between sweeps; see [node.sweepsFor].
	sweepInterval    = time.Hour
	maxReason        = 1000
	completedBacklog = 1024
)

var workBackoff = retry.Backoff{Base: time.Second, Cap: time.Minute, Jitter: retry.ProportionalJitter}

// cleaner ends uploads, and does the work that is pending once an upload is finished
// or over: step 5 of the package's overview.
type cleaner struct {
	*core
	// completed hands [Service.Run], while it is running, the uploads that have just
	// completed. So neither the client waits for the event, nor the event for a poll.
	completed chan *record
	running   atomic.Bool
	// withdrawals is the set of records for [cleaner.finishWithdrawals]. It stays small,
	// as no upload is created while the store is down.
	withdrawals sync.Map
}

var errFinished = refuse(ErrForbidden, "the file is finished, and the application may rely on it")

// cancel ends an upload at someone's request. Unless finishedToo is set, it refuses
// a finished file. A record from a backup can be older than its file, so the blobs
// are asked as well.
func (c *cleaner) cancel(ctx context.Context, r *record, finishedToo bool) (*record, error) {
	switch {
	case finishedToo || r.state == Cleaned || r.partial:
	case r.state == Merging && c.options.Check != nil && r.extents.total == r.size: // Its file only awaits the verdict.
	case !c.node.hasBytesOf(r):
		return c.abort(ctx, r, causeCancelledElsewhere, false)
	default:
		if _, found, err := c.blobs.findFile(ctx, r.id); found || err != nil {
			return r, cmp.Or(err, errFinished)
		}
	}
	return c.abort(ctx, r, causeCancelled, finishedToo)
}

// abort moves an upload to Cleaned, and frees its bytes.
func (c *cleaner) abort(ctx context.Context, r *record, why cause, finishedToo bool) (*record, error) {
	r, err := c.records.update(ctx, r, func(r *record) error {
		switch {
		case r.state == Cleaned:
			return errUnchanged
		case r.isFile() && !finishedToo:
			return errFinished
		}
		c.records.end(r, Cleaned, why)
		return nil
	})
	if err != nil || !c.node.hasBytesOf(r) { // The nodes that have the bytes will find it due.
		return r, err
	}
	return c.tryPendingWork(context.WithoutCancel(ctx), r), nil
}

// fail ends an unfinished upload that can never complete, or a part that is of no use.
func (c *cleaner) fail(ctx context.Context, r *record, failure error) (*record, error) {
	r, err := c.records.update(ctx, r, func(r *record) error {
		switch {
		case r.isFile() || r.ended():
			return errUnchanged
		case errors.Is(failure, blob.ErrMissing): // Its text names paths.
			c.records.end(r, Failed, causeLost)
		case errors.Is(failure, ErrRefused):
			c.records.end(r, Failed, causeRefused)
			r.reason = reasonOf(failure)
		default:
			c.records.end(r, Failed, causeFaulty)
			r.reason = reasonOf(failure)
		}
		return nil
	})
	if err == nil && r.state == Failed {
		c.options.Logger.WarnContext(ctx, "upload failed", "upload", r.id, "tenant", r.tenant, "error", failure)
		r = c.tryPendingWork(ctx, r)
	}
	return r, cmp.Or(err, r.checkAlive())
}

func reasonOf(failure error) string {
	reason := failure.Error()
	if worded, ok := errors.AsType[*Error](failure); ok {
		reason = worded.Message
	}
	return strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
}

// followUp starts the pending work of an upload that has just completed. It leaves
// alone one that is waiting for a retry or for its last sweep.
func (c *cleaner) followUp(ctx context.Context, r *record) {
	if !r.isFile() || !r.eventPending && r.sweeps <= 1 || r.failures > 0 || !c.node.hasBytesOf(r) {
		return
	}
	if c.running.Load() {
		select {
		case c.completed <- r:
			return
		default: // Run is behind, so the client waits.
		}
	}
	c.tryPendingWork(context.WithoutCancel(ctx), r)
}

// tryPendingWork does what it can now, and leaves the rest to [Service.Run].
func (c *cleaner) tryPendingWork(ctx context.Context, r *record) *record {
	r, err := c.doPendingWork(ctx, r)
	if err != nil {
		return c.retryLater(ctx, r, err)
	}
	return r
}

// doPendingWork publishes the event, then removes leftover bytes, and then records both.
func (c *cleaner) doPendingWork(ctx context.Context, r *record) (_ *record, err error) {
	if r.ended() {
		c.ledgers.noteFreed(ctx, r.tenant)
	}
	if r.eventPending {
		err = c.publish(ctx, r)
	}
	// If nothing was staged, what a failed attempt may have left can wait for the last sweep.
	canWait := r.nothingStaged && r.sweeps > 1
	if err == nil && r.sweeps > 0 && !canWait {
		err = c.sweep(ctx, r)
	}
	if err != nil || !r.hasPendingWork() {
		return r, err
	}
	return c.records.update(ctx, r, func(next *record) error {
		if next.state != r.state || next.sweeps != r.sweeps {
			return errUnchanged
		}
		next.eventPending, next.sweeps, next.failures, next.due = false, max(next.sweeps-1, 0), 0, store.Place{}
		if next.sweeps > 0 {
			next.setDue(sweepInterval)
		}
		return nil
	})
}

// sweep removes the bytes that an upload which is finished or over no longer needs.
func (c *cleaner) sweep(ctx context.Context, r *record) error {
	if !r.ended() {
		return c.blobs.Tidy(ctx, r.id)
	}
	c.node.locks.stopWriters(r.id)
	if r.partial || r.cause.removesFile() {
		return c.blobs.Delete(ctx, r.id)
	}
	_, found, err := c.blobs.findFile(ctx, r.id)
	if err != nil {
		return err
	}
	if !found {
		return c.blobs.Delete(ctx, r.id)
	}
	c.options.Logger.WarnContext(ctx, "keeping a finished file whose record says unfinished, as after a restore", "upload", r.id)
	return c.blobs.Tidy(ctx, r.id)
}

// sweepAfterWriter removes what a writer left, if it learnt only as it committed
// that the upload was finished or over.
func (c *cleaner) sweepAfterWriter(ctx context.Context, r *record) {
	if !r.ended() && !r.isFile() || r.nothingStaged {
		return
	}
	if err := c.sweep(context.WithoutCancel(ctx), r); err != nil {
		c.options.Logger.WarnContext(ctx, "cannot remove a late writer's bytes", "upload", r.id, "error", err)
	}
}

// retryLater reports work that failed, and sets the time of the next attempt.
// There is no last attempt, since the client has been told that its bytes are kept.
func (c *cleaner) retryLater(ctx context.Context, r *record, failure error) *record {
	if errors.Is(failure, ErrNotFound) { // Its key has started a new upload.
		return r
	}
	if !errors.Is(failure, context.Canceled) {
		c.metrics.failures.Add(ctx, 1)
		c.options.Logger.WarnContext(ctx, "work on an upload failed, and will be tried again", "upload", r.id, "state", r.state, "error", failure)
	}
	// If this fails too, the record is due soon anyway.
	newest, _ := c.records.update(ctx, r, func(next *record) error {
		if next.state != r.state || next.due.Lane == "" || next.leaseHolder != 0 && next.leaseHolder != c.node.id {
			return errUnchanged
		}
		next.failures, next.leaseHolder = next.failures+1, 0
		next.setDue(workBackoff.Wait(int(next.failures)))
		return nil
	})
	return newest
}
