package event_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/internal/testkit/teststore"
	"github.com/onceward/onceward/store"
)

// step returns the nth event of an order.
func step(order string, n int) event.Event {
	e := payment(order)
	if n > 0 {
		e.Type, e.Key, e.Refund = event.RefundSucceeded, fmt.Sprint("refund:", order, ":", n), fmt.Sprint(order, "-R", n)
	}
	return e
}

func stepID(order string, n int) string { return event.ID(step(order, n).Key) }

// A ledger is a destination that knows which events must come before which.
type ledger struct {
	t      testing.TB
	mu     sync.Mutex
	refuse func(event.Event) bool
	// after maps an event's id to that of the one that was acknowledged before it arrived.
	after    map[string]string
	accepted map[string]bool
}

func newLedger(t testing.TB, refuse func(event.Event) bool) *ledger {
	return &ledger{t: t, refuse: refuse, after: map[string]string{}, accepted: map[string]bool{}}
}

func (l *ledger) expect(order string, n int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if n > 0 {
		l.after[stepID(order, n)] = stepID(order, n-1)
	}
}

func (l *ledger) handle(_ context.Context, e event.Event) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if earlier, ok := l.after[e.ID]; ok && !l.accepted[earlier] {
		l.t.Errorf("%s was tried before the event ahead of it was accepted", e.Key)
	}
	if l.refuse != nil && l.refuse(e) {
		return errors.New("refused")
	}
	l.accepted[e.ID] = true
	return nil
}

func (l *ledger) has(id string) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.accepted[id]
}

func (l *ledger) count() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.accepted)
}

func (l *ledger) destination() event.Destination { return event.Destination{Func: l.handle} }

func TestRefundsFollowTheirPaymentsAfterAnOutage(t *testing.T) {
	var down atomic.Bool
	down.Store(true)
	st, l := teststore.Open(t), newLedger(t, func(event.Event) bool { return down.Load() })
	options := event.Options{Destination: l.destination(), MinDelay: 20 * time.Millisecond, MaxDelay: 200 * time.Millisecond}
	first, _ := start(t, st, options)
	second, _ := start(t, st, options)
	for n, q := range []*event.Queue{first, second} {
		for _, order := range orders("A", 60) {
			l.expect(order, n)
			check(t, q.Publish(t.Context(), step(order, n)))
		}
	}
	waiting := wantState(t, first, stepID("A7", 1), event.Pending).Deliveries[0]
	if waiting.Waiting != event.ForEarlierEvent || waiting.Behind != idOf("A7") || waiting.AttemptCount > 0 {
		t.Errorf("the refund's delivery is %+v", waiting)
	}
	down.Store(false)
	testenv.Eventually(t, func() error {
		if got := l.count(); got < 120 {
			return fmt.Errorf("%d of 120 events", got)
		}
		return nil
	})
}

func TestOrderHoldsAtEachDestinationThroughCrashesAndLostCalls(t *testing.T) {
	for seed := range uint64(20) {
		bubble(t, func(t *testing.T, st *store.Store) {
			var mu sync.Mutex
			random := rand.New(rand.NewPCG(seed, 0))
			draw := func(n int) int {
				mu.Lock()
				defer mu.Unlock()
				return random.IntN(n)
			}
			flaky := func(event.Event) bool { return draw(3) == 0 }
			main, audit := newLedger(t, flaky), newLedger(t, flaky)
			options := event.Options{
				Destination: main.destination(), MaxDelay: 4 * time.Second,
				Destinations: map[string]event.Subscription{"audit": {Destination: audit.destination()}},
			}
			lossy := testfault.Store(st, func(testfault.Call) testfault.Fault {
				return []testfault.Fault{testfault.LoseRequest, testfault.LoseReply, testfault.None}[min(draw(8), 2)]
			})
			var queues [3]*event.Queue
			var cuts [3]*atomic.Bool
			for i := range queues {
				var view *store.Store
				view, cuts[i] = cuttable(lossy)
				queues[i], _ = start(t, view, options)
			}
			next := map[string]int{}
			for range 150 {
				order := fmt.Sprint("A", draw(6))
				main.expect(order, next[order])
				audit.expect(order, next[order])
				for queues[draw(3)].Publish(t.Context(), step(order, next[order])) != nil {
					cuts[draw(3)].Store(false)
				}
				next[order]++
				cuts[draw(3)].Store(draw(4) == 0)
				pass(time.Duration(draw(3)*draw(700)) * time.Millisecond)
			}
			cuts[0].Store(false)
			pass(10 * time.Minute)
			if main.count() != 150 || audit.count() != 150 {
				t.Errorf("seed %d: %d and %d of 150 events", seed, main.count(), audit.count())
			}
		})
	}
}

func TestStuckOrderHoldsUpOnlyItselfUntilItIsADeadLetter(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		stuck := func(e event.Event) bool { return e.ID == idOf("A") }
		ordered, unordered := newLedger(t, stuck), newLedger(t, stuck)
		q, _ := start(t, st, event.Options{Destination: ordered.destination(), GiveUpAfter: time.Hour, Destinations: map[string]event.Subscription{
			"unordered": {Destination: event.Destination{Func: unordered.handle, Unordered: true}},
		}})
		otherMerchant := step("A", 2)
		otherMerchant.Merchant = "another"
		for _, e := range []event.Event{step("A", 0), step("A", 1), otherMerchant, step("B", 0)} {
			check(t, q.Publish(t.Context(), e))
		}
		pass(59 * time.Minute)
		if ordered.count() != 2 || ordered.has(stepID("A", 1)) || unordered.count() != 3 {
			t.Errorf("%d events in order and %d without", ordered.count(), unordered.count())
		}
		pass(2 * time.Minute)
		wantState(t, q, idOf("A"), event.Dead)
		wantState(t, q, stepID("A", 1), event.Delivered)
	})
}

