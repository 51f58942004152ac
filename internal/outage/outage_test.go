package outage_test

import (
	"context"
	"io"
	"testing"

	"github.com/onceward/onceward/internal/outage"
)

func TestEachRunOfFailuresBeginsOnce(t *testing.T) {
	var watch outage.Watch
	for i, step := range []struct {
		err   error
		began bool
	}{{nil, false}, {io.EOF, true}, {io.EOF, false}, {nil, false}, {io.EOF, true}, {nil, false}} {
		if got := watch.Began(t.Context(), step.err); got != step.began {
			t.Errorf("result %d: got %t", i, got)
		}
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if watch.Began(stopped, stopped.Err()) {
		t.Error("stopping counts as a failure")
	}
}
