package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/binary"
	"io"
	"io/fs"
	"math"
	"path/filepath"
	"runtime"
	"sync"
	"time"

	"github.com/onceward/onceward/bench/internal/report"
	"github.com/onceward/onceward/bench/internal/rig"
	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/store"
)

func growthRows() []row {
	const million = 1_000_000
	return suite("growth", 1,
		newRow("many-keys", "calls", ours(manyKeys)),
		newRow("memory-per-key", "requests",
			ours(bytesPerKey(func(t *rig.Trial) keyedCaller { return usual.middlewareCaller(usual.engine(t, rig.Memory)) })),
			peer("Fiber in memory", 0, bytesPerKey(func(t *rig.Trial) keyedCaller { return usual.fiberCaller(t, rig.Memory) }))),
		newRow("upload-huge", "MiB", ours(hugeUpload)),
		newRow("uploads-at-once", "MiB", ours(uploadsAtOnce)),
		newRow("chunk-merge", "MiB", ours(numberedChunks(128, 8*mib, 1.05))),
		newRow("long-order", "events", variant("10,000 orders alone", besideLongOrder(1)), variant("beside an order of 10,000 events", besideLongOrder(10_000))),
		adminListsRow(),
		newRow("idle-checks", "", ours(idleWithExpectedOrders)),
		newRow("statement", "rows",
			variant("100,000 rows", statementOf(million/10, true)), variant("1,000,000 rows", statementOf(million, true)),
			variant("1,000,000 rows, none with an event", statementOf(million, false))),
	)
}

func peakWithin(result report.Result, mebibytes float64) report.Figure {
	return report.Figure{Name: "peak", Value: float64(result.Peak) / mib, Unit: "MiB", AtMost: mebibytes}
}

func manyKeys(t *rig.Trial) report.Result {
	ctx, st := context.Background(), t.Store(rig.Embedded)
	load := usual.newKeys(usual.doCaller(idem.New(st, idem.Options{})))
	brief, long := *t, *t
	brief.Time, brief.Profile, long.Time = 5*t.Time, "", 30*t.Time
	empty := brief.Sustain(rig.ThisProcess{}, load)

	model := rig.Must(st.Walk(ctx, "k", "", 1)).Records[0]
	count, began := t.Scaled(20_000_000), time.Now()
	// Keys in order load far faster, and end in the lowest level as old keys do.
	// Random ones on top then give the upper levels their usual shape.
	recent, retained := count/5+1, func(int) time.Duration { return model.TTL() }
	imitate(st, model, count-recent, ascending, retained)
	midway := time.Now()
	imitate(st, model, recent, scattered, retained)
	filling, each := time.Since(began), time.Since(midway)/time.Duration(recent)

	// Further keys fall due steadily throughout the measurement.
	doomed := int(empty.Rate / 2 * long.Time.Seconds())
	start := time.Now().Add(each * time.Duration(doomed) * 3 / 2)
	imitate(st, model, doomed, scattered, func(n int) time.Duration {
		return max(time.Until(start)+long.Time/time.Duration(doomed)*time.Duration(n), store.Tick)
	})
	if late := time.Since(start); late > long.Time/10 {
		rig.Failf("the keys began to expire %s before they had all been written", late)
	}
	time.Sleep(time.Until(start))
	full := long.MeasureCalls(rig.ThisProcess{}, func() *report.Histogram { return load.For(long.Time) })
	rig.Expect("effects", int(effects.Load()), load.Made())

	began = time.Now()
	rig.Check(st.Sweep(ctx))
	return full.With(
		report.Figure{Name: "when empty", Value: empty.Rate, Unit: "calls/s"},
		report.Figure{Name: "share of that", Value: full.Rate / empty.Rate, AtLeast: 1.0 / 3},
		p99Within(full, 25), peakWithin(full, 512),
		report.Figure{Name: "sweeping left over", Value: time.Since(began).Seconds(), Unit: "s"},
		report.Figure{Name: "on disk", Value: folderSize(t.Data()) / float64(count+load.Made()), Unit: "bytes a key"},
		report.Figure{Name: "filled in", Value: filling.Seconds(), Unit: "s"})
}

type keyOrder bool

const scattered, ascending keyOrder = false, true

// imitate writes random records with the model's prefix, sizes and lanes. That
// takes one write for each key, where running the key would take two.
func imitate(st *store.Store, model store.Record, count int, order keyOrder, ttl func(n int) time.Duration) {
	rig.NewLoad(1024, func() func(int) {
		return func(n int) {
			random := make([]byte, len(model.Key)+len(model.Value))
			rig.Must(rand.Read(random))
			key, value := random[:len(model.Key)], random[len(model.Key):]
			key[0] = model.Key[0]
			if order == ascending {
				binary.BigEndian.PutUint64(key[1:], math.MaxUint64/uint64(count)*uint64(n))
			}
			_, won, err := st.Swap(context.Background(), store.Write{Key: string(key), Value: value, TTL: ttl(n), Places: model.Places})
			rig.Expect("a new record was written", rig.Must(won, err), true)
		}
	}).Do(count)
}

func folderSize(dir string) (size float64) {
	rig.Check(filepath.Walk(dir, func(_ string, info fs.FileInfo, err error) error {
		if err == nil { // Compaction deletes files meanwhile.
			size += float64(info.Size())
		}
		return nil
	}))
	return size
}

func bytesPerKey(open func(*rig.Trial) keyedCaller) trial {
	return func(t *rig.Trial) report.Result {
		load, count := usual.newKeys(open(t)), t.Scaled(1_000_000)
		before := rig.LiveHeap()
		result := t.Complete(rig.ThisProcess{}, load, count)
		each := (rig.LiveHeap() - before) / float64(count)
		runtime.KeepAlive(load)
		rig.Expect("effects", int(effects.Load()), count)
		return result.With(report.Figure{Name: "live heap", Value: each, Unit: "bytes a key"})
	}
}

func hugeUpload(t *rig.Trial) report.Result {
	size := t.Scaled(10*kib) * mib
	folder, server := newFolder(t, 1, size), serveUploads(t)
	result, clientPeak := measureClient(t, server, ourClient(t, endpoint(server), folder), 1, float64(size)/mib)
	clientPeak.AtMost = 100
	return result.With(peakWithin(result, 100), clientPeak)
}

func uploadsAtOnce(t *rig.Trial) report.Result {
	const size = 2 * mib
	content, urls, server := noise(size), make([]string, t.Scaled(1000)), serveUploads(t)
	sum := hash(io.NopCloser(bytes.NewReader(content)))
	var halfway, done sync.WaitGroup
	halfway.Add(len(urls))
	result := t.Measure(server, func() float64 {
		for i := range urls {
			done.Go(func() {
				urls[i] = createUpload(server, size)
				body := io.MultiReader(bytes.NewReader(content[:size/2]), barrier{&halfway}, bytes.NewReader(content[size/2:]))
				rig.Call(patchRequest(urls[i], body, 0, size))
				awaitSum(urls[i], sum)
			})
		}
		done.Wait()
		return float64(len(urls)) * size / mib
	})
	for _, url := range urls {
		rig.Expect("a download's digest", hashDownload(url), sum)
	}
	return result.With(peakWithin(result, 512))
}

// A barrier is an empty reader that ends only when all of its group have been read.
type barrier struct{ group *sync.WaitGroup }

func (b barrier) Read([]byte) (int, error) {
	b.group.Done()
	b.group.Wait()
	return 0, io.EOF
}
