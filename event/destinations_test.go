package event_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/store"
)

func named(name string, subscription event.Subscription) map[string]event.Subscription {
	return map[string]event.Subscription{name: subscription}
}

func TestDestinationGetsOnlyWhatPassesEveryFilter(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		a := &app{}
		q, _ := start(t, st, event.Options{Destinations: named("ledger", event.Subscription{
			Destination: a.destination(), Types: []string{"payment.*", "refund.succeeded"}, Sources: []string{"wechat"}, Merchants: []string{"M"},
		})})
		for order, c := range map[string]struct {
			kind, source, merchant string
			want                   event.State
		}{
			"A": {"payment.closed", "wechat", "M", event.Delivered},
			"B": {"refund.succeeded", "wechat", "M", event.Delivered},
			"C": {"refund.failed", "wechat", "M", event.Unmatched},
			"D": {"payment.closed", "alipay", "M", event.Unmatched},
			"E": {"payment.closed", "wechat", "N", event.Unmatched},
		} {
			e := payment(order)
			e.Type, e.Source, e.Merchant = c.kind, c.source, c.merchant
			check(t, q.Publish(t.Context(), e))
			pass(time.Second)
			wantState(t, q, idOf(order), c.want)
		}
		if stats, err := q.Stats(t.Context()); err != nil || stats.Unmatched != 3 || stats.Pending != 0 || a.attemptCount() != 2 {
			t.Errorf("%d attempts; %+v, %v", a.attemptCount(), stats, err)
		}
		wantListed(t, q, event.Filter{Type: "refund.*", Merchant: "M"}, idOf("B"), idOf("C"))
		wantListed(t, q, event.Filter{Destination: "ledger"}, idOf("A"), idOf("B"))
		wantListed(t, q, event.Filter{State: event.Unmatched, Source: "alipay"}, idOf("D"))

		if err := q.Redeliver(t.Context(), idOf("C")); !errors.Is(err, event.ErrState) {
			t.Errorf("redelivering what nothing matches: %v", err)
		}
		check(t, q.Reconfigure(a.options()))
		check(t, q.Redeliver(t.Context(), idOf("C")))
		pass(0)
		a.wantOnce(t, "C")
	})
}

func TestEachDestinationHasItsOwnAttemptsDeadLettersAndRedelivery(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		main, audit := &app{}, &app{answer: status(http.StatusInternalServerError)}
		options, impatient := main.options(), audit.destination()
		impatient.GiveUpAfter = time.Minute
		options.Destinations = named("audit", event.Subscription{Destination: impatient})
		q, _ := start(t, st, options)
		publish(t, q, "A")
		pass(0)
		main.wantOnce(t, "A")
		wantListed(t, q, event.Filter{State: event.Delivered, Destination: event.DefaultDestination}, idOf("A"))
		wantListed(t, q, event.Filter{State: event.Delivered})
		pass(2 * time.Minute)
		deliveries := wantState(t, q, idOf("A"), event.Dead).Deliveries
		if len(deliveries) != 2 || deliveries[0].AttemptCount != 1 || deliveries[1].AttemptCount != audit.attemptCount() || deliveries[1].LastError != "status 500" {
			t.Errorf("deliveries = %+v", deliveries)
		}

		audit.answerWith(nil)
		check(t, q.Redeliver(t.Context(), idOf("A")))
		pass(0)
		main.wantOnce(t, "A")
		audit.wantOnce(t, "A")
		check(t, q.RedeliverTo(t.Context(), idOf("A"), event.DefaultDestination))
		pass(0)
		audit.wantOnce(t, "A")
		if main.timesAccepted(idOf("A")) != 2 {
			t.Error("the named destination was not the one redelivered to")
		}
	})
}

func TestNewDestinationGetsEarlierEventsOnlyOnRequestAndARemovedOneCanBeGivenUp(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		main, added := &app{}, &app{}
		options := main.options()
		q, _ := start(t, st, options)
		publish(t, q, "earlier")
		options.Destinations = named("added", event.Subscription{Destination: added.destination()})
		check(t, q.Reconfigure(options))
		publish(t, q, "earlier", "later")
		pass(time.Hour)
		added.wantOnce(t, "later")
		if added.attemptCount() != 1 {
			t.Fatal("a new destination got an earlier event unasked")
		}
		count, err := q.RedeliverRange(t.Context(), event.Range{State: event.Unmatched, Destination: "added"})
		pass(0)
		if err != nil || count != 1 {
			t.Errorf("sent %d earlier events: %v", count, err)
		}
		added.wantOnce(t, "earlier", "later")
		main.wantOnce(t, "earlier", "later")

		added.setOffline(true)
		publish(t, q, orders("A", 50)...)
		pass(time.Minute)
		if got := wantState(t, q, idOf("A1"), event.Pending).Deliveries[1].Waiting; got != event.ForOutage {
			t.Errorf("waiting for %q", got)
		}
		check(t, q.Reconfigure(main.options()))
		pass(time.Second)
		attempts := added.attemptCount()
		pass(time.Hour)
		if got := wantState(t, q, idOf("A1"), event.Pending).Deliveries[1].Waiting; got != event.ForDestination || added.attemptCount() != attempts {
			t.Errorf("waiting for %q, after %d more attempts", got, added.attemptCount()-attempts)
		}
		if count, err := q.DismissRange(t.Context(), event.Range{State: event.Pending, Destination: "added"}); err != nil || count != 50 {
			t.Errorf("dismissed %d: %v", count, err)
		}
		wantState(t, q, idOf("A1"), event.Delivered)
		wantNoRecords(t, st, "es")
	})
}

