package paymentcheck

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/clean"
	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/store"
)

// These start the keys of each kind of record. The first five also name the lane
// that lists all of that kind. Package backup knows the order in which to read them.
const (
	schedulePrefix   = "pa"
	fetchPrefix      = "pf"
	reportPrefix     = "pr"
	differencePrefix = "pd"
	expectedPrefix   = "px"
	listedPrefix     = "pl"
	ratePrefix       = "pt"
)

const (
	formatVersion = 1
	// maxID is longer than any id that this package makes.
	maxID        = 64
	maxErrorText = 400
	day          = 24 * time.Hour
)

func encode(describe func(*codec.Fields)) []byte {
	return codec.Encode(append(make([]byte, 0, 256), formatVersion), describe)
}

// decode leaves the fields zero for an absent record.
func decode(stored store.Record, describe func(*codec.Fields)) error {
	if !stored.Exists() {
		return nil
	}
	in := codec.NewReader(stored.Value)
	in.Version(formatVersion)
	in.Decode(describe)
	if err := in.Err(); err != nil {
		return fmt.Errorf("cannot read the stored record %s: %w", stored.Key, err)
	}
	return nil
}

// amountFields takes two tags: this one and the next.
func amountFields(f *codec.Fields, tag byte, amount *event.Amount) {
	codec.Number(f, tag, &amount.Minor)
	codec.Text(f, tag+1, &amount.Currency)
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return clean.Excerpt(err.Error(), maxErrorText)
}

// get returns the record with an id, or [ErrNotFound].
func (c *Checker) get(ctx context.Context, prefix, id string) (stored store.Record, err error) {
	if len(id) <= maxID {
		stored, err = c.store.Get(ctx, prefix+id)
	}
	if err == nil && !stored.Exists() {
		err = fmt.Errorf("%w: nothing has the id %.70q", ErrNotFound, id)
	}
	return stored, err
}

// Paging is the part of a filter that picks a page.
type Paging struct {
	// Cursor continues from a page of the same filter.
	Cursor store.Cursor
	// Limit is the most items in the page: 100 if zero, at most [store.MaxPage].
	Limit int
}

// A Page is part of a list. It can be short, even empty, before the end: only an
// empty Next means that there is no more.
type Page[T any] struct {
	Items []T
	Next  store.Cursor
}

// maxPassedOver is how many records a filter may reject before the page ends short.
const maxPassedOver = 2000

// list returns a page of the records in a lane for which pick reports true.
func list[T any](ctx context.Context, st *store.Store, query store.Query, paging Paging, pick func(store.Record) (T, bool, error)) (page Page[T], err error) {
	limit, passedOver := cmp.Or(paging.Limit, 100), 0
	query.Cursor, query.Limit = paging.Cursor, limit
	for {
		part, err := st.Scan(ctx, query)
		if err != nil {
			return Page[T]{}, err
		}
		for i, stored := range part.Records {
			item, picked, err := pick(stored)
			if err != nil {
				return Page[T]{}, err
			}
			if !picked {
				passedOver++
				continue
			}
			page.Items = append(page.Items, item)
			if len(page.Items) == limit && (part.Next != "" || i < len(part.Records)-1) {
				at, _ := stored.Time(query.Lane)
				page.Next = store.LaneCursor(at, stored.Key)
				return page, nil
			}
		}
		if part.Next == "" || passedOver >= maxPassedOver {
			page.Next = part.Next
			return page, nil
		}
		query.Cursor, query.Limit = part.Next, max(limit, 100)
	}
}

// passes reports whether a value passes a filter, which any does if it is empty.
func passes[T ~string](filter, value T) bool { return filter == "" || filter == value }
