package upload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/store"
)

// A Creation is the result of [Service.Create].
type Creation struct {
	Upload
	// Repeat is whether an earlier call made the upload.
	Repeat bool
}

// Create starts an upload, or finds the one that has the same key, and writes
// the body at its start. A repeat's body is compared with what is stored, and
// only the rest is written. Like [Service.Append], it returns from the last byte
// only once the file exists.
//
// If it fails with no key and no Announce, the upload is cancelled, so that sending
// the file again does not make two. If the store is down, [Service.Run] cancels it when
// the store is back. That is too late if the store had already recorded it as completed.
func (s *Service) Create(ctx context.Context, spec Spec, body Body) (Creation, error) {
	return s.transfer.create(ctx, spec, body.prepared(ctx, s.options.Logger))
}

func (t *transfer) create(ctx context.Context, spec Spec, body Body) (Creation, error) {
	if len(spec.Parts) > 0 {
		spec.Size = UnknownSize
	} else if spec.Size == UnknownSize && body.End == WithBody {
		spec.Size = body.Size
	}
	if err := t.checkSpec(spec, body); err != nil {
		return Creation{}, err
	}
	fresh, mayInsert := t.newRecord(spec, body), true
	if spec.plan != nil {
		mayInsert = !spec.plan.repeat && !spec.plan.used.Swap(true)
	}
	if spec.plan != nil && mayInsert {
		fresh.id = spec.plan.id
	}
	// Nobody can reach the upload yet. Locking it now saves reading the record again.
	l, _ := t.node.locks.try(context.WithoutCancel(ctx), fresh.id, appendJob)
	defer l.release()
	r, err := t.insert(ctx, fresh, body, mayInsert)
	if err == nil && spec.Announce != nil {
		err = callSafely(ctx, t.options.Logger, "Announce", func() error { spec.Announce(t.snapshot(r)); return nil })
	}
	if err != nil {
		return Creation{}, err
	}
	repeat := r.id != fresh.id
	if spec.Instant && !repeat && (body.Size == 0 || spec.SkipFinished) {
		r = t.copyKnownContent(l, r)
	}
	switch {
	case body.Size == 0, r.copied && !repeat:
	case spec.SkipFinished && r.state == Completed && len(r.declared) > 0:
	case repeat:
		r, err = t.repeatBody(ctx, r, 0, body, repeatWait)
		if err == nil {
			err = compareLateMetadata(r, spec.Metadata, body)
		}
	default:
		body.unrivalled = spec.isUnfindable()
		r, err = t.appendLocked(l, r, 0, UnknownSize, body)
	}
	l.release()
	u, err := t.answer(ctx, r, err)
	if err != nil && !repeat && shouldWithdraw(spec, u.State, err) {
		u, err = t.withdraw(ctx, r, spec, err)
	}
	return Creation{u, repeat}, err
}

func (t *transfer) newRecord(spec Spec, body Body) *record {
	now := time.Now()
	return &record{
		id: newID(spec.Tenant, spec.slotKey()), tenant: spec.Tenant, blobsID: t.node.blobsID, fingerprint: fingerprint(spec),
		size: spec.Size, minSize: spec.MinSize, maxSize: spec.MaxSize,
		chunkSize: spec.ChunkSize, partial: spec.Partial, parts: spec.Parts, concat: spec.Concat,
		metadata: spec.Metadata, declared: spec.SHA256, onceUntil: spec.OnceUntil, whenTold: body.End == WhenTold,
		state: Created, created: now, changed: now, creator: t.node.id,
	}
}

