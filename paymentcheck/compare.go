package paymentcheck

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/key"
	"github.com/onceward/onceward/store"
)

// eventOfRow returns the booked event that a row is about, or nil. A refund that was
// still pending in its statement may also have failed. An unreadable event counts as none,
// so that it fails no statement. [Checker.book] holds what may repeat it.
func (c *Checker) eventOfRow(ctx context.Context, row *event.Event, pending bool) (*storedPart, error) {
	var keyed *storedPart
	entry, err := c.queue.Get(ctx, event.ID(row.Key))
	if err == nil {
		keyed = &partsOf(entry)[0]
	} else if !errors.Is(err, event.ErrNotFound) && !errors.Is(err, event.ErrUnreadable) {
		return nil, err
	}
	if keyed != nil && agrees(row, keyed) {
		return keyed, nil
	}
	parts, err := c.eventsOfOrder(ctx, referenceOf(row))
	isAbout := func(p *storedPart) bool {
		fits := p.Type == row.Type || pending && p.Type == event.RefundFailed
		return fits && p.booked && p.Transaction == row.Transaction && referenceOf(&p.Event) == referenceOf(row)
	}
	return cmp.Or(first(parts, func(p *storedPart) bool { return isAbout(p) && agrees(row, p) }), keyed, first(parts, isAbout)), err
}

func agrees(row *event.Event, p *storedPart) bool {
	return row.Order == p.Order && !amountsDiffer(row.Amount, p.Amount)
}

// listedKey names a payment or refund. If a statement lists it on another day than its
// event has, a mark is stored under this key, so that the check of the event's day does
// not report the event as missing.
func listedKey(e *event.Event) string {
	return listedPrefix + key.Of(e.Transaction, referenceOf(e).Refund)
}

// markListed leaves that mark, if it is needed.
func (c *Checker) markListed(ctx context.Context, rowTime time.Time, e *event.Event) error {
	if startOfDay(rowTime).Equal(startOfDay(e.Timestamp)) {
		return nil
	}
	_, _, err := c.store.Swap(ctx, store.Write{Key: listedKey(e), Value: []byte{formatVersion}, TTL: reportRetention})
	return err
}

// lookUp deals with a row that no event of the statement's days has matched.
func (k *check) lookUp(ctx context.Context, row inbox.Row) error {
	e := &row.Event
	found, err := k.eventOfRow(ctx, e, row.Pending)
	if err != nil {
		return err
	}
	if found != nil {
		k.mu.Lock()
		delete(k.unlisted, listedKey(&found.Event))
		if agrees(e, found) {
			k.report.Matched++
		}
		k.mu.Unlock()
		if err := k.markListed(ctx, e.Timestamp, &found.Event); err != nil || agrees(e, found) {
			return err
		}
	}

	d := k.newDifference(MissingHere, e)
	d.Line, d.Listed, d.key, d.wasPending = row.Line, *e.Amount, e.Key, row.Pending
	switch {
	case found != nil:
		d.contradict(found)
	case e.Timestamp.Before(k.since):
		d.BeforeUse, d.Note = true, "It is from before the source was in use, so it is never delivered."
		if k.unattended { // The first statement is full of these, and they call for nothing.
			d.State, d.Explanation = Explained, Explanation{By: "onceward", Note: "It was booked before the source was in use.", At: k.started}
		}
	case row.Pending:
		d.State, d.Note = Pending, "The refund was accepted, and had not succeeded when the statement was made."
	case k.recovers:
		d.State = Confirming
	}
	return k.keep(ctx, d)
}

// missingThere deals with an event that no row is about.
func (k *check) missingThere(ctx context.Context, e event.Event) error {
	mark, err := k.store.Get(ctx, listedKey(&e))
	if err != nil || mark.Exists() {
		return err
	}
	d := k.newDifference(MissingThere, &e)
	d.Event = e.ID
	if e.Amount != nil {
		d.Booked = *e.Amount
	}
	if nearMidnight(e.Timestamp) {
		d.State, d.Note = Pending, "It is close to midnight, so the next or the previous day's statement may list it."
	} else if isRefund(&e) && k.scope.RefundsByAcceptance {
		payment, err := k.storedOutcome(ctx, inbox.Reference{Merchant: e.Merchant, Order: e.Order})
		if err != nil {
			return err
		}
		// It cannot have been accepted before its payment.
		if payment == nil || payment.Timestamp.Before(startOfDay(e.Timestamp).Add(midnightMargin)) {
			d.State, d.Note = Pending, "A refund is listed on the day that it was accepted, so an earlier statement may list it."
		}
	}
	return k.keep(ctx, d)
}

func (k *check) newDifference(kind Kind, e *event.Event) *Difference {
	return &Difference{
		Statement: k.report.ID, Source: k.source.name, Kind: kind, State: Open, Found: k.started, account: k.source.account.id,
		Type: e.Type, Merchant: e.Merchant, Order: e.Order, Transaction: e.Transaction, Refund: e.Refund, Time: e.Timestamp,
	}
}

// A differenceClass is what [MaxDifferences] applies to.
type differenceClass struct {
	kind      Kind
	beforeUse bool
}

// keep stores and counts a difference. One that an earlier check found keeps its state.
func (k *check) keep(ctx context.Context, d *Difference) error {
	d.ID = d.deriveID()
	class := differenceClass{d.Kind, d.BeforeUse}
	k.mu.Lock()
	hasRoom := k.kept[class] < MaxDifferences
	if hasRoom {
		k.kept[class]++
		k.found[d.ID] = true
	}
	k.mu.Unlock()
	state := d.State
	if hasRoom {
		_, err := k.store.Update(ctx, store.Record{Key: differencePrefix + d.ID}, func(stored store.Record) (*store.Write, error) {
			earlier, err := decodeDifference(stored)
			if err != nil || stored.Exists() && !d.supersedes(&earlier) {
				state = earlier.State
				return nil, err
			}
			return d.write(k.started, d.firstWait()), nil
		})
		if err != nil {
			return err
		}
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	k.report.count(d.Kind, state, hasRoom)
	return nil
}
