package upload_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/internal/testkit/testdisk"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/internal/testkit/tests3"
	"github.com/onceward/onceward/internal/testkit/teststore"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/uploadtest"
)

func TestBrokenBodyIsKeptUpToTheBreak(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{}), content(1, 3<<20)
	id := create(t, n, upload.Spec{Size: 3 << 20}, nil)
	broken := appendStream(t, n, id, 0)
	broken.send(data[:1<<20+7])
	broken.CloseWithError(io.ErrUnexpectedEOF)
	wantError(t, <-broken.result, upload.ErrInterrupted)
	if u, err := n.Append(t.Context(), tenant, id, 0, unknown, body(data)); !errors.Is(err, upload.ErrOffset) || u.Offset != 1<<20+7 {
		t.Fatalf("got %+v, %v", u, err)
	}
	must(t, appendAt(t, n, id, 1<<20+7, data[1<<20+7:]))
	n.WantFile(id, data)
}

func TestChunksArriveAtOnceAndTwice(t *testing.T) {
	const size, count = 70_000, 9
	n, data := uploadtest.New(t, upload.Options{}), content(1, size*count-5)
	chunks := slices.Collect(slices.Chunk(data, size))
	id := create(t, n, upload.Spec{Size: int64(len(data)), ChunkSize: size, SHA256: uploadtest.Sum(data)}, nil)
	must(t, putChunk(t, n, id, 4, chunks[4]))
	if u := inspect(t, n, id); !slices.Equal(u.MissingChunks(), []int{0, 1, 2, 3, 5, 6, 7, 8}) || u.Received != size || u.Offset != 0 {
		t.Fatalf("got %+v", u)
	}
	var group errgroup.Group
	for i := range 2 * count {
		group.Go(func() error {
			err := putChunk(t, n, id, i/2, chunks[i/2])
			if errors.Is(err, upload.ErrSuperseded) { // As a client does.
				err = putChunk(t, n, id, i/2, chunks[i/2])
			}
			return err
		})
	}
	must(t, group.Wait())
	n.WantFile(id, data)
	n.WantTotals(1, 1)
}

func TestRepeatedChunkIsComparedAndNotWritten(t *testing.T) {
	n, disk := inMemory(t, upload.Options{})
	data, writes := content(1, 20), 0
	id := create(t, n, upload.Spec{Size: 20, ChunkSize: 10}, nil)
	disk.Before = func(op testdisk.Op) error {
		if op == testdisk.Write {
			writes++
		}
		return nil
	}
	for _, number := range []int{1, 0} { // Unfinished, and then finished.
		chunk := data[10*number:][:10]
		must(t, putChunk(t, n, id, number, chunk))
		must(t, putChunk(t, n, id, number, chunk))
		wantError(t, putChunk(t, n, id, number, content(2, 10)), upload.ErrChunkDiffers)
		wantError(t, chunkStream(t, n, id, number).finish(chunk[:9]), upload.ErrInvalid)
	}
	wantError(t, putChunk(t, n, id, 2, data[:10]), upload.ErrInvalid)
	n.WantFile(id, data)
	if writes != 2 {
		t.Errorf("two chunks and their merge took %d writes", writes)
	}
}

func TestWorkOfAnOrderlyUpload(t *testing.T) {
	disk, ops, swaps := testdisk.New(), map[testdisk.Op]int{}, 0
	counted := testfault.Store(memory(t), func(call testfault.Call) testfault.Fault {
		if call.Lane == "" {
			swaps++
		}
		return testfault.None
	})
	service, err := upload.New(counted, uploadtest.OnDisk(t, disk).Store, upload.Options{})
	must(t, err)
	disk.Before = func(op testdisk.Op) error { ops[op]++; return nil }
	data := content(1, 1<<20)

	_, err = service.Create(t.Context(), upload.Spec{Key: "k", Size: 16 << 10}, body(data[:16<<10]))
	must(t, err)
	if swaps != 2 || ops[testdisk.Sync] != 1 || ops[testdisk.SyncDir] != 1 {
		t.Errorf("a small file took %d store calls and %v", swaps, ops)
	}
	created, err := service.Create(t.Context(), upload.Spec{Size: 1 << 20}, body(data[:1000]))
	must(t, err)
	u, err := service.Append(t.Context(), "", created.ID, 1000, unknown, body(data[1000:]))
	must(t, err)
	if ops[testdisk.Read] != 0 || !bytes.Equal(u.SHA256, uploadtest.Sum(data)) {
		t.Errorf("hashing took %d reads and gave %x", ops[testdisk.Read], u.SHA256)
	}
}

