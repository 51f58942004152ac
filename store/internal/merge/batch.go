package merge

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/storedriver"
)

// A Call is one Get or Swap on its way to the server.
type Call struct {
	// Write has only its Key set for a Get.
	store.Write
	// Old is set only by [Merger.Replace].
	Old store.Record

	ctx    context.Context
	queued time.Time
	done   chan struct{}
	ended  atomic.Bool

	answered bool
	record   store.Record
	won      bool
	err      error
}

// end reports true to whichever comes first: the sender finishing the call, or
// the caller giving up on it.
func (c *Call) end() bool { return !c.ended.Swap(true) }

// Reads returns a batch that gets the keys, for a driver to send by itself.
func Reads(keys []string) []*Call {
	calls := make([]*Call, len(keys))
	for i, key := range keys {
		calls[i] = &Call{Write: store.Write{Key: key}}
	}
	return calls
}

// IsRead reports whether the call is a Get.
func (c *Call) IsRead() bool { return c.Revision == 0 }

// Wins reports whether the call is a Swap that applies to the record.
func (c *Call) Wins(current store.Record) bool { return !c.IsRead() && c.If == current.Revision }

// Applied answers a Swap that the server applied when its clock read now.
func (c *Call) Applied(now time.Time) {
	c.answered, c.record, c.won = true, storedriver.Result(c.Write, now), true
}

// Found answers a call that wrote nothing with the record as it stands. A Swap that
// would win against that record is left unanswered, and so is sent again.
func (c *Call) Found(current store.Record) { c.answered, c.record = !c.Wins(current), current }

// Fail answers this call alone with an error.
func (c *Call) Fail(err error) { c.answered, c.err = true, err }

// Answer returns the record or the error that the call was answered with.
func (c *Call) Answer() (store.Record, error) { return c.record, c.err }

type rejection struct{ error }

func (r rejection) Unwrap() error { return r.error }

// Rejected marks an error of a [Send] function as the server's refusal of the
// batch, with nothing applied. One call may be to blame, so each is sent alone.
func Rejected(err error) error { return rejection{err} }

// deliver sends a batch's leaders, and answers every call that need not go again.
// However many calls there are for one key, they cost the server one look-up.
func deliver(ctx context.Context, batch []*Call, send Send) {
	slices.SortStableFunc(batch, func(x, y *Call) int { return strings.Compare(x.Key, y.Key) })
	leaders := slices.CompactFunc(slices.Clone(batch), func(x, y *Call) bool { return x.Key == y.Key })
	sendLeaders(ctx, leaders, send)

	var leader *Call
	for _, c := range batch {
		if leader == nil || c.Key != leader.Key {
			leader = c
		} else if leader.err != nil && !isRejection(leader.err) {
			c.Fail(leader.err)
		} else if leader.answered && leader.err == nil {
			c.Found(leader.record)
		}
	}
}

func sendLeaders(ctx context.Context, leaders []*Call, send Send) {
	err := send(ctx, leaders)
	for i, c := range leaders {
		if isRejection(err) && len(leaders) > 1 {
			sendLeaders(ctx, leaders[i:i+1], send)
		} else if err != nil {
			c.Fail(Explain(ctx, err))
		}
	}
}

func isRejection(err error) bool {
	_, ok := errors.AsType[rejection](err)
	return ok
}

// Explain wraps ctx's error into a client library's, if ctx has ended. Not every
// library does that itself, and [store.Store] would resend a call that had timed out.
func Explain(ctx context.Context, err error) error {
	if err == nil || ctx.Err() == nil || errors.Is(err, ctx.Err()) {
		return err
	}
	return fmt.Errorf("%w: %w", ctx.Err(), err)
}
