package server

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"slices"

	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/store/pebblestore"
)

// modestHeap is a heap that is not worth extra collections. With it, a check of a
// million payments peaks at 251 MiB resident, and spends 9% of its time collecting.
const modestHeap = 176 << 20

// PaceCollector keeps the embedded store's cache from costing twice its size. The
// cache is on Go's heap, which the collector lets grow to twice what is live. It acts
// on the whole process for good, and not at all if GOGC or GOMEMLIMIT is set, or in
// a build with cgo, where Pebble keeps the cache outside the heap.
func PaceCollector(cfg *config.Config) {
	if cfg.Store == "" && !builtWithCgo() && os.Getenv("GOGC") == "" && os.Getenv("GOMEMLIMIT") == "" {
		pace(100)
	}
}

func builtWithCgo() bool {
	build, ok := debug.ReadBuildInfo()
	return ok && slices.Contains(build.Settings, debug.BuildSetting{Key: "CGO_ENABLED", Value: "1"})
}

// pace sets the collector's percentage. It runs again after the next collection, as
// the cleanup of an object that is garbage from the start.
func pace(currentPercent int) {
	live := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(live)
	percent := gcPercent(int64(live[0].Value.Uint64()))
	if percent != currentPercent {
		debug.SetGCPercent(percent)
	}
	runtime.AddCleanup(new([32]byte), pace, percent) // Much smaller objects share an allocation, and may never be cleaned up.
}

// gcPercent lets a modest heap double. In a larger one, only what is not cache doubles.
func gcPercent(live int64) int {
	growth := max(modestHeap-live, live-pebblestore.DefaultCacheBytes)
	if growth >= live {
		return 100
	}
	return int(100 * growth / live)
}
