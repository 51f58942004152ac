package pebblestore

import (
	"cmp"
	"context"
	"errors"
	"hash/maphash"
	"sync"
	"sync/atomic"

	"github.com/cockroachdb/pebble/v2"

	"github.com/onceward/onceward/internal/diskspace"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/merge"
	"github.com/onceward/onceward/store/internal/steady"
	"github.com/onceward/onceward/store/storedriver"
)

// stripeCount is how many locks the keys are spread over. With so many, a thousand
// callers seldom wait for another key's sync.
const stripeCount = 1 << 15

type driver struct {
	db         *pebble.DB
	writes     *merge.Merger
	folderLock *pebble.Lock
	watermark  *watermarkFile
	space      *diskspace.Guard
	clock      *steady.Clock
	// damage, once set, is the answer to every call.
	damage atomic.Pointer[error]

	// Pebble shows a write before it is synced. So a writer holds its key's
	// stripe through the sync, and Get takes the stripe too.
	seed    maphash.Seed
	stripes [stripeCount]stripe

	// No expiry is earlier than sweptUntil, in Unix milliseconds. Sweeps start
	// there, and so do not step over what earlier ones deleted.
	sweptUntil atomic.Int64
	sweeping   sync.Mutex
	// sweeps counts the sweeps that have begun.
	sweeps atomic.Uint64
	// reclaimed is how many bytes sweeps have deleted since they last flushed,
	// which they do at flushAfter. It is guarded by sweeping.
	reclaimed, flushAfter uint64

	// Calls hold closing for reading and Close holds it for writing, because Pebble
	// panics if it is used once closed.
	closing sync.RWMutex
	closed  bool
}

type stripe struct {
	sync.Mutex
	// lastWrite is the value of driver.sweeps when the last write under this lock ended.
	lastWrite uint64
}

// enter admits a call, which must then unlock d.closing for reading.
func (d *driver) enter(ctx context.Context) error {
	if err := cmp.Or(ctx.Err(), d.damaged()); err != nil {
		return err
	}
	d.closing.RLock()
	if d.closed {
		d.closing.RUnlock()
		return store.ErrClosed
	}
	return nil
}

func (d *driver) lock(key string) *stripe {
	lock := &d.stripes[maphash.String(d.seed, key)%stripeCount]
	lock.Lock()
	return lock
}

func (d *driver) Get(ctx context.Context, key string) (store.Record, error) {
	if err := d.enter(ctx); err != nil {
		return store.Record{}, err
	}
	defer d.closing.RUnlock()
	lock := d.lock(key)
	defer lock.Unlock()
	record, err := d.read(key)
	return storedriver.Live(record), err
}

func (d *driver) Swap(ctx context.Context, w store.Write) (store.Record, bool, error) {
	if err := d.enter(ctx); err != nil {
		return store.Record{}, false, err
	}
	defer d.closing.RUnlock()
	lock := d.lock(w.Key)
	defer lock.Unlock()
	read := d.read
	if w.If == 0 {
		read = d.readNew
	}
	old, err := read(w.Key)
	if err != nil {
		return store.Record{}, false, err
	}
	if current := storedriver.Live(old); current.Revision != w.If {
		return current, false, nil
	}
	if err := d.checkSpace(w); err != nil {
		return store.Record{}, false, err
	}
	next, won, err := d.writes.Replace(old, w)
	lock.lastWrite = d.sweeps.Load()
	if won && !next.Expires.IsZero() {
		// This must follow the commit, or a sweep in between would move on without seeing the entry.
		d.sweepAgainFrom(next.Expires)
	}
	return next, won, err
}

func (d *driver) Close() error {
	d.closing.Lock()
	defer d.closing.Unlock()
	if d.closed {
		return nil
	}
	d.closed = true
	d.writes.Close()
	return errors.Join(d.db.Close(), d.watermark.close(), d.folderLock.Close())
}
