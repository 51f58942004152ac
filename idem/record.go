package idem

import (
	"fmt"
	"slices"
	"time"

	"github.com/onceward/onceward/idem/internal/keyed"
	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/store"
)

const (
	keyPrefix = "k"
	// openLane holds every claim by the end of its lease. Those that are due are
	// the unknown keys, so an abandoned claim surfaces without any write.
	openLane = "ko"
	// tombstoneTTL outlasts a claim that is delayed on its way to the store.
	tombstoneTTL = 2 * time.Minute
)

// A phase is the second byte of a stored value. With the store's clock it gives the
// key's [State]: a claim is unknown once its owner has abandoned it, or its lease has ended.
type phase byte

const (
	// phaseFree is an absent record, or the tombstone that a release leaves.
	phaseFree phase = iota
	phaseClaimed
	phaseAbandoned
	phaseDone
)

// A record is a key's stored value. Its first byte is the format of its fingerprint.
type record struct {
	phase       phase
	fingerprint keyed.Fingerprint
	// outcome is only in a done record, which has none of the fields below, to stay small.
	outcome []byte

	// token tells a claim's owner that the claim is still its own.
	token uint64
	// grace is how long after its time in openLane the effect may still happen.
	grace     time.Duration
	retention time.Duration
	// started is by the owner's clock, and is only shown.
	started           time.Time
	key, method, path string
	// scope comes last, and is absent from records that have none.
	scope string
}

func storeKey(id keyed.ID) string { return keyPrefix + string(id[:]) }

// open reports whether the record is a claim: running or unknown.
func (r *record) open() bool { return r.phase == phaseClaimed || r.phase == phaseAbandoned }

func (r *record) state(stored *store.Record) State {
	switch {
	case r.phase == phaseDone:
		return Done
	case r.phase == phaseClaimed && !stored.Due(openLane):
		return Running
	}
	return Unknown
}

func (r *record) prior(stored *store.Record) keyed.Prior {
	return keyed.Prior{Fingerprint: r.fingerprint, Outcome: r.outcome, Running: r.state(stored) == Running}
}

// settles returns when an open claim's effect can no longer happen, by the store's clock.
func (r *record) settles(stored *store.Record) time.Time {
	at, _ := stored.Time(openLane)
	return at.Add(r.grace)
}

func decode(stored *store.Record) (r record, err error) {
	if !stored.Exists() {
		return r, nil
	}
	in := codec.NewReader(stored.Value)
	format := in.Version(keyed.NewestFormat)
	r.phase = phase(in.Byte())
	switch r.phase {
	case phaseFree:
	case phaseDone:
		r.fingerprint, r.outcome = keyed.ReadFingerprint(&in, format), in.Rest()
	case phaseClaimed, phaseAbandoned:
		r.fingerprint, r.token = keyed.ReadFingerprint(&in, format), in.Uint64()
		r.grace, r.retention, r.started = time.Duration(in.Int()), time.Duration(in.Int()), in.Time()
		r.key, r.method, r.path = in.Text(), in.Text(), in.Text()
		r.scope = string(in.Rest())
	default:
		err = codec.ErrCorrupt
	}
	if in.Err() != nil {
		err = in.Err()
	}
	if err != nil {
		return record{}, fmt.Errorf("idem: %w", err)
	}
	return r, nil
}

// openValue encodes a claim.
func (r *record) openValue() []byte {
	b := append(make([]byte, 0, 128), r.fingerprint.Format(), byte(r.phase))
	b = codec.AppendUint64(r.fingerprint.Append(b), r.token)
	b = codec.AppendTime(codec.AppendInt(codec.AppendInt(b, int64(r.grace)), int64(r.retention)), r.started)
	b = codec.AppendBytes(codec.AppendBytes(codec.AppendBytes(b, r.key), r.method), r.path)
	return append(b, r.scope...)
}

func doneWrite(asked keyed.Fingerprint, outcome []byte, retention time.Duration) store.Write {
	head := asked.Append([]byte{asked.Format(), byte(phaseDone)})
	return store.Write{Value: slices.Concat(head, outcome), TTL: retention}
}

// abandonWrite makes a claim unknown at once. It never expires.
func abandonWrite(claim record, grace time.Duration) store.Write {
	claim.phase, claim.grace = phaseAbandoned, grace
	return store.Write{Value: claim.openValue(), Places: []store.Place{{Lane: openLane}}}
}

func tombstoneWrite() store.Write {
	return store.Write{Value: []byte{keyed.Fingerprint{}.Format(), byte(phaseFree)}, TTL: tombstoneTTL}
}
