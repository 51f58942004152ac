package event

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/store"
)

const (
	formatVersion = 2
	maxReceipts   = 10
	maxAttempts   = 20
)

const stateLanePrefix = "e:"

// stateLane lists events by the time they were received.
func stateLane(state State) string { return stateLanePrefix + string(state) }

// prunedLane does the same for pruned events, which are in no lane of a state.
const prunedLane = stateLanePrefix + "pruned"

// A record is a stored event.
type record struct {
	id               string
	source, provider string
	// fingerprint is a digest, or empty for an event that had no notice.
	fingerprint             string
	received                time.Time
	traceParent, traceState string
	// order is the digest that picks the event's sequences, or empty if it belongs
	// to no order. subOrders are the digests of a combined order's parts.
	order     string
	subOrders []string

	deliveries []delivery
	// withheld is Conflicting or Dismissed for an event that an operator has not
	// let through. It has no deliveries.
	withheld  State
	dismissed time.Time
	// replacedBy is the id of the event that a held notice became.
	replacedBy string

	repeats  int
	receipts []receipt
	actions  []action

	pruned bool
	// payload lacks Event.Data and the notice if they were pruned, or are in overflow.
	payload
	overflow overflow
	unknown  []byte

	// stored is what the record was read from, or written as.
	stored store.Record
	// indexes are the record's places other than in the lanes of states.
	indexes []store.Place
	// legacy marks a record that is still stored in format 1.
	legacy bool
}

// A delivery is where an event stands with one destination.
type delivery struct {
	destination string
	unordered   bool
	// own says that the node that stored the event had a destination for its source.
	own bool
	// state is Pending, Delivered, Dead or Dismissed.
	state   State
	settled time.Time
	// round counts the times that it became pending again. It keeps an attempt of
	// an earlier round from settling this one.
	round int
	// history holds the attempts of the rounds that have ended.
	history history
	unknown []byte
}

type history struct {
	count    int
	attempts []attempt
}

type attempt struct {
	Attempt
	unknown []byte
}

type receipt struct {
	Receipt
	// token lets a writer whose reply was lost find its own receipt.
	token   uint64
	unknown []byte
}

func (r *record) fields(f *codec.Fields) {
	codec.Text(f, 1, &r.source)
	codec.Text(f, 2, &r.provider)
	codec.Text(f, 3, &r.fingerprint)
	f.Time(4, &r.received)
	codec.Text(f, 5, &r.traceParent)
	codec.Text(f, 6, &r.traceState)
	codec.Text(f, 7, &r.order)
	codec.List(f, 8, &r.subOrders, func(order *string, f *codec.Fields) { codec.Text(f, 1, order) })
	codec.List(f, 9, &r.deliveries, (*delivery).fields)
	codec.Text(f, 10, &r.withheld)
	f.Time(11, &r.dismissed)
	codec.Text(f, 12, &r.replacedBy)
	codec.Number(f, 13, &r.repeats)
	codec.List(f, 14, &r.receipts, (*receipt).fields)
	f.Bool(15, &r.pruned)
	f.Bytes(16, &r.envelope)
	f.Bytes(17, &r.notice)
	codec.Text(f, 18, &r.overflow.key)
	codec.Number(f, 19, &r.overflow.size)
	codec.List(f, 20, &r.actions, (*action).fields)
	f.Unknown(&r.unknown)
}

func (d *delivery) fields(f *codec.Fields) {
	codec.Text(f, 1, &d.destination)
	f.Bool(2, &d.unordered)
	codec.Text(f, 3, &d.state)
	f.Time(4, &d.settled)
	codec.Number(f, 5, &d.round)
	codec.Number(f, 6, &d.history.count)
	codec.List(f, 7, &d.history.attempts, (*attempt).fields)
	f.Bool(8, &d.own)
	f.Unknown(&d.unknown)
}

func (a *attempt) fields(f *codec.Fields) {
	f.Time(1, &a.At)
	codec.Number(f, 2, &a.Duration)
	codec.Number(f, 3, &a.Status)
	codec.Text(f, 4, &a.Error)
	f.Unknown(&a.unknown)
}

func (r *receipt) fields(f *codec.Fields) {
	codec.Number(f, 1, &r.token)
	f.Time(2, &r.At)
	codec.Text(f, 3, &r.Source)
	codec.Text(f, 4, &r.Remote)
	f.Unknown(&r.unknown)
}

