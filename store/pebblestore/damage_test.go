package pebblestore_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/pebblestore"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A folder is the content of a store's files, by name.
type folder map[string][]byte

func readFolder(t *testing.T, disk vfs.FS) folder {
	t.Helper()
	names, err := disk.List("/data")
	must(t, err)
	files := folder{}
	for _, name := range names {
		file, err := disk.Open("/data/" + name)
		must(t, err)
		files[name], err = io.ReadAll(file)
		must(t, errors.Join(err, file.Close()))
	}
	delete(files, "LOCK")
	return files
}

func (f folder) disk(t *testing.T) *vfs.MemFS {
	t.Helper()
	disk := vfs.NewMem()
	must(t, disk.MkdirAll("/data", 0o700))
	// In order, so that the options file is newer than the logs, and then the empty files.
	for _, empty := range []bool{false, true} {
		for _, name := range slices.Sorted(maps.Keys(f)) {
			if empty == (len(f[name]) == 0) {
				file, err := disk.Create("/data/"+name, vfs.WriteCategoryUnspecified)
				must(t, err)
				_, err = file.Write(bytes.Clone(f[name]))
				must(t, errors.Join(err, file.Close()))
			}
		}
	}
	return disk
}

func (f folder) largest(suffix string) (found string) {
	for name, content := range f {
		if strings.HasSuffix(name, suffix) && len(content) > len(f[found]) {
			found = name
		}
	}
	return found
}

// A history is the folders that one store left, and the values that it acknowledged.
type history struct {
	stopped, killed folder
	values          map[string]string
}

// makeHistory runs a store three times. It creates, replaces and deletes records,
// and in the last run writes that many of about 500 bytes.
func makeHistory(t *testing.T, lastWrites int) history {
	disk, random := vfs.NewCrashableMem(), rand.NewChaCha8([32]byte{})
	h := history{values: map[string]string{}}
	for _, writes := range []int{100, 100, lastWrites} {
		st := open(t, "/data", disk)
		for i := range writes {
			value := make([]byte, 500)
			_, _ = random.Read(value)
			key := fmt.Sprint("k", random.Uint64()%400)
			seen, err := st.Get(t.Context(), key)
			must(t, err)
			w := store.Write{Key: key, If: seen.Revision, Value: value, Delete: seen.Exists() && i%5 == 0, Places: []store.Place{{Lane: "l"}}}
			_, _, err = st.Swap(t.Context(), w)
			must(t, err)
			h.values[key] = string(value)
			if w.Delete {
				delete(h.values, key)
			}
		}
		// A kill leaves all that was written, synced or not.
		h.killed = readFolder(t, disk.CrashClone(vfs.CrashCloneCfg{UnsyncedDataPercent: 100, RNG: rand.New(random)}))
		must(t, st.Close())
	}
	h.stopped = readFolder(t, disk)
	return h
}

// damages yields the folder with each file in turn deleted, cut short and changed in one bit.
func damages(sound folder, try func(what string, damaged folder)) {
	for _, name := range slices.Sorted(maps.Keys(sound)) {
		damaged := maps.Clone(sound)
		delete(damaged, name)
		try(name+" deleted", damaged)
		content := sound[name]
		used := len(bytes.TrimRight(content, "\x00"))
		for _, at := range slices.Compact([]int{0, 8, used / 3, used / 2, used - 40, used - 10, used - 1}) {
			if at < 0 || at >= len(content) {
				continue
			}
			damaged[name] = content[:at]
			try(fmt.Sprintf("%s cut to %d of %d bytes", name, at, used), damaged)
			damaged[name] = bytes.Clone(content)
			damaged[name][at] ^= 1
			try(fmt.Sprintf("%s changed at byte %d of %d", name, at, used), damaged)
		}
	}
}

func quietly(disk vfs.FS) pebblestore.Options {
	return pebblestore.Options{FS: disk, CacheBytes: 8 << 20, MustExist: true, Logger: slog.New(slog.DiscardHandler)}
}

func valuesOf(t *testing.T, st *store.Store) map[string]string {
	values := map[string]string{}
	for record, err := range st.WalkAll(t.Context(), "") {
		must(t, err)
		values[record.Key] = string(record.Value)
	}
	return values
}

func salvage(t *testing.T, disk vfs.FS) (map[string]string, []pebblestore.Loss) {
	t.Helper()
	values := map[string]string{}
	losses, err := pebblestore.Salvage("/data", pebblestore.Options{FS: disk}, func(record store.Record) error {
		values[record.Key] = string(record.Value)
		return nil
	})
	must(t, err)
	return values, losses
}

