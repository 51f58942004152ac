package upload

import (
	"context"
	"crypto/sha256"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/onceward/onceward/internal/codec"
)

// maxConcat leaves a long URL for each part.
const maxConcat = 256 << 10

// A Spec describes an upload to create.
type Spec struct {
	Tenant string
	// Key makes the creation idempotent within the tenant, for as long as the
	// upload or its finished file is kept.
	Key string
	// OnceUntil, if set, makes Key good for one upload only, at least until that
	// time. Otherwise a key starts a new upload after its last one has expired, failed
	// or been deleted. The two kinds of key never meet.
	OnceUntil time.Time
	// Size is the file's length, or [UnknownSize] to give it later.
	Size int64
	// MinSize is the least that a file of unknown Size will have. It counts against the
	// limits from the start, so that one which cannot fit is refused unread.
	MinSize int64
	// MaxSize, if set, limits this upload further than [Options.MaxSize].
	MaxSize int64
	// ChunkSize, if set, makes the bytes come through [Service.PutChunk].
	ChunkSize int64
	Metadata  Metadata
	// SHA256, if set, is the hash that the whole file must have.
	SHA256 []byte
	// Instant completes the upload with a copy, if the tenant has a file of this Size
	// and SHA256 and no body is on its way. That gives the file to whoever knows its
	// hash, so set it only for a caller who may read all of the tenant's files.
	Instant bool
	// Partial makes a part for concatenations. It raises no event, is not a
	// file, and expires when idle.
	Partial bool
	// Parts makes the concatenation of these completed partial uploads, and Size
	// is ignored. With no Key, a repeat is recognised by its parts.
	Parts []string
	// Concat is the client's own naming of Parts, which tus gives back as it came.
	Concat string
	// SkipFinished leaves the body unread if the key's upload has completed with
	// the declared SHA256, for a client that is waiting to be asked for it.
	SkipFinished bool
	// Announce, if set, is told of the upload before the body is read.
	Announce func(Upload)

	plan *plan
}

// slotKey returns what names the upload's record within the tenant, or "" if
// nothing does. The prefixes keep the kinds of key apart.
func (spec Spec) slotKey() string {
	switch {
	case spec.Key != "" && !spec.OnceUntil.IsZero():
		return "o" + spec.Key
	case spec.Key != "":
		return "k" + spec.Key
	case len(spec.Parts) > 0:
		spec.Size = UnknownSize
		return "p" + string(fingerprint(spec))
	}
	return ""
}

// Keyed reports whether a repeat of the creation would be recognised.
func (spec Spec) Keyed() bool { return spec.Key != "" || len(spec.Parts) > 0 }

// isUnfindable reports whether no other request can find the upload before its creation
// has been answered.
func (spec Spec) isUnfindable() bool { return !spec.Keyed() && spec.Announce == nil }

// Makes reports whether an id is that of an upload made with the spec's tenant and key.
func (spec Spec) Makes(id string) bool {
	return spec.Keyed() && validID(id) && recordKey(id) == recordKey(newID(spec.Tenant, spec.slotKey()))
}

// A plan is what [Service.Plan] foretold.
type plan struct {
	id     string
	repeat bool
	// used keeps a second creation with the same spec from having the same id.
	used atomic.Bool
}

// Plan returns the id that [Service.Create] will give the spec, and whether that
// upload exists already, so that someone can approve it first. The spec's Tenant may
// be set afterwards unless it is [Spec.Keyed].
//
// If a repeat comes first after all, Create returns that upload. It never makes
// one under another id, but fails with [ErrSuperseded].
func (s *Service) Plan(ctx context.Context, spec *Spec) (id string, repeat bool, err error) {
	spec.plan = &plan{id: newID(spec.Tenant, spec.slotKey())}
	if !spec.Keyed() {
		return spec.plan.id, false, nil
	}
	stored, err := s.records.store.Get(ctx, recordKey(spec.plan.id))
	if err != nil || !stored.Exists() {
		return spec.plan.id, false, err
	}
	earlier, err := decode(stored)
	if err != nil || earlier.checkAlive() != nil {
		return spec.plan.id, false, err
	}
	spec.plan.repeat = true
	return earlier.id, true, nil
}

func (t *transfer) checkSpec(spec Spec, body Body) error {
	if err := spec.Metadata.check(); err != nil {
		return err
	}
	sizes := &record{size: spec.Size, maxSize: spec.MaxSize}
	switch {
	case t.blobs.Store == nil:
		return errNoBlobs
	case len(spec.Tenant) > MaxTenant:
		return refuse(ErrInvalid, "a tenant's name has at most %d bytes", MaxTenant)
	case len(spec.SHA256) != 0 && len(spec.SHA256) != sha256.Size:
		return refuse(ErrInvalid, "a SHA-256 has %d bytes, not %d", sha256.Size, len(spec.SHA256))
	case spec.Size < UnknownSize || min(spec.ChunkSize, spec.MinSize, spec.MaxSize) < 0:
		return refuse(ErrInvalid, "a size cannot be negative")
	case len(spec.Parts) > MaxParts:
		return refuse(ErrInvalid, "a concatenation has at most %d parts, not %d", MaxParts, len(spec.Parts))
	case len(spec.Concat) > maxConcat:
		return refuse(ErrInvalid, "the parts' URLs have %d bytes, and may have %d", len(spec.Concat), maxConcat)
	case len(spec.Parts) > 0 && (spec.Partial || spec.ChunkSize > 0 || body.Size > 0):
		return refuse(ErrInvalid, "a concatenation takes its bytes from its parts")
	case max(spec.Size, spec.MinSize) > t.maxSize(sizes):
		return t.tooLarge(sizes)
	case spec.ChunkSize > 0 && spec.Size == UnknownSize:
		return refuse(ErrInvalid, "numbered chunks need the file's length")
	case spec.ChunkSize > 0 && body.Size > 0:
		return refuse(ErrInvalid, "numbered chunks come in requests of their own")
	case spec.ChunkSize > 0 && chunkCount(spec.Size, spec.ChunkSize) > MaxChunks:
		return refuse(ErrInvalid, "a file has at most %d chunks, so this one needs chunks of %d bytes or more", MaxChunks, chunkCount(spec.Size, MaxChunks))
	}
	_, err := t.checkAppend(sizes, 0, UnknownSize, body)
	if err == nil && body.Size == 0 {
		return body.verify()
	}
	return err
}

// fingerprint hashes what a repeat must have in common with the first request. That
// leaves out the chunk size, which does not change the file.
func fingerprint(spec Spec) []byte {
	b := codec.AppendBool(codec.AppendBytes(codec.AppendInt(make([]byte, 0, 256), spec.Size), spec.SHA256), spec.Partial)
	b = codec.AppendBytes(b, strings.Join(spec.Parts, " "))
	byKey := func(a, b Field) int { return strings.Compare(a.Key, b.Key) }
	for _, field := range slices.SortedFunc(slices.Values(spec.Metadata), byKey) {
		b = codec.AppendBytes(codec.AppendBytes(b, field.Key), field.Value)
	}
	sum := sha256.Sum256(b)
	return sum[:16]
}