func unreadable(key string, cause error) error {
	return fmt.Errorf("%w %s: %w", ErrUnreadable, key, cause)
}

// encodeFields and decodeFields are the form of every value that this package stores.
func encodeFields(size int, describe func(*codec.Fields)) []byte {
	return codec.Encode(append(make([]byte, 0, size), formatVersion), describe)
}

func decodeFields(stored store.Record, describe func(*codec.Fields)) error {
	in := codec.NewReader(stored.Value)
	in.Version(formatVersion)
	in.Decode(describe)
	if err := in.Err(); err != nil {
		return unreadable(stored.Key, err)
	}
	return nil
}

// decode reads a stored event. The result's payload is part of the stored value.
func decode(stored store.Record) (*record, error) {
	if !stored.Exists() {
		return nil, ErrNotFound
	}
	if isLegacy(stored) {
		return decodeLegacy(stored)
	}
	r := &record{id: stored.Key, stored: stored}
	for _, place := range stored.Places {
		if !strings.HasPrefix(place.Lane, stateLanePrefix) {
			r.indexes = append(r.indexes, place)
		}
	}
	return r, decodeFields(stored, r.fields)
}

// write returns the write that stores r. An event is in the lane of every state
// that one of its deliveries has, until it is pruned.
func (r *record) write() *store.Write {
	places := append(make([]store.Place, 0, len(r.indexes)+1), r.indexes...)
	for _, state := range states {
		if !r.pruned && (state == r.state() || state != Dismissed && r.has(state)) {
			places = append(places, store.Place{Lane: stateLane(state), At: r.received})
		}
	}
	if r.pruned {
		places = append(places, store.Place{Lane: prunedLane, At: r.received})
	}
	return &store.Write{Key: r.id, Value: encodeFields(384+r.size(), r.fields), Places: places}
}

// state sums up the deliveries by the one that most needs attention.
func (r *record) state() State {
	for _, state := range [...]State{Dead, Pending, Delivered, Dismissed} {
		if r.has(state) {
			return state
		}
	}
	return cmp.Or(r.withheld, Unmatched)
}

func (r *record) has(state State) bool {
	return slices.ContainsFunc(r.deliveries, func(d delivery) bool { return d.state == state })
}

// settled returns when the last delivery was settled, or zero while one is pending.
func (r *record) settled() time.Time {
	if r.has(Pending) {
		return time.Time{}
	}
	last := r.dismissed
	for _, d := range r.deliveries {
		if d.settled.After(last) {
			last = d.settled
		}
	}
	return last
}

// deliveryTo returns nil if the event has no delivery to the destination.
func (r *record) deliveryTo(destination string) *delivery {
	for i := range r.deliveries {
		if r.deliveries[i].destination == destination {
			return &r.deliveries[i]
		}
	}
	return nil
}

// owes reports whether this round of a delivery has yet to be settled.
func (r *record) owes(destination string, round int) bool {
	d := r.deliveryTo(destination)
	return d != nil && d.state == Pending && d.round == round
}

func (r *record) hasReceipt(token uint64) bool {
	return slices.ContainsFunc(r.receipts, func(other receipt) bool { return other.token == token })
}

// followedBy returns h and then later, as one history.
func (h history) followedBy(later history) history {
	return history{h.count + later.count, bounded(slices.Concat(h.attempts, later.attempts), maxAttempts)}
}

// bounded cuts a history to its first item and its latest ones.
func bounded[T any](items []T, limit int) []T {
	if len(items) <= limit {
		return items
	}
	return slices.Delete(items, 1, len(items)-limit+1)
}

// A payload is what a destination is sent.
type payload struct {
	// envelope is the event's JSON.
	envelope []byte
	// notice is from encodeNotice, or empty.
	notice []byte
}

func (p payload) size() int { return len(p.envelope) + len(p.notice) }

func (p payload) event() (e Event, err error) {
	if err := json.Unmarshal(p.envelope, &e); err != nil {
		return Event{}, fmt.Errorf("%w: %w: %w", ErrUnreadable, codec.ErrCorrupt, err)
	}
	return e, nil
}

// summarise returns the payload of an event without its data or notice.
func summarise(e Event) (summary payload, err error) {
	e.Data = nil
	summary.envelope, err = e.marshal()
	return summary, err
}
