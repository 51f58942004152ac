package inbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/clean"
)

// maxText is the most bytes in an event's type, merchant and numbers.
const maxText = 255

// accept stores one event of an authentic notice, or counts it as a repeat.
func (in *Inbox) accept(ctx context.Context, src *source, v Verified, raw event.Notice) (none event.Acceptance, err error) {
	v.Event = src.complete(v.Event)
	var tellReviewer func(event.Acceptance)
	if in.reviewer != nil {
		tellReviewer, err = in.reviewer.Review(ctx, src.name, &v)
		if err != nil {
			return none, err
		}
	}
	e := v.Event
	e.Key, raw.Fingerprint, err = in.identify(ctx, src, v, raw.Body)
	if err != nil {
		return none, err
	}
	if v.Hold != "" {
		// If this event is stored already, the notice is a repeat and need not be held.
		stored, found, err := in.find(ctx, e.Key)
		if err != nil && !errors.Is(err, event.ErrUnreadable) {
			return none, err
		}
		if !found || stored.Event.Type != e.Type {
			raw.Hold, raw.HoldAsOne = v.Hold, v.HoldAsOne
		}
	}
	if v.CurrencyFrom != "" && e.Amount != nil {
		e.Amount, err = in.inCurrencyOf(ctx, v.CurrencyFrom, e.Amount.Minor)
		if err != nil {
			return none, err
		}
	}
	e.Amount = cmp.Or(e.Amount, v.QueriedAmount)
	acceptance, err := in.queue.Accept(ctx, e, raw)
	if err != nil {
		return none, err
	}
	if e.Origin == event.FromNotice {
		in.metrics.notices.Add(ctx, 1, src.counters.accepted[acceptance.Outcome]...)
	}
	if v.Untyped && acceptance.Outcome == event.New {
		in.metrics.untyped.Add(ctx, 1, src.counters.source...)
		in.journal.add(ctx, src.name, &Refusal{Cause: causeUntyped, Detail: fmt.Sprintf("%s of type %s", acceptance.ID, e.Type)}, raw.Remote)
	}
	if tellReviewer != nil {
		tellReviewer(acceptance)
	}
	return acceptance, nil
}

// inCurrencyOf returns nil if the payment is not stored, or has no amount.
func (in *Inbox) inCurrencyOf(ctx context.Context, paymentKey string, minor int64) (*event.Amount, error) {
	payment, found, err := in.find(ctx, paymentKey)
	if !found || payment.Event.Amount == nil {
		return nil, err
	}
	return &event.Amount{Minor: minor, Currency: payment.Event.Amount.Currency}, nil
}

func (in *Inbox) find(ctx context.Context, key string) (stored event.Entry, found bool, err error) {
	stored, err = in.queue.Get(ctx, event.ID(key))
	if errors.Is(err, event.ErrNotFound) {
		return event.Entry{}, false, nil
	}
	return stored, err == nil, err
}

// complete adds what the source knows to a provider's event. Outsize text is
// cut, so that the queue never refuses an authentic notice.
func (s *source) complete(e event.Event) event.Event {
	e.ID, e.Source, e.Provider = "", s.name, s.profile.Name
	e.Live, e.Origin = e.Live && !s.Test, cmp.Or(e.Origin, event.FromNotice)
	if year := e.Timestamp.Year(); year < 1970 || year > 9998 {
		e.Timestamp = time.Time{}
	}
	for _, text := range [...]*string{&e.Type, &e.Merchant, &e.Order, &e.Transaction, &e.Refund} {
		*text = clean.Excerpt(*text, maxText)
	}
	return e
}
