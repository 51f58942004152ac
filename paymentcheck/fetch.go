package paymentcheck

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/key"
	"github.com/onceward/onceward/store"
)

// lateAfter is how long after the start of its day a statement that has not been
// checked needs attention: at the end of the day on which it should have come.
const lateAfter = 2 * day

// An Awaited statement is one that has yet to be fetched and checked.
type Awaited struct {
	ID     string
	Source string
	// Day is the start of its day, in [inbox.StatementZone].
	Day time.Time
	// Late says that it should have come by now.
	Late        bool
	Attempts    int
	NextAttempt time.Time
	LastError   string

	account string
	unknown []byte
}

func (f *Awaited) fields(fields *codec.Fields) {
	codec.Text(fields, 1, &f.account)
	codec.Text(fields, 2, &f.Source)
	fields.Time(3, &f.Day)
	codec.Number(fields, 4, &f.Attempts)
	codec.Text(fields, 5, &f.LastError)
	fields.Unknown(&f.unknown)
}

func decodeAwaited(stored store.Record) (f Awaited, err error) {
	err = decode(stored, f.fields)
	f.ID, f.Day, f.Late = strings.TrimPrefix(stored.Key, fetchPrefix), f.Day.In(inbox.StatementZone), stored.Now.Sub(f.Day) > lateAfter
	f.NextAttempt, _ = stored.Time(dueLane)
	return f, err
}

func awaitedID(account string, date time.Time) string {
	return "day_" + key.Of(account, date.In(inbox.StatementZone).Format(time.DateOnly))
}

// write keeps the record for as long as the provider keeps the statement.
func (f *Awaited) write(now time.Time, delay time.Duration) *store.Write {
	return &store.Write{
		Key: fetchPrefix + awaitedID(f.account, f.Day), Value: encode(f.fields), TTL: max(f.Day.Add(statementHistory+2*day).Sub(now), store.Tick),
		Places: append(backlog(fetches+f.account).dueIn(delay), store.Place{Lane: fetchPrefix, At: f.Day}),
	}
}

// followFetch is the handler of an awaited statement.
func (c *Checker) followFetch(ctx context.Context, a *account, stored store.Record) (*store.Write, error) {
	f, err := decodeAwaited(stored)
	if err != nil {
		return nil, err
	}
	if a.caller.Downloader == nil || a.caller.Options.Statements == inbox.NoStatements {
		return &store.Write{Delete: true}, nil
	}
	_, err = c.fetchAndCheck(ctx, &check{source: a.caller, day: f.Day, unattended: true}, stored.Now)
	if err == nil {
		return &store.Write{Delete: true}, nil
	}
	if !errors.Is(err, ErrProvider) && ctx.Err() == nil { // Calls log their own failures.
		c.log.WarnContext(ctx, "cannot check a statement; will try again", "source", a.caller.name, "date", f.Day.Format(time.DateOnly), "error", err)
	}
	f.Attempts, f.LastError = f.Attempts+1, errorText(err)
	return f.write(stored.Now, waitAfterFailure(f.Attempts, err)), nil
}

// FetchStatement fetches the statement of the day that includes a time, and checks
// it. It fails with [ErrProvider] if the provider has no file to give yet.
func (c *Checker) FetchStatement(ctx context.Context, source string, date time.Time) (Report, error) {
	src, err := c.source(source)
	if err != nil {
		return Report{}, err
	}
	if src.Downloader == nil {
		src = src.account.caller
	}
	if src == nil || src.Downloader == nil {
		return Report{}, invalid("the source %s cannot fetch statements: that needs WeChat Pay v3 or Alipay, and a private_key_file", source)
	}
	report, err := c.fetchAndCheck(ctx, &check{source: src, day: startOfDay(date)}, time.Now())
	if err != nil {
		return Report{}, err
	}
	// A file that was asked for too early may be incomplete, so the day stays awaited.
	if time.Since(report.Day) > statementReady {
		_ = c.CancelAwaited(ctx, awaitedID(src.account.id, date)) // Failing that, it is only fetched again.
	}
	return report, nil
}

func (c *Checker) fetchAndCheck(ctx context.Context, k *check, now time.Time) (Report, error) {
	file, err := c.newSpool()
	if err != nil {
		return Report{}, err
	}
	defer file.discard()
	var absence error
	err = c.call(ctx, k.source, downloadOperation, func(ctx context.Context) error {
		if err := file.reset(); err != nil {
			return err
		}
		err := k.source.Downloader.DownloadStatement(ctx, k.day, file)
		if errors.Is(err, inbox.ErrNotReady) || errors.Is(err, inbox.ErrNoTrades) {
			absence, err = err, nil // That is an answer, and no failure of the call.
		}
		return err
	})
	switch {
	case err != nil:
		return Report{}, err
	case absence == nil:
		k.file = io.NewSectionReader(file, 0, file.size)
	// Before its time, "no such statement" may only mean that it has not been made.
	case errors.Is(absence, inbox.ErrNotReady), now.Sub(k.day) < statementReady:
		return Report{}, fmt.Errorf("%w: %w", ErrProvider, inbox.ErrNotReady)
	}
	return c.run(ctx, k)
}

// ListAwaited returns a page of the statements that have yet to be fetched, the
// latest day first. An empty source selects all.
func (c *Checker) ListAwaited(ctx context.Context, source string, paging Paging) (Page[Awaited], error) {
	return list(ctx, c.store, store.Query{Lane: fetchPrefix, Descending: true}, paging, func(stored store.Record) (Awaited, bool, error) {
		f, err := decodeAwaited(stored)
		return f, passes(source, f.Source), err
	})
}

// CancelAwaited stops the attempts to fetch a statement.
func (c *Checker) CancelAwaited(ctx context.Context, id string) error {
	stored, err := c.get(ctx, fetchPrefix, id)
	if err != nil {
		return err
	}
	return c.delete(ctx, stored)
}

func (c *Checker) delete(ctx context.Context, seen store.Record) error {
	_, err := c.store.Update(ctx, seen, func(stored store.Record) (*store.Write, error) {
		if !stored.Exists() {
			return nil, nil
		}
		return &store.Write{Delete: true}, nil
	})
	return err
}
