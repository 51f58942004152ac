package event_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/teststore"
)

// These tests run on the real clock, and so on any store.

func TestCopiesAtOnceToTwoNodesAreOneEvent(t *testing.T) {
	st, a := teststore.Open(t), &app{}
	options := a.options()
	options.Lease = testenv.Patience
	first, _ := start(t, st, options)
	second, _ := start(t, st, options)

	outcomes := make([]event.Outcome, 50)
	var copies sync.WaitGroup
	for i := range outcomes {
		copies.Go(func() {
			got, err := []*event.Queue{first, second}[i%2].Accept(t.Context(), payment("A"), notice("1000"))
			if err != nil || got.ID != idOf("A") {
				t.Errorf("Accept = %v, %v", got, err)
			}
			outcomes[i] = got.Outcome
		})
	}
	copies.Wait()
	slices.Sort(outcomes)
	if outcomes[0] != event.New || outcomes[1] != event.Repeat {
		t.Errorf("outcomes = %v, want one new", outcomes)
	}

	entry := awaitState(t, first, idOf("A"), event.Delivered)
	a.wantOnce(t, "A")
	if entry.Repeats != 49 || len(entry.Receipts) != 10 || !entry.Receipts[0].At.Equal(entry.Received) {
		t.Errorf("%d repeats and receipts %v, want 49, and the first with nine more", entry.Repeats, entry.Receipts)
	}
	if diff := cmp.Diff(notice(""), *entry.Notice); diff != "" {
		t.Errorf("the notice was not kept exactly: %s", diff)
	}
	want := payment("A")
	want.ID, want.Timestamp = idOf("A"), entry.Received
	if diff := cmp.Diff(want, entry.Event); diff != "" {
		t.Error(diff)
	}
}

func TestConflictWaitsForAnOperator(t *testing.T) {
	a := &app{}
	q, _ := start(t, teststore.Open(t), a.options())
	first := accept(t, q, "A", "1000", event.New)
	second := accept(t, q, "A", "9999", event.Conflict)
	if again := accept(t, q, "A", "9999", event.Conflict); again != second || second == first {
		t.Fatalf("ids: first %s, conflict %s, its repeat %s", first, second, again)
	}
	awaitState(t, q, first, event.Delivered)
	if entry := wantState(t, q, second, event.Conflicting); entry.Event.ConflictsWith != first || entry.Repeats != 1 {
		t.Errorf("conflict = %+v", entry)
	}
	for _, err := range []error{q.Redeliver(t.Context(), second), q.Settle(t.Context(), first, event.Dismiss)} {
		if !errors.Is(err, event.ErrState) {
			t.Errorf("got %v, want ErrState", err)
		}
	}

	check(t, q.Settle(t.Context(), second, event.Dismiss))
	accept(t, q, "A", "9999", event.Conflict)
	wantState(t, q, second, event.Dismissed)
	if got := a.attemptCount(); got != 1 {
		t.Fatalf("%d attempts before the conflict was let through, want 1", got)
	}

	check(t, q.Settle(t.Context(), second, event.Deliver))
	awaitState(t, q, second, event.Delivered)
	check(t, q.Settle(t.Context(), second, event.Deliver))
	wantState(t, q, second, event.Delivered)
	if err := q.Settle(t.Context(), second, event.Dismiss); !errors.Is(err, event.ErrState) {
		t.Errorf("dismissing a delivered conflict: %v", err)
	}
}

func TestDeadLetterIsRedeliveredAndLaterPruned(t *testing.T) {
	a := &app{answer: status(http.StatusInternalServerError)}
	options := a.options()
	options.MinDelay, options.GiveUpAfter, options.Retention = time.Millisecond, 20*time.Millisecond, time.Millisecond
	q, _ := start(t, teststore.Open(t), options)
	id := accept(t, q, "A", "1000", event.New)
	if entry := awaitState(t, q, id, event.Dead); entry.Attempts[0].Status != 500 || entry.Notice == nil {
		t.Errorf("dead letter = %+v", entry)
	}

	a.answerWith(nil)
	check(t, q.Redeliver(t.Context(), id))
	testenv.Eventually(t, func() error {
		if entry, err := q.Get(t.Context(), id); !entry.Pruned {
			return errors.Join(err, errors.New("not pruned"))
		}
		return nil
	})
	accept(t, q, "A", "1000", event.Repeat)
	a.wantOnce(t, "A")
}

func TestFourNodesDrainOneBacklogOnce(t *testing.T) {
	st, a, backlog := teststore.Open(t), &app{}, orders("A", 600)
	q := newQueue(t, st, event.Options{})
	var publishers sync.WaitGroup
	for part := range slices.Chunk(backlog, 20) {
		publishers.Go(func() {
			for _, order := range part {
				if err := q.Publish(t.Context(), payment(order)); err != nil {
					t.Error(err)
				}
			}
		})
	}
	publishers.Wait()

	options := a.options()
	options.Lease = testenv.Patience / 3
	for range 4 {
		start(t, st, options)
	}
	testenv.Eventually(t, func() error {
		if stats, err := q.Stats(t.Context()); err != nil || stats.Pending > 0 {
			return errors.Join(err, fmt.Errorf("%d pending", stats.Pending))
		}
		return nil
	})
	a.wantOnce(t, backlog...)
}

func TestListsAreNewestFirstAndPaged(t *testing.T) {
	q := newQueue(t, teststore.Open(t), event.Options{})
	var ids []string
	for _, order := range orders("A", 7) {
		ids = append(ids, accept(t, q, order, "1000", event.New), accept(t, q, order, "1", event.Conflict))
	}
	list := func(filter event.Filter) (found []string) {
		previous := time.Now()
		for filter.Limit = 3; ; {
			page, err := q.List(t.Context(), filter)
			check(t, err)
			for _, entry := range page.Entries {
				if entry.Received.After(previous) || len(page.Entries) > filter.Limit {
					t.Errorf("a page is too long or out of order: %v", page.Entries)
				}
				found, previous = append(found, entry.Event.ID), entry.Received
			}
			filter.Cursor = page.Next
			if page.Next == "" {
				return slices.Sorted(slices.Values(found))
			}
		}
	}
	for _, c := range []struct {
		filter event.Filter
		want   []string
	}{
		{event.Filter{}, ids},
		{event.Filter{State: event.Conflicting}, []string{ids[1], ids[3], ids[5], ids[7], ids[9], ids[11], ids[13]}},
		{event.Filter{Order: "A1"}, ids[2:4]},
		{event.Filter{Order: "A1", State: event.Pending}, ids[2:3]},
		{event.Filter{Order: "A"}, nil},
		{event.Filter{From: time.Now().Add(time.Hour)}, nil},
	} {
		if diff := cmp.Diff(slices.Sorted(slices.Values(c.want)), list(c.filter)); diff != "" {
			t.Errorf("%+v: %s", c.filter, diff)
		}
	}
	if stats, err := q.Stats(t.Context()); err != nil || stats.Pending != 7 || stats.Conflicts != 7 || stats.Dead != 0 {
		t.Errorf("Stats = %+v, %v", stats, err)
	}
	for _, id := range []string{"", "elwechat", idOf("never")} {
		if _, err := q.Get(t.Context(), id); !errors.Is(err, event.ErrNotFound) {
			t.Errorf("Get(%q): %v", id, err)
		}
	}
}
