package periodic_test

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/periodic"
)

func TestRunReportsEachOutageOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeout(t.Context(), 5500*time.Millisecond)
		defer cancel()
		down := errors.New("down")
		results, calls, reports := []error{down, down, nil, down, down, down}, 0, 0
		periodic.Run(ctx, time.Second, func(context.Context) error { calls++; return results[calls-1] }, func(error) { reports++ })
		if calls != 6 || reports != 2 {
			t.Errorf("%d calls and %d reports, want 6 and 2", calls, reports)
		}
	})
}

func TestLoopKeepsThePaceThatItsWorkSets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		began, pauses := time.Now(), []time.Duration{time.Minute, 0, periodic.Done}
		var calls []time.Duration
		periodic.Loop(t.Context(), time.Second, func() time.Duration {
			calls = append(calls, time.Since(began))
			return pauses[len(calls)-1]
		})
		if want := []time.Duration{time.Second, 61 * time.Second, 61 * time.Second}; !slices.Equal(calls, want) {
			t.Errorf("called at %v, want %v", calls, want)
		}

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		periodic.Loop(ctx, 0, func() time.Duration {
			t.Error("called after its context had ended")
			return periodic.Done
		})
	})
}

func TestRenewalEndsWhenRefusedOrStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var refused, stopped atomic.Int32
		defer periodic.Renew(time.Second, func() bool { return refused.Add(1) < 2 })()
		stop := periodic.Renew(time.Second, func() bool { stopped.Add(1); return true })
		time.Sleep(3500 * time.Millisecond)
		stop()
		time.Sleep(time.Minute)
		if refused.Load() != 2 || stopped.Load() != 3 {
			t.Errorf("%d and %d renewals, want 2 and 3", refused.Load(), stopped.Load())
		}
	})
}
