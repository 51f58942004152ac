package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/onceward/onceward/internal/wire"
)

var (
	// ErrUnavailable wraps every failure of the backend. A write that failed
	// with it may still have been applied.
	ErrUnavailable = errors.New("store unavailable")
	// ErrFull is the cause when the backend refuses new records for lack of
	// space. Nothing was written.
	ErrFull = errors.New("too little free space for new records")
	// ErrNotSent is the cause when a write found no server to take it: none could be
	// reached, or the one reached is unfit for the store. Nothing was written.
	ErrNotSent = errors.New("not sent")
	// ErrClosed is the cause after [Store.Close].
	ErrClosed = errors.New("closed")
	// ErrInvalid reports a call that breaks a limit. Nothing was written, and
	// trying again will not help.
	ErrInvalid = errors.New("invalid store call")
)

// A Store checks calls, passes them to a [Driver], and reclaims expired records
// in the background until it is closed. It is safe for concurrent use.
type Store struct {
	driver Driver
	close  func() error
}

// Close stops background work and closes the driver. It may be called again.
func (s *Store) Close() error { return s.close() }

// Get returns the record under key. If there is none, or it has expired, the
// result's Exists is false.
func (s *Store) Get(ctx context.Context, key string) (Record, error) {
	if err := checkKey(key); err != nil {
		return Record{}, err
	}
	record, err := s.driver.Get(ctx, key)
	if worthResending(ctx, err) {
		record, err = s.driver.Get(ctx, key)
	}
	return record, unavailable(err)
}

// Swap applies w if the record still has the revision w.If. Win or lose, it
// returns the record as it then stands.
//
// If the reply is lost, Swap sends w once more. Finding that the record already has
// w's revision shows that the first try won. But if another writer has replaced the
// record by then, Swap reports a loss although w was applied. Where that matters,
// put a token in the value by which to recognise the write.
func (s *Store) Swap(ctx context.Context, w Write) (current Record, won bool, err error) {
	if w.Revision == 0 {
		w.Revision = NewRevision()
	}
	if err := checkWrite(&w); err != nil {
		return Record{}, false, err
	}
	current, won, err = s.driver.Swap(ctx, w)
	if worthResending(ctx, err) {
		first := err
		current, won, err = s.driver.Swap(ctx, w)
		won = won || w.Delete && !current.Exists()
		if notSent(err) && !notSent(first) {
			// The first try may have been applied, so the second is quoted and not wrapped.
			err = fmt.Errorf("%w, and then: %s", first, err.Error())
		}
	}
	if wire.CouldNotConnect(err) {
		err = fmt.Errorf("%w: %w", ErrNotSent, err)
	}
	if err != nil {
		return Record{}, false, unavailable(err)
	}
	return current, won || current.Revision == w.Revision, nil
}

// Update swaps in what change makes of a record, and calls change again with
// the newer record each time another writer wins. It starts from seen, which
// is the last record the caller read or, to presume absence, Record{Key: key}.
//
// change need not set the write's Key and If. It returns nil to leave the
// record alone. As [Store.Swap] explains, it may be shown its own write's effect.
func (s *Store) Update(ctx context.Context, seen Record, change func(Record) (*Write, error)) (Record, error) {
	for {
		w, err := change(seen)
		if err != nil || w == nil {
			return seen, err
		}
		w.Key, w.If = seen.Key, seen.Revision
		current, won, err := s.Swap(ctx, *w)
		if err != nil {
			return seen, err
		}
		if won {
			return current, nil
		}
		if err := ctx.Err(); err != nil {
			return current, unavailable(err)
		}
		seen = current
	}
}

// worthResending reports whether a second try may succeed at once, as it does on a
// new connection after one broke. After a timeout it would only delay the error.
func worthResending(ctx context.Context, err error) bool {
	return err != nil && ctx.Err() == nil &&
		!errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, ErrFull) && !errors.Is(err, ErrClosed)
}

func notSent(err error) bool { return errors.Is(err, ErrNotSent) || wire.CouldNotConnect(err) }

func unavailable(err error) error {
	if err == nil || errors.Is(err, ErrInvalid) {
		return err
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}
