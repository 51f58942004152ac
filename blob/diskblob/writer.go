package diskblob

import (
	"cmp"
	"context"
	"errors"
	"os"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/blob"
)

// earlySyncAfter is how many bytes gather before a sync starts in the background. The
// disk then works while more bytes arrive, and the last sync finds little left to do.
// This way one long request ran at 590 to 680 MiB/s. Writing with O_DIRECT instead gave
// 350 to 480, because that leaves the flush of the disk's own cache to the end.
const earlySyncAfter = 8 << 20

// Append implements [blob.Store].
func (s *Store) Append(ctx context.Context, attempt blob.Attempt) (blob.Writer, error) {
	if err := s.CheckRoom(ctx, attempt.Expect); err != nil {
		return nil, err
	}
	// Creating the file at any other time would fill lost extents with zeros.
	flag := os.O_RDWR
	if attempt.First {
		flag |= os.O_CREATE
	}
	file, err := s.fs.OpenFile(s.path(attempt.ID+partSuffix), flag)
	if err != nil {
		return nil, classify(err)
	}
	if attempt.Extent.Size > 0 {
		if _, err := sizeAtLeast(file, attempt.Extent.End()); err != nil {
			return nil, errors.Join(err, file.Close())
		}
	}
	w := &writer{ctx: ctx, store: s, id: attempt.ID, file: file, extent: attempt.Extent, named: !attempt.First}
	w.earlySyncs.SetLimit(1)
	return w, nil
}

type writer struct {
	ctx    context.Context
	store  *Store
	id     string
	file   File
	extent blob.Extent
	// unsynced counts the bytes written since a sync last began.
	unsynced int
	// earlySyncs keeps the first failure, because the kernel reports a lost write to
	// only one sync. The next would succeed without the bytes.
	earlySyncs errgroup.Group
	// named is whether the file's name is known to be durable.
	named bool
}

func (w *writer) Write(data []byte) (int, error) {
	// Asking at every write keeps many uploads at once out of the reserve.
	if err := cmp.Or(w.ctx.Err(), w.store.CheckRoom(w.ctx, int64(len(data)))); err != nil {
		return 0, err
	}
	if _, err := w.file.WriteAt(data, w.extent.End()); err != nil {
		return 0, classify(err)
	}
	w.extent.Size += int64(len(data))
	w.unsynced += len(data)
	if w.unsynced > earlySyncAfter {
		began := w.earlySyncs.TryGo(w.file.Sync)
		if began {
			w.unsynced = 0
		}
	}
	return len(data), nil
}

func (w *writer) Sync() (blob.Extent, error) {
	w.unsynced = 0
	if err := w.earlySyncs.Wait(); err != nil {
		return blob.Extent{}, classify(err)
	}
	if err := w.file.Sync(); err != nil {
		return blob.Extent{}, classify(err)
	}
	if !w.named {
		if err := w.store.names.sync(); err != nil {
			return blob.Extent{}, classify(err)
		}
		w.named = true
	}
	return w.extent, nil
}

func (w *writer) Finish(blob.File) (version string, err error) {
	if err := w.earlySyncs.Wait(); err != nil {
		return "", classify(err)
	}
	file := w.file
	w.file = nil
	return "", w.store.publish(file, w.id, w.extent.End(), false)
}

func (w *writer) Close() error {
	if w.file == nil {
		return nil
	}
	_ = w.earlySyncs.Wait() // Its bytes are abandoned, or Sync has reported it.
	return w.file.Close()
}
