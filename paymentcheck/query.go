package paymentcheck

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/store"
)

// longestQueryWait is where the wait between an order's queries stops doubling.
const longestQueryWait = 30 * time.Minute

var errNoQuerier = fmt.Errorf("%w: the source no longer has a private key, or is delivered in the original format", ErrProvider)

// followExpected is the handler of an expected order or refund.
func (c *Checker) followExpected(ctx context.Context, a *account, stored store.Record) (*store.Write, error) {
	x, err := decodeExpected(stored)
	if err != nil {
		return nil, err
	}
	now, src := stored.Now, c.querier(a, x.Source)
	outcome, err := c.storedOutcome(ctx, x.reference())
	if err == nil && outcome == nil {
		outcome, err = c.ask(ctx, src, &x)
	}
	expired := !now.Before(x.Expires)
	if err == nil && outcome == nil && expired && x.Close {
		// The buyer may pay up to the moment of closing, so only another query can tell.
		err = c.call(ctx, src, closeOperation, func(ctx context.Context) error { return src.Querier.Close(ctx, x.reference()) })
		if err == nil {
			outcome, err = c.ask(ctx, src, &x)
		}
	}

	var delay time.Duration
	switch {
	case errors.Is(err, ErrProvider):
		x.failures, x.LastError = x.failures+1, errorText(err)
		delay = waitAfterFailure(x.failures, err)
	case err != nil:
		return nil, err
	case outcome != nil:
		x.end(outcome, now)
	case expired:
		x.State, x.Ended, x.LastError = Expired, now, ""
	default:
		x.failures, x.LastError = 0, ""
		delay = min(backoff(src.Options.QueryAfter, longestQueryWait, x.Queries+1), x.Expires.Sub(now))
	}
	return x.write(now, delay), nil
}

// ask queries the provider, and stores any event in the answer. It returns that event
// if it is final.
func (c *Checker) ask(ctx context.Context, src *source, x *Expected) (*storedPart, error) {
	if src == nil {
		return nil, errNoQuerier
	}
	answer, err := c.query(ctx, src, x.reference())
	x.noteQuery(Query{At: time.Now(), Status: answer.Status, Error: errorText(err)})
	if err != nil {
		return nil, err
	}
	x.Queries, x.Status = x.Queries+1, answer.Status
	if answer.Outcome == nil {
		return nil, nil
	}
	outcome, err := c.book(ctx, src, *answer.Outcome, event.FromQuery)
	if err != nil || !isFinal(&outcome.Event) {
		return nil, err
	}
	return outcome, nil
}
