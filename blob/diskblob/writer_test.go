package diskblob_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/blob/diskblob"
	"github.com/onceward/onceward/internal/testkit/testdisk"
)

// large is enough to start one sync in the background.
const large = 9 << 20

// endings are the two ways to make a writer's bytes durable.
var endings = map[string]func(blob.Writer) error{
	"Sync": func(w blob.Writer) error {
		_, err := w.Sync()
		return err
	},
	"Finish": func(w blob.Writer) error {
		_, err := w.(blob.Finisher).Finish(blob.File{})
		return err
	},
}

func startWriting(t *testing.T, disk *testdisk.Disk, beforeSync func() error) blob.Writer {
	t.Helper()
	s := open(t, "/private/uploads", diskblob.Options{FS: disk, Reserve: 1})
	disk.Before = func(op testdisk.Op) error {
		if op == testdisk.Sync {
			return beforeSync()
		}
		return nil
	}
	w, err := s.Append(t.Context(), blob.Attempt{ID: "a", First: true})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { w.Close() })
	return w
}

func TestWritingGoesOnDuringAnEarlySyncAndAllOfItSurvivesPowerLoss(t *testing.T) {
	data := make([]byte, large+100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for name, end := range endings {
		synctest.Test(t, func(t *testing.T) {
			var syncs atomic.Int32
			disk, diskReady := testdisk.New(), make(chan struct{})
			w := startWriting(t, disk, func() error {
				syncs.Add(1)
				<-diskReady
				return nil
			})
			_, firstErr := w.Write(data[:large])
			synctest.Wait()
			if syncs.Load() != 1 {
				t.Errorf("%d syncs began early, want 1", syncs.Load())
			}
			close(diskReady)
			synctest.Wait()
			_, lastErr := w.Write(data[large:])
			if err := errors.Join(firstErr, lastErr, end(w)); err != nil {
				t.Fatal(err)
			}

			restarted := open(t, "/private/uploads", diskblob.Options{FS: disk.Crash(testdisk.Luck{}), Reserve: 1})
			file, err := restarted.Read(t.Context(), "a", blob.Extent{Size: int64(len(data))}, 0)
			if err != nil {
				t.Fatalf("after %s: %v", name, err)
			}
			defer file.Close()
			if got, err := io.ReadAll(file); err != nil || !bytes.Equal(got, data) {
				t.Errorf("after %s, the file differs: %v", name, err)
			}
		})
	}
}

func TestFailureOfAnEarlySyncIsReportedThoughTheNextSucceeds(t *testing.T) {
	for name, end := range endings {
		for failure, want := range map[error]error{syscall.EIO: syscall.EIO, syscall.ENOSPC: blob.ErrFull} {
			var syncs atomic.Int32
			w := startWriting(t, testdisk.New(), func() error {
				if syncs.Add(1) == 1 {
					return failure
				}
				return nil
			})
			if _, err := w.Write(make([]byte, large)); err != nil {
				t.Fatal(err)
			}
			if err := end(w); !errors.Is(err, want) {
				t.Errorf("%s after %v: %v", name, failure, err)
			}
		}
	}
}
