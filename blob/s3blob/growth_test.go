package s3blob_test

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"testing"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/blob/s3blob"
	"github.com/onceward/onceward/internal/testkit/tests3"
)

func TestTinyAppendsCostLinearWork(t *testing.T) {
	const count = 64*64 + 70 // Enough for an index of indexes.
	place := tests3.Fake(t).Place()
	blobs, meter := metered(t, place)
	data := content(count)
	var extent blob.Extent
	for piece := range slices.Chunk(data, 1) {
		extent = appendTo(t, blobs, extent, piece)
		if len(extent.Ref) > 1300 {
			t.Fatalf("after %d appends the Ref has %d bytes", extent.Size, len(extent.Ref))
		}
	}
	if calls, sent := meter.take(); len(calls) != 1 || calls["PutObject"] > count+count/50 || sent["PutObject"] > 12*count {
		t.Errorf("appending made the calls %v and sent %v", calls, sent)
	}

	got, err := readAll(blobs.Read(t.Context(), id, extent, count-75))
	if calls, _ := meter.take(); err != nil || !bytes.Equal(got, data[count-75:]) || calls["GetObject"] > 80 {
		t.Errorf("reading the last 75 bytes made the calls %v: %v", calls, err)
	}

	check(t, blobs.Finish(t.Context(), fileOf(data, extent)))
	if calls, _ := meter.take(); calls["GetObject"] > count+count/50 {
		t.Errorf("finishing made the calls %v", calls)
	}
	check(t, place.Open(t).Tidy(t.Context(), id))
	wantFile(t, blobs, data)
	wantNames(t, place, id)
}

func TestChunksJoinIntoASmallExtent(t *testing.T) {
	place, data := tests3.Fake(t).Place(), content(200*3)
	blobs := place.Open(t)
	var chunks []blob.Extent
	for chunk := range slices.Chunk(data, 3) {
		chunks = append(chunks, appendTo(t, blobs, blob.Extent{Offset: int64(3 * len(chunks))}, chunk))
	}
	if _, err := blobs.Join(t.Context(), id, []blob.Extent{chunks[0], chunks[2]}); err == nil {
		t.Error("a gap was joined")
	}
	head, err := blobs.Join(t.Context(), id, chunks[1:66])
	check(t, err)
	tail, err := blobs.Join(t.Context(), id, chunks[100:])
	check(t, err)
	all, err := blobs.Join(t.Context(), id, slices.Concat([]blob.Extent{head}, chunks[66:100], []blob.Extent{tail}))
	check(t, err)
	if all.Offset != 3 || all.End() != 600 || len(all.Ref) > 120 {
		t.Errorf("the extent is %d to %d, with a Ref of %d bytes", all.Offset, all.End(), len(all.Ref))
	}
	if got, err := readAll(blobs.Read(t.Context(), id, chunks[150], 0)); err != nil || !bytes.Equal(got, data[450:453]) {
		t.Errorf("a joined chunk reads as %x: %v", got, err)
	}
	check(t, blobs.Finish(t.Context(), fileOf(data, chunks[0], all)))
	wantFile(t, blobs, data)
}

func alignedBytesAreCopied(t *testing.T, place tests3.Place) {
	place.Prefix += "/a b+c%d 文件" // The source of a copy is named in a header.
	blobs, meter := metered(t, place)
	finish := func(data []byte, copied, sent int, extents ...blob.Extent) {
		t.Helper()
		meter.take()
		check(t, blobs.Finish(t.Context(), fileOf(data, extents...)))
		if calls, _ := meter.take(); calls["UploadPartCopy"] != copied || calls["UploadPart"] != sent {
			t.Errorf("want %d parts copied and %d sent: %v", copied, sent, calls)
		}
		wantFile(t, blobs, data)
		check(t, blobs.Delete(t.Context(), id))
	}

	data := content(33 * mib)
	var chunks []blob.Extent
	for chunk := range slices.Chunk(data[:11*mib], 5*mib) {
		chunks = append(chunks, appendTo(t, blobs, blob.Extent{Offset: int64(len(chunks)) * 5 * mib}, chunk))
	}
	finish(data[:11*mib], 3, 0, chunks...)

	// A stream that resumes at an odd offset falls back into step.
	finish(data, 2, 1, appendTo(t, blobs, appendTo(t, blobs, blob.Extent{}, data[:777]), data[777:]))

	// A part may be a range of a piece.
	finish(data[:23*mib], 4, 1, appendTo(t, blobs, appendTo(t, blobs, appendTo(t, blobs, appendTo(t, blobs,
		blob.Extent{}, data[:5*mib]), data[5*mib:10*mib]), data[10*mib:21*mib]), data[21*mib:23*mib]))
}

// sink returns a store whose server forgets the pieces that it is sent.
func sink(t *testing.T, options s3blob.Options) blob.Store {
	place := tests3.Fake(t).Place()
	place.Open(t)
	place = place.Through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodGet {
			server.ServeHTTP(w, r)
		}
		_, _ = io.Copy(io.Discard, r.Body)
	})
	blobs, err := s3blob.New(t.Context(), place.Client(), place.Bucket, place.Prefix, options)
	check(t, err)
	return blobs
}

func memory() (stats runtime.MemStats) {
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats
}

func TestLongAttemptTakesLittleMemory(t *testing.T) {
	w, err := sink(t, s3blob.Options{}).Append(t.Context(), blob.Attempt{ID: id, Expect: -1})
	check(t, err)
	defer w.Close()
	data, before := content(mib), memory()
	for range 80 {
		_, err = w.Write(data)
		check(t, err)
	}
	_, err = w.Sync()
	check(t, err)
	if allocated := memory().TotalAlloc - before.TotalAlloc; allocated > 8*mib {
		t.Errorf("writing 80 MiB allocated %d bytes", allocated)
	}
}

func TestManyAttemptsTakeLittleMemory(t *testing.T) {
	const count = 1000
	dir := t.TempDir()
	blobs := sink(t, s3blob.Options{SpoolDir: dir})
	data, before := content(32<<10), memory()
	writers := make([]blob.Writer, count)
	for i := range writers {
		w, err := blobs.Append(t.Context(), blob.Attempt{ID: id, Expect: -1})
		check(t, err)
		_, err = w.Write(data)
		check(t, err)
		writers[i] = w
	}
	if each := (int64(memory().HeapAlloc) - int64(before.HeapAlloc)) / count; each > 4<<10 {
		t.Errorf("an attempt holds %d bytes", each)
	}
	for _, w := range writers {
		check(t, w.Close())
	}
	if left, err := os.ReadDir(dir); err != nil || len(left) > 0 {
		t.Errorf("the spool holds %d files: %v", len(left), err)
	}
}

func TestAbandonedAttemptRemovesItsPieces(t *testing.T) {
	place := tests3.Fake(t).Place()
	stored := make(chan struct{}, 2)
	w, err := place.Through(t, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		server.ServeHTTP(w, r)
		if r.ContentLength > mib {
			stored <- struct{}{}
		}
	}).Open(t).Append(t.Context(), blob.Attempt{ID: id, Expect: -1})
	check(t, err)
	_, err = w.Write(content(17 * mib))
	check(t, err)
	<-stored
	check(t, w.Close())
	wantNames(t, place)
}

func TestFilePastTheObjectLimitIsRefused(t *testing.T) {
	blobs := tests3.Fake(t).Blobs(t)
	check(t, blobs.CheckRoom(t.Context(), 5<<40))
	if err := blobs.CheckRoom(t.Context(), 5<<40+1); !errors.Is(err, blob.ErrFull) {
		t.Errorf("one byte more gave %v", err)
	}
}
