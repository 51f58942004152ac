package upload

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/internal/periodic"
)

const (
	// mergeWait is how long a request waits for a merge that is not its own. It
	// is under the read timeout of common proxies.
	mergeWait = 25 * time.Second
	mergePoll = 100 * time.Millisecond
)

var (
	errLeased      = errors.New("another node is merging the upload")
	errWrongDigest = errors.New("its SHA-256 is not the declared one")
	errPartGone    = errors.New("one of its parts is gone")
)

// merger turns an upload that has all its bytes into a file: step 4 of the
// package's overview.
type merger struct {
	*core
	cleaner *cleaner
}

// await does an upload's merge, or waits for whoever is doing it. A merge that it
// starts goes on if its client leaves.
func (m *merger) await(ctx context.Context, r *record) (*record, error) {
	waiting, cancel := context.WithTimeout(ctx, mergeWait)
	defer cancel()
	for r.state == Merging {
		var ended <-chan struct{}
		var poll <-chan time.Time
		l, holder := m.node.locks.try(context.WithoutCancel(ctx), r.id, mergeJob)
		if l == nil {
			ended = holder.done
		} else {
			merged, err := m.merge(l, r)
			if !errors.Is(err, errLeased) {
				return merged, err
			}
			poll = time.After(mergePoll)
		}
		select {
		case <-ended:
		case <-poll:
		case <-waiting.Done():
			return r, ErrBusy
		}
		newer, err := m.records.get(ctx, r.id)
		if err != nil {
			return r, err
		}
		r = newer
	}
	return r, r.checkAlive()
}

// merge makes one attempt to complete or fail an upload, and releases l.
func (m *merger) merge(l *lock, seen *record) (*record, error) {
	defer l.release()
	// Only a record read under the lock shows that nobody is deleting the bytes.
	r, err := m.records.get(l.ctx, seen.id)
	if err != nil {
		return seen, err
	}
	r, err = m.records.update(l.ctx, r, m.takeLease)
	if err != nil || r.state != Merging {
		return r, cmp.Or(err, r.checkAlive())
	}
	stopRenewing := m.renewLease(l.ctx, r)
	r, sum, err := m.makeFile(l, r)
	if !r.partial && (errors.Is(err, errPartGone) || errors.Is(err, blob.ErrMissing) && !errors.Is(err, errChanged)) {
		// The extents may be gone because the file has been made already.
		found, again := m.approveExistingFile(l.ctx, r)
		if !errors.Is(again, blob.ErrMissing) {
			sum, err = found, again
		}
	}
	stopRenewing()

	ctx := context.WithoutCancel(l.ctx)
	switch {
	case err == nil:
		return m.recordCompleted(ctx, r, sum)
	case isFinal(err):
		return m.cleaner.fail(ctx, r, err)
	}
	r = m.cleaner.retryLater(ctx, r, err)
	switch {
	case r.state != Merging:
		return r, r.checkAlive()
	case errors.Is(err, ErrUnchecked): // The cause has been logged, and is not for the client.
		return r, ErrUnchecked
	}
	return r, fmt.Errorf("merge upload %s: %v", r.id, err) //nolint:errorlint // Whatever the cause, it is not the client's.
}

// takeLease is the change that gives this node the merge of an upload that has all its bytes.
func (m *merger) takeLease(r *record) error {
	switch {
	case r.awaitsEnd():
	case r.state != Merging || r.leaseHolder == m.node.id:
		return errUnchanged
	case m.node.mustWaitFor(r):
		return errLeased
	}
	m.records.leaseMerge(r)
	return nil
}

// renewLease keeps the lease, and a concatenation's parts, until stop is called.
// Losing either is for the merge itself to find.
func (m *merger) renewLease(ctx context.Context, r *record) (stop func()) {
	return periodic.Renew(min(m.options.Lease, m.options.ExpireAfter)/3, func() bool {
		r, _ = m.records.update(ctx, r, func(r *record) error {
			if r.state != Merging || r.leaseHolder != m.node.id {
				return errUnchanged
			}
			m.records.leaseMerge(r)
			return nil
		})
		_, _ = m.holdParts(ctx, r)
		return ctx.Err() == nil
	})
}

