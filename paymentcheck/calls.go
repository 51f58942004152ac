package paymentcheck

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/clean"
	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

// An operation is a kind of call. Its name is a metric's attribute.
type operation struct {
	name    string
	timeout time.Duration
}

var (
	queryOperation    = operation{"query", 10 * time.Second}
	closeOperation    = operation{"close", 10 * time.Second}
	listOperation     = operation{"list", 30 * time.Second}
	downloadOperation = operation{"statement", 20 * time.Minute}
)

// call makes a call to a source's provider, with retries, each at the account's rate.
func (c *Checker) call(ctx context.Context, src *source, op operation, attempt func(context.Context) error) error {
	call := c.retrier.Begin()
	call.Destination = src.account.id
	for call.Next(ctx) {
		if err := c.awaitRate(ctx, src); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, op.timeout)
		failure := retry.Failure{Err: attempt(limited)}
		cancel()
		if refusal, ok := errors.AsType[*inbox.APIError](failure.Err); ok {
			failure.Header = refusal.Header
		}
		c.metrics.countCall(ctx, op, failure.Err)
		call.Report(ctx, failure)
	}
	err := call.Err()
	if err == nil {
		return nil
	}
	if ctx.Err() == nil {
		c.failures.Do(func() {
			c.log.WarnContext(ctx, "a call to a provider failed", "source", src.name, "operation", op.name, "error", err)
		})
	}
	return fmt.Errorf("%w: %w", ErrProvider, err)
}

func (c *Checker) query(ctx context.Context, src *source, ref inbox.Reference) (answer inbox.Answer, err error) {
	if err := src.Querier.CanQuery(ref); err != nil {
		return answer, fmt.Errorf("%w: %w", ErrProvider, err)
	}
	err = c.call(ctx, src, queryOperation, func(ctx context.Context) (err error) {
		answer, err = src.Querier.Query(ctx, ref)
		return err
	})
	answer.Status = clean.Excerpt(answer.Status, maxID)
	return answer, err
}

var errRateExhausted = errors.New("the account's rate allows no call before the deadline")

// awaitRate reserves the earliest time at which the account's rate allows a call, and
// sleeps until then. The record holds the next such time, by the store's clock.
func (c *Checker) awaitRate(ctx context.Context, src *source) error {
	unlock, err := c.rateLocks.Lock(ctx, src.account.id)
	if err != nil {
		return err
	}
	var wait time.Duration
	seen, err := c.store.Get(ctx, ratePrefix+src.account.id)
	if err == nil {
		_, err = c.store.Update(ctx, seen, func(stored store.Record) (*store.Write, error) {
			var freeAt int64 // In Unix microseconds.
			fields := func(f *codec.Fields) { codec.Number(f, 1, &freeAt) }
			if err := decode(stored, fields); err != nil {
				return nil, err
			}
			wait = max(time.UnixMicro(freeAt).Sub(stored.Now), 0)
			if deadline, ok := ctx.Deadline(); ok && wait > time.Until(deadline) {
				return nil, errRateExhausted // A reservation that went unused would still delay all later calls.
			}
			freeAt = stored.Now.Add(wait + time.Second/time.Duration(src.Options.QueryRate)).UnixMicro()
			return &store.Write{Value: encode(fields), TTL: wait + time.Minute}, nil
		})
	}
	unlock()
	if err != nil {
		return err
	}
	return retry.Sleep(ctx, wait)
}

// backoff returns the wait after a number of tries, which doubles from base.
func backoff(base, longest time.Duration, tries int) time.Duration {
	return retry.Backoff{Base: base, Cap: max(base, longest), Jitter: retry.ProportionalJitter}.Wait(tries)
}

// maxRetryAfter bounds the wait that a provider may ask for.
const maxRetryAfter = time.Hour

// waitAfterFailure returns the wait after a run of failed calls that ends with err.
func waitAfterFailure(failures int, err error) time.Duration {
	wait := backoff(time.Second, 15*time.Minute, failures)
	if failed, ok := errors.AsType[*retry.Error](err); ok {
		wait = max(wait, min(failed.Wait, maxRetryAfter))
	}
	return wait
}
