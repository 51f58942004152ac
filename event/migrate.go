package event

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/internal/periodic"
	"github.com/onceward/onceward/key"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

// Format 1, of release 0.1.0, kept one delivery inside each event, and a queue and
// a ledger of claims for each source. Such an event is read as it is. The migration
// has three steps, each of which can be repeated, so a crash only starts it again:
//
//  1. Before anything is delivered, the pending events are put in sequences.
//  2. In the background, every event is rewritten, which gives it the new indexes.
//  3. The ledgers move to another lane. While any has not, the store is unmigrated.
const (
	legacyVersion     = 1
	legacyQueuePrefix = "eq"
	ledgerPrefix      = "el"
	ledgerLane        = "e:sources"
	formerSourcesLane = "e:former-sources"

	migrationRetry = 5 * time.Second
)

var legacyStates = []State{Pending, Delivered, Dead, Conflicting, Dismissed}

func isLegacy(stored store.Record) bool {
	return len(stored.Value) > 0 && stored.Value[0] == legacyVersion
}

func decodeLegacy(stored store.Record) (*record, error) {
	r, d := &record{id: stored.Key, stored: stored, legacy: true}, delivery{destination: DefaultDestination}
	in := codec.NewReader(stored.Value[1:])
	state := int(in.Byte())
	r.source, r.provider, _, r.fingerprint = in.Text(), in.Text(), in.Text(), in.Text()
	r.traceParent, r.traceState = in.Text(), in.Text()
	r.received, d.settled, _ = in.Time(), in.Time(), in.Time()
	r.repeats, d.history.count, _ = int(in.Int()), int(in.Int()), in.Int()
	for n := in.Count(); n > 0 && in.Err() == nil; n-- {
		r.receipts = append(r.receipts, receipt{token: in.Uint64(), Receipt: Receipt{At: in.Time(), Source: in.Text(), Remote: in.Text()}})
	}
	for n := in.Count(); n > 0 && in.Err() == nil; n-- {
		made := Attempt{At: in.Time(), Duration: time.Duration(in.Int()) * time.Microsecond, Status: int(in.Int()), Error: in.Text()}
		d.history.attempts = append(d.history.attempts, attempt{Attempt: made})
	}
	r.pruned, r.envelope, r.notice = in.Bool(), in.Bytes(), in.Bytes()
	e, err := r.event()
	if in.Err() != nil || err != nil || state >= len(legacyStates) {
		return nil, unreadable(stored.Key, codec.ErrCorrupt)
	}

	r.index(&e)
	d.state = legacyStates[state]
	if d.state == Conflicting || d.state == Dismissed {
		r.withheld, r.dismissed = d.state, d.settled
	} else {
		r.deliveries = []delivery{d}
	}
	return r, nil
}

// migratePending is step 1. It returns once that is done or ctx ends, and reports
// whether the store needs the other steps.
func (q *Queue) migratePending(ctx context.Context) (unmigrated bool) {
	q.untilDone(ctx, func() error {
		ledgers, err := q.ledgers(ctx, ledgerLane)
		unmigrated = len(ledgers) > 0
		if err != nil || !unmigrated {
			return err
		}
		if err := q.CheckUpgrade(ctx); err != nil {
			return err
		}
		return q.repair(ctx)
	})
	return unmigrated
}

// migrateRest is steps 2 and 3.
func (q *Queue) migrateRest(ctx context.Context) {
	q.untilDone(ctx, func() error {
		count, err := q.forEach(ctx, q.store.WalkAll(ctx, idPrefix), func(r *record) (bool, error) {
			if !r.legacy {
				return false, nil
			}
			_, _, err := q.update(ctx, r.stored, func(*record) error { return nil })
			return true, err
		})
		if err != nil && !errors.Is(err, ErrUnreadable) {
			return err
		}
		ledgers, err := q.ledgers(ctx, ledgerLane)
		for _, ledger := range ledgers {
			moved := store.Write{
				Key: ledger.Key, If: ledger.Revision, Value: []byte{formatVersion},
				Places: []store.Place{{Lane: formerSourcesLane, At: time.UnixMilli(1)}},
			}
			if _, _, err := q.store.Swap(ctx, moved); err != nil {
				return err
			}
		}
		if err == nil {
			q.log.InfoContext(ctx, "the events of release 0.1.0 have been migrated", "events", count)
		}
		return err
	})
}

