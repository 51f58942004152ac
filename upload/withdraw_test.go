package upload_test

import (
	"context"
	"errors"
	"io"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/testkit/testdisk"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/uploadtest"
)

func TestCreationWithNoKeyThatFailsAtAnyStepMakesNoSecondFile(t *testing.T) {
	accept := func(context.Context, upload.Upload, io.Reader) error { return nil }
	for _, options := range []upload.Options{{}, {Check: accept}} {
		for _, fault := range []testfault.Fault{testfault.LoseRequest, testfault.LoseReply} {
			for at, step := 1, 1; step >= at-1; at++ {
				synctest.Test(t, func(t *testing.T) {
					step = 0
					disk, data := testdisk.New(), content(1, 300)
					place := uploadtest.OnDisk(t, disk)
					strikes := func() bool {
						step++
						return step == at
					}
					disk.Before = func(testdisk.Op) error {
						if strikes() {
							return testfault.ErrInjected
						}
						return nil
					}
					st := memory(t)
					n := uploadtest.On(t, testfault.Store(st, func(testfault.Call) testfault.Fault {
						if strikes() {
							return fault
						}
						return testfault.None
					}), place, options)
					created, err := n.Create(t.Context(), upload.Spec{Size: 300}, body(data))
					if err != nil {
						created, err = n.Create(t.Context(), upload.Spec{Size: 300}, body(data))
					}
					must(t, err)
					disk.Before = nil
					n = uploadtest.On(t, st, place, upload.Options{Events: n.Events}).Start()
					time.Sleep(time.Minute)
					if err := errors.Join(n.CheckFile(created.ID, data), n.CheckTotals(1, 1)); err != nil {
						t.Fatalf("after a failure at step %d: %v", at, err)
					}
				})
			}
		}
	}
}

func TestCreationWithNoKeyMakesNoSecondFileAfterAnOutageOfTheStore(t *testing.T) {
	accept := func(context.Context, upload.Upload, io.Reader) error { return nil }
	for _, options := range []upload.Options{{ExpireAfter: time.Hour}, {ExpireAfter: time.Hour, Check: accept}} {
		for at, failed := int32(1), true; failed; at++ {
			synctest.Test(t, func(t *testing.T) {
				var calls, downFrom atomic.Int32
				n := uploadtest.On(t, testfault.Store(memory(t), func(testfault.Call) testfault.Fault {
					if from := downFrom.Load(); from > 0 && calls.Add(1) >= from {
						return testfault.LoseRequest
					}
					return testfault.None
				}), uploadtest.OnDisk(t, testdisk.New()), options).Start()
				synctest.Wait()
				data := content(1, 300)
				downFrom.Store(at)
				created, err := n.Create(t.Context(), upload.Spec{Size: 300}, body(data))
				time.Sleep(2 * time.Minute) // The merge's lease runs out.
				downFrom.Store(0)
				failed = err != nil
				if failed {
					created, err = n.Create(t.Context(), upload.Spec{Size: 300}, body(data))
				}
				must(t, err)
				time.Sleep(2 * time.Hour)
				if err := errors.Join(n.CheckFile(created.ID, data), n.CheckTotals(1, 1)); err != nil {
					t.Fatalf("after an outage from call %d: %v", at, err)
				}
			})
		}
	}
}

func TestCreationWithNoKeyIsNotToldToWaitForAMergeThatWasCancelled(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slow := func(ctx context.Context, _ upload.Upload, _ io.Reader) error { return retry.Sleep(ctx, time.Minute) }
		var calls atomic.Int32
		var n *uploadtest.Node
		n = uploadtest.On(t, testfault.Store(memory(t), func(testfault.Call) testfault.Fault {
			switch calls.Add(1) {
			case 3: // The swap to merging.
				return testfault.LoseReply
			case 4: // Before it is sent again, a background worker takes the merge.
				n.Start()
				time.Sleep(time.Second)
			}
			return testfault.None
		}), uploadtest.OnDisk(t, testdisk.New()), upload.Options{Check: slow})
		created, err := n.Create(t.Context(), upload.Spec{Size: 300}, body(content(1, 300)))
		if created.State != upload.Cleaned || err == nil || errors.Is(err, upload.ErrBusy) {
			t.Errorf("the upload is %s, and the error %v", created.State, err)
		}
		time.Sleep(2 * time.Minute)
		must(t, n.CheckTotals(0, 0))
	})
}
