package paymentcheck

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/clean"
	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/key"
	"github.com/onceward/onceward/store"
)

// A Kind is how a statement and the events disagree.
type Kind string

// The kinds of difference.
const (
	// MissingHere is a row that has no event.
	MissingHere Kind = "missing-here"
	// MissingThere is an event that has no row.
	MissingThere Kind = "missing-there"
	// AmountDiffers is a row whose event has another amount.
	AmountDiffers Kind = "amount-differs"
)

// A DifferenceState is where a difference stands.
type DifferenceState string

// The states of a difference.
const (
	// Pending may be only a matter of dates: a refund that has yet to succeed, or an
	// event that another day's statement may list. It is resolved or opened in time.
	Pending DifferenceState = "pending"
	// Confirming waits for the query that will make its event.
	Confirming DifferenceState = "confirming"
	// Open needs an operator.
	Open DifferenceState = "open"
	// Resolved has found its event, or its row.
	Resolved DifferenceState = "resolved"
	// Explained has been dealt with by an operator.
	Explained DifferenceState = "explained"
)

// DifferenceStates lists the states.
func DifferenceStates() []DifferenceState {
	return []DifferenceState{Pending, Confirming, Open, Resolved, Explained}
}

// A Difference is one payment or refund on which a statement and the events disagree.
type Difference struct {
	ID string
	// Statement is the id of the [Report].
	Statement string
	Source    string
	Kind      Kind
	State     DifferenceState
	// Line is the row's, if there is one.
	Line int
	// Type, the numbers and Time are as in the row or, without one, the event.
	Type                                 string
	Merchant, Order, Transaction, Refund string
	Time                                 time.Time
	// Listed is the row's amount, and Booked the event's. Each is zero if there is none.
	Listed, Booked event.Amount
	// Event is the id of the event, if there is one.
	Event string
	// BeforeUse marks a row from before the source was in use, which is never delivered.
	BeforeUse bool
	// Note says in a sentence what is known of the cause.
	Note string
	// LastError is why the latest query failed, if it did.
	LastError   string
	Found       time.Time
	Explanation Explanation

	account string
	// key is the business key of the row's event.
	key string
	// wasPending is [inbox.Row.Pending].
	wasPending bool
	// queried says that the provider has answered about it.
	queried bool
	// tries counts the times that it has fallen due in its present state.
	tries   int
	unknown []byte
}

// An Explanation says why a difference needs no more attention.
type Explanation struct {
	By, Note string
	At       time.Time
}

func (d *Difference) fields(f *codec.Fields) {
	codec.Text(f, 1, &d.account)
	codec.Text(f, 2, &d.Statement)
	codec.Text(f, 3, &d.Source)
	codec.Text(f, 4, &d.Kind)
	codec.Text(f, 5, &d.State)
	codec.Number(f, 6, &d.Line)
	codec.Text(f, 7, &d.Type)
	codec.Text(f, 8, &d.Merchant)
	codec.Text(f, 9, &d.Order)
	codec.Text(f, 10, &d.Transaction)
	codec.Text(f, 11, &d.Refund)
	f.Time(12, &d.Time)
	amountFields(f, 13, &d.Listed)
	amountFields(f, 15, &d.Booked)
	codec.Text(f, 17, &d.Event)
	f.Bool(18, &d.BeforeUse)
	codec.Text(f, 19, &d.Note)
	codec.Text(f, 20, &d.LastError)
	f.Time(21, &d.Found)
	codec.Text(f, 22, &d.Explanation.By)
	codec.Text(f, 23, &d.Explanation.Note)
	f.Time(24, &d.Explanation.At)
	codec.Text(f, 25, &d.key)
	f.Bool(26, &d.wasPending)
	f.Bool(27, &d.queried)
	codec.Number(f, 28, &d.tries)
	f.Unknown(&d.unknown)
}

func decodeDifference(stored store.Record) (d Difference, err error) {
	err = decode(stored, d.fields)
	d.ID = strings.TrimPrefix(stored.Key, differencePrefix)
	return d, err
}

// deriveID is the same for a row whether its event is missing or has another amount,
// so that an explanation outlasts that change.
func (d *Difference) deriveID() string {
	return "dif_" + key.Of(d.Statement, strconv.FormatBool(d.Kind == MissingThere), d.Transaction, d.Order, d.Refund, strconv.FormatInt(d.Listed.Minor, 10))
}

// supersedes reports whether a check should replace what an earlier one found.
func (d *Difference) supersedes(earlier *Difference) bool {
	switch earlier.State {
	case Resolved: // Its event is gone, as after a restore.
		return true
	case Explained: // Only the automatic explanation of a row from before use can lapse, when in_use_since moves.
		return earlier.BeforeUse && earlier.Explanation.At.Equal(earlier.Found) && !d.BeforeUse
	}
	settingsChanged := d.State == Confirming && earlier.State == Open || d.BeforeUse != earlier.BeforeUse
	return d.Kind != earlier.Kind || settingsChanged && !earlier.queried
}

// contradict records an event that is about the row's transaction, and disagrees with it.
func (d *Difference) contradict(found *storedPart) {
	d.State, d.Event, d.Note = Open, found.ID, ""
	if amountsDiffer(found.Amount, &d.Listed) {
		d.Kind, d.Booked = AmountDiffers, *found.Amount
	}
	if found.Order != d.Order {
		d.Note = fmt.Sprintf("The event of this transaction is for another order, %s.", found.Order)
	}
}

// statementLane lists a statement's differences, or those of one state, by their time.
func statementLane(statement string, state DifferenceState) string {
	return differencePrefix + "=" + statement + ":" + string(state)
}