// untilDone repeats a step of the migration. An unreadable event does not hold it up.
func (q *Queue) untilDone(ctx context.Context, step func() error) {
	var pause time.Duration
	periodic.Loop(ctx, 0, func() time.Duration {
		err := step()
		if err == nil || errors.Is(err, ErrUnreadable) || ctx.Err() != nil {
			return periodic.Done
		}
		pause = min(max(8*pause, store.Tick), migrationRetry)
		if pause == migrationRetry {
			q.log.WarnContext(ctx, "cannot make sure that the stored events are migrated; will keep trying", "error", err)
		}
		return pause
	})
}

func (q *Queue) ledgers(ctx context.Context, lanes ...string) (ledgers []store.Record, err error) {
	for _, lane := range lanes {
		for stored, err := range q.store.ScanAll(ctx, store.Query{Lane: lane}) {
			if err != nil {
				return nil, err
			}
			ledgers = append(ledgers, stored)
		}
	}
	return ledgers, nil
}

// FormerSources names the sources whose events release 0.1.0 stored.
func (q *Queue) FormerSources(ctx context.Context) (names []string, err error) {
	ledgers, err := q.ledgers(ctx, ledgerLane, formerSourcesLane)
	for _, ledger := range ledgers {
		names = append(names, strings.TrimPrefix(ledger.Key, ledgerPrefix))
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// ErrEarlierRelease reports that a node of release 0.1.0 runs on the store.
var ErrEarlierRelease = errors.New("a node of release 0.1.0 is running on this store, and cannot share it with this release: stop every such node first")

// earlierReleaseWait is several times the interval at which release 0.1.0 polls.
const earlierReleaseWait = 3 * time.Second

// CheckUpgrade fails with [ErrEarlierRelease] if a node of release 0.1.0 delivers
// from the store. [Queue.Run] waits until it passes; call it first to find out
// before taking any event. It takes three seconds on an unmigrated store.
//
// Such a node leaves no sign of life. But it postpones any record in its queues
// that it cannot read, so this puts one there and sees whether it moves.
func (q *Queue) CheckUpgrade(ctx context.Context) error {
	ledgers, err := q.ledgers(ctx, ledgerLane)
	if err != nil || len(ledgers) == 0 || q.alone || q.upgradeChecked.Load() {
		return err
	}
	var baits []store.Record
	defer func() {
		for _, bait := range baits {
			_ = q.delete(ctx, bait.Key) // No node of this release reads its lanes.
		}
	}()
	for some := range slices.Chunk(ledgers, store.MaxPlaces) {
		w := store.Write{Key: "e?" + key.Random(), Value: []byte{formatVersion}}
		for _, ledger := range some {
			w.Places = append(w.Places, store.Place{Lane: legacyQueuePrefix + strings.TrimPrefix(ledger.Key, ledgerPrefix)})
		}
		bait, _, err := q.store.Swap(ctx, w)
		if err != nil {
			return err
		}
		baits = append(baits, bait)
	}
	if err := retry.Sleep(ctx, earlierReleaseWait); err != nil {
		return err
	}
	for _, bait := range baits {
		current, err := q.store.Get(ctx, bait.Key)
		if err != nil {
			return err
		}
		if current.Revision != bait.Revision {
			return ErrEarlierRelease
		}
	}
	// A node that is busy with a backlog, or with an outage, shows in its claims instead.
	later, err := q.ledgers(ctx, ledgerLane)
	if err != nil {
		return err
	}
	for _, ledger := range later {
		if !slices.ContainsFunc(ledgers, func(seen store.Record) bool { return seen.Revision == ledger.Revision }) {
			return ErrEarlierRelease
		}
	}
	q.upgradeChecked.Store(true)
	return nil
}
