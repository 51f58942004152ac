// Package merge combines a driver's concurrent Get and Swap calls into batches. It
// has no timer: what is waiting goes as soon as a sender is free. So a lone call
// waits for nothing, and many callers share one round trip and one sync. For the
// embedded store, the disk takes the place of the server.
//
// A call takes these steps:
//
//  1. [Merger.Swap] adds it to the queue, and waits. A Get is a Swap with no revision.
//  2. A free sender, which is one of [Senders] goroutines, takes the oldest calls
//     as a batch. It fails those that were cancelled or have waited too long.
//  3. The sender sorts the batch by key. The first call for each key is that key's
//     leader, and only the leaders go to the driver's [Send] function.
//  4. Send answers the leaders. Each other call is answered with the record that
//     its leader left, unless it is a Swap that would win against that record.
//  5. Answered calls return to their callers. The rest go back to the head of the
//     queue, and to step 2.
//
// These invariants hold:
//
//  1. Every call in a batch began before the batch was sent, and is answered after
//     the reply. So the answers are linearizable, with the leader first for each key.
//  2. Send sees each key once, and in key order. So batches that lock rows in that
//     order do not deadlock.
//  3. A call is sent again only if it is known not to have been applied.
//  4. If the server rejects one call, that fails no other. See [Rejected].
//  5. A call belongs to the queue or to one sender until its done channel is
//     closed. Its caller reads the answer only then, and may leave earlier without it.
//
// A batch costs a server about as much as twenty of its calls, and two rules keep
// batches from being small. Without them, a third held only a few calls. A sender
// waits for the callers that have just been answered to run, since they often call
// again at once. And it takes only its share of the calls, so that the server works
// on one batch while the callers of the other run.
package merge

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/store"
)

const (
	// Senders is how many batches are in flight at once. With two, the server
	// works on one while the other waits for the disk; more make batches small.
	Senders = 2
	// MaxCalls is the most calls in a batch.
	MaxCalls = 128
	// minShare is how many calls a sender may take even if that leaves the other none.
	minShare = 16
	// maxBytes bounds the values of a batch. A larger value travels alone.
	maxBytes = 1 << 20
)

// A Send function carries a batch to the server. The calls are in key order,
// which is the order to lock in, and no key appears twice. A call that it leaves
// unanswered without returning an error is sent again.
type Send func(ctx context.Context, batch []*Call) error

// A Merger is the Get and Swap of a [store.Driver].
type Merger struct {
	send    Send
	timeout time.Duration
	stop    context.CancelFunc
	senders sync.WaitGroup
	// waking counts the callers that have been answered and have yet to run.
	waking atomic.Int32

	mu sync.Mutex
	// arrived wakes a sender when the queue may be ready.
	arrived sync.Cond
	queue   []*Call
	// inFlight counts the calls that senders hold.
	inFlight int
	closed   bool
}

// New starts a merger. A call waits at most the timeout for a sender, and at
// most as long again for the server.
func New(send Send, timeout time.Duration) *Merger {
	ctx, stop := context.WithCancel(context.Background())
	m := &Merger{send: send, timeout: timeout, stop: stop}
	m.arrived.L = &m.mu
	for range Senders {
		m.senders.Go(func() { m.sendUntilClosed(ctx) })
	}
	return m
}

// Get implements [store.Driver].
func (m *Merger) Get(ctx context.Context, key string) (store.Record, error) {
	record, _, err := m.Swap(ctx, store.Write{Key: key})
	return record, err
}

// Swap implements [store.Driver].
func (m *Merger) Swap(ctx context.Context, w store.Write) (store.Record, bool, error) {
	return m.await(ctx, &Call{Write: w})
}

// Replace is Swap for a driver that has locked the key and read its record, which
// Send finds in [Call.Old]. It cannot be cancelled, so the lock outlasts the write.
func (m *Merger) Replace(old store.Record, w store.Write) (store.Record, bool, error) {
	return m.await(context.Background(), &Call{Write: w, Old: old})
}