func TestResumeTakesOverFromAStalledWriterWithinASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := inMemory(t, upload.Options{})
		data := content(1, 100)
		id := create(t, n, upload.Spec{Size: 100}, nil)
		stalled := appendStream(t, n, id, 0)
		stalled.send(data[:30])

		start := time.Now()
		if u, err := n.Resume(t.Context(), tenant, id, upload.AtLength); err != nil || u.Offset != 30 {
			t.Fatalf("got %+v, %v", u, err)
		}
		must(t, appendAt(t, n, id, 30, data[30:]))
		if took := time.Since(start); took >= time.Second {
			t.Errorf("took %s", took)
		}
		wantError(t, stalled.finish(content(2, 70)), upload.ErrSuperseded)
		n.WantFile(id, data)
	})
}

func TestLookingOrErringDoesNotDisturbAWriter(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{}), content(1, 100)
	id := create(t, n, upload.Spec{Size: 100}, nil)
	running := appendStream(t, n, id, 0)
	running.send(data[:30])
	_, _, err := n.Open(t.Context(), tenant, id)
	wantError(t, err, upload.ErrUnfinished)
	wantError(t, appendAt(t, n, id, 77, data[77:]), upload.ErrOffset)
	_, err = n.Resume(t.Context(), tenant, id, upload.AtLength)
	must(t, err)
	must(t, running.finish(data[30:]))
	n.WantFile(id, data)
}

func TestLosingWriterChangesNothing(t *testing.T) {
	nodes := map[string]func(*testing.T) (a, b *uploadtest.Node){
		"one node": func(t *testing.T) (a, b *uploadtest.Node) {
			a = uploadtest.New(t, upload.Options{})
			return a, a
		},
		"two nodes": func(t *testing.T) (a, b *uploadtest.Node) {
			a = uploadtest.On(t, teststore.Open(t), uploadtest.Bucket(t, tests3.Fake(t)), upload.Options{})
			return a, uploadtest.On(t, a.Store, a.Place, upload.Options{Events: a.Events})
		},
	}
	data, other := content(1, 200), content(2, 100)
	for name, open := range nodes {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			a, b := open(t)
			id := create(t, a, upload.Spec{Size: 200}, nil)
			loser := appendStream(t, a, id, 0)
			loser.send(other[:50])
			must(t, appendAt(t, b, id, 0, data[:100]))
			if err := loser.finish(other[50:]); !errors.Is(err, upload.ErrSuperseded) && !errors.Is(err, upload.ErrOffset) {
				t.Fatalf("the loser got %v", err)
			}
			must(t, appendAt(t, a, id, 100, data[100:]))
			b.WantFile(id, data)

			id = create(t, a, upload.Spec{Size: 200, ChunkSize: 100}, nil)
			loser = chunkStream(t, a, id, 1)
			loser.send(other[:50])
			must(t, putChunk(t, b, id, 1, data[100:]))
			must(t, putChunk(t, b, id, 0, data[:100]))
			if err := loser.finish(other[50:]); !errors.Is(err, upload.ErrSuperseded) && !errors.Is(err, upload.ErrChunkDiffers) {
				t.Fatalf("the loser got %v", err)
			}
			a.WantFile(id, data)
			a.WantTotals(2, 2)
		})
	}
}

// A swap that failed can land late, while the next writer is replacing its bytes.
func TestSwapInDoubtCannotRecordAnotherWritersBytes(t *testing.T) {
	st, data := memory(t), content(1, 100)
	var delayed store.Write
	var losing atomic.Bool
	n := uploadtest.On(t, testfault.Store(st, func(call testfault.Call) testfault.Fault {
		if call.Write == nil || !losing.Load() {
			return testfault.None
		}
		delayed = *call.Write
		return testfault.LoseRequest
	}), uploadtest.OnDisk(t, testdisk.New()), upload.Options{})
	id := create(t, n, upload.Spec{Size: 100}, nil)
	losing.Store(true)
	wantError(t, appendAt(t, n, id, 0, content(2, 50)), store.ErrUnavailable)
	losing.Store(false)

	next := appendStream(t, n, id, 0)
	next.send(data[:20])
	if _, won, err := st.Swap(t.Context(), delayed); won || err != nil {
		t.Errorf("the delayed swap landed: %v", err)
	}
	must(t, next.finish(data[20:]))
	n.WantFile(id, data)
}

func TestCancelStopsAWriterAndLeavesNothing(t *testing.T) {
	n := uploadtest.New(t, upload.Options{})
	id := create(t, n, upload.Spec{Size: 100}, nil)
	running := appendStream(t, n, id, 0)
	running.send(content(1, 50))
	must(t, n.Terminate(t.Context(), tenant, id))
	wantError(t, running.finish(content(1, 50)), upload.ErrGone)
	n.WantTotals(0, 0)
}

