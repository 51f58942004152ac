package paymentcheck

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/store"
)

const (
	// These are how long a difference waits before it is opened for an operator: a row
	// of a pending refund, an event that no statement lists, and a row that no query has
	// confirmed. A refund to a bank card takes up to three working days.
	pendingPatience    = 7 * day
	unlistedPatience   = 3 * day
	confirmingPatience = time.Hour
	// followFor is how long an open difference is looked at again, in case it resolves itself.
	followFor = 10 * day
)

func (d *Difference) isFollowed(now time.Time) bool {
	mayResolve := d.Kind != AmountDiffers && !d.BeforeUse && now.Sub(d.Found) < followFor
	return d.State == Pending || d.State == Confirming || d.State == Open && mayResolve
}

func (d *Difference) firstWait() time.Duration {
	if d.State == Confirming || d.State == Pending && d.Kind == MissingHere {
		return 0
	}
	return d.nextWait()
}

func (d *Difference) nextWait() time.Duration {
	if d.State == Pending {
		return backoff(time.Minute, 2*time.Hour, d.tries)
	}
	return backoff(time.Hour, day, d.tries)
}

// row returns the event that the difference's row, or event, stands for.
func (d *Difference) row() *event.Event {
	return &event.Event{Type: d.Type, Key: d.key, Merchant: d.Merchant, Order: d.Order, Transaction: d.Transaction, Refund: d.Refund, Amount: &d.Listed}
}

// followDifference is the handler of a difference.
func (c *Checker) followDifference(ctx context.Context, a *account, stored store.Record) (*store.Write, error) {
	d, err := decodeDifference(stored)
	if err != nil {
		return nil, err
	}
	was, age := d.State, stored.Now.Sub(d.Found)
	if d.Kind == MissingThere {
		err = c.followUnlisted(ctx, &d, age)
	} else {
		err = c.followMissing(ctx, a, &d, age)
	}
	if err != nil && !errors.Is(err, ErrProvider) {
		return nil, err
	}
	d.LastError = errorText(err)
	// Opening it tells an operator. The queries go on.
	if err != nil && d.State == Confirming && age > confirmingPatience {
		d.State, d.Note = Open, "The provider could not be asked about it. That is still being tried."
	}
	d.tries++
	if d.State != was {
		d.tries = 0
	}
	if err != nil && d.State != Open {
		return d.write(stored.Now, waitAfterFailure(d.tries, err)), nil
	}
	return d.write(stored.Now, d.nextWait()), nil
}

// followUnlisted looks whether another day's statement has listed an event.
func (c *Checker) followUnlisted(ctx context.Context, d *Difference, age time.Duration) error {
	mark, err := c.store.Get(ctx, listedKey(d.row()))
	switch {
	case mark.Exists():
		d.State, d.Note = Resolved, "Another day's statement lists it."
	case age > unlistedPatience:
		d.State = Open
	}
	return err
}

// followMissing looks for a row's event and, if it may, asks the provider for it.
func (c *Checker) followMissing(ctx context.Context, a *account, d *Difference, age time.Duration) error {
	found, err := c.eventOfRow(ctx, d.row(), d.wasPending)
	if err != nil {
		return err
	}
	src := c.querier(a, d.Source)
	mayAsk := src != nil && src.Options.Statements == inbox.RecoverStatements && (!d.queried || d.wasPending)
	if found == nil && mayAsk {
		found, err = c.confirm(ctx, src, d)
	}
	switch {
	case found != nil && !found.booked:
		d.State, d.Event, d.Note = Open, found.ID, "Its event is a conflict, and waits for an operator."
	case found != nil && agrees(d.row(), found):
		d.State, d.Event, d.Note = Resolved, found.ID, ""
		return c.markListed(ctx, d.Time, &found.Event)
	case found != nil:
		d.contradict(found)
	case d.State == Confirming && err == nil, d.State == Pending && age > pendingPatience:
		d.State = Open
	}
	return err
}

// confirm asks the provider about a row, and stores the answer's event if that is
// the row's. Otherwise it returns nil, and notes what the provider said.
func (c *Checker) confirm(ctx context.Context, src *source, d *Difference) (*storedPart, error) {
	ref := referenceOf(d.row())
	answer, err := c.query(ctx, src, ref)
	if err != nil {
		return nil, err
	}
	since, err := c.inUseSince(ctx, src.account)
	if err != nil {
		return nil, err
	}
	v := answer.Outcome
	switch {
	case v == nil, v.Event.Type != d.Type && (!d.wasPending || !isFinal(&v.Event)):
		d.Note = fmt.Sprintf("A query does not confirm it: the provider says %s.", answer.Status)
	case v.Event.Transaction != d.Transaction:
		d.Note = fmt.Sprintf("A query does not confirm it: the order was paid by the transaction %s.", v.Event.Transaction)
	// The row's time is not signed, and the answer's is.
	case !v.Event.Timestamp.IsZero() && v.Event.Timestamp.Before(since):
		d.State, d.BeforeUse, d.Note = Open, true, "A query dates it before the source was in use, so it is never delivered."
	default:
		if ref.Refund != "" {
			if err := c.bookPayment(ctx, src, ref, event.FromStatement, since); err != nil {
				return nil, err
			}
		}
		found, err := c.book(ctx, src, *v, event.FromStatement)
		d.queried = err == nil
		return found, err
	}
	d.queried = true
	return nil, nil
}
