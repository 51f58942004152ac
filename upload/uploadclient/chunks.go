package uploadclient

import (
	"cmp"
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/upload/internal/protocol"
)

const (
	// maxCuts is how many attempts may end in a cut, with no full chunk ever
	// stored, before chunks are taken to be too big for this link.
	maxCuts = 3

	quickChunk = 10 * time.Second
	slowChunk  = 30 * time.Second
)

// sendChunks sends the chunks that the server lacks, and waits for their merge.
func (t *transfer) sendChunks(ctx context.Context) error {
	status, err := t.statusAfterMerge(ctx)
	if err != nil || status.State == "completed" {
		return err
	}
	if t.cuts >= maxCuts && status.Received < t.chunkSize() {
		return t.giveUpChunks(ctx)
	}
	if err := t.putChunks(ctx, status); err != nil {
		if !wasCut(ctx, err) || t.stored >= t.chunkSize() {
			return err
		}
		t.cuts++
		t.advanced = t.cuts <= maxCuts
		return retry.Mark(err, retry.OutcomeUnknown)
	}
	status, err = t.statusAfterMerge(ctx)
	if err == nil && status.State != "completed" {
		err = errors.New("the server took every chunk but has not finished the file")
	}
	return err
}

// putChunks starts no chunk after one fails, but lets those in flight finish.
//
// A chunk counts only when whole, so an interruption loses all that are in
// flight. Their number therefore starts low, and grows while they finish quickly.
func (t *transfer) putChunks(ctx context.Context, status protocol.Status) (err error) {
	type outcome struct {
		size int64
		took time.Duration
		err  error
	}
	outcomes := make(chan outcome)
	missing, stored, limit := status.MissingChunks, status.Received, t.client.parallelChunks
	inFlight, window := 0, min(2, limit)
	for {
		for err == nil && len(missing) > 0 && inFlight < window {
			n, start := int64(missing[0]), time.Now()
			missing, inFlight = missing[1:], inFlight+1
			go func() {
				size, err := t.putChunk(ctx, n)
				outcomes <- outcome{size, time.Since(start), err}
			}()
		}
		if inFlight == 0 {
			t.noteStored(stored)
			return err
		}
		done := <-outcomes
		inFlight--
		if done.err != nil {
			err = cmp.Or(err, done.err)
			continue
		}
		stored += done.size
		if done.took < quickChunk {
			window = min(window+1, limit)
		} else if done.took > slowChunk {
			window = max(window-1, 1)
		}
	}
}

func (t *transfer) putChunk(ctx context.Context, n int64) (size int64, err error) {
	if n < 0 || n > (t.source.size-1)/t.chunkSize() {
		return 0, permanent(fmt.Errorf("the server asks for chunk %d, which this file does not have", n))
	}
	chunk := span{n * t.chunkSize(), min(t.chunkSize(), t.source.size-n*t.chunkSize())}
	header := http.Header{"Content-Type": {"application/octet-stream"}}
	_, err = t.send(ctx, http.MethodPut, t.url.JoinPath("chunks", strconv.FormatInt(n, 10)), header, chunk)
	return chunk.length, err
}

// statusAfterMerge waits out a merge, which may take as long as the file is large.
// An upload that has ended badly is an error.
func (t *transfer) statusAfterMerge(ctx context.Context) (protocol.Status, error) {
	for polls := 1; ; polls++ {
		var status protocol.Status
		answer, err := t.send(ctx, http.MethodGet, t.url.JoinPath("status"), nil, span{})
		if err != nil {
			return status, err
		}
		if err := json.Unmarshal(answer.body, &status); err != nil {
			return status, fmt.Errorf("the server's status is malformed: %w", err)
		}
		t.noteStored(status.Received)
		switch status.State {
		case "failed", "cleaned":
			return status, permanent(fmt.Errorf("the server ended the upload: %.500s", status.Reason))
		case "completed":
			if status.SHA256 != hex.EncodeToString(t.source.sum[:]) {
				return status, permanent(errors.New("the server's file has another SHA-256"))
			}
		case "merging":
			if err := retry.Sleep(ctx, retry.Backoff{}.Wait(polls)); err != nil {
				return status, err
			}
			t.advanced = true
			continue
		}
		return status, nil
	}
}

// giveUpChunks starts again with an upload that takes its bytes in order, in
// pieces as small as the link needs.
func (t *transfer) giveUpChunks(ctx context.Context) error {
	if err := t.cancel(ctx); err != nil {
		return err
	}
	t.forms = slices.DeleteFunc(slices.Clone(t.allForms), func(f form) bool { return f.chunkSize > 0 })
	t.pieces, t.stored = pieceSizer{size: chunkSize / 8}, 0
	return t.attempt(ctx)
}
