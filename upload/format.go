package upload

import (
	"fmt"
	"slices"

	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/store"
)

// Format 1 has fixed fields, and is only read. Format 2 has tagged fields. A node
// keeps those that it does not know, so a field can be added with no new format.
const recordFormat = 2

// fields describes format 2, for both encoding and decoding.
func (r *record) fields(f *codec.Fields) {
	codec.Text(f, 1, &r.id)
	codec.Text(f, 2, &r.tenant)
	codec.Text(f, 3, &r.blobsID)
	f.Bytes(4, &r.fingerprint)
	codec.Number(f, 5, &r.chunkSize)
	f.Bool(6, &r.partial)
	codec.List(f, 7, &r.parts, func(id *string, f *codec.Fields) { codec.Text(f, 1, id) })
	codec.Text(f, 8, &r.concat)
	codec.List(f, 9, (*[]Field)(&r.metadata), func(field *Field, f *codec.Fields) {
		codec.Text(f, 1, &field.Key)
		codec.Text(f, 2, &field.Value)
	})
	f.Bytes(10, &r.declared)
	codec.Number(f, 11, &r.restarts)
	f.Time(12, &r.created)
	codec.Number(f, 13, &r.creator)
	codec.Text(f, 14, &r.state)
	f.Time(15, &r.changed)
	codec.Number(f, 16, &r.cause)
	codec.Text(f, 17, &r.reason)
	codec.Number(f, 18, &r.size)
	codec.Number(f, 19, &r.extents.total)
	f.Bytes(20, &r.extents.packed)
	codec.Number(f, 21, &r.hashed)
	f.Bytes(22, &r.hashState)
	f.Bytes(23, &r.sum)
	codec.Number(f, 24, &r.chunkSum)
	codec.Text(f, 25, &r.version)
	codec.Number(f, 26, &r.epoch)
	codec.Number(f, 27, &r.leaseHolder)
	f.Bool(28, &r.eventPending)
	codec.Number(f, 29, &r.sweeps)
	codec.Number(f, 30, &r.failures)
	codec.Number(f, 31, &r.maxSize)
	f.Time(32, &r.onceUntil)
	codec.Number(f, 33, &r.brokenSpan.start)
	codec.Number(f, 34, &r.brokenSpan.end)
	f.Bool(35, &r.whenTold)
	f.Bool(36, &r.copied)
	f.Bool(37, &r.used)
	codec.Number(f, 38, &r.minSize)
	f.Unknown(&r.unknownFields)
}

func (r *record) encode() []byte {
	return codec.Encode(append(make([]byte, 0, 448+len(r.extents.packed)), recordFormat), r.fields)
}

func decode(stored store.Record) (*record, error) {
	r, in := &record{stored: stored}, codec.NewReader(stored.Value)
	if in.Version(recordFormat) == 1 {
		r.decodeFormat1(&in)
	} else {
		in.Decode(r.fields)
	}
	err := in.Err()
	if err == nil && (!validID(r.id) || !slices.Contains(States(), r.state)) {
		err = codec.ErrCorrupt
	}
	if err != nil {
		return nil, fmt.Errorf("upload record %q: %w", stored.Key, err)
	}
	lane := workLane(r.blobsID)
	if at, ok := stored.Time(lane); ok {
		r.due = store.Place{Lane: lane, At: at}
	}
	return r, nil
}

func (r *record) decodeFormat1(in *codec.Reader) {
	r.id, r.tenant, r.blobsID, r.state, r.reason = in.Text(), in.Text(), in.Text(), State(in.Text()), in.Text()
	r.fingerprint, r.declared, r.hashState, r.sum = in.Bytes(), in.Bytes(), in.Bytes(), in.Bytes()
	r.size, r.chunkSize, r.hashed, r.restarts, r.sweeps, r.failures = in.Int(), in.Int(), in.Int(), in.Int(), in.Int(), in.Int()
	r.created, r.changed = in.Time(), in.Time()
	r.epoch, r.leaseHolder = in.Uint64(), in.Uint64()
	r.partial, r.eventPending = in.Bool(), in.Bool()
	for range in.Count() {
		r.parts = append(r.parts, in.Text())
	}
	for range in.Count() {
		r.metadata = append(r.metadata, Field{Key: in.Text(), Value: in.Text()})
	}
	r.extents = extents{total: in.Int(), packed: in.Bytes()}
	r.concat, r.cause = string(in.Rest()), causeFaulty
	if known, ok := causesInFormat1[r.reason]; ok {
		r.cause = known
	}
}