func TestDamagedFolderOpensWholeOrIsRefusedAndLeftAlone(t *testing.T) {
	short, long := makeHistory(t, 20), makeHistory(t, 1500) // The long one fills logs and reuses them.
	unmarked := func(f folder) folder {
		f = maps.Clone(f)
		delete(f, "WATERMARK")
		return f
	}
	for name, test := range map[string]struct {
		sound  folder
		values map[string]string
	}{
		"stopped":                           {short.stopped, short.values},
		"killed":                            {short.killed, short.values},
		"stopped without a watermark":       {unmarked(short.stopped), short.values},
		"busy, killed":                      {long.killed, long.values},
		"busy, stopped without a watermark": {unmarked(long.stopped), long.values},
	} {
		t.Run(name, func(t *testing.T) {
			opens := func(what string, files folder) bool {
				disk := files.disk(t)
				saved, losses := salvage(t, disk)
				if len(losses) == 0 && !maps.Equal(saved, test.values) {
					t.Errorf("%s: salvage reports no loss, but its %d records are not the %d written", what, len(saved), len(test.values))
				}
				st, err := pebblestore.Open("/data", quietly(disk))
				if err != nil {
					if !errors.Is(err, pebblestore.ErrDamaged) || !maps.EqualFunc(readFolder(t, disk), files, bytes.Equal) {
						t.Errorf("%s: the refusal changed the folder, or is not for damage: %v", what, err)
					}
					return false
				}
				defer st.Close()
				if got := valuesOf(t, st); !maps.Equal(got, test.values) {
					t.Errorf("%s: it opened with %d records, which are not the %d written", what, len(got), len(test.values))
				}
				return true
			}
			if !opens("no damage", test.sound) {
				t.Fatal("the sound folder was refused")
			}
			damages(test.sound, func(what string, damaged folder) { opens(what, damaged) })
		})
	}
}

func TestSalvageLosesOnlyWhatTheDamageTouched(t *testing.T) {
	h := makeHistory(t, 100)
	table, log := h.stopped.largest(".sst"), h.stopped.largest(".log")
	flip := func(name string, offsets ...int) func(folder) {
		return func(f folder) {
			f[name] = bytes.Clone(f[name])
			for _, at := range offsets {
				f[name][at] ^= 4
			}
		}
	}
	size := len(h.stopped[table])
	const perBlock = 10
	for name, test := range map[string]struct {
		damage   func(folder)
		mostLost int
	}{
		"two blocks of a table": {flip(table, size/3, size*2/3), 2 * perBlock},
		"a table's footer":      {flip(table, size-20), 0},
		"a table's end":         {func(f folder) { f[table] = f[table][:size-4000] }, 2 * perBlock},
		"the middle of a log":   {flip(log, 5000), 1},
		"the marker": {func(f folder) {
			maps.DeleteFunc(f, func(name string, _ []byte) bool { return strings.HasPrefix(name, "marker.") })
		}, 0},
	} {
		t.Run(name, func(t *testing.T) {
			files := maps.Clone(h.stopped)
			test.damage(files)
			saved, losses := salvage(t, files.disk(t))
			lost := 0
			for key, value := range h.values {
				if saved[key] == value {
					continue
				}
				lost++
				if !slices.ContainsFunc(losses, func(loss pebblestore.Loss) bool { return loss.MayHold(key) }) {
					t.Errorf("%s is in none of the losses %+v", key, losses)
				}
			}
			if lost > test.mostLost || (len(losses) == 0) != (test.mostLost == 0) {
				t.Errorf("%d records were lost, as %+v; want at most %d", lost, losses, test.mostLost)
			}
		})
	}
}

func TestSalvageNeedsNoManifest(t *testing.T) {
	h := makeHistory(t, 1500)
	maps.DeleteFunc(h.stopped, func(name string, _ []byte) bool { return strings.HasPrefix(name, "MANIFEST") })
	if saved, losses := salvage(t, h.stopped.disk(t)); !maps.Equal(saved, h.values) || len(losses) == 0 {
		t.Errorf("saved %d of %d records, with the doubts %+v", len(saved), len(h.values), losses)
	}
}

func TestStoreThatMeetsDamageRefusesEveryCall(t *testing.T) {
	// One table is too few to be compacted away from under the test.
	disk := vfs.NewMem()
	first, random := open(t, "/data", disk), rand.NewChaCha8([32]byte{})
	for i := range 100 {
		value := make([]byte, 500)
		_, _ = random.Read(value)
		_, _, err := first.Swap(t.Context(), store.Write{Key: fmt.Sprint(i), Value: value})
		must(t, err)
	}
	must(t, first.Close())
	var log bytes.Buffer
	opts := quietly(disk)
	opts.Logger = slog.New(slog.NewTextHandler(&log, nil))
	st, err := pebblestore.Open("/data", opts)
	must(t, err)
	defer st.Close()
	// Only the names are read, since the open store deletes old files meanwhile.
	names, err := disk.List("/data")
	must(t, err)
	tables := slices.DeleteFunc(names, func(name string) bool { return !strings.HasSuffix(name, ".sst") })
	if len(tables) != 1 {
		t.Fatalf("the tables are %q, want one", tables)
	}
	file, err := disk.OpenReadWrite("/data/"+tables[0], vfs.WriteCategoryUnspecified)
	must(t, err)
	_, err = file.WriteAt([]byte("damage"), 20<<10)
	must(t, errors.Join(err, file.Close()))
	if _, err := st.Walk(t.Context(), "", "", 1000); err == nil {
		t.Fatal("a walk passed over the damage")
	}
	if _, _, err := st.Swap(t.Context(), store.Write{Key: "new"}); !errors.Is(err, pebblestore.ErrDamaged) {
		t.Errorf("a write got %v, want ErrDamaged", err)
	}
	st.Close()
	if strings.Count(log.String(), "onceward salvage") != 1 || !strings.Contains(log.String(), ".sst") {
		t.Errorf("the log is %q", log.String())
	}
}

func TestStoreThatMustExistIsNotCreated(t *testing.T) {
	for _, disk := range []vfs.FS{vfs.NewMem(), folder{}.disk(t)} {
		if _, err := pebblestore.Open("/data", quietly(disk)); !errors.Is(err, pebblestore.ErrMissing) {
			t.Errorf("got %v, want ErrMissing", err)
		}
	}
}
