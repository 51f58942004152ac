package pebblestore_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
	"github.com/cockroachdb/pebble/v2/vfs/errorfs"
	"go.uber.org/goleak"

	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/pebblestore"
	"github.com/onceward/onceward/store/storetest"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func open(t *testing.T, dir string, files vfs.FS) *store.Store {
	t.Helper()
	st, err := pebblestore.Open(dir, pebblestore.Options{FS: files, CacheBytes: 8 << 20})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { st.Close() })
	return st
}

func TestContract(t *testing.T) {
	storetest.Run(t, func(t *testing.T) *store.Store { return open(t, t.TempDir(), nil) })
}

func TestFolderInUseIsRefusedUntilClosed(t *testing.T) {
	dir := t.TempDir()
	first := open(t, dir, nil)
	if _, err := pebblestore.Open(dir, pebblestore.Options{}); !errors.Is(err, pebblestore.ErrInUse) {
		t.Fatalf("got %v, want ErrInUse", err)
	}
	first.Close()
	open(t, dir, nil)
}

func TestNewerFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	open(t, dir, nil).Close()
	db, err := pebble.Open(dir, nil)
	if err != nil {
		t.Fatal(err)
	}
	if err := errors.Join(db.Set([]byte("f"), []byte{2}, pebble.Sync), db.Close()); err != nil {
		t.Fatal(err)
	}
	if _, err := pebblestore.Open(dir, pebblestore.Options{}); err == nil || !strings.Contains(err.Error(), "format 2") {
		t.Fatalf("got %v, want a refusal of format 2", err)
	}
}

// What a winner, a loser or a reader has been shown must all survive.
func TestEveryAnswerSurvivesPowerLoss(t *testing.T) {
	disk := vfs.NewCrashableMem()
	st := open(t, "/new/folder", disk)
	var callers sync.WaitGroup
	for i := range 48 {
		callers.Go(func() {
			key := fmt.Sprint(i / 4)
			shown, err := st.Get(t.Context(), key)
			if err == nil && !shown.Exists() {
				shown, _, err = st.Swap(t.Context(), store.Write{Key: key, Places: []store.Place{{Lane: key}}})
			}
			if err != nil {
				t.Error(err)
				return
			}
			restarted, err := pebblestore.Open("/new/folder", pebblestore.Options{FS: disk.CrashClone(vfs.CrashCloneCfg{}), CacheBytes: 8 << 20})
			if err != nil {
				t.Error(err)
				return
			}
			defer restarted.Close()
			page, err := restarted.Scan(t.Context(), store.Query{Lane: key})
			if err != nil || len(page.Records) != 1 || page.Records[0].Revision != shown.Revision {
				t.Errorf("after the power cut lane %s has %+v, %v; want revision %d", key, page.Records, err, shown.Revision)
			}
		})
	}
	callers.Wait()
}

func TestConcurrentWritesShareASync(t *testing.T) {
	const writers = 32
	var syncs atomic.Int32
	var holding atomic.Bool
	held, release := context.WithCancel(t.Context())
	st := open(t, "/data", errorfs.Wrap(vfs.NewMem(), errorfs.InjectorFunc(func(op errorfs.Op) error {
		if holding.Load() && (op.Kind == errorfs.OpFileSync || op.Kind == errorfs.OpFileSyncData) {
			syncs.Add(1)
			<-held.Done()
		}
		return nil
	})))
	holding.Store(true)
	var answered atomic.Int32
	var callers sync.WaitGroup
	for i := range writers {
		callers.Go(func() {
			if _, won, err := st.Swap(t.Context(), store.Write{Key: fmt.Sprint(i), Places: []store.Place{{Lane: "l"}}}); !won {
				t.Errorf("writer %d lost: %v", i, err)
			}
			answered.Add(1)
		})
	}
	// Only their stacks show the writes that await a sync. A few may wait on a shared stripe instead.
	stacks := make([]byte, 1<<20)
	testenv.Eventually(t, func() error {
		if count := bytes.Count(stacks[:runtime.Stack(stacks, true)], []byte("(*Merger).await(")); count < writers-2 {
			return fmt.Errorf("%d writes are waiting", count)
		}
		return nil
	})
	if early := answered.Load(); early != 0 {
		t.Errorf("%d writes were answered before their sync", early)
	}
	release()
	callers.Wait()
	if got := syncs.Load(); got > writers/4 {
		t.Errorf("%d writes took %d syncs", writers, got)
	}
}

type smallDisk struct {
	vfs.FS
	free atomic.Uint64
}

func (d *smallDisk) GetDiskUsage(string) (vfs.DiskUsage, error) {
	return vfs.DiskUsage{AvailBytes: d.free.Load()}, nil
}

func TestNearlyFullDiskRefusesOnlyNewRecords(t *testing.T) {
	disk := &smallDisk{FS: vfs.NewMem()}
	disk.free.Store(1 << 30)
	st := open(t, "/data", disk)
	old, _, err := st.Swap(t.Context(), store.Write{Key: "old"})
	if err != nil {
		t.Fatal(err)
	}
	awaitCreate := func(want error) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if _, _, err := st.Swap(t.Context(), store.Write{Key: fmt.Sprint(store.NewRevision())}); !errors.Is(err, want) {
				return errors.Join(errors.New("a new record had the wrong fate"), err)
			}
			return nil
		})
	}
	disk.free.Store(256<<20 - 1)
	awaitCreate(store.ErrFull)
	if current, won, err := st.Swap(t.Context(), store.Write{Key: "old"}); err != nil || won || current.Revision != old.Revision {
		t.Errorf("a duplicate got %+v, %t, %v; want the stored record", current, won, err)
	}
	if _, won, err := st.Swap(t.Context(), store.Write{Key: "old", If: old.Revision}); !won {
		t.Errorf("an update failed: %v", err)
	}
	disk.free.Store(1 << 30)
	awaitCreate(nil)
}
