package upload

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/blob"
)

// How long a request waits for an earlier one that is still receiving bytes. A
// client that resumes has given the earlier one up. A repeated creation or chunk
// would gain nothing by taking over, as it has the same bytes to send.
const (
	resumeWait = 500 * time.Millisecond
	repeatWait = 10 * time.Second
)

// transfer serves the requests that bring bytes: creations, appends and chunks.
type transfer struct {
	*core
	cleaner   *cleaner
	merger    *merger
	downloads *downloads
}

// Append adds a body at offset, which must be the upload's. size, unless it is
// [UnknownSize], fixes a deferred length. What arrives of a broken body is kept,
// unless it has a Verifier. A broken body of known size may be sent again whole, at
// its first offset: what is stored is compared, and the rest appended.
//
// When the last byte comes, Append returns only once the file exists. With
// [ErrOffset], the result holds the true offset.
func (s *Service) Append(ctx context.Context, tenant, id string, offset, size int64, body Body) (Upload, error) {
	r, err := s.records.getUsable(ctx, tenant, id)
	if err == nil {
		r, err = s.transfer.appendOrResend(ctx, r, offset, size, body.prepared(ctx, s.options.Logger))
	}
	return s.transfer.answer(ctx, r, err)
}

// append takes the upload's lock and writes the body. It also reports whether the body
// is still unread.
func (t *transfer) append(ctx context.Context, r *record, offset, size int64, body Body, maxWait time.Duration) (_ *record, unread bool, _ error) {
	// A request that is wrong anyway must not disturb the one that is running.
	if _, err := t.checkAppend(r, offset, size, body); err != nil {
		return r, true, err
	}
	l, r, err := t.lockAndReload(ctx, r, appendJob, maxWait)
	if err != nil {
		return r, true, err
	}
	defer l.release()
	counted := &countingReader{Reader: body.Reader}
	body.Reader = counted
	r, err = t.appendLocked(l, r, offset, size, body)
	return r, counted.n == 0, err
}

// lockAndReload returns a lock, and the record as the last holder left it.
func (t *transfer) lockAndReload(ctx context.Context, r *record, j job, maxWait time.Duration) (*lock, *record, error) {
	l, err := t.node.locks.takeOver(ctx, r.id, j, maxWait)
	if err != nil {
		return nil, r, err
	}
	r, err = t.records.getUsable(ctx, r.tenant, r.id)
	if err != nil {
		l.release()
	}
	return l, r, err
}

// checkAppend returns the file's length as the request leaves it.
func (t *transfer) checkAppend(r *record, offset, size int64, body Body) (int64, error) {
	switch {
	case len(r.parts) > 0:
		return 0, refuse(ErrForbidden, "a concatenation takes its bytes from its parts")
	case r.chunkSize > 0:
		return 0, refuse(ErrInvalid, "this upload takes numbered chunks")
	case offset != r.extents.prefix():
		return 0, wrongOffset(r)
	case body.Size > t.maxSize(r)-offset:
		return 0, t.tooLarge(r)
	case size == UnknownSize:
		size = r.size
	case r.size != UnknownSize && size != r.size:
		return 0, refuse(ErrLength, "the length is already fixed at %d", r.size)
	case size < offset:
		return 0, refuse(ErrLength, "the length cannot be %d, as %d bytes have come", size, offset)
	}
	end := offset + body.Size
	switch {
	case size > t.maxSize(r):
		return 0, t.tooLarge(r)
	case body.Size == UnknownSize:
	case size == UnknownSize && body.End == WithBody:
		size = end
	case size != UnknownSize && end > size:
		return 0, refuse(ErrPastLength, "the body would end at offset %d, past the length of %d", end, size)
	case body.End == WithBody && end != size:
		return 0, wrongEnd(end, size)
	}
	return size, nil
}

func (c *core) maxSize(r *record) int64 {
	return min(c.options.MaxSize, cmp.Or(r.maxSize, c.options.MaxSize))
}

func (c *core) tooLarge(r *record) error {
	return refuse(ErrTooLarge, "this file may have at most %d bytes", c.maxSize(r))
}

func (t *transfer) appendLocked(l *lock, r *record, offset, size int64, body Body) (*record, error) {
	size, err := t.checkAppend(r, offset, size, body)
	if err == nil && !r.open() {
		return r, expectEnd(body)
	}
	if err == nil && size != r.size {
		r, err = t.fixSize(l.ctx, r, offset, size)
	}
	if err != nil {
		return r, err
	}
	if size == UnknownSize {
		size = t.maxSize(r)
	}
	r, err = (&writer{core: t.core, lock: l, r: r, recorded: r.extents.first(), limit: size, body: body}).run()
	t.cleaner.sweepAfterWriter(l.ctx, r)
	if errors.Is(err, errRecorded) {
		err = wrongOffset(r)
	}
	return r, err
}

