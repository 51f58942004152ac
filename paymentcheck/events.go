package paymentcheck

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
)

// A storedPart is a stored event, or one sub-order of it in the form of an event.
type storedPart struct {
	event.Event
	// booked says that the application gets it. If not, it is a conflict or is held.
	booked bool
	// unreadable says that nothing else is known of it, so it may be any event of its order.
	unreadable bool
}

func anyUnreadable(parts []storedPart) bool {
	return slices.ContainsFunc(parts, func(p storedPart) bool { return p.unreadable })
}

// mayBeUnreadable is why an event is held if it cannot be told from one that is stored.
const mayBeUnreadable = "a stored event of this order cannot be read, and may be this one"

// partsOf returns an event, and then each of its sub-orders.
func partsOf(entry event.Entry) []storedPart {
	e := entry.Event
	withheld := entry.State == event.Conflicting || entry.State == event.Dismissed
	parts := []storedPart{{Event: e, booked: e.Held == "" && (e.ConflictsWith == "" || !withheld)}}
	for _, sub := range e.SubOrders {
		part := parts[0]
		part.Merchant, part.Order, part.Transaction, part.Amount, part.SubOrders = sub.Merchant, sub.Order, sub.Transaction, sub.Amount, nil
		parts = append(parts, part)
	}
	return parts
}

func isRefund(e *event.Event) bool { return strings.HasPrefix(e.Type, "refund.") }

func isSuccess(e *event.Event) bool {
	return e.Type == event.PaymentSucceeded || e.Type == event.RefundSucceeded
}

// isFinal reports an event after which an order or a refund needs no more queries.
// A payment that failed can be tried again, and an abnormal refund can still succeed.
func isFinal(e *event.Event) bool {
	return isSuccess(e) || e.Type == event.PaymentClosed || e.Type == event.RefundFailed
}

// referenceOf names what an event is about. Alipay knows a refund that was given no
// number by its order's.
func referenceOf(e *event.Event) inbox.Reference {
	ref := inbox.Reference{Merchant: e.Merchant, Order: e.Order}
	if isRefund(e) {
		ref.Refund = cmp.Or(e.Refund, e.Order)
	}
	return ref
}

// amountsDiffer is false if either is unknown.
func amountsDiffer(a, b *event.Amount) bool { return a != nil && b != nil && *a != *b }

// eventsOfOrder returns what is stored about an order and its refunds. It goes by
// the order's number, since a payment that is part of a combined order has no key of its own.
func (c *Checker) eventsOfOrder(ctx context.Context, ref inbox.Reference) (found []storedPart, err error) {
	err = c.queue.ForEachPage(ctx, event.Filter{Order: ref.Order, Merchant: ref.Merchant, Brief: true}, func(page event.Page) (more bool) {
		for range page.Unreadable {
			found = append(found, storedPart{unreadable: true})
		}
		for _, entry := range page.Entries {
			for _, part := range partsOf(entry) {
				if part.Order == ref.Order && part.Merchant == ref.Merchant {
					found = append(found, part)
				}
			}
		}
		return true
	})
	return found, err
}

// first returns nil if no part matches.
func first(parts []storedPart, matches func(*storedPart) bool) *storedPart {
	for i := range parts {
		if matches(&parts[i]) {
			return &parts[i]
		}
	}
	return nil
}

// storedOutcome returns the booked event that ends an order or a refund, or nil.
func (c *Checker) storedOutcome(ctx context.Context, ref inbox.Reference) (*storedPart, error) {
	parts, err := c.eventsOfOrder(ctx, ref)
	parts = slices.DeleteFunc(parts, func(p storedPart) bool { return !p.booked || referenceOf(&p.Event) != ref })
	return cmp.Or(first(parts, func(p *storedPart) bool { return isSuccess(&p.Event) }), first(parts, func(p *storedPart) bool { return isFinal(&p.Event) })), err
}

// book stores the outcome of a query, unless the same is stored already under any
// key, and returns the event that stands for it.
func (c *Checker) book(ctx context.Context, src *source, v inbox.Verified, origin event.Origin) (*storedPart, error) {
	e, ref := &v.Event, referenceOf(&v.Event)
	parts, err := c.eventsOfOrder(ctx, ref)
	if err != nil {
		return nil, err
	}
	if anyUnreadable(parts) {
		v.Hold, v.HoldAsOne = mayBeUnreadable, true
	}
	parts = slices.DeleteFunc(parts, func(p storedPart) bool { return p.Type != e.Type || p.Transaction != e.Transaction })
	same := first(parts, func(p *storedPart) bool {
		// A notice that is held for its amount needs no second copy. One that is held
		// as ambiguous does not count, since the answer shows what it meant.
		counts := p.booked || strings.HasPrefix(p.Held, wrongAmount)
		return counts && referenceOf(&p.Event) == ref && !amountsDiffer(p.Amount, e.Amount)
	})
	if same != nil {
		return same, nil
	}
	if isRefund(e) && first(parts, func(p *storedPart) bool { return p.booked && p.Refund == "" }) != nil {
		v.Hold = "a refund of this payment was announced without its number, and may be this one"
	}
	e.Origin = origin
	acceptance, err := c.accept(ctx, src, v)
	if err != nil {
		return nil, err
	}
	entry, err := c.queue.Get(ctx, acceptance.ID)
	return &partsOf(entry)[0], err
}

// accept stores an event that no notice brought.
func (c *Checker) accept(ctx context.Context, src *source, v inbox.Verified) (event.Acceptance, error) {
	acceptance, err := c.inbox.Accept(ctx, src.name, v)
	if err == nil && acceptance.Outcome == event.New && (isSuccess(&v.Event) || src.Lister != nil) {
		c.metrics.countRecovered(ctx, src.name, v.Event.Origin)
		c.log.InfoContext(ctx, "found an event whose notice had not come",
			"source", src.name, "event", acceptance.ID, "type", v.Event.Type, "origin", v.Event.Origin)
	}
	return acceptance, err
}

// bookPayment asks about an order, and stores its payment if that is not stored and
// was not made before since.
//
// It comes before a refund of that order is stored. An order's events are delivered in
// sequence, so an application that refuses a refund of an unpaid order would otherwise
// never get the payment, which would wait behind the refund.
func (c *Checker) bookPayment(ctx context.Context, src *source, ref inbox.Reference, origin event.Origin, since time.Time) error {
	ref.Refund = ""
	stored, err := c.storedOutcome(ctx, ref)
	if err != nil || stored != nil {
		return err
	}
	answer, err := c.query(ctx, src, ref)
	if answer.Outcome != nil && !answer.Outcome.Event.Timestamp.Before(since) {
		_, err = c.book(ctx, src, *answer.Outcome, origin)
	}
	return err
}
