package event

import (
	"context"
	"errors"
	"slices"
	"time"
)

// A State is where an event stands, or one of its deliveries. An event has the
// first of Dead, Pending, Delivered and Dismissed that any of its deliveries has.
type State string

// The states of an event.
const (
	// Pending events wait for an attempt, or are in one.
	Pending State = "pending"
	// Delivered events were accepted by their destination.
	Delivered State = "delivered"
	// Dead events kept failing. They stay until they are redelivered.
	Dead State = "dead"
	// Conflicting events contradict an earlier one or were held, and wait for [Queue.Settle].
	Conflicting State = "conflict"
	// Dismissed events are those that an operator chose not to deliver.
	Dismissed State = "dismissed"
	// Unmatched events passed no destination's filters. They stay until they are redelivered.
	Unmatched State = "unmatched"
)

var states = []State{Pending, Delivered, Dead, Conflicting, Dismissed, Unmatched}

// An Entry is an event with what the queue knows about it.
type Entry struct {
	Event Event
	State State
	// Received is when the event was first stored.
	Received time.Time
	// Settled is when its last delivery ended, or it was dismissed.
	Settled time.Time
	// NextAttempt is the earliest of its deliveries'.
	NextAttempt time.Time
	// Deliveries has one for each destination that the event was meant for.
	Deliveries []Delivery
	// ReplacedBy is set on a held notice that an operator let through, and is the
	// id of the event that it became.
	ReplacedBy string
	// Notice is the request that it came from, if any, without its Fingerprint.
	Notice *Notice
	// Repeats counts the notices after the first.
	Repeats int
	// Receipts holds the first receipt and the latest nine, oldest first.
	Receipts []Receipt
	// AttemptCount counts every attempt that ended, at all destinations.
	AttemptCount int
	// Attempts holds each destination's first attempt and latest nineteen, oldest first.
	Attempts []Attempt
	// Actions holds the first thing that an operator did and the latest 49, oldest first.
	Actions []Action
	// Pruned says that retention has passed: Event.Data, Notice, Receipts and
	// Attempts are gone, and the event cannot be redelivered.
	Pruned bool
}

// A Delivery is where an event stands with one destination.
type Delivery struct {
	// Destination is [DefaultDestination], or a name in [Options.Destinations].
	Destination string
	// State is Pending, Delivered, Dead or Dismissed.
	State   State
	Settled time.Time
	// NextAttempt is when a pending delivery falls due, unless it is behind another.
	NextAttempt time.Time
	// Waiting is what else a pending delivery waits for, if anything.
	Waiting Waiting
	// Behind is the id of the event that must go first, with [ForEarlierEvent].
	Behind       string
	AttemptCount int
	// LastError is that of the latest attempt.
	LastError string
}

// Waiting says why a delivery is not attempted. The reasons that concern the
// destination are as the node that was asked sees them.
type Waiting string

// What a delivery can wait for.
const (
	// ForEarlierEvent means that an earlier event of the same order is pending there.
	ForEarlierEvent Waiting = "earlier-event"
	// ForOutage means that the destination is down, and only probed.
	ForOutage Waiting = "destination-down"
	// ForDestination means that the destination is not configured.
	ForDestination Waiting = "no-destination"
)

// A Receipt is one arrival of an event.
type Receipt struct {
	At     time.Time
	Source string
	Remote string
}

// An Attempt is one try at delivering an event.
type Attempt struct {
	Destination string
	At          time.Time
	Duration    time.Duration
	// Status is the reply's HTTP status, or zero if there was none.
	Status int
	// Error is empty after a success. It includes the start of a refusal's body.
	Error string
}

func (q *Queue) entryOf(ctx context.Context, r *record, e Event) (entry Entry, err error) {
	entry = Entry{
		Event: e, State: r.state(), Received: r.received, Settled: r.settled(),
		ReplacedBy: r.replacedBy, Repeats: r.repeats, Pruned: r.pruned,
	}
	for _, receipt := range r.receipts {
		entry.Receipts = append(entry.Receipts, receipt.Receipt)
	}
	for _, action := range r.actions {
		entry.Actions = append(entry.Actions, action.Action)
	}
	if len(r.notice) > 0 && len(r.receipts) > 0 {
		entry.Notice, err = decodeNotice(slices.Clone(r.notice))
		if err != nil {
			return Entry{}, err
		}
		entry.Notice.Remote = r.receipts[0].Remote
	}
	for _, d := range r.deliveries {
		shown := Delivery{Destination: d.destination, State: d.state, Settled: d.settled}
		if d.state == Pending {
			ongoing, err := q.describePending(ctx, r, &d, &shown)
			if err != nil && !errors.Is(err, ErrUnreadable) {
				return Entry{}, err
			}
			d.history = d.history.followedBy(ongoing)
		}
		for _, made := range d.history.attempts {
			made.Destination, shown.LastError = d.destination, made.Error
			entry.Attempts = append(entry.Attempts, made.Attempt)
		}
		if next := shown.NextAttempt; entry.NextAttempt.IsZero() || !next.IsZero() && next.Before(entry.NextAttempt) {
			entry.NextAttempt = next
		}
		shown.AttemptCount = d.history.count
		entry.AttemptCount += d.history.count
		entry.Deliveries = append(entry.Deliveries, shown)
	}
	slices.SortStableFunc(entry.Attempts, func(a, b Attempt) int { return a.At.Compare(b.At) })
	return entry, nil
}

// describePending fills in what a delivery waits for, and returns the attempts of
// its present round, which are in its sequence.
func (q *Queue) describePending(ctx context.Context, r *record, d *delivery, shown *Delivery) (ongoing history, err error) {
	stored, err := q.store.Get(ctx, r.sequenceKeys(d)[0])
	if err != nil {
		return history{}, err
	}
	s, err := decodeSequence(stored)
	if err != nil {
		return history{}, err
	}
	position := s.find(r.id, d.round)
	if position >= 0 {
		ongoing = s.items[position].history
	}
	if position == 0 {
		shown.NextAttempt, _ = stored.Time(dueLane)
	}
	to := q.routes.Load().serving(d.destination, r.source)
	switch {
	case to == nil:
		shown.Waiting = ForDestination
	case position != 0 && len(s.items) > 0:
		shown.Waiting, shown.Behind = ForEarlierEvent, s.items[0].event
	default:
		if down, _ := to.gate.health(); down {
			shown.Waiting = ForOutage
		}
	}
	return ongoing, nil
}
