package pebblestore

import (
	"context"
	"time"

	"github.com/cockroachdb/pebble/v2"

	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/merge"
	"github.com/onceward/onceward/store/internal/packed"
	"github.com/onceward/onceward/store/storedriver"
)

// A write that has queued for maxWriteWait behind a stalled disk is refused when its
// turn comes, since its client has long gone.
const maxWriteWait = time.Minute

// commit writes the swaps that have won, with one sync.
//
// Pebble shares syncs by itself, but unevenly: one sync carries a few writers, and all
// the others wait for the next with the processor idle. The merger makes two even groups,
// so one runs while the other syncs. With 64 callers on two cores, that raised the rate of
// new idempotency keys from 26,500 to 37,900 a second. Callers still read for themselves,
// so that one slow read holds up no other.
func (d *driver) commit(_ context.Context, calls []*merge.Call) error {
	batch := d.db.NewBatch()
	defer batch.Close()
	for _, call := range calls {
		call.Applied(call.Old.Now)
		next, _ := call.Answer()
		replace(batch, call.Old, next, packed.MaxSize(call.Old))
	}
	return batch.Commit(pebble.Sync)
}

// replace adds a record and its index entries to a batch, in place of the old ones.
// The record's stripe must be held until the batch is committed.
//
// SingleDelete is safe only for a key that was set once, which holds because an
// index entry is set only when it is new. It lets a short-lived entry and its
// deletion cancel out in memory: for 200,000 idempotency keys and a 16 MiB cache,
// Pebble wrote 790 MB of tables, against 1,250 MB with Delete.
func replace(batch *pebble.Batch, old, next store.Record, oldSize int) {
	// Adding to a batch fails only if it is indexed, which this one is not.
	if next.Exists() {
		_ = batch.Set(recordKey(next.Key), packed.Append(make([]byte, 0, packed.MaxSize(next)), next), nil)
	} else {
		_ = batch.DeleteSized(recordKey(old.Key), uint32(oldSize), nil)
	}
	for _, place := range old.Places {
		if !storedriver.Holds(next, place) {
			_ = batch.SingleDelete(laneIndex(place.Lane).entry(place.At, old.Key), nil)
		}
	}
	for _, place := range next.Places {
		if !storedriver.Holds(old, place) {
			_ = batch.Set(laneIndex(place.Lane).entry(place.At, next.Key), nil, nil)
		}
	}
	// The expiry entry's value says whether the record has places, so it changes with that too.
	if !old.Expires.Equal(next.Expires) || (len(old.Places) == 0) != (len(next.Places) == 0) {
		if !old.Expires.IsZero() {
			_ = batch.SingleDelete(expiries.entry(old.Expires, old.Key), nil)
		}
		if !next.Expires.IsZero() {
			_ = batch.Set(expiries.entry(next.Expires, next.Key), expiryValue(next), nil)
		}
	}
}