// makeFile checks the bytes, makes the file, and has it approved. It returns the file's hash.
func (m *merger) makeFile(l *lock, r *record) (_ *record, sum []byte, err error) {
	if len(r.parts) > 0 && r.extents.prefix() < r.size {
		r, err = m.concatenate(l, r)
	}
	switch {
	case err != nil || r.state != Merging:
		return r, r.sum, err
	case r.copied:
		return r, r.declared, m.check(l.ctx, r, r.declared)
	case r.extents.prefix() < r.size: // See adoptFile.
		return r, nil, blob.ErrMissing
	}
	sum, err = m.storedHash(l.ctx, r)
	if err := cmp.Or(err, checkDigest(r, sum)); err != nil || r.partial {
		return r, sum, err
	}
	if err := l.ifHeld(func() error { return m.blobs.Finish(l.ctx, r.file(sum)) }); err != nil {
		return r, sum, err
	}
	return r, sum, m.check(l.ctx, r, sum)
}

// storedHash returns the SHA-256 of an upload that has all its bytes.
func (m *merger) storedHash(ctx context.Context, r *record) ([]byte, error) {
	if !m.node.trustsHash(r) {
		return verify(r, m.blobs.read(ctx, r, 0, r.size))
	}
	whole, err := m.blobs.hashUpTo(ctx, r, r.size)
	if err != nil {
		return nil, err
	}
	return whole.Sum(nil), nil
}

func checkDigest(r *record, sum []byte) error {
	if len(r.declared) > 0 && !bytes.Equal(sum, r.declared) {
		return fmt.Errorf("%w, but %x", errWrongDigest, sum)
	}
	return nil
}

// check shows a file to [Options.Check]. The file is made first, so that another
// process can read it where its event will say.
func (m *merger) check(ctx context.Context, r *record, sum []byte) error {
	if m.options.Check == nil {
		return nil
	}
	u, content := m.snapshot(r), m.blobs.readFile(ctx, r.id, 0, r.size)
	defer content.Close()
	u.SHA256, u.Location = sum, m.blobs.Locate(r.id)
	err := callSafely(ctx, m.options.Logger, "Check", func() error { return m.options.Check(ctx, u, content) })
	if err != nil && !isFinal(err) {
		return fmt.Errorf("%w: %w", ErrUnchecked, err)
	}
	return err
}

// isFinal reports whether a merge that failed so would fail again.
func isFinal(err error) bool {
	return errors.Is(err, errWrongDigest) || errors.Is(err, ErrRefused) || errors.Is(err, errPanicked) ||
		errors.Is(err, errPartGone) || errors.Is(err, blob.ErrMissing)
}

func (m *merger) recordCompleted(ctx context.Context, r *record, sum []byte) (*record, error) {
	version := m.blobs.versionToRecord(ctx, r, r.size)
	r, err := m.records.update(ctx, r, func(r *record) error {
		if r.state != Merging {
			return cmp.Or(r.checkAlive(), errUnchanged)
		}
		m.records.complete(r, sum, version)
		return nil
	})
	if err == nil {
		m.releaseParts(ctx, r)
		m.cleaner.followUp(ctx, r)
	}
	return r, err
}

// adoptFile moves an open upload to Merging if its finished file exists, as it may
// when the record comes from a backup. The merge then takes that file as it is. The
// event has the same id as before, so one that the backup holds is not repeated.
func (m *merger) adoptFile(ctx context.Context, r *record) (*record, error) {
	if !r.open() || r.partial {
		return r, nil
	}
	file, found, err := m.blobs.findFile(ctx, r.id)
	if !found {
		return r, err
	}
	return m.records.update(ctx, r, func(r *record) error {
		if !r.open() || r.size != UnknownSize && r.size != file.size || file.size < r.extents.total {
			return errUnchanged
		}
		r.size = file.size
		r.enter(Merging)
		r.setDue(0)
		return nil
	})
}

// approveExistingFile is the merge of an upload whose file is there already.
func (m *merger) approveExistingFile(ctx context.Context, r *record) ([]byte, error) {
	file, info, err := m.blobs.openFile(ctx, r.id, 0)
	if err != nil {
		return nil, err
	}
	if err := file.Close(); err != nil || info.size != r.size {
		return nil, cmp.Or(err, errChanged)
	}
	sum, err := verify(r, m.blobs.readFile(ctx, r.id, 0, r.size))
	if err := cmp.Or(err, checkDigest(r, sum)); err != nil {
		return nil, err
	}
	return sum, m.check(ctx, r, sum)
}
