package event_test

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/key"
	"github.com/onceward/onceward/store"
)

var formatOneStates = []event.State{event.Pending, event.Delivered, event.Dead, event.Conflicting, event.Dismissed}

// storeInFormatOne writes an event and its source's ledger as release 0.1.0 did.
// e2e/compat has data that the release itself wrote.
func storeInFormatOne(t *testing.T, st *store.Store, e event.Event, state event.State) {
	now := time.Now()
	e.ID, e.Timestamp = event.ID(e.Key), now
	envelope, err := json.Marshal(e)
	check(t, err)
	value := []byte{1, byte(slices.Index(formatOneStates, state))}
	for _, text := range []string{e.Source, e.Provider, e.Order, key.Of("1000"), "", ""} {
		value = codec.AppendBytes(value, text)
	}
	value = codec.AppendTime(codec.AppendTime(value, now), now)
	value = append(codec.AppendBytes(append(value, make([]byte, 7)...), envelope), 0)
	places := []store.Place{{Lane: "e:" + string(state), At: now}, {Lane: "eo" + key.Of(e.Order), At: now}}
	if state == event.Pending {
		places = append(places, store.Place{Lane: "eq" + e.Source})
	}
	for _, w := range []store.Write{
		{Key: e.ID, Value: value, Places: places},
		{Key: "el" + e.Source, Value: []byte{1, 0}, Places: []store.Place{{Lane: "e:sources", At: time.UnixMilli(1)}}},
	} {
		_, _, err := st.Swap(t.Context(), w)
		check(t, err)
	}
	pass(time.Millisecond)
}

func TestMigrationSurvivesAKillAtEveryStepAndKeepsTheOrder(t *testing.T) {
	for killAt, reached := int32(1), true; reached && !t.Failed(); killAt++ {
		bubble(t, func(t *testing.T, st *store.Store) {
			l := newLedger(t, nil)
			for n := range 4 {
				l.expect("A", n)
			}
			for n := range 3 {
				storeInFormatOne(t, st, step("A", n), event.Pending)
			}
			for _, state := range formatOneStates[1:] {
				storeInFormatOne(t, st, step(string(state), 1), state)
			}
			options := event.Options{Destination: l.destination(), Alone: true}
			check(t, newQueue(t, st, options).Publish(t.Context(), step("A", 3)))

			var calls atomic.Int32
			_, stop := start(t, testfault.Store(st, func(testfault.Call) testfault.Fault {
				if calls.Add(1) >= killAt {
					return testfault.LoseRequest
				}
				return testfault.None
			}), options)
			pass(0)
			reached = calls.Load() >= killAt
			stop()

			q, _ := start(t, st, options)
			pass(time.Minute)
			if l.count() != 4 {
				t.Errorf("killed at call %d: %d of 4 events arrived", killAt, l.count())
			}
			for _, state := range formatOneStates[1:] {
				wantState(t, q, stepID(string(state), 1), state)
				wantListed(t, q, event.Filter{Number: fmt.Sprint(state, "-R1")}, stepID(string(state), 1))
			}
			accept(t, q, "A", "1000", event.Repeat)
			left, err := st.Count(t.Context(), "e:sources", 1)
			if former, _ := q.FormerSources(t.Context()); err != nil || left > 0 || !slices.Equal(former, []string{"wechat"}) {
				t.Errorf("%d ledgers are left, and the former sources are %q (%v)", left, former, err)
			}
		})
	}
}

func TestNothingIsDeliveredBesideANodeOfTheEarlierRelease(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		storeInFormatOne(t, st, payment("A"), event.Pending)
		a := &app{}
		q, _ := start(t, st, a.options())
		checked := make(chan error, 1)
		go func() { checked <- q.CheckUpgrade(t.Context()) }()
		for range 60 { // Such a node rewrites what it cannot read in its queues.
			pass(time.Second)
			for stored, err := range st.ScanAll(t.Context(), store.Query{Lane: "eqwechat"}) {
				check(t, err)
				if stored.Value[0] != 1 {
					_, _, err = st.Swap(t.Context(), store.Write{Key: stored.Key, If: stored.Revision, Value: stored.Value, Places: stored.Places})
					check(t, err)
				}
			}
		}
		if err := <-checked; !errors.Is(err, event.ErrEarlierRelease) || a.attemptCount() > 0 {
			t.Errorf("%d attempts, and the check gave %v", a.attemptCount(), err)
		}
		pass(20 * time.Second)
		a.wantOnce(t, "A")
		wantNoRecords(t, st, "e?")
	})
}

// Release 0.1.0 took at most 1,000 sources, and counted every one that a store ever had.
func TestNewSourcesWorkInAStoreThatOnceHadAThousandOthers(t *testing.T) {
	bubble(t, func(t *testing.T, st *store.Store) {
		from := func(source string) event.Event {
			e := payment(source)
			e.Source = source
			return e
		}
		for _, source := range orders("former", 1000) {
			storeInFormatOne(t, st, from(source), event.Delivered)
		}
		a := &app{}
		var calls atomic.Int32
		q, _ := start(t, testfault.Store(st, func(testfault.Call) testfault.Fault { calls.Add(1); return testfault.None }), a.options())
		for _, source := range orders("new", 3) {
			check(t, q.Publish(t.Context(), from(source)))
		}
		pass(time.Minute)
		a.wantOnce(t, orders("new", 3)...)

		calls.Store(0)
		pass(100 * time.Second)
		if idle := calls.Load(); idle > 300 {
			t.Errorf("%d store calls in 100 idle seconds", idle)
		}
	})
}
