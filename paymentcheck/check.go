package paymentcheck

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"hash/maphash"
	"io"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/key"
	"github.com/onceward/onceward/store"
)

const (
	// MaxRows is the most rows in a statement.
	MaxRows = 5_000_000
	// MaxDifferences is the most differences of each kind that one check stores. Any
	// more are only counted. Those from before the source was in use are a kind apart.
	MaxDifferences = 100_000
	// maxDays is the most days that the rows of one file can be on.
	maxDays = 400
	// midnightMargin is how far a provider's two clocks may disagree on the time of
	// one payment, and so on its day.
	midnightMargin = 5 * time.Minute
)

// A check compares one statement with the stored events, in these steps:
//
//  1. It reads the file into an index of hashes. Nothing is written unless the whole
//     file is sound.
//  2. It reads the events of the statement's days, and marks the rows that they match.
//  3. If any row is left, it reads the file again, and looks each such row up by itself.
//     That finds events of other days and sources. The rest are differences.
//  4. The events that no row was about are differences too.
//  5. It removes the differences that an earlier check found and this one did not, and
//     stores the report.
//
// A statement's id is a digest of its rows, and a difference's id of what differs. So
// a check that is repeated, or cut short and started again, writes the same records.
type check struct {
	*Checker
	source *source
	// file is nil for a day with no trades.
	file *io.SectionReader
	// day is set if the statement was fetched.
	day time.Time
	// unattended is set if no operator asked for the check.
	unattended bool

	scope inbox.Statement
	days  []time.Time
	index rowIndex
	// started is by the store's clock, and since is when the source came into use.
	started, since time.Time
	// recovers says whether a missing row is confirmed by a query.
	recovers bool
	// hadDifferences says that an earlier check of the statement has left some.
	hadDifferences bool

	mu     sync.Mutex
	report Report
	// unlisted holds the events that no row has been found for, by [listedKey].
	unlisted map[string]event.Event
	// found holds the ids of the differences, and kept how many there are of each kind.
	found map[string]bool
	kept  map[differenceClass]int
}

// CheckStatement checks a statement file of a source's provider, which needs no key
// for it. The file may be compressed, or saved again from a spreadsheet. One that
// cannot be trusted to be whole and this merchant's fails with an [*inbox.StatementError].
//
// Rows that are missing here are confirmed in the background, while [Checker.Run] runs.
func (c *Checker) CheckStatement(ctx context.Context, source string, content io.Reader) (Report, error) {
	src, err := c.source(source)
	if err != nil {
		return Report{}, err
	}
	if src.Reader == nil {
		return Report{}, invalid("the provider of source %s has no statements that can be read", source)
	}
	file, err := c.newSpool()
	if err != nil {
		return Report{}, err
	}
	defer file.discard()
	if _, err := io.Copy(file, content); err != nil {
		return Report{}, err
	}
	return c.run(ctx, &check{source: src, file: io.NewSectionReader(file, 0, file.size)})
}

func (c *Checker) run(ctx context.Context, k *check) (Report, error) {
	if err := c.checks.Acquire(ctx, 1); err != nil {
		return Report{}, err
	}
	defer c.checks.Release(1)
	k.Checker, k.index.seed = c, maphash.MakeSeed()
	k.unlisted, k.found, k.kept = map[string]event.Event{}, map[string]bool{}, map[differenceClass]int{}
	for _, step := range []func(context.Context) error{k.readRows, k.begin, k.matchEvents, k.lookUpRows, k.reportUnlisted, k.removeStale, k.saveReport} {
		if err := step(ctx); err != nil {
			return Report{}, err
		}
	}
	return k.report, nil
}

// readRows is step 1.
func (k *check) readRows(ctx context.Context) (err error) {
	digest, days, report := rowDigest{}, rowDays{}, &k.report
	k.scope = k.source.Reader.Scope()
	if k.file != nil {
		k.scope, err = k.source.Reader.ReadStatement(k.file, func(row inbox.Row) error {
			e := &row.Event
			report.Rows++
			days.add(e.Timestamp)
			switch {
			case report.Rows > MaxRows:
				return &inbox.StatementError{Line: row.Line, Reason: fmt.Sprintf("a statement has at most %d rows", MaxRows)}
			case len(days) > maxDays:
				return &inbox.StatementError{Line: row.Line, Reason: fmt.Sprintf("a statement has rows on at most %d days", maxDays)}
			case e.Type == "":
				report.Ignored++
			default:
				k.index.add(e)
				report.addToTotals(e)
				digest.add(e)
			}
			return ctx.Err()
		})
	}
	k.index.seal()
	k.days = days.covered()
	if !k.day.IsZero() {
		k.days = []time.Time{k.day}
	} else if len(k.days) == 0 && !k.scope.Day.IsZero() {
		k.days = []time.Time{startOfDay(k.scope.Day)}
	}
	if len(k.days) > 0 {
		report.Day, report.LastDay = k.days[0], k.days[len(k.days)-1]
	}
	report.ID = "stm_" + key.Of(k.source.account.id, report.Day.Format(time.DateOnly), fmt.Sprint(digest))
	report.Source, report.Fetched = k.source.name, !k.day.IsZero()
	return err
}