func differenceLane(state DifferenceState) string { return differencePrefix + ":" + string(state) }

func differenceOrderLane(order string) string { return differencePrefix + "#" + key.Of(order) }

// write returns the write that stores d. If it is still followed, it falls due after the delay.
func (d *Difference) write(now time.Time, delay time.Duration) *store.Write {
	places := []store.Place{{Lane: statementLane(d.Statement, ""), At: d.Time}, {Lane: differenceLane(d.State), At: d.Time}, {Lane: differenceOrderLane(d.Order), At: d.Time}}
	if d.State == Open {
		places = append(places, store.Place{Lane: statementLane(d.Statement, Open), At: d.Time})
	}
	if d.isFollowed(now) {
		places = append(places, backlog(queries+d.account).dueIn(delay)...)
	}
	return &store.Write{Value: encode(d.fields), TTL: reportRetention, Places: places}
}

// GetDifference returns the difference with an id, or [ErrNotFound].
func (c *Checker) GetDifference(ctx context.Context, id string) (Difference, error) {
	stored, err := c.get(ctx, differencePrefix, id)
	if err != nil {
		return Difference{}, err
	}
	return decodeDifference(stored)
}

// A DifferenceFilter selects differences.
type DifferenceFilter struct {
	// Statement is the id of a report.
	Statement string
	// State is by default [Open] or, with a Statement or an Order, any but [Pending].
	State         DifferenceState
	Kind          Kind
	Source, Order string
	Paging
}

// ListDifferences returns a page of differences, the earliest first.
func (c *Checker) ListDifferences(ctx context.Context, filter DifferenceFilter) (Page[Difference], error) {
	lane := statementLane(filter.Statement, "")
	switch {
	case filter.State != "" && !slices.Contains(DifferenceStates(), filter.State):
		return Page[Difference]{}, invalid("a state is one of %q, not %q", DifferenceStates(), filter.State)
	case !passes(filter.Kind, MissingHere) && filter.Kind != MissingThere && filter.Kind != AmountDiffers:
		return Page[Difference]{}, invalid("a kind is %s, %s or %s, not %q", MissingHere, MissingThere, AmountDiffers, filter.Kind)
	case filter.Order != "":
		lane = differenceOrderLane(filter.Order)
	case filter.Statement == "":
		lane = differenceLane(cmp.Or(filter.State, Open))
	case filter.State == Open:
		lane = statementLane(filter.Statement, Open)
	}
	return list(ctx, c.store, store.Query{Lane: lane}, filter.Paging, func(stored store.Record) (Difference, bool, error) {
		d, err := decodeDifference(stored)
		inState := filter.State == d.State || filter.State == "" && d.State != Pending
		return d, inState && passes(filter.Statement, d.Statement) && passes(filter.Kind, d.Kind) && passes(filter.Source, d.Source) && passes(filter.Order, d.Order), err
	})
}

// CountOpen returns how many of a statement's differences are open, up to [MaxCount].
func (c *Checker) CountOpen(ctx context.Context, statement string) (int, error) {
	return c.store.Count(ctx, statementLane(statement, Open), MaxCount)
}

const (
	maxExplainer   = 100
	maxExplanation = 1000
)

func checkExplanation(by, note string) (Explanation, error) {
	why := Explanation{By: clean.Trim(by), Note: clean.Trim(note)}
	if why.By == "" || why.Note == "" || utf8.RuneCountInString(why.By) > maxExplainer || utf8.RuneCountInString(why.Note) > maxExplanation {
		return why, invalid("an explanation needs who gives it, in up to %d characters, and a note of up to %d", maxExplainer, maxExplanation)
	}
	return why, nil
}

// Explain records who has dealt with a difference and how. It then needs no attention,
// and no more queries are made for it. The first explanation stands. It fails with
// [ErrState] for a difference that is resolved.
func (c *Checker) Explain(ctx context.Context, id, by, note string) error {
	why, err := checkExplanation(by, note)
	if err != nil {
		return err
	}
	stored, err := c.get(ctx, differencePrefix, id)
	if err != nil {
		return err
	}
	d, err := c.explain(ctx, stored, why)
	if err == nil && d.State == Resolved {
		return fmt.Errorf("%w: it has been resolved, and needs no explanation", ErrState)
	}
	return err
}

// ExplainStatement explains all of a statement's open differences, and returns how many.
func (c *Checker) ExplainStatement(ctx context.Context, statement, by, note string) (int, error) {
	why, err := checkExplanation(by, note)
	if err != nil {
		return 0, err
	}
	if _, err := c.get(ctx, reportPrefix, statement); err != nil {
		return 0, err
	}
	var count atomic.Int64
	explainOne := func(ctx context.Context, stored store.Record) error {
		d, err := c.explain(ctx, stored, why)
		if err == nil && d.State == Explained {
			count.Add(1)
		}
		return err
	}
	err = c.forEachRecord(ctx, statementLane(statement, Open), explainOne)
	return int(count.Load()), err
}

func (c *Checker) explain(ctx context.Context, seen store.Record, why Explanation) (d Difference, err error) {
	_, err = c.store.Update(ctx, seen, func(stored store.Record) (_ *store.Write, err error) {
		d, err = decodeDifference(stored)
		if err != nil || !stored.Exists() || d.State == Explained || d.State == Resolved {
			return nil, err
		}
		why.At = stored.Now
		d.State, d.Explanation = Explained, why
		return d.write(stored.Now, 0), nil
	})
	return d, err
}
