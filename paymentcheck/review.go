package paymentcheck

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/store"
)

// wrongAmount starts the reason for which an event is held. It is stored, and read back.
const wrongAmount = "the amount is not the expected one"

// noticeQueryTimeout is how long a refund's notice may wait for queries. Providers
// wait 5 s for its acknowledgement.
const noticeQueryTimeout = 2 * time.Second

// A reviewer is the checker as the inbox sees it.
type reviewer struct{ *Checker }

func (c reviewer) SetSources(sources map[string]inbox.Source) {
	c.served.Store(newServed(sources, c.served.Load()))
}

// Review holds a payment or a refund whose amount is not the expected one, and ends
// the expectation once the event is stored. For an account with no key it does nothing.
func (c reviewer) Review(ctx context.Context, name string, v *inbox.Verified) (func(event.Acceptance), error) {
	named := c.served.Load().sources[name]
	if named == nil || v.Hold != "" || v.Event.Order == "" || !isFinal(&v.Event) {
		return nil, nil
	}
	src := c.querier(named.account, name)
	if src == nil {
		return nil, nil
	}
	if isRefund(&v.Event) {
		if err := c.prepareRefund(ctx, src, v); err != nil {
			return nil, err
		}
	}
	stored, x, err := c.loadExpected(ctx, src.account, referenceOf(&v.Event))
	if err != nil || !stored.Exists() || x.State == Cancelled {
		return nil, err
	}
	e := v.Event
	e.Amount = cmp.Or(e.Amount, v.QueriedAmount)
	if v.CurrencyFrom != "" && e.Amount != nil { // The notice names no currency.
		e.Amount = &event.Amount{Minor: e.Amount.Minor, Currency: x.Amount.Currency}
	}
	if isSuccess(&e) && amountsDiffer(e.Amount, &x.Amount) {
		v.Hold = fmt.Sprintf("%s: %d %s in place of %d %s, in minor units", wrongAmount, e.Amount.Minor, e.Amount.Currency, x.Amount.Minor, x.Amount.Currency)
		v.HoldAsOne = true
	}
	if e.Origin == event.FromQuery {
		return nil, nil // followExpected made the query, and ends the expectation itself.
	}
	return func(acceptance event.Acceptance) {
		e.ID = acceptance.ID
		c.endExpected(ctx, stored, &storedPart{Event: e, booked: acceptance.Outcome != event.Conflict})
	}, nil
}

// endExpected only spares the provider a query. If it fails, the expectation falls due,
// and followExpected finds the stored event.
func (c *Checker) endExpected(ctx context.Context, seen store.Record, outcome *storedPart) {
	_, _ = c.store.Update(ctx, seen, func(stored store.Record) (*store.Write, error) {
		x, err := decodeExpected(stored)
		if err != nil || x.State != Waiting && x.State != Expired {
			return nil, err
		}
		x.end(outcome, stored.Now)
		return x.write(stored.Now, 0), nil
	})
}

// prepareRefund stores the refund's payment first if that is still expected, and asks
// for the refund's amount if it has none. If either query fails, a notice is still accepted.
func (c *Checker) prepareRefund(ctx context.Context, src *source, v *inbox.Verified) error {
	ref, isNotice := referenceOf(&v.Event), v.Event.Origin == event.FromNotice
	if isNotice {
		// A repeat needs neither, so replaying a notice cannot drive queries.
		if _, err := c.queue.Get(ctx, event.ID(v.Event.Key)); !errors.Is(err, event.ErrNotFound) {
			return err
		}
		if err := c.holdIfQueried(ctx, v); err != nil {
			return err
		}
		limited, cancel := context.WithTimeout(ctx, noticeQueryTimeout)
		defer cancel()
		ctx = limited
	}
	_, payment, err := c.loadExpected(ctx, src.account, inbox.Reference{Merchant: ref.Merchant, Order: ref.Order})
	if err == nil && payment.State == Waiting {
		err = c.bookPayment(ctx, src, ref, event.FromQuery, time.Time{})
	}
	if !isNotice {
		return err
	}
	if v.Event.Amount == nil && v.Event.Refund != "" {
		if answer, _ := c.query(ctx, src, ref); answer.Outcome != nil && answer.Outcome.Event.Key == v.Event.Key {
			v.QueriedAmount = answer.Outcome.QueriedAmount
		}
	}
	return nil
}

// holdIfQueried guards against booking a refund twice. A notice that lacks the refund's
// number has another key than a query gives the same refund. So if a query has already
// found a refund of that payment, the notice is held for an operator.
func (c *Checker) holdIfQueried(ctx context.Context, v *inbox.Verified) error {
	e := &v.Event
	if e.Refund != "" {
		return nil
	}
	parts, err := c.eventsOfOrder(ctx, referenceOf(e))
	queried := first(parts, func(p *storedPart) bool {
		return p.booked && p.Type == e.Type && p.Transaction == e.Transaction && (p.Origin == event.FromQuery || p.Origin == event.FromStatement)
	})
	if queried != nil {
		v.Hold, v.HoldAsOne = "the refund has no number, and may be one that a query has already found", true
	} else if anyUnreadable(parts) {
		v.Hold, v.HoldAsOne = mayBeUnreadable, true
	}
	return err
}