func TestRefundOfASubOrderFollowsTheCombinedPayment(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		began := time.Now()
		l := newLedger(t, func(e event.Event) bool { return e.Order == "C" && time.Since(began) < time.Minute })
		q, _ := start(t, st, event.Options{Destination: l.destination()})
		combined := payment("C")
		for _, order := range orders("C-", 20) {
			combined.SubOrders = append(combined.SubOrders, event.SubOrder{Merchant: "sub", Order: order, Transaction: "T" + order})
		}
		refund := step("C-19", 1)
		refund.Merchant, l.after[stepID("C-19", 1)] = "sub", idOf("C")
		check(t, q.Publish(t.Context(), combined))
		check(t, q.Publish(t.Context(), refund))
		pass(3 * time.Minute)
		if l.count() != 2 {
			t.Errorf("%d events arrived", l.count())
		}
		wantListed(t, q, event.Filter{Order: "C-19"}, idOf("C"), stepID("C-19", 1))
		wantListed(t, q, event.Filter{Number: "TC-0"}, idOf("C"))
		wantNoRecords(t, st, "es")
	})
}

func TestLongOrderCostsInProportionToItsLengthAndSlowsNoOther(t *testing.T) {
	cost := func(length int) int64 {
		var written atomic.Int64
		bubble(t, func(t *testing.T, st *store.Store) {
			counted := countWrites(st, &written)
			q, l := newQueue(t, counted, event.Options{}), newLedger(t, nil)
			for n := range length {
				l.expect("long", n)
				check(t, q.Publish(t.Context(), step("long", n)))
			}
			publish(t, q, orders("A", 100)...)
			start(t, counted, event.Options{Destination: event.Destination{Func: func(ctx context.Context, e event.Event) error {
				time.Sleep(10 * time.Millisecond)
				return l.handle(ctx, e)
			}}})
			pass(60 * time.Millisecond)
			if i := slices.IndexFunc(orders("A", 100), func(order string) bool { return !l.has(idOf(order)) }); i >= 0 {
				t.Errorf("order A%d is waiting", i)
			}
			pass(time.Duration(length) * 11 * time.Millisecond)
			if l.count() != length+100 {
				t.Errorf("%d of %d events", l.count(), length+100)
			}
			wantNoRecords(t, st, "es", "ep")
		})
		return written.Load()
	}
	if short, long := cost(500), cost(2000); long > 6*short {
		t.Errorf("four times the events wrote %d bytes, against %d", long, short)
	}
}

func TestDeadLettersAreRedeliveredInOrder(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		var down atomic.Bool
		down.Store(true)
		l := newLedger(t, func(event.Event) bool { return down.Load() })
		q, _ := start(t, st, event.Options{Destination: l.destination(), GiveUpAfter: time.Second})
		for n := range 50 {
			check(t, q.Publish(t.Context(), step("A", n)))
			pass(3 * time.Second)
		}
		for n := range 50 {
			l.expect("A", n)
		}
		down.Store(false)
		count, err := q.RedeliverRange(t.Context(), event.Range{})
		pass(time.Second)
		if err != nil || count != 50 || l.count() != 50 {
			t.Errorf("redelivered %d, and %d arrived: %v", count, l.count(), err)
		}
	})
}

func TestEventThatWasStoredButNeverQueuedIsRepaired(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		crashing := testfault.Store(st, func(call testfault.Call) testfault.Fault {
			if strings.HasPrefix(call.Key, "es") {
				return testfault.LoseRequest
			}
			return testfault.None
		})
		a := &app{}
		start(t, st, a.options())
		pass(time.Second)
		if newQueue(t, crashing, event.Options{}).Publish(t.Context(), payment("A")) == nil {
			t.Fatal("an event was acknowledged before it was queued")
		}
		pass(62 * time.Second)
		a.wantOnce(t, "A")
	})
}

func TestRefundFollowsItsPaymentWhateverOrderNumberItCarries(t *testing.T) {
	for _, c := range []struct{ paid, refunded string }{{"A", ""}, {"A", "A-R1"}, {"", "A"}, {"", ""}} {
		bubble(t, func(t *testing.T, st *store.Store) {
			began := time.Now()
			l := newLedger(t, func(e event.Event) bool { return e.ID == idOf("A") && time.Since(began) < time.Minute })
			q, _ := start(t, st, event.Options{Destination: l.destination()})
			paid, refund, othersRefund := step("A", 0), step("A", 1), step("A", 2)
			paid.Order, refund.Order, othersRefund.Order = c.paid, c.refunded, c.refunded
			othersRefund.Merchant = "another"
			l.expect("A", 1)
			for _, e := range []event.Event{paid, refund, othersRefund} {
				e.Transaction = "pi_1"
				check(t, q.Publish(t.Context(), e))
			}
			pass(time.Second)
			if !l.has(stepID("A", 2)) {
				t.Errorf("%+v: another merchant's refund waits", c)
			}
			pass(3 * time.Minute)
			wantState(t, q, stepID("A", 1), event.Delivered)
		})
	}
}
