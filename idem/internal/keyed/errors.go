package keyed

import (
	"fmt"
	"slices"
	"time"

	"github.com/onceward/onceward/internal/option"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/store"
)

// A mark says whether the error beneath it means that nothing happened. The
// outermost mark counts.
type mark struct {
	error
	notApplied bool
}

func (m mark) Unwrap() error { return m.error }

// NotApplied marks err as meaning that nothing happened.
func NotApplied(err error) error {
	if err == nil {
		return nil
	}
	return mark{err, true}
}

// IsNotApplied reports whether the mark of [NotApplied] speaks for all of err.
// On one of several errors or attempts, it says nothing of the others.
func IsNotApplied(err error) bool {
	switch err := err.(type) { //nolint:errorlint // This walks the tree itself.
	case mark:
		return err.notApplied
	case *retry.Error:
		return (err.Attempts == 1 || !err.Sent) && IsNotApplied(err.Err)
	case interface{ Unwrap() error }:
		return IsNotApplied(err.Unwrap())
	case interface{ Unwrap() []error }:
		parts := err.Unwrap()
		return len(parts) > 0 && !slices.ContainsFunc(parts, func(part error) bool { return !IsNotApplied(part) })
	}
	return false
}

// Unmark cancels [NotApplied]. That nothing happened in one effect says nothing
// about an enclosing effect, which may return the same error.
func Unmark(err error) error {
	if m, ok := err.(mark); ok && !IsNotApplied(m.error) { //nolint:errorlint // Only an outermost mark can be taken off.
		return m.error
	}
	return mark{err, false}
}

// An UnsettledError says that a reconciler found no effect, at a time when one
// could still happen.
type UnsettledError struct{ Remaining time.Duration }

func (e *UnsettledError) Error() string {
	return fmt.Sprintf("no effect was found, but one may yet happen in the next %s", e.Remaining.Round(time.Second))
}

// CheckDuration reports a setting that no store could hold. Zero is the default.
func CheckDuration(name string, d time.Duration) error {
	const longest = 100 * 365 * 24 * time.Hour
	if d != 0 && (d < store.Tick || d > longest) {
		return option.Errorf(name, "idem: %s is between 1 ms and 100 years, not %s", name, d)
	}
	return nil
}
