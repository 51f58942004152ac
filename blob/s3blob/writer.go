package s3blob

import (
	"bytes"
	"context"
	"errors"
	"io"
	"sync"

	"github.com/onceward/onceward/blob"
)

const (
	// pieceSize is the most that one piece holds.
	pieceSize = 16 << 20
	// sendsAtOnce is how many pieces a writer sends while it fills the next.
	sendsAtOnce = 2
)

// A writer cuts the bytes of one attempt into pieces, and sends each as it fills.
type writer struct {
	store *Store
	id    string
	// ctx ends with the first failure as its cause.
	ctx  context.Context
	fail context.CancelCauseFunc

	// offset and pieces are the extent, less what is in the spool.
	offset int64
	pieces []piece
	// aligned makes pieces end at multiples of pieceSize, as the parts of a merge
	// do, so that the server can copy them. A short attempt is one piece instead:
	// its client probably sends more of the same size, which become the parts.
	aligned bool

	// spool is the next piece. It has filled bytes, and is sent when it has limit.
	spool         *spool
	filled, limit int64

	// slots holds a value for each piece that is being sent.
	slots chan struct{}
	sends sync.WaitGroup
	// unsynced are the keys of the pieces that Close deletes.
	unsynced []string
}

// Append implements [blob.Store].
func (s *Store) Append(ctx context.Context, attempt blob.Attempt) (blob.Writer, error) {
	w, err := s.newWriter(ctx, attempt)
	if err != nil {
		return nil, err
	}
	return w, nil
}

// Join implements [blob.Joiner]. It moves no bytes.
func (s *Store) Join(ctx context.Context, id string, extents []blob.Extent) (blob.Extent, error) {
	if len(extents) == 0 {
		return blob.Extent{}, nil
	}
	w, err := s.newWriter(ctx, blob.Attempt{ID: id, Extent: extents[0]})
	if err != nil {
		return blob.Extent{}, err
	}
	defer w.Close()
	end := extents[len(extents)-1].End()
	for span, err := range (staged{s, s.bucket, id, extents}).spans(ctx, extents[0].End(), end) {
		if err != nil {
			return blob.Extent{}, err
		}
		w.add(span.piece)
	}
	if w.offset+sizeOf(w.pieces) != end {
		return blob.Extent{}, errors.New("the extents to join are not neighbours")
	}
	return w.Sync()
}

func (s *Store) newWriter(ctx context.Context, attempt blob.Attempt) (*writer, error) {
	pieces, err := piecesOf(attempt.Extent)
	if err != nil {
		return nil, err
	}
	w := &writer{
		store: s, id: attempt.ID, offset: attempt.Extent.Offset, pieces: pieces,
		aligned: attempt.Expect < 0 || attempt.Expect > pieceSize,
		slots:   make(chan struct{}, sendsAtOnce),
	}
	w.ctx, w.fail = context.WithCancelCause(ctx)
	return w, nil
}

func (w *writer) Write(data []byte) (written int, err error) {
	for written < len(data) && w.ctx.Err() == nil {
		if w.spool == nil {
			if err := w.startPiece(); err != nil {
				return written, err
			}
		}
		rest := data[written:]
		n, err := w.spool.WriteAt(rest[:min(int64(len(rest)), w.limit-w.filled)], w.filled)
		written += n
		if err != nil {
			return written, err
		}
		w.filled += int64(n)
		if w.filled == w.limit {
			w.endPiece()
		}
	}
	return written, context.Cause(w.ctx)
}

func (w *writer) startPiece() (err error) {
	w.filled, w.limit = 0, pieceSize
	if w.aligned {
		w.limit -= (w.offset + sizeOf(w.pieces)) % pieceSize
	}
	w.spool, err = w.store.newSpool()
	return err
}

// endPiece adds the spool to the list of pieces and starts sending it.
func (w *writer) endPiece() {
	p := newPiece(w.filled, 0)
	w.send(p, w.spool.body(p.size), w.spool.discard)
	w.spool = nil
	w.add(p)
}

func (w *writer) add(p piece) {
	for run := fullRun(w.pieces); run != nil; run = fullRun(w.pieces) {
		index := newPiece(sizeOf(run), run[0].level+1)
		w.send(index, bytes.NewReader(encodeList(run)), func() {})
		w.pieces = append(w.pieces[:len(w.pieces)-len(run)], index)
	}
	w.pieces = append(w.pieces, p)
}

func (w *writer) send(p piece, body io.ReadSeeker, release func()) {
	key := w.store.pieceKey(w.id, p)
	w.unsynced = append(w.unsynced, key)
	w.slots <- struct{}{}
	w.sends.Go(func() {
		defer func() { <-w.slots }()
		defer release()
		if _, err := w.put(key, body, attributes{}); err != nil {
			w.fail(err)
		}
	})
}

// put waits for its turn among all of the store's writers.
func (w *writer) put(key string, body io.ReadSeeker, with attributes) (etag string, err error) {
	if err := w.store.sending.Acquire(w.ctx, 1); err != nil {
		return "", err
	}
	defer w.store.sending.Release(1)
	return w.store.bucket.put(w.ctx, key, body, with, replace)
}

func (w *writer) Sync() (blob.Extent, error) {
	if w.spool != nil {
		w.endPiece()
	}
	w.sends.Wait()
	if err := context.Cause(w.ctx); err != nil {
		return blob.Extent{}, err
	}
	w.unsynced = nil
	return blob.Extent{Offset: w.offset, Size: sizeOf(w.pieces), Ref: encodeList(w.pieces)}, nil
}

// Finish implements [blob.Finisher] for a file that is still all in the spool. It
// makes one call, where staging, merging and tidying make nine.
func (w *writer) Finish(file blob.File) (version string, err error) {
	if w.spool == nil || len(w.pieces) > 0 {
		return "", errors.ErrUnsupported
	}
	version, err = w.put(w.store.fileKey(file.ID), w.spool.body(w.filled), attributesOf(file))
	if err != nil {
		return "", w.store.unlessMade(w.ctx, file, err)
	}
	return version, nil
}

func (w *writer) Close() error {
	w.fail(context.Canceled)
	w.sends.Wait()
	if w.spool != nil {
		w.spool.discard()
		w.spool = nil
	}
	if len(w.unsynced) > 0 {
		ctx, cancel := undoContext(w.ctx)
		defer cancel()
		_ = w.store.bucket.deleteEach(ctx, w.unsynced) // Tidy removes what this misses.
		w.unsynced = nil
	}
	return nil
}
