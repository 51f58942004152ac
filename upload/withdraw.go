package upload

import (
	"context"
	"errors"
	"fmt"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/store"
)

// To withdraw an upload is to cancel it because the request that created it has failed.

// shouldWithdraw reports whether to cancel an upload whose first request failed.
func shouldWithdraw(spec Spec, state State, err error) bool {
	if spec.isUnfindable() {
		// Its client will send the file again as a new upload, so this one must not complete too.
		return state != Failed && state != Cleaned
	}
	noRoom := errors.Is(err, blob.ErrFull) || errors.Is(err, ErrQuota)
	return noRoom && (state == Created || state == Uploading) && spec.Announce == nil && spec.OnceUntil.IsZero()
}

// withdraw returns what to tell the client. That is success if the request has made a
// file after all.
func (t *transfer) withdraw(ctx context.Context, r *record, spec Spec, failure error) (Upload, error) {
	r, err := t.cleaner.abort(ctx, r, causeCancelled, false)
	if !spec.isUnfindable() { // If it is still there, a repeat resumes it.
		return t.snapshot(r), failure
	}
	switch {
	case r.isFile():
		return t.answer(ctx, r, nil)
	case errors.Is(failure, ErrUnchecked):
		failure = refuse(ErrUnchecked, "it was not kept, so send it again")
	case errors.Is(failure, ErrBusy): // Its client would wait for a merge that never ends.
		failure = fmt.Errorf("upload %s was cancelled, as its merge took over %s and its client cannot ask again", r.id, mergeWait)
	}
	if errors.Is(err, store.ErrUnavailable) {
		t.cleaner.withdrawals.Store(r, nil)
	}
	return t.snapshot(r), failure
}

// finishWithdrawals cancels the uploads that could not be withdrawn while the store was
// down. It comes before other background work, which would complete them.
func (c *cleaner) finishWithdrawals(ctx context.Context) error {
	for r := range c.withdrawals.Range {
		if _, err := c.abort(ctx, r.(*record), causeCancelled, false); errors.Is(err, store.ErrUnavailable) {
			return err
		}
		c.withdrawals.Delete(r)
	}
	return nil
}