// insert stores a new record, or returns the living one that has its key. It
// presumes that there is none, which makes the usual case one call.
func (t *transfer) insert(ctx context.Context, fresh *record, body Body, mayInsert bool) (r *record, err error) {
	var release func(recorded bool, err error)
	refusal := refuse(ErrSuperseded, "it ended as this request came; send the request again")
	if mayInsert {
		release, refusal = t.admitNew(ctx, fresh, body)
	}
	stored := store.Record{Key: recordKey(fresh.id)}
	if refusal == nil {
		defer func() { release(err == nil && r.id == fresh.id, err) }()
	} else { // It may be a repeat, which needs no room, no quota and no parts.
		stored, err = t.records.store.Get(ctx, stored.Key)
	}
	for err == nil {
		if stored.Exists() {
			earlier, err := decode(stored)
			switch {
			case err != nil || earlier.id == fresh.id:
				return earlier, err
			case earlier.checkAlive() == nil:
				return earlier, t.checkRepeat(earlier, fresh)
			case !fresh.onceUntil.IsZero():
				return nil, fmt.Errorf("%w; no other can take its place", earlier.checkAlive())
			}
			stored, err = t.retire(ctx, earlier, fresh)
			if err != nil {
				return nil, err
			}
		}
		if refusal != nil {
			return nil, refusal
		}
		var won bool
		w := t.records.write(fresh)
		w.If = stored.Revision
		stored, won, err = t.records.store.Swap(context.WithoutCancel(ctx), *w)
		if won {
			t.metrics.entered(ctx, Created)
		}
	}
	return nil, err
}

// admitNew is [transfer.admit] for a new upload. It also gives the record its due time.
func (t *transfer) admitNew(ctx context.Context, fresh *record, body Body) (release func(recorded bool, err error), err error) {
	t.records.awaitClient(fresh)
	if len(fresh.parts) > 0 || fresh.size == 0 && body.Size == 0 && !body.End.keepsOpen() { // It needs no bytes from its client.
		t.records.leaseMerge(fresh)
		fresh.changed = fresh.created
	}
	if len(fresh.parts) == 0 {
		return t.admit(ctx, fresh, 0, fresh.quotaBytes(), usage{bytes: fresh.quotaBytes(), uploads: 1})
	}
	parts, err := t.merger.holdParts(ctx, fresh)
	if err != nil {
		return nil, err
	}
	fresh.size = 0
	for _, part := range parts {
		fresh.size += part.size
	}
	if fresh.size > t.maxSize(fresh) {
		return nil, t.tooLarge(fresh)
	}
	return t.admit(ctx, fresh, 0, fresh.size, usage{}) // Its parts are what counts as unfinished.
}

func (t *transfer) checkRepeat(earlier, fresh *record) error {
	switch {
	case !bytes.Equal(earlier.fingerprint, fresh.fingerprint):
		return refuse(ErrMismatch, "it was first used with another length, metadata or digest")
	case earlier.open() && earlier.chunkSize != fresh.chunkSize:
		return refuse(ErrMismatch, "it was first used with a chunk size of %d", earlier.chunkSize)
	case earlier.isFile(): // It stays finished, wherever its bytes are.
		return nil
	}
	return t.node.checkBlobs(earlier)
}

// retire does the pending work of an upload that is over, so that fresh can take
// over its record. It returns the record to replace.
func (t *transfer) retire(ctx context.Context, earlier, fresh *record) (store.Record, error) {
	fresh.restarts = 0
	if earlier.state == Failed {
		fresh.restarts = earlier.restarts + 1
	}
	switch {
	case fresh.restarts > MaxRestarts:
		return store.Record{}, refuse(ErrRestarts, "it has started again %d times; the last failed as %s", MaxRestarts, earlier.reason)
	case earlier.due.Lane == "":
		return earlier.stored, nil
	case !t.node.hasBytesOf(earlier) && !earlier.eventPending:
		return earlier.stored, nil // Those blobs may have been given up, and must not block the key for ever.
	case !t.node.hasBytesOf(earlier):
		return store.Record{}, t.node.checkBlobs(earlier)
	}
	earlier, err := t.records.update(ctx, earlier, t.records.expire)
	if err == nil && earlier.ended() {
		earlier, err = t.cleaner.doPendingWork(ctx, earlier)
	}
	switch {
	case errors.Is(err, ErrNotFound): // Another request has replaced it; the swap will show with what.
		err = nil
	case err == nil && !earlier.ended(): // It was kept alive at the last moment.
		return store.Record{Key: earlier.stored.Key}, nil
	}
	return earlier.stored, err
}
