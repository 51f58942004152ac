package event

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/store"
)

// Get returns the event with an id, or [ErrNotFound] or [ErrUnreadable]. To look up
// a business key, pass [ID] of it.
func (q *Queue) Get(ctx context.Context, id string) (Entry, error) {
	r, err := q.load(ctx, id)
	if err != nil {
		return Entry{}, err
	}
	// An event that has lost its payload is still shown. Its attempts tell of the loss.
	if whole, err := q.loadPayload(ctx, r); err == nil {
		r.payload = whole
	} else if !errors.Is(err, errPartMissing) {
		return Entry{}, err
	}
	e, err := r.event()
	if err != nil {
		return Entry{}, err
	}
	return q.entryOf(ctx, r, e)
}

// A Filter selects events. Its zero value selects all.
type Filter struct {
	// State is that of the event or, with Destination, of its delivery there. An
	// event that is dead at one destination and pending at another has both.
	State       State
	Destination string
	// Order is a merchant's order number, or that of a sub-order. Number is that, or
	// a transaction or refund number. Both are matched exactly.
	Order, Number string
	Source        string
	// Type is a type, or the start of one and a "*".
	Type     string
	Merchant string
	// ConflictsWith keeps the events that contradict the one with this id.
	ConflictsWith string
	// From and Until keep the events with From <= Received < Until.
	From, Until time.Time
	// ByTimestamp makes From, Until and the order those of [Event.Timestamp], which
	// is the provider's time. It needs a Source, and no Order or Number.
	ByTimestamp bool
	// Brief fills in only each entry's Event, State and Received, which is quicker.
	Brief bool
	// OldestFirst turns the order around.
	OldestFirst bool
	// Cursor continues from a page of the same filter.
	Cursor store.Cursor
	// Limit is the most events in the page: 100 if zero, at most [store.MaxPage].
	Limit int
}

// A Page is part of a list. It can be short, even empty, before the end: only an
// empty Next means that there is no more.
type Page struct {
	Entries []Entry
	Next    store.Cursor
	// Unreadable has the ids of the events that were passed over because they are
	// damaged, or from a later release. They may or may not match the filter.
	Unreadable []string
}

const (
	defaultPage = 100
	// A page whose filter has no index ends once it has passed over four events for each
	// that was asked for, within these bounds. 200 keeps a person's page quick.
	leastPassedOver, mostPassedOver = 200, 1000
	// leastScan keeps a page that is close to that bound from filling a record at a time.
	leastScan = 25
)

// List returns a page of events, the latest first. One that cannot be read is
// logged, and named in [Page.Unreadable]. An event over 32 KiB comes without its
// data and notice.
//
// The cost of a page does not depend on how many events are stored. There are
// indexes for a state, a number and the time of receipt, and for a source with no
// dates or with ByTimestamp. Any other filter reads events one by one, and ends the
// page early once it has passed over 200 to 1,000 of them, depending on the limit.
func (q *Queue) List(ctx context.Context, filter Filter) (Page, error) {
	if filter.State != "" && !slices.Contains(states, filter.State) {
		return Page{}, invalid("a state is one of %q, not %q", states, filter.State)
	}
	if filter.ByTimestamp && (filter.Source == "" || filter.Order != "" || filter.Number != "") {
		return Page{}, invalid("a list by the provider's time needs a source, and takes no number")
	}
	found, page, err := q.find(ctx, filter)
	if err != nil {
		return Page{}, err
	}
	page.Entries = make([]Entry, len(found))
	var readers errgroup.Group
	readers.SetLimit(bulkWorkers)
	for i, f := range found {
		if filter.Brief {
			page.Entries[i] = Entry{Event: f.event, State: f.record.state(), Received: f.record.received}
			continue
		}
		readers.Go(func() (err error) {
			page.Entries[i], err = q.entryOf(ctx, f.record, f.event)
			return err
		})
	}
	return page, readers.Wait()
}

// ForEachPage lists the events of a filter to the end, or until visit returns false.
func (q *Queue) ForEachPage(ctx context.Context, filter Filter, visit func(Page) (more bool)) error {
	for {
		page, err := q.List(ctx, filter)
		// The embedded store does not notice that the caller has gone.
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
		if !visit(page) || page.Next == "" {
			return nil
		}
		filter.Cursor = page.Next
	}
}

type match struct {
	record *record
	event  Event
}