func (t *transfer) fixSize(ctx context.Context, r *record, offset, size int64) (*record, error) {
	release, err := t.admit(ctx, r, r.quotaBytes(), size, usage{bytes: max(size-r.quotaBytes(), 0)})
	if err != nil {
		return r, err
	}
	r, err = t.records.update(ctx, r, func(r *record) error {
		if _, err := t.checkAppend(r, offset, size, Body{}); err != nil {
			return err
		}
		r.size = size
		return t.records.keepAlive(r)
	})
	release(err == nil, err)
	return r, err
}

// admit checks that there is room for an upload to grow from one size to another,
// and holds that much of its tenant's quotas. Call release after the swap that
// records it.
func (t *transfer) admit(ctx context.Context, r *record, from, to int64, unfinished usage) (release func(recorded bool, err error), err error) {
	if err := t.blobs.CheckRoom(ctx, to-from); err != nil {
		return nil, err
	}
	releaseStored, err := t.ledgers.reserve(ctx, r, from, to)
	if err != nil || unfinished == (usage{}) {
		return releaseStored, err
	}
	if err := t.quotas.reserve(ctx, r.tenant, unfinished); err != nil {
		releaseStored(false, nil)
		return nil, err
	}
	return func(recorded bool, err error) {
		t.quotas.release(r.tenant, unfinished)
		releaseStored(recorded, err)
	}, nil
}

// answer returns the result of a request that wrote, or tried to. If the upload
// has all its bytes, it first sees it through to a file.
func (t *transfer) answer(ctx context.Context, r *record, err error) (Upload, error) {
	switch {
	case r == nil:
	case err == nil && r.state == Merging:
		r, err = t.merger.await(ctx, r)
	case err == nil:
		t.cleaner.followUp(ctx, r)
	case errors.Is(err, ErrSuperseded), errors.Is(err, context.Canceled), errors.Is(err, blob.ErrMissing):
		r, err = t.explain(context.WithoutCancel(ctx), r, err) // A broken body ends its request's context.
	}
	return t.snapshot(r), err
}

// explain looks for the cause of a failure in what has since happened to the
// upload, and fails one whose recorded bytes are gone.
func (t *transfer) explain(ctx context.Context, seen *record, failure error) (*record, error) {
	r, err := t.records.get(ctx, seen.id)
	switch {
	case err != nil:
		return seen, failure
	case r.checkAlive() != nil:
		return r, r.checkAlive()
	case !errors.Is(failure, blob.ErrMissing), !r.open() && r.state == seen.state:
		return r, failure
	case !r.open(): // The bytes were moved into the finished file.
		return r, ErrSuperseded
	}
	r, err = t.merger.adoptFile(ctx, r)
	switch {
	case err != nil:
		return r, err
	case r.open():
		return t.cleaner.fail(ctx, r, failure)
	}
	r, err = t.merger.await(ctx, r)
	return r, cmp.Or(err, ErrSuperseded) // Its client finds it whole when it asks for the offset.
}

// Resume returns an upload for a client that is about to go on with it. It
// records what a running request has received so far, and holds its answer while
// the upload is merging. With [AtLength], one that has all its bytes is finished
// first. With [NotYet], as in the IETF draft, a running request is ended instead.
func (s *Service) Resume(ctx context.Context, tenant, id string, end End) (Upload, error) {
	r, err := s.records.getUsable(ctx, tenant, id)
	if err != nil {
		return Upload{}, err
	}
	if running := s.node.locks.holder(id, appendJob); running != nil {
		// A request that was just cut needs a moment to notice.
		if err := running.awaitEndOrStall(ctx, stallTime); err != nil {
			return Upload{}, ErrInterrupted
		}
		running.withWriter((*writer).checkpoint)
		if end.keepsOpen() {
			running.release()
		}
		r, err = s.records.getUsable(ctx, tenant, id)
	}
	if err == nil && end == AtLength && r.awaitsEnd() && !r.whenTold {
		r, err = s.records.update(ctx, r, s.merger.takeLease)
	}
	if err == nil && r.state == Merging || errors.Is(err, errLeased) {
		r, err = s.merger.await(ctx, r)
	}
	if err == nil {
		err = r.checkAlive()
	}
	return s.snapshot(r), err
}