func (m *Merger) await(ctx context.Context, c *Call) (store.Record, bool, error) {
	c.ctx, c.queued, c.done = ctx, time.Now(), make(chan struct{})
	m.mu.Lock()
	if m.closed {
		m.mu.Unlock()
		return store.Record{}, false, store.ErrClosed
	}
	m.queue = append(m.queue, c)
	m.signalIfReady()
	m.mu.Unlock()

	select {
	case <-ctx.Done():
		if c.end() {
			return store.Record{}, false, ctx.Err()
		}
		<-c.done // A sender was first, and has counted this caller as waking.
	case <-c.done:
	}
	m.woke()
	if c.err != nil {
		return store.Record{}, false, c.err
	}
	return c.record, c.won, nil
}

// Close fails the calls that wait, interrupts those in flight, and returns when
// the senders have stopped.
func (m *Merger) Close() {
	m.mu.Lock()
	m.closed = true
	m.mu.Unlock()
	m.arrived.Broadcast()
	m.stop()
	m.senders.Wait()
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, c := range m.queue {
		m.finish(c, store.ErrClosed)
	}
	m.queue = nil
}

func (m *Merger) sendUntilClosed(ctx context.Context) {
	for batch := m.take(); batch != nil; batch = m.take() {
		bounded, cancel := context.WithTimeout(ctx, m.timeout)
		deliver(bounded, batch, m.send)
		cancel()
		m.handBack(batch)
	}
}

// take waits until it has a batch, or returns nil after Close.
func (m *Merger) take() (batch []*Call) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for len(batch) == 0 && !m.closed {
		if m.ready() {
			batch = m.takeOldest()
		} else {
			m.arrived.Wait()
		}
	}
	return batch
}

var errOverdue = fmt.Errorf("the server is not keeping up: %w", context.DeadlineExceeded)

// takeOldest moves one sender's share out of the queue. The caller holds mu.
func (m *Merger) takeOldest() (batch []*Call) {
	share := min(max((m.inFlight+len(m.queue)+Senders-1)/Senders, minShare), MaxCalls)
	overdue, size, taken := time.Now().Add(-m.timeout), 0, 0
	for _, c := range m.queue {
		if err := c.ctx.Err(); err != nil {
			m.finish(c, err)
		} else if c.queued.Before(overdue) {
			m.finish(c, errOverdue)
		} else if len(batch) == share || len(batch) > 0 && size+len(c.Value) > maxBytes {
			m.arrived.Signal() // The rest are for another sender.
			break
		} else {
			batch, size = append(batch, c), size+len(c.Value)
		}
		taken++
	}
	m.queue = slices.Delete(m.queue, 0, taken)
	m.inFlight += len(batch)
	return batch
}

// handBack finishes the calls that were answered, and queues the rest again.
func (m *Merger) handBack(batch []*Call) {
	// The sender counts itself, or the count could reach zero when the first caller has run.
	m.waking.Add(1)
	defer m.woke()
	var again []*Call
	for _, c := range batch {
		if c.answered {
			m.finish(c, c.err)
		} else {
			again = append(again, c)
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.inFlight -= len(batch)
	m.queue = slices.Insert(m.queue, 0, again...)
}

// finish hands a call back to its caller, unless that has left. The sender must
// not touch the call afterwards.
func (m *Merger) finish(c *Call, err error) {
	c.err = err
	if c.end() {
		m.waking.Add(1)
		close(c.done)
	}
}

// woke notes that one answered caller has run, and after the last starts a sender.
func (m *Merger) woke() {
	if m.waking.Add(-1) == 0 {
		m.mu.Lock()
		defer m.mu.Unlock()
		m.signalIfReady()
	}
}

// ready reports whether to send a batch now. The caller holds mu.
func (m *Merger) ready() bool {
	return len(m.queue) >= MaxCalls || len(m.queue) > 0 && m.waking.Load() == 0
}

func (m *Merger) signalIfReady() {
	if m.ready() {
		m.arrived.Signal()
	}
}