func TestCheckCanRefuseOrPutOffAFile(t *testing.T) {
	var down atomic.Bool
	n := uploadtest.New(t, upload.Options{Check: func(_ context.Context, _ upload.Upload, content io.Reader) error {
		text, err := io.ReadAll(content)
		if down.Load() {
			return errors.New("the scanner is down")
		}
		if string(text) == "virus" {
			return fmt.Errorf("%w: it is infected", upload.ErrRefused)
		}
		return err
	}})
	_, err := n.Create(t.Context(), upload.Spec{Size: 5}, body([]byte("virus")))
	wantError(t, err, upload.ErrFailed)

	down.Store(true)
	id := create(t, n, upload.Spec{Size: 5}, nil)
	appendErr := appendAt(t, n, id, 0, []byte("clean"))
	_, resumeErr := n.Resume(t.Context(), tenant, id, upload.AtLength)
	if appendErr == nil || resumeErr == nil || len(n.Events.All()) > 0 {
		t.Fatalf("success was shown before the file existed: %v, %v", appendErr, resumeErr)
	}
	down.Store(false)
	n.Start().WantTotals(1, 1)
	n.WantFile(id, []byte("clean"))
}

func TestRefusalStandsThoughAnotherRequestIsWaitingToMerge(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var checks atomic.Int32
		var justRefused atomic.Bool
		refuseOnce := func(context.Context, upload.Upload, io.Reader) error {
			if checks.Add(1) > 1 {
				return nil
			}
			time.Sleep(time.Second)
			justRefused.Store(true)
			return upload.ErrRefused
		}
		slowToRecordIt := testfault.Store(memory(t), func(call testfault.Call) testfault.Fault {
			if call.Write != nil && justRefused.Swap(false) {
				time.Sleep(time.Second)
			}
			return testfault.None
		})
		n := uploadtest.On(t, slowToRecordIt, uploadtest.OnDisk(t, testdisk.New()), upload.Options{Check: refuseOnce})
		id := create(t, n, upload.Spec{Size: 1}, nil)
		appended := make(chan error, 1)
		go func() { appended <- appendAt(t, n, id, 0, []byte{1}) }()
		synctest.Wait()

		_, resumeErr := n.Resume(t.Context(), tenant, id, upload.AtLength)
		wantError(t, <-appended, upload.ErrFailed)
		wantError(t, resumeErr, upload.ErrFailed)
		if checks.Load() != 1 {
			t.Errorf("the file was checked %d times", checks.Load())
		}
		n.WantTotals(0, 0)
	})
}

func TestFullDiskIsRefusedEarlyAndSparesTheReserve(t *testing.T) {
	const reserve, embeddedStoreReserve = 1 << 30, 256 << 20
	n, disk := inMemory(t, upload.Options{})
	disk.SetCapacity(reserve + 1000)
	data := content(1, 2000)
	_, err := n.Create(t.Context(), upload.Spec{Size: 2000}, upload.Body{})
	wantError(t, err, blob.ErrFull)
	_, err = n.Create(t.Context(), upload.Spec{Key: "k", Size: unknown}, upload.Body{Reader: bytes.NewReader(data)})
	wantError(t, err, blob.ErrFull)
	must(t, n.CheckTotals(0, 0))

	id := create(t, n, upload.Spec{Size: unknown}, data[:500])
	wantError(t, appendStream(t, n, id, 500).finish(data[500:]), blob.ErrFull)
	if free, _ := disk.Free(""); free < reserve || free <= embeddedStoreReserve {
		t.Errorf("%d bytes are free", free)
	}
	disk.SetCapacity(2 * reserve)
	_, err = n.Append(t.Context(), tenant, id, 500, 2000, body(data[500:]))
	must(t, err)
	n.WantFile(id, data)
}

func TestLostBytesFailTheUpload(t *testing.T) {
	n, disk := inMemory(t, upload.Options{})
	id := create(t, n, upload.Spec{Size: 20, ChunkSize: 10}, nil)
	must(t, putChunk(t, n, id, 0, content(1, 10)))
	must(t, disk.Remove(id+".part"))
	wantError(t, putChunk(t, n, id, 1, content(1, 10)), upload.ErrFailed)
	must(t, n.CheckTotals(0, 0))
}

func TestNodesWithOtherBlobsAreToldSo(t *testing.T) {
	a := uploadtest.New(t, upload.Options{})
	b := uploadtest.On(t, a.Store, uploadtest.Blobs(t), upload.Options{})
	must(t, a.Join(t.Context()))
	wantError(t, b.Run(t.Context()), upload.ErrOtherBlobs)
	spec := upload.Spec{Tenant: tenant, Key: "k", Size: 2}
	id := create(t, a, spec, []byte("a"))
	wantError(t, appendAt(t, b, id, 1, []byte("b")), upload.ErrOtherBlobs)
	_, err := b.Create(t.Context(), spec, upload.Body{})
	wantError(t, err, upload.ErrOtherBlobs)
}

func TestDraftResumeEndsTheRunningRequest(t *testing.T) {
	n, data := uploadtest.New(t, upload.Options{}), content(1, 100)
	id := create(t, n, upload.Spec{Size: 100}, nil)
	running := appendStream(t, n, id, 0)
	running.send(data[:30])
	if u, err := n.Resume(t.Context(), tenant, id, upload.NotYet); err != nil || u.Offset != 30 {
		t.Fatalf("got %+v, %v", u, err)
	}
	wantError(t, running.finish(data[30:]), upload.ErrSuperseded)
}
