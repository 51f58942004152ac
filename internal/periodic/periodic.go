// Package periodic repeats work: a background loop, or the renewal of a lease.
package periodic

import (
	"context"
	"math"
	"time"

	"github.com/onceward/onceward/internal/outage"
)

// Every calls work after each interval, until ctx ends.
func Every(ctx context.Context, interval time.Duration, work func()) {
	ticker := time.NewTicker(interval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		select {
		case <-ctx.Done():
		case <-ticker.C:
			work()
		}
	}
}

// Done is the pause that ends a [Loop].
const Done time.Duration = math.MinInt64

// Loop is for work that sets its own pace. It calls work after the first pause,
// and again after each pause that work returns, until that is [Done] or ctx ends.
func Loop(ctx context.Context, pause time.Duration, work func() (pause time.Duration)) {
	for pause != Done {
		select {
		case <-ctx.Done():
		case <-time.After(pause):
		}
		if ctx.Err() != nil {
			return
		}
		pause = work()
	}
}

// Run calls work at once, and again after each interval, until ctx ends. It
// passes the first error of each run of failures to report, so that an outage is
// logged once.
func Run(ctx context.Context, interval time.Duration, work func(context.Context) error, report func(error)) {
	var failures outage.Watch
	step := func() {
		if ctx.Err() != nil {
			return
		}
		if err := work(ctx); failures.Began(ctx, err) {
			report(err)
		}
	}
	step()
	Every(ctx, interval, step)
}

// Renew calls renew after each interval, until it returns false or stop is
// called. Stop waits for a call in progress. Most leases end before their first
// renewal, and cost only a timer.
func Renew(interval time.Duration, renew func() (again bool)) (stop func()) {
	// busy guards the rest. It is a channel, since a fake clock stands still while
	// any goroutine waits for a mutex.
	busy := make(chan struct{}, 1)
	var timer *time.Timer
	stopped := false
	locked := func(do func()) {
		busy <- struct{}{}
		defer func() { <-busy }()
		do()
	}
	tick := func() {
		if !stopped && renew() {
			timer.Reset(interval)
		}
	}
	locked(func() { timer = time.AfterFunc(interval, func() { locked(tick) }) })
	return func() {
		locked(func() {
			stopped = true
			timer.Stop()
		})
	}
}
