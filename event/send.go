package event

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/onceward/onceward/internal/attempts"
	"github.com/onceward/onceward/internal/wire"
)

// A message is what one attempt sends.
type message struct {
	id, source, provider string
	payload
	// earlier counts the attempts before this one.
	earlier int
}

// A sender makes attempts at one kind of destination.
type sender interface {
	send(ctx context.Context, m *message) result
	close()
}

type result struct {
	err    error
	status int
	// unavailable says that the failure had nothing to do with the event.
	unavailable bool
	retryAfter  time.Duration
	// unsent says that the store failed before anything could be sent.
	unsent bool
}

// send makes one attempt. A panic in any of the user's functions fails only that.
func (q *Queue) send(ctx context.Context, to *destination, r *record, earlier int) (sent result) {
	m := &message{id: r.id, source: r.source, provider: r.provider, earlier: earlier}
	if size := int64(r.overflow.size); size > 0 {
		if err := to.payloadBytes.Acquire(ctx, size); err != nil {
			return result{err: err}
		}
		defer to.payloadBytes.Release(size)
	}
	var err error
	m.payload, err = q.loadPayload(ctx, r)
	if err != nil {
		return result{err: err, unsent: !errors.Is(err, ErrUnreadable)}
	}

	ctx, span := q.telemetry.startAttempt(ctx, r, earlier)
	ctx, cancel := context.WithTimeout(ctx, to.timeout)
	defer func() {
		if cause := recover(); cause != nil {
			q.log.ErrorContext(ctx, "a destination's function panicked", "event", r.id, "panic", cause, "stack", string(debug.Stack()))
			sent.err = fmt.Errorf("panic: %v", cause)
		}
		cancel()
		endAttempt(span, sent)
	}()
	sent = to.sender.send(ctx, m)
	if errors.Is(sent.err, context.DeadlineExceeded) && ctx.Err() != nil {
		sent.err = fmt.Errorf("no answer within %s", to.timeout)
	}
	if _, isHTTP := to.sender.(*httpSender); isHTTP {
		q.telemetry.requests.Add(ctx, attempts.Attempt{Status: sent.status, Retries: earlier, Sent: true})
	}
	return sent
}

type funcSender Handler

func (handle funcSender) send(ctx context.Context, m *message) result {
	e, err := m.event()
	if err == nil {
		err = handle(wire.WithKey(ctx, m.id), e)
	}
	return result{err: err}
}

func (funcSender) close() {}