// find returns the events of a page, and the page without its entries.
func (q *Queue) find(ctx context.Context, filter Filter) (found []match, page Page, err error) {
	limit := cmp.Or(filter.Limit, defaultPage)
	maxPassedOver := min(max(4*limit, leastPassedOver), mostPassedOver)
	query := store.Query{From: filter.From, Until: filter.Until, Descending: !filter.OldestFirst, Cursor: filter.Cursor, Limit: limit}
	for passedOver, size := 0, 0; passedOver < maxPassedOver && size < store.MaxValue; {
		records, next, err := q.scanPage(ctx, filter.lanes(), query)
		if err != nil {
			return nil, Page{}, err
		}
		for i, l := range records {
			m, err := q.match(ctx, l.Record, &filter)
			if errors.Is(err, ErrUnreadable) {
				q.log.ErrorContext(ctx, "an event is left out of a list", "event", eventID(l.Key), "error", err)
				page.Unreadable = append(page.Unreadable, eventID(l.Key))
			} else if err != nil {
				return nil, Page{}, err
			}
			size += len(l.Value)
			if m.record == nil {
				passedOver++
				continue
			}
			found = append(found, m)
			if len(found) == limit && (next != "" || i < len(records)-1) {
				page.Next = l.position
				return found, page, nil
			}
		}
		query.Cursor, page.Next = next, next
		if next == "" {
			break
		}
		query.Limit = min(max(limit-len(found), defaultPage), max(maxPassedOver-passedOver, leastScan))
	}
	return found, page, nil
}

// match returns the zero value for a record that the list leaves out.
func (q *Queue) match(ctx context.Context, stored store.Record, f *Filter) (match, error) {
	r, err := q.follow(ctx, stored)
	if errors.Is(err, ErrNotFound) {
		return match{}, nil
	}
	// Decoding the event is most of the cost, so first ask what the record alone can tell.
	if err != nil || !f.matchesState(r) || f.Source != "" && f.Source != r.source {
		return match{}, err
	}
	e, err := r.event()
	if err != nil || !f.matchesEvent(&e) {
		return match{}, err
	}
	return match{r, e}, nil
}

func (f *Filter) lanes() []string {
	switch {
	case isID(f.ConflictsWith):
		return []string{conflictLane(f.ConflictsWith)}
	case f.Order != "" || f.Number != "":
		return []string{numberLane(cmp.Or(f.Order, f.Number))}
	// Other states are rare, and so are found faster in their own lanes.
	case f.ByTimestamp, f.Source != "" && (f.State == "" || f.State == Delivered) && f.From.IsZero() && f.Until.IsZero():
		return []string{sourceLane(f.Source)}
	}
	lanes := stateLanes(f.State, f.Destination)
	if slices.Contains(lanes, stateLane(Delivered)) {
		return append(lanes, prunedLane)
	}
	return lanes
}

// stateLanes returns the lanes that hold every event with a state, at a
// destination if one is named.
func stateLanes(state State, destination string) (lanes []string) {
	// Only these states give an event a place by one delivery alone.
	if state != "" && (destination == "" || state == Pending || state == Dead || state == Delivered) {
		return []string{stateLane(state)}
	}
	for _, state := range states {
		lanes = append(lanes, stateLane(state))
	}
	return lanes
}

func (f *Filter) matchesState(r *record) bool {
	if f.Destination == "" {
		return f.State == "" || f.State == r.state() || f.State == Pending && r.has(Pending)
	}
	if d := r.deliveryTo(f.Destination); d != nil {
		return f.State == "" || f.State == d.state
	}
	return f.State == Unmatched && r.withheld == ""
}

func (f *Filter) matchesEvent(e *Event) bool {
	hasOrder := f.Order == e.Order || slices.ContainsFunc(e.SubOrders, func(sub SubOrder) bool { return sub.Order == f.Order })
	return (f.Order == "" || hasOrder) &&
		(f.Number == "" || slices.Contains(append(e.subOrderNumbers(), e.Order, e.Transaction, e.Refund), f.Number)) &&
		(f.Source == "" || f.Source == e.Source) &&
		(f.ConflictsWith == "" || f.ConflictsWith == e.ConflictsWith) &&
		(f.Type == "" || e.hasType(f.Type)) &&
		(f.Merchant == "" || e.hasMerchant(f.Merchant))
}
