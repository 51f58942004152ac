package event

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"iter"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/store"
)

// A listed record has a position in the lane that it was read from.
type listed struct {
	position store.Cursor
	store.Record
}

// scanPage runs one query on several lanes as if they were one. It reads the lanes
// in the order given, so an event that moves to a later one meanwhile is not missed.
func (q *Queue) scanPage(ctx context.Context, lanes []string, query store.Query) (merged []listed, next store.Cursor, err error) {
	compare := func(a, b store.Cursor) int {
		if query.Descending {
			return cmp.Compare(b, a)
		}
		return cmp.Compare(a, b)
	}
	for _, query.Lane = range lanes {
		page, err := q.store.Scan(ctx, query)
		if err != nil {
			return nil, "", err
		}
		for _, stored := range page.Records {
			at, _ := stored.Time(query.Lane)
			merged = append(merged, listed{store.LaneCursor(at, stored.Key), stored})
		}
		if page.Next != "" && (next == "" || compare(page.Next, next) < 0) {
			next = page.Next
			query = endingAt(query, next)
		}
	}
	// Cut at the earliest end of any lane's page, since that lane may have more after it.
	merged = slices.DeleteFunc(merged, func(l listed) bool { return next != "" && compare(l.position, next) > 0 })
	slices.SortFunc(merged, func(a, b listed) int { return compare(a.position, b.position) })
	return slices.CompactFunc(merged, func(a, b listed) bool { return a.position == b.position }), next, nil
}

// endingAt narrows a query to the times up to a position. Without it, a lane with few
// events would give a whole page, nearly all from beyond where the merged one ends.
func endingAt(query store.Query, end store.Cursor) store.Query {
	at, _, _ := end.Position()
	if query.Descending {
		query.From = at
	} else {
		query.Until = at.Add(store.Tick)
	}
	return query
}

// scan yields the records of several lanes. It ends after yielding an error.
func (q *Queue) scan(ctx context.Context, lanes []string, query store.Query) iter.Seq2[store.Record, error] {
	return func(yield func(store.Record, error) bool) {
		query.Limit = pageSize
		for {
			page, next, err := q.scanPage(ctx, lanes, query)
			if err != nil {
				yield(store.Record{}, err)
				return
			}
			for _, l := range page {
				if !yield(l.Record, nil) {
					return
				}
			}
			if next == "" {
				return
			}
			query.Cursor = next
		}
	}
}

// bulkWorkers is enough concurrent calls for a store to merge them.
const bulkWorkers = 32

// forEach visits many events at once, but those of one order one after another.
// It returns how many visits reported true. It goes on past events that cannot be
// read, and reports one of them at the end.
func (q *Queue) forEach(ctx context.Context, events iter.Seq2[store.Record, error], visit func(*record) (bool, error)) (int, error) {
	var count atomic.Int64
	var skipped atomic.Pointer[error]
	tolerate := func(id string, err error) error {
		if !errors.Is(err, ErrUnreadable) {
			return err
		}
		skipped.Store(new(fmt.Errorf("all but unreadable events, such as %s, were done: %w", id, err)))
		return nil
	}

	workers, working := errgroup.WithContext(ctx)
	var queues [bulkWorkers]chan *record
	for i := range queues {
		queues[i] = make(chan *record, 4)
		workers.Go(func() error {
			for r := range queues[i] {
				counted, err := visit(r)
				if counted {
					count.Add(1)
				}
				if err := tolerate(r.id, err); err != nil {
					return err
				}
			}
			return nil
		})
	}
	workers.Go(func() error {
		for _, queue := range queues {
			defer close(queue)
		}
		seed := maphash.MakeSeed()
		for stored, err := range events {
			if err != nil {
				return err
			}
			r, err := decode(stored)
			if err != nil {
				_ = tolerate(stored.Key, err)
				continue
			}
			select {
			case queues[maphash.String(seed, cmp.Or(r.order, r.id))%bulkWorkers] <- r:
			case <-working.Done():
				return working.Err()
			}
		}
		return nil
	})
	err := workers.Wait()
	if last := skipped.Load(); err == nil && last != nil {
		err = *last
	}
	return int(count.Load()), err
}
