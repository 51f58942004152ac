package paymentcheck

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/store"
)

const (
	// statementReady is how long after the start of its day a statement is usually there.
	statementReady = day + 10*time.Hour
	// statementSpread keeps thousands of accounts from asking at the same moment.
	statementSpread = 30 * time.Minute
	// statementHistory is how long providers keep statements.
	statementHistory = 88 * day
	// scheduleTTL removes the schedule of an account that no node serves any more.
	scheduleTTL = statementHistory + 12*day
)

// A schedule is the recurring work of an account that has a key.
type schedule struct {
	// keyedAt is when any node first saw the account with a key.
	keyedAt time.Time
	// nextDay is the first day for which no fetch has been created.
	nextDay time.Time
	// listedUntil is where the last complete listing of undelivered events ended, and
	// quiet counts the listings since one found something.
	listedUntil time.Time
	quiet       int
	unknown     []byte
}

func (s *schedule) fields(f *codec.Fields) {
	f.Time(1, &s.keyedAt)
	f.Time(2, &s.nextDay)
	f.Time(3, &s.listedUntil)
	codec.Number(f, 4, &s.quiet)
	f.Unknown(&s.unknown)
}

func decodeSchedule(stored store.Record) (s schedule, err error) {
	err = decode(stored, s.fields)
	return s, err
}

func (s *schedule) write(a *account, delay time.Duration) *store.Write {
	places := append(backlog(fetches+a.id).dueIn(delay), store.Place{Lane: schedulePrefix, At: s.keyedAt})
	return &store.Write{Value: encode(s.fields), TTL: scheduleTTL, Places: places}
}

// createSchedules stores a schedule for each account that has just got a key and has
// none. Undelivered events are listed at once, since the node may be back from an outage.
func (c *Checker) createSchedules(ctx context.Context, now, before *served) error {
	added := map[string]*account{}
	for id, a := range now.accounts {
		if a.caller != nil && (before.accounts[id] == nil || before.accounts[id].caller == nil) {
			added[schedulePrefix+id] = a
		}
	}
	if len(added) == 0 {
		return nil
	}
	existing := map[string]store.Record{}
	for stored, err := range c.store.ScanAll(ctx, store.Query{Lane: schedulePrefix, Limit: store.MaxPage}) {
		if err != nil {
			return err
		}
		existing[stored.Key] = stored
	}
	var writers errgroup.Group
	writers.SetLimit(storeWriters)
	for key, a := range added {
		seen := existing[key]
		seen.Key = key
		writers.Go(func() error {
			_, err := c.store.Update(ctx, seen, func(stored store.Record) (*store.Write, error) {
				s, err := decodeSchedule(stored)
				if err != nil || stored.Exists() && a.caller.Lister == nil {
					return nil, nil // The schedule's own handler reports one that cannot be read.
				}
				s.keyedAt, s.quiet = cmp.Or(s.keyedAt, a.keyedAt), 0
				return s.write(a, 0), nil
			})
			return err
		})
	}
	return writers.Wait()
}

// followSchedule is the handler of a schedule.
func (c *Checker) followSchedule(ctx context.Context, a *account, stored store.Record) (*store.Write, error) {
	s, err := decodeSchedule(stored)
	if err != nil {
		return nil, err
	}
	delay := day
	if a.caller.Downloader != nil {
		if err := c.createFetches(ctx, a.caller, &s, stored.Now); err != nil {
			return nil, err
		}
		delay = s.nextDay.Add(statementReady + rand.N(statementSpread)).Sub(stored.Now) //nolint:gosec // It spreads load, and guards nothing.
	}
	if a.caller.Lister != nil {
		if err := c.catchUp(ctx, a.caller, &s, stored.Now); err != nil && !errors.Is(err, ErrProvider) {
			return nil, err
		}
		delay = min(delay, listBackoff.Wait(s.quiet))
	}
	return s.write(a, delay), nil
}

// createFetches creates one for each day from the schedule's next to yesterday.
func (c *Checker) createFetches(ctx context.Context, src *source, s *schedule, now time.Time) error {
	today := startOfDay(now)
	if s.nextDay.IsZero() {
		s.nextDay = today.Add(-day)
		if since := src.Options.InUseSince; !since.IsZero() && since.Before(s.nextDay) {
			s.nextDay = startOfDay(since)
		}
	}
	if oldest := today.Add(-statementHistory); s.nextDay.Before(oldest) {
		s.nextDay = oldest
	}
	// Earlier days are due first, so that a payment is found before its refund.
	for delay := time.Duration(0); s.nextDay.Before(today); delay += store.Tick {
		if src.Options.Statements != inbox.NoStatements {
			f := Awaited{Source: src.name, Day: s.nextDay, account: src.account.id}
			if _, _, err := c.store.Swap(ctx, *f.write(now, delay)); err != nil {
				return err
			}
		}
		s.nextDay = s.nextDay.Add(day)
	}
	return nil
}

func startOfDay(at time.Time) time.Time {
	year, month, date := at.In(inbox.StatementZone).Date()
	return time.Date(year, month, date, 0, 0, 0, 0, inbox.StatementZone)
}
