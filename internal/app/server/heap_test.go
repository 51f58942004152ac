package server

import (
	"fmt"
	"runtime"
	"runtime/metrics"
	"testing"

	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/store/pebblestore"
)

func TestHeapAlwaysHasRoomForAThirdOfTheCacheOrDoubles(t *testing.T) {
	for live := int64(0); live < 64<<30; live += live/10 + 1 {
		percent := gcPercent(live)
		if growth := live * int64(percent+1) / 100; percent > 100 || growth < min(live, pebblestore.DefaultCacheBytes/3) {
			t.Errorf("%d live bytes may grow by %d%%", live, percent)
		}
	}
}

func TestCollectorFollowsTheHeapAsItGrowsAndShrinks(t *testing.T) {
	t.Setenv("GOGC", "")
	t.Setenv("GOMEMLIMIT", "")
	PaceCollector(new(config.Config))
	awaitPercent := func(least, most uint64) {
		t.Helper()
		testenv.Eventually(t, func() error {
			runtime.GC()
			setting := []metrics.Sample{{Name: "/gc/gogc:percent"}}
			metrics.Read(setting)
			if got := setting[0].Value.Uint64(); got < least || got > most {
				return fmt.Errorf("the percentage is %d, want %d to %d", got, least, most)
			}
			return nil
		})
	}
	cache := make([]byte, pebblestore.DefaultCacheBytes*3/2)
	if builtWithCgo() {
		awaitPercent(100, 100)
	} else {
		awaitPercent(30, 60)
	}
	runtime.KeepAlive(cache)
	awaitPercent(100, 100)
}
