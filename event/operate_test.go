package event_test

import (
	"bytes"
	"errors"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/store"
)

func TestKeysOutliveTheirPayloads(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		a := &app{}
		q, stop := start(t, st, event.Options{})
		id := accept(t, q, "A", "1000", event.New)
		pass(2 * time.Hour) // Retention runs from delivery, not from receipt.
		stop()
		_, stop = start(t, st, a.options())
		pass(time.Second)
		stop()
		q, stop = start(t, st, event.Options{Retention: 2 * day})
		undelivered := accept(t, q, "B", "1000", event.New)

		pass(2*day - time.Hour)
		if entry := wantState(t, q, id, event.Delivered); entry.Pruned || entry.Notice == nil {
			t.Fatal("the payload went early")
		}
		pass(3 * time.Hour)
		entry := wantState(t, q, id, event.Delivered)
		if !entry.Pruned || entry.Notice != nil || entry.Event.Data != nil || entry.Event.Amount.Minor != 1000 {
			t.Errorf("after retention: %+v", entry)
		}
		if err := q.Redeliver(t.Context(), id); !errors.Is(err, event.ErrState) {
			t.Errorf("Redeliver: %v", err)
		}
		if page, err := q.List(t.Context(), event.Filter{Order: "A"}); err != nil || len(page.Entries) != 1 {
			t.Errorf("by order: %v, %v", page, err)
		}
		if entry := wantState(t, q, undelivered, event.Pending); entry.Notice == nil {
			t.Error("an undelivered event lost its payload")
		}
		stop()

		q, _ = start(t, st, a.options())
		accept(t, q, "A", "1000", event.Repeat)
		accept(t, q, "A", "1", event.Conflict)
		pass(time.Minute)
		a.wantOnce(t, "A", "B")
	})
}

func TestAnUnreadableEventHoldsBackNoOther(t *testing.T) {
	damages := map[string]func([]byte) []byte{
		"a later format": func(value []byte) []byte { return append([]byte{99}, value[1:]...) },
		"broken JSON":    func(value []byte) []byte { return bytes.Replace(value, []byte(`{"id"`), []byte(`?"id"`), 1) },
	}
	for name, damage := range damages {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(t *testing.T, st *store.Store) {
				q, stop := start(t, st, (&app{}).options())
				publish(t, q, "bad")
				pass(time.Minute)
				good := orders("A", 150)
				publish(t, q, good...)
				pass(time.Minute)
				stop()
				stored, err := st.Get(t.Context(), idOf("bad"))
				check(t, err)
				_, _, err = st.Swap(t.Context(), store.Write{Key: stored.Key, If: stored.Revision, Value: damage(stored.Value), Places: stored.Places})
				check(t, err)

				if page, err := q.List(t.Context(), event.Filter{Limit: store.MaxPage}); err != nil || len(page.Entries) != len(good) || !slices.Equal(page.Unreadable, []string{stored.Key}) {
					t.Errorf("listed %d events and the unreadable %q, %v", len(page.Entries), page.Unreadable, err)
				}
				if _, err := q.Get(t.Context(), stored.Key); err == nil {
					t.Error("Get read the damaged event")
				}
				pass(2 * day)
				q, _ = start(t, st, event.Options{Retention: day})
				pass(time.Second)
				for _, order := range good {
					if !wantState(t, q, idOf(order), event.Delivered).Pruned {
						t.Fatalf("%s kept its payload", order)
					}
				}
			})
		})
	}
}

func TestRedeliveryOfATimeRange(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		a := &app{answer: status(http.StatusBadRequest)}
		options := a.options()
		options.GiveUpAfter = time.Second
		q, _ := start(t, st, options)
		publish(t, q, "early")
		pass(time.Minute)
		from := time.Now()
		publish(t, q, orders("A", 150)...)
		pass(3 * time.Minute)
		until := time.Now()
		publish(t, q, "late")
		pass(time.Minute)
		a.answerWith(nil)

		for _, c := range []struct {
			selected      event.Range
			count, copies int
		}{
			{event.Range{Source: "alipay"}, 0, 0},
			{event.Range{From: from, Until: until}, 150, 1},
			{event.Range{From: from, Until: until}, 0, 1},
			{event.Range{State: event.Delivered, Source: "wechat"}, 150, 2},
		} {
			count, err := q.RedeliverRange(t.Context(), c.selected)
			pass(2 * time.Second)
			if copies := a.timesAccepted(idOf("A149")); err != nil || count != c.count || copies != c.copies {
				t.Errorf("%+v: %d events and %d copies (%v), want %d and %d", c.selected, count, copies, err, c.count, c.copies)
			}
		}
		wantState(t, q, idOf("early"), event.Dead)
		wantState(t, q, idOf("late"), event.Dead)
		if _, err := q.RedeliverRange(t.Context(), event.Range{State: event.Conflicting}); !errors.Is(err, event.ErrInvalid) {
			t.Errorf("a range of conflicts: %v", err)
		}
	})
}
