package event_test

import (
	"bytes"
	"errors"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/internal/testkit/teststore"
	"github.com/onceward/onceward/store"
)

func largePayment(order string, size int) event.Event {
	e := payment(order)
	e.Data = []byte(`"` + strings.Repeat("x", size) + `"`)
	return e
}

func TestLargePayloadIsWrittenOnceAndGoesWithItsRetention(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		var written atomic.Int64
		a := &app{answer: status(http.StatusInternalServerError)}
		options := a.options()
		options.Retention = 3 * day
		q, stop := start(t, countWrites(st, &written), options)
		for range 3 {
			_, err := q.Accept(t.Context(), largePayment("A", 1<<20), notice("1000"))
			check(t, err)
		}
		pass(40 * time.Minute)
		a.answerWith(nil)
		pass(time.Hour)
		if entry := wantState(t, q, idOf("A"), event.Delivered); entry.AttemptCount != 13 || written.Load() > 1<<20+64<<10 {
			t.Errorf("%d attempts wrote %d bytes", entry.AttemptCount, written.Load())
		}
		stop()

		q, _ = start(t, st, event.Options{Retention: 3 * day})
		pass(2 * day)
		if entry := wantState(t, q, idOf("A"), event.Delivered); len(entry.Event.Data) != 1<<20+2 {
			t.Errorf("%d bytes of data", len(entry.Event.Data))
		}
		pass(day + 2*time.Hour)
		wantNoRecords(t, st, "ez")
	})
}

func TestPayloadLargerThanARecordArrivesWhole(t *testing.T) {
	l, e, original := newLedger(t, nil), largePayment("A", store.MaxValue), notice("1000")
	l.refuse = func(got event.Event) bool { return !bytes.Equal(got.Data, e.Data) }
	q, _ := start(t, teststore.Open(t), event.Options{Destination: l.destination()})
	_, err := q.Accept(t.Context(), e, original)
	check(t, err)
	if entry := awaitState(t, q, idOf("A"), event.Delivered); !bytes.Equal(entry.Notice.Body, original.Body) {
		t.Errorf("the notice became %q", entry.Notice.Body)
	}
}

func TestPartsOfAnEventThatWasNeverStoredAreDeleted(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		crashing := testfault.Store(st, func(call testfault.Call) testfault.Fault {
			if call.Write != nil && call.Key == idOf("A") {
				return testfault.LoseRequest
			}
			return testfault.None
		})
		if newQueue(t, crashing, event.Options{}).Publish(t.Context(), largePayment("A", 3<<20)) == nil {
			t.Fatal("the event was acknowledged")
		}
		start(t, st, event.Options{})
		pass(day + 2*time.Hour)
		wantNoRecords(t, st, "ez")
	})
}

func TestEventsAreFoundByEveryNumberAndByTheProvidersTimeAfterPruning(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		options := (&app{}).options()
		options.Retention = time.Minute
		q, _ := start(t, st, options)
		noon := time.Date(1999, 1, 1, 12, 0, 0, 0, time.UTC)
		for n := range 3 {
			e := step("A", n)
			e.Transaction, e.Timestamp = "T", noon.Add(time.Duration(-n)*day)
			check(t, q.Publish(t.Context(), e))
		}
		pass(2 * time.Minute)
		wantListed(t, q, event.Filter{State: event.Delivered}, idOf("A"), stepID("A", 1), stepID("A", 2))
		wantListed(t, q, event.Filter{Number: "T"}, idOf("A"), stepID("A", 1), stepID("A", 2))
		wantListed(t, q, event.Filter{Number: "A-R2"}, stepID("A", 2))
		wantListed(t, q, event.Filter{Order: "T"})
		wantListed(t, q, event.Filter{Source: "wechat", ByTimestamp: true, From: noon.Add(-day), Until: noon}, stepID("A", 1))
	})
}

func TestHeldNoticeLeavesItsKeyFreeAndIsBookedOnceIfLetThrough(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		a := &app{}
		q, _ := start(t, st, a.options())
		hold := func(order, body string) string {
			doubtful := notice("1000")
			doubtful.Hold, doubtful.Body = "it can be read in two ways", []byte(body)
			got, err := q.Accept(t.Context(), payment(order), doubtful)
			if err != nil || got.Outcome != event.Conflict {
				t.Fatalf("Accept = %v, %v", got, err)
			}
			return got.ID
		}
		first, second, overtaken := hold("A", "one"), hold("A", "other"), hold("B", "one")
		accept(t, q, "B", "1000", event.New)
		pass(time.Minute)
		if entry := wantState(t, q, first, event.Conflicting); entry.Event.Held == "" || first == second || hold("A", "one") != first || a.attemptCount() != 1 {
			t.Fatalf("after %d attempts, the held notice is %+v", a.attemptCount(), entry)
		}

		for _, id := range []string{first, first, second, overtaken} {
			check(t, q.Settle(t.Context(), id, event.Deliver))
		}
		accept(t, q, "A", "1000", event.Repeat)
		pass(time.Minute)
		a.wantOnce(t, "A", "B")
		if a.attemptCount() != 2 || wantState(t, q, first, event.Dismissed).ReplacedBy != idOf("A") {
			t.Errorf("%d attempts", a.attemptCount())
		}
		if err := q.Settle(t.Context(), first, event.Dismiss); !errors.Is(err, event.ErrState) {
			t.Errorf("dismissing what was let through: %v", err)
		}
	})
}
