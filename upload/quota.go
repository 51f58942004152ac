package upload

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/keylock"
	"github.com/onceward/onceward/store"
)

const (
	// recountAfter is how long a node may miss what a tenant does on other nodes.
	recountAfter = 5 * time.Second
	// recountPause is the least time between counts, as a multiple of what one took.
	recountPause = 50
	// fewUploads is how many are cheap enough to count again before each refusal.
	fewUploads = 64
)

type usage struct{ bytes, uploads int64 }

func (u usage) plus(other usage) usage {
	// Bytes saturate, so that no number of uploads overflows them.
	return usage{min(u.bytes+other.bytes, 2*sizeCeiling), u.uploads + other.uploads}
}

func (u usage) minus(other usage) usage {
	return usage{max(u.bytes-other.bytes, 0), max(u.uploads-other.uploads, 0)}
}

// quotas bounds what each tenant has unfinished. The true figure is the sum over the
// tenant's lane, which is slow to read. Between such counts a node keeps an estimate
// from the uploads that it starts and ends itself, so an upload costs no extra swap.
type quotas struct {
	store    *store.Store
	maxBytes int64
	// reserving is held while a tenant's estimate is counted or added to.
	reserving keylock.Locks[string]

	mu       sync.Mutex
	accounts map[string]account
}

type account struct {
	estimate usage
	// pending is the part of estimate that may not be in the lane yet.
	pending   usage
	recountAt time.Time
}

func newQuotas(st *store.Store, options Options) *quotas {
	return &quotas{store: st, maxBytes: options.MaxUnfinished, accounts: map[string]account{}}
}

// change applies do to a tenant's account, and returns the result.
func (q *quotas) change(tenant string, do func(*account)) account {
	q.mu.Lock()
	defer q.mu.Unlock()
	a := q.accounts[tenant]
	do(&a)
	q.accounts[tenant] = a
	return a
}

// reserve adds to a tenant's usage, or refuses. Call [quotas.release] afterwards.
func (q *quotas) reserve(ctx context.Context, tenant string, wanted usage) error {
	unlock, err := q.reserving.Lock(ctx, tenant)
	if err != nil {
		return err
	}
	defer unlock()
	a := q.change(tenant, func(*account) {})
	if a.estimate.uploads <= fewUploads && q.check(a.estimate.plus(wanted)) != nil || !time.Now().Before(a.recountAt) {
		a, err = q.recount(ctx, tenant, a.pending)
	}
	if err := cmp.Or(err, q.check(a.estimate.plus(wanted))); err != nil {
		return err
	}
	q.change(tenant, func(a *account) { a.estimate, a.pending = a.estimate.plus(wanted), a.pending.plus(wanted) })
	return nil
}

func (q *quotas) check(total usage) error {
	switch {
	case total.bytes > q.maxBytes:
		return refuse(ErrQuota, "a tenant's unfinished uploads may add up to %d bytes; finish or cancel some", q.maxBytes)
	case total.uploads > MaxUnfinishedUploads:
		return refuse(ErrQuota, "a tenant may have %d unfinished uploads; finish or cancel some", MaxUnfinishedUploads)
	}
	return nil
}

func (q *quotas) recount(ctx context.Context, tenant string, pending usage) (account, error) {
	start, total := time.Now(), pending
	for stored, err := range q.store.ScanAll(ctx, store.Query{Lane: unfinishedLane(tenant), Limit: store.MaxPage}) {
		if err != nil {
			return account{}, err
		}
		if r, err := decode(stored); err == nil && !r.expired() {
			total = total.plus(usage{r.quotaBytes(), 1})
		}
	}
	next := time.Now().Add(max(recountAfter, recountPause*time.Since(start)))
	return q.change(tenant, func(a *account) { a.estimate, a.recountAt = total, next }), nil
}

// release says that a reservation is now in the lane, or never will be.
func (q *quotas) release(tenant string, held usage) {
	q.change(tenant, func(a *account) { a.pending = a.pending.minus(held) })
}

// refund takes an upload off its tenant's estimate, if its change of state frees it.
// One that had expired was in no count, and a part goes on counting until it ends.
func (q *quotas) refund(before, after *record) {
	if before.canExpire() && !before.expired() && !after.canExpire() && (!after.partial || after.ended()) {
		q.change(before.tenant, func(a *account) { a.estimate = a.estimate.minus(usage{before.quotaBytes(), 1}) })
	}
}

// forgetIdle drops the accounts that would be counted again before their next use.
func (q *quotas) forgetIdle() {
	q.mu.Lock()
	defer q.mu.Unlock()
	for tenant, a := range q.accounts {
		if a.pending != (usage{}) || time.Now().Before(a.recountAt) {
			continue
		}
		unlock, ok := q.reserving.TryLock(tenant)
		if ok {
			delete(q.accounts, tenant)
			unlock()
		}
	}
}