func TestFailedReconfigurationChangesNothing(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		a := &app{}
		q, _ := start(t, st, a.options())
		if q.Reconfigure(event.Options{Destinations: named("no spaces", event.Subscription{})}) == nil {
			t.Error("a bad name was accepted")
		}
		publish(t, q, "A")
		pass(0)
		a.wantOnce(t, "A")
	})
}

func TestSourceWhoseEventsHangLeavesWorkersForOthers(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		a := &app{answer: func(_ http.ResponseWriter, r *http.Request) {
			if strings.HasPrefix(orderIn(r), "file") {
				<-r.Context().Done()
			}
		}}
		q, _ := start(t, st, a.options())
		for _, name := range orders("file", 1000) {
			e := payment(name)
			e.Source = "uploads"
			check(t, q.Publish(t.Context(), e))
		}
		pass(3 * time.Second)
		publish(t, q, orders("new", 100)...)
		publish(t, newQueue(t, st, event.Options{}), orders("stored elsewhere", 100)...)
		pass(0)
		a.wantOnce(t, orders("new", 100)...)
		pass(time.Second)
		a.wantOnce(t, orders("stored elsewhere", 100)...)
	})
}

func TestIdleNodeCostsTheSameWithThousandsOfSourcesAndDestinations(t *testing.T) {
	idleCalls := func(sources int) int32 {
		var calls atomic.Int32
		bubble(t, func(t *testing.T, st *store.Store) {
			a := &app{}
			options := a.options()
			options.Sources = map[string]event.Destination{}
			for i := 0; i < sources; i += 2 {
				options.Sources[fmt.Sprint("s", i)] = a.destination()
			}
			q, _ := start(t, testfault.Store(st, func(testfault.Call) testfault.Fault { calls.Add(1); return testfault.None }), options)
			for _, name := range orders("s", sources) {
				e := payment(name)
				e.Source = name
				check(t, q.Publish(t.Context(), e))
			}
			pass(10 * time.Second)
			a.wantOnce(t, orders("s", sources)...)
			calls.Store(0)
			pass(100 * time.Second)
		})
		return calls.Load()
	}
	if one, many := idleCalls(1), idleCalls(10_000); many != one || one > 300 {
		t.Errorf("%d store calls in 100 s with one source, and %d with 10,000", one, many)
	}
}

func TestOperatorsRedeliveryIsTriedAtOnceInAnOutage(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		a := &app{offline: true}
		q, _ := start(t, st, a.options())
		publish(t, q, orders("A", 200)...)
		pass(time.Minute + 100*time.Millisecond)
		before := wantState(t, q, idOf("A150"), event.Pending).AttemptCount
		check(t, q.Redeliver(t.Context(), idOf("A150")))
		pass(0)
		if after := wantState(t, q, idOf("A150"), event.Pending).AttemptCount; after != before+1 {
			t.Errorf("%d attempts before, and %d after", before, after)
		}
	})
}

func TestFastDestinationThatStallsKeepsItsLimitAndHoldsNoEventsBack(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		const count, concurrency = 3000, 8
		publish(t, newQueue(t, st, event.Options{}), orders("A", count)...)
		var calls, running atomic.Int64
		start(t, st, event.Options{Destination: event.Destination{Concurrency: concurrency, Timeout: time.Hour, Func: func(ctx context.Context, _ event.Event) error {
			defer running.Add(-1)
			if running.Add(1) > concurrency {
				t.Error("more attempts run than the limit allows")
			}
			if calls.Add(1) > count/2 {
				<-ctx.Done()
				return ctx.Err()
			}
			time.Sleep(time.Millisecond)
			return nil
		}}})
		pass(2 * time.Second)

		other := &app{}
		start(t, st, other.options())
		pass(5 * time.Second)
		if got, want := other.attemptCount(), count/2-int(running.Load()); got != want {
			t.Errorf("another node was left %d events, want %d", got, want)
		}
	})
}

func TestRecoveryNeedsProofAlsoAfterARestart(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		application, other := &app{answer: status(500)}, &app{offline: true}
		options := application.options()
		options.Destinations = map[string]event.Subscription{"other": {Destination: other.destination()}}
		want := func(q *event.Queue, destination string, want bool) {
			t.Helper()
			if got, err := q.Recovered(t.Context(), destination); err != nil || got != want {
				t.Errorf("Recovered(%s) = %v, %v", destination, got, err)
			}
		}
		q, _ := start(t, st, options)
		want(q, "default", true)
		publish(t, q, "A")
		pass(time.Minute)
		want(q, "default", false)
		want(newQueue(t, st, options), "default", false)
		application.answerWith(nil)
		pass(2 * time.Minute)
		want(q, "default", true)
		want(q, "other", false)
		want(q, "removed", true)
	})
}
