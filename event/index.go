package event

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/key"
	"github.com/onceward/onceward/store"
)

// An event keeps its places in these lanes for good, also when it is pruned.

// numberLane lists the events with an order, transaction or refund number, by
// the time they were received.
func numberLane(number string) string { return "eo" + key.Of(number) }

// sourceLane lists a source's events by their timestamps.
func sourceLane(source string) string { return "et" + source }

// conflictLane lists the events that contradict one, by the time they were received.
func conflictLane(id string) string { return "ec" + id }

// index derives from the event how its record is found and ordered.
func (r *record) index(e *Event) {
	// A lane holds the years 1970 to 9999.
	at := time.UnixMilli(min(max(e.Timestamp.UnixMilli(), 1), lastIndexed.UnixMilli()))
	r.indexes = append(numberPlaces(r.received, e.Order, e.Transaction, e.Refund), store.Place{Lane: sourceLane(e.Source), At: at})
	if e.ConflictsWith != "" {
		r.indexes = append(r.indexes, store.Place{Lane: conflictLane(e.ConflictsWith), At: r.received})
	}

	account := e.account()
	if number := cmp.Or(e.Order, e.Transaction); number != "" {
		r.order = key.Of(account, number)
	}
	r.subOrders = nil
	for _, sub := range e.SubOrders {
		if order := key.Of(cmp.Or(sub.Merchant, account), cmp.Or(sub.Order, sub.Transaction)); order != r.order {
			r.subOrders = append(r.subOrders, order)
		}
	}
}

// joinPayment gives an event the order of its transaction's payment, where its own
// order number may be absent or another. Stripe's refunds name no order, and
// Adyen's can have the refund's number in its place.
func (q *Queue) joinPayment(ctx context.Context, r *record, e *Event) error {
	if e.Transaction == "" || e.Type == PaymentSucceeded || e.Order != "" && e.Refund == "" {
		return nil
	}
	payments, _, err := q.find(ctx, Filter{Number: e.Transaction, Type: PaymentSucceeded, Limit: store.MaxPage})
	for _, paid := range payments {
		if paid.event.Transaction == e.Transaction && paid.event.account() == e.account() {
			r.order = paid.record.order
		}
	}
	return err
}

// account is whose numbers an event has. Merchants choose theirs independently.
func (e *Event) account() string { return cmp.Or(e.Merchant, e.Source) }

var lastIndexed = time.Date(9999, 1, 1, 0, 0, 0, 0, time.UTC)

func numberPlaces(at time.Time, numbers ...string) (places []store.Place) {
	for i, number := range numbers {
		if number != "" && !slices.Contains(numbers[:i], number) {
			places = append(places, store.Place{Lane: numberLane(number), At: at})
		}
	}
	return places
}

func (e *Event) subOrderNumbers() (numbers []string) {
	for _, sub := range e.SubOrders {
		numbers = append(numbers, sub.Order, sub.Transaction)
	}
	return numbers
}

// A record has too few places for a combined order's numbers. Pointers stand for
// it in their lanes: records whose keys hold the event's id.
const pointerPrefix = "ex"

// writePointers comes before the event is stored. Lists pass over a pointer
// whose event is absent or lacks the number.
func (q *Queue) writePointers(ctx context.Context, r *record, e *Event) error {
	places := numberPlaces(r.received, e.subOrderNumbers()...)
	for i, some := range slices.Collect(slices.Chunk(places, store.MaxPlaces)) {
		pointer := store.Write{Key: pointerPrefix + r.id + strconv.Itoa(i), Value: []byte{formatVersion}, Places: some}
		if _, _, err := q.store.Swap(ctx, pointer); err != nil {
			return err
		}
	}
	return nil
}

// eventID returns the id of the event that a listed record is, or points to.
func eventID(key string) string {
	id := strings.TrimPrefix(key, pointerPrefix)
	return id[:min(idLength, len(id))]
}

// follow returns the event that a listed record is, or points to.
func (q *Queue) follow(ctx context.Context, listed store.Record) (*record, error) {
	if strings.HasPrefix(listed.Key, pointerPrefix) {
		return q.load(ctx, eventID(listed.Key))
	}
	return decode(listed)
}
