package paymentcheck

import (
	"cmp"
	"hash/maphash"
	"slices"

	"github.com/onceward/onceward/event"
)

// A rowIndex holds 17 bytes of hashes for each row of a statement, which is all of a
// statement that is kept in memory. It lets one pass over the day's events match
// nearly every row, where looking each row up would read every event twice.
type rowIndex struct {
	// seed is random, so nobody can choose numbers whose hashes collide.
	seed maphash.Seed
	// rows are sorted once all have been added.
	rows    []indexedRow
	matched []bool
}

type indexedRow struct {
	// identity says which payment or refund the row is about. An event with that
	// identity matches the row if it also has its order and amount.
	identity      uint64
	order, amount uint32
}

func (x *rowIndex) hash(e *event.Event) indexedRow {
	row := indexedRow{
		identity: maphash.Comparable(x.seed, [2]string{e.Transaction, referenceOf(e).Refund}),
		order:    uint32(maphash.String(x.seed, e.Order)),
	}
	if e.Amount != nil {
		row.amount = uint32(maphash.Comparable(x.seed, *e.Amount))
	}
	return row
}

func (x *rowIndex) add(e *event.Event) { x.rows = append(x.rows, x.hash(e)) }

func compareRows(a, b indexedRow) int {
	return cmp.Or(cmp.Compare(a.identity, b.identity), cmp.Compare(a.order, b.order), cmp.Compare(a.amount, b.amount))
}

// seal ends the adding. Rows that are the same in all three hashes become one.
func (x *rowIndex) seal() {
	slices.SortFunc(x.rows, compareRows)
	x.rows = slices.Compact(x.rows)
	x.matched = make([]bool, len(x.rows))
}

// match marks the rows that agree with an event, and reports whether any row is about it.
func (x *rowIndex) match(e *event.Event) (listed bool) {
	want := x.hash(e)
	start, _ := slices.BinarySearchFunc(x.rows, indexedRow{identity: want.identity}, compareRows)
	for i := start; i < len(x.rows) && x.rows[i].identity == want.identity; i++ {
		listed = true
		if x.rows[i].order == want.order && (e.Amount == nil || x.rows[i].amount == want.amount) {
			x.matched[i] = true
		}
	}
	return listed
}

// isMatched reports whether a row's event has been marked.
func (x *rowIndex) isMatched(e *event.Event) bool {
	i, found := slices.BinarySearchFunc(x.rows, x.hash(e), compareRows)
	return found && x.matched[i]
}

func (x *rowIndex) allMatched() bool { return !slices.Contains(x.matched, false) }
