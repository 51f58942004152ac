package event

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memstore"
)

// scanCounter counts a store's scans, and the records that they return.
type scanCounter struct {
	store.Driver
	calls, records int
}

func (c *scanCounter) Scan(ctx context.Context, q store.Query) (store.Page, error) {
	page, err := c.Driver.Scan(ctx, q)
	c.calls, c.records = c.calls+1, c.records+len(page.Records)
	return page, err
}

var lastListed = time.Date(2026, 1, 31, 0, 0, 0, 0, time.UTC)

// queueWithHistory stores events of ten sources, three in each millisecond up to lastListed.
// One in twenty each is dead, dismissed and unmatched, and the rest are delivered.
func queueWithHistory(t *testing.T, count int) (*Queue, *scanCounter) {
	t.Helper()
	st, counter := memstore.New(), &scanCounter{}
	t.Cleanup(func() { st.Close() })
	q, err := NewQueue(st.Wrap(func(inner store.Driver) store.Driver { counter.Driver = inner; return counter }), Options{})
	for i := 0; i < count && err == nil; i++ {
		e := Event{
			Type: PaymentSucceeded, Key: fmt.Sprint("paid:", i), Source: fmt.Sprint("s", i%10), Merchant: fmt.Sprint("m", i%10),
			Order: fmt.Sprint("O-", i), Timestamp: lastListed.Add(-time.Duration(i/3) * store.Tick),
		}
		r, _ := newRecord(t.Context(), &e, nil) // The event is sound.
		r.id, r.received, r.deliveries = e.ID, e.Timestamp, []delivery{{destination: DefaultDestination, state: Delivered}}
		switch i % 20 {
		case 1:
			r.deliveries[0].state = Dead
		case 2:
			r.deliveries[0].state = Dismissed
		case 3:
			r.deliveries = nil
		}
		r.envelope, _ = e.marshal()
		_, _, err = st.Swap(t.Context(), *r.write())
	}
	if err != nil {
		t.Fatal(err)
	}
	return q, counter
}

func TestAPageCostsTheSameHoweverManyEventsThereAre(t *testing.T) {
	const limit = 50
	few, fewCounter := queueWithHistory(t, 1500)
	many, manyCounter := queueWithHistory(t, 9000)
	earlier := lastListed.Add(-50 * store.Tick)
	for name, filter := range map[string]Filter{
		"all": {}, "state": {State: Dead}, "dates": {Until: earlier}, "number": {Number: "O-77"}, "order": {Order: "O-77"},
		"source": {Source: "s7"}, "source and dates": {Source: "s7", Until: earlier}, "source and state": {Source: "s7", State: Dismissed},
		"source and provider's time": {Source: "s7", Until: earlier, ByTimestamp: true},
		"type":                       {Type: "refund.*"}, "merchant": {Merchant: "m7"}, "destination": {Destination: "ledger"},
	} {
		filter.Limit = limit
		cost := func(q *Queue, counter *scanCounter) (calls, records int) {
			counter.calls, counter.records = 0, 0
			if _, err := q.List(t.Context(), filter); err != nil {
				t.Fatal(err)
			}
			return counter.calls, counter.records
		}
		fewCalls, fewRecords := cost(few, fewCounter)
		calls, records := cost(many, manyCounter)
		t.Logf("%s: %d calls and %d records, then %d and %d", name, fewCalls, fewRecords, calls, records)
		// A rare state's lane may run out among the few events.
		if filter.State == "" && (calls != fewCalls || records != fewRecords) || records > leastPassedOver+2*limit {
			t.Errorf("a page of %s costs too much", name)
		}
	}
}

func TestPagesOfSeveralLanesHoldEachEventOnceAndInOrder(t *testing.T) {
	const count = 500
	q, _ := queueWithHistory(t, count)
	for _, filter := range []Filter{{Limit: 1}, {Limit: 7}, {Limit: 1, OldestFirst: true}, {Limit: 7, OldestFirst: true}} {
		seen, previous := map[string]bool{}, time.Time{}
		for more := true; more; more = filter.Cursor != "" {
			page, err := q.List(t.Context(), filter)
			if err != nil {
				t.Fatal(err)
			}
			for _, entry := range page.Entries {
				inOrder := previous.IsZero() || entry.Received.Equal(previous) || entry.Received.After(previous) == filter.OldestFirst
				if seen[entry.Event.ID] || !inOrder {
					t.Fatalf("%+v: %s is repeated or out of order", filter, entry.Event.Order)
				}
				seen[entry.Event.ID], previous = true, entry.Received
			}
			filter.Cursor = page.Next
		}
		if len(seen) != count {
			t.Errorf("%+v listed %d events of %d", filter, len(seen), count)
		}
	}
}