// A rowDigest is the sum of the rows' hashes, so sorting a file does not change it.
type rowDigest [sha256.Size / 8]uint64

func (d *rowDigest) add(e *event.Event) {
	hash := sha256.Sum256(fmt.Appendln(make([]byte, 0, 256), e.Key, e.Order, e.Refund, e.Amount.Minor, e.Amount.Currency))
	for i := range d {
		d[i] += binary.BigEndian.Uint64(hash[8*i:])
	}
}

// rowDays holds, for each day that has rows, whether any is clear of midnight.
type rowDays map[time.Time]bool

func (d rowDays) add(at time.Time) {
	date := startOfDay(at)
	d[date] = d[date] || !nearMidnight(at)
}

// covered returns the days that a file is the statement of. A row that has strayed
// over midnight does not add a day.
func (d rowDays) covered() []time.Time {
	all := slices.SortedFunc(maps.Keys(d), time.Time.Compare)
	if whole := slices.DeleteFunc(slices.Clone(all), func(date time.Time) bool { return !d[date] }); len(whole) > 0 {
		return whole
	}
	return all[:min(len(all), 1)]
}

func nearMidnight(at time.Time) bool {
	intoDay := at.Sub(startOfDay(at))
	return intoDay < midnightMargin || intoDay >= day-midnightMargin
}

func (k *check) begin(ctx context.Context) (err error) {
	src := k.querier(k.source.account, k.source.name)
	k.recovers = src != nil && src.Options.Statements == inbox.RecoverStatements
	k.started, err = k.store.Now(ctx)
	if err != nil {
		return err
	}
	earlier, err := k.store.Count(ctx, statementLane(k.report.ID, ""), 1)
	if err != nil {
		return err
	}
	k.hadDifferences = earlier > 0
	k.since, err = k.inUseSince(ctx, k.source.account)
	return err
}

// matchEvents is step 2. Each day is read in parts at once, to use every processor.
func (k *check) matchEvents(ctx context.Context) error {
	const partsOfDay, pageSize = 4, 100
	readers, ctx := errgroup.WithContext(ctx)
	readers.SetLimit(partsOfDay)
	for _, name := range k.source.account.sources {
		for _, date := range k.days {
			for from := date; from.Before(date.Add(day)); from = from.Add(day / partsOfDay) {
				filter := event.Filter{Source: name, ByTimestamp: true, From: from, Until: from.Add(day / partsOfDay), Limit: pageSize, Brief: true}
				readers.Go(func() error { return k.queue.ForEachPage(ctx, filter, k.matchPage) })
			}
		}
	}
	return readers.Wait()
}

// matchPage leaves the rows of unreadable events to step 3.
func (k *check) matchPage(page event.Page) (more bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	for _, entry := range page.Entries {
		k.matchEvent(entry)
	}
	return true
}

func (k *check) matchEvent(entry event.Entry) {
	for _, part := range partsOf(entry) {
		e := &part.Event
		// A combined order has no transaction, and is listed as its parts.
		if !part.booked || !isSuccess(e) || e.Transaction == "" || k.index.match(e) {
			continue
		}
		inScope := k.scope.Payments && !isRefund(e) || k.scope.Refunds && isRefund(e)
		// A part that was paid to another merchant may be in that merchant's statement.
		if !inScope || e.Merchant != entry.Event.Merchant || k.scope.Excludes != nil && k.scope.Excludes(*e) {
			continue
		}
		if len(k.unlisted) == MaxDifferences {
			k.report.MissingThere++
			k.report.NotStored++
			continue
		}
		e.Data = nil
		k.unlisted[listedKey(e)] = *e
	}
}

// lookUpRows is step 3.
func (k *check) lookUpRows(ctx context.Context) error {
	if k.index.allMatched() {
		k.report.Matched = k.report.Rows - k.report.Ignored
		return nil
	}
	matched := 0
	err := inParallel(ctx, k.lookUp, func(send func(inbox.Row) error) error {
		_, err := k.source.Reader.ReadStatement(k.file, func(row inbox.Row) error {
			switch {
			case row.Event.Type == "":
			case k.index.isMatched(&row.Event):
				matched++
			default:
				return send(row)
			}
			return nil
		})
		return err
	})
	k.report.Matched += matched
	return err
}

// reportUnlisted is step 4.
func (k *check) reportUnlisted(ctx context.Context) error {
	return inParallel(ctx, k.missingThere, func(send func(event.Event) error) error {
		for _, e := range k.unlisted {
			if err := send(e); err != nil {
				return err
			}
		}
		return nil
	})
}

// removeStale is the first half of step 5.
func (k *check) removeStale(ctx context.Context) error {
	if !k.hadDifferences {
		return nil
	}
	return k.forEachRecord(ctx, statementLane(k.report.ID, ""), func(ctx context.Context, stored store.Record) error {
		if k.found[stored.Key[len(differencePrefix):]] {
			return nil
		}
		return k.delete(ctx, stored)
	})
}
