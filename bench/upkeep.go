package main

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/onceward/onceward/bench/internal/report"
	"github.com/onceward/onceward/bench/internal/rig"
	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/store"
)

// useLargeStore gives the trial's server so many pending events, and as many done keys.
func useLargeStore(t *rig.Trial, count int) {
	rig.Check(os.Symlink(t.Fixture(fmt.Sprint("store-", count), func(path string) {
		st := rig.OpenData(path)
		publish(st, t.Scaled(count))
		many := traffic{callers: 256, body: usualBody}
		many.newKeys(many.doCaller(idem.New(st, idem.Options{}))).Do(t.Scaled(count))
		rig.Check(st.Close())
	}), t.Data()))
}

func adminCommand(count int, args ...string) trial {
	return func(t *rig.Trial) report.Result {
		useLargeStore(t, count)
		return timeCommand(t, serveUploads(t), args...)
	}
}

func uploadsCommand(count int) trial {
	return func(t *rig.Trial) report.Result {
		server := serveUploads(t)
		rig.NewLoad(usualCallers, func() func(int) { return func(int) { createUpload(server, kib) } }).Do(t.Scaled(count))
		return timeCommand(t, server, "uploads", "list")
	}
}

// timeCommand times a list from the start of its command to the end.
func timeCommand(t *rig.Trial, server *rig.Server, args ...string) report.Result {
	return t.Complete(server, rig.NewLoad(1, func() func(int) {
		return func(int) {
			output := rig.Must(t.Onceward(append(args, "--config", "onceward.toml", "--admin-url", server.AdminURL, "--json")...).Output())
			rig.Expect("the list has items", bytes.Contains(output, []byte(`"id"`)), true)
		}
	}), 10)
}

// backUp goes through a running server. It restores the file too, to check it.
func backUp(count int) trial {
	return func(t *rig.Trial) report.Result {
		useLargeStore(t, count)
		server, records := serveUploads(t), float64(2*t.Scaled(count))
		result := t.Measure(server, func() float64 {
			rig.Run(t.Onceward("backup", "saved", "--config", "onceward.toml", "--admin-url", server.AdminURL))
			return records
		})
		server.Kill()
		began := time.Now()
		rig.Run(t.Onceward("restore", "saved", "--data", "restored"))
		restoring := time.Since(began)
		restored := rig.OpenData(t.Path("restored"))
		rig.Expect("events restored", countEvents(restored), t.Scaled(count))
		rig.Expect("keys restored", rig.Must(idem.New(restored, idem.Options{}).Count(context.Background(), idem.Done, 2*count)), t.Scaled(count))
		return result.With(report.Figure{Name: "restored at", Value: records / restoring.Seconds(), Unit: "records/s"})
	}
}

// restartAfterCrash kills a gateway just after a load, with its log still unflushed.
func restartAfterCrash(count int) trial {
	return func(t *rig.Trial) report.Result {
		useLargeStore(t, count)
		server := usual.serveGateway(t, rig.Embedded)
		usual.newKeys(usual.tcpCaller(server)).For(2 * t.Time)
		header, payload := http.Header{wire.HeaderKey: {randomKey()}}, usual.payload()
		server.Dial().Post("/orders", header, payload)
		server.Kill()
		ran, began := effects.Load(), time.Now()
		server = usual.serveGateway(t, rig.Embedded)
		ready := time.Since(began)
		server.Dial().Post("/orders", header, payload)
		rig.Expect("effects after a repeat", effects.Load(), ran)
		return report.Result{}.With(report.Figure{Name: "ready in", Value: ready.Seconds() * 1000, Unit: "ms"})
	}
}

// sweep reclaims records that expire together, so that the store's own sweeping
// cannot get a head start.
func sweep(backend rig.Backend, count int) trial {
	return func(t *rig.Trial) report.Result {
		const lane = "kbench"
		ctx, st, count := context.Background(), t.Store(backend), t.Scaled(count)
		model := store.Record{Key: "k" + string(noise(20)), Value: noise(usualBody)}
		began := time.Now()
		imitate(st, model, count, scattered, func(int) time.Duration { return time.Hour })
		// Writing as many again, each with a place, takes less than this.
		due := time.Now().Add(3*time.Since(began) + 100*time.Millisecond)
		model.Places = []store.Place{{Lane: lane}}
		imitate(st, model, count, scattered, func(int) time.Duration { return max(time.Until(due), store.Tick) })
		late := time.Now().After(due)
		time.Sleep(time.Until(due) + 20*time.Millisecond)
		waiting := rig.Must(st.Count(ctx, lane, count))
		if late || waiting == 0 {
			rig.Failf("the records expired before the sweep could be timed")
		}
		return t.Measure(rig.ThisProcess{}, func() float64 {
			for rig.Must(st.Count(ctx, lane, 1)) > 0 {
				rig.Check(st.Sweep(ctx))
			}
			return float64(waiting)
		})
	}
}
