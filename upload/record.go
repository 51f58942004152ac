package upload

import (
	"strings"
	"time"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/store"
)

// A record is all that the store knows of an upload.
type record struct {
	// These are fixed at the creation.

	id, tenant string
	// blobsID says which blobs hold the bytes; see [node.blobsID].
	blobsID string
	// fingerprint is a hash of the request that created the upload.
	fingerprint []byte
	chunkSize   int64
	partial     bool
	parts       []string
	concat      string
	metadata    Metadata
	// declared is the SHA-256 that the client promised, if any.
	declared []byte
	// minSize and maxSize are as in [Spec].
	minSize, maxSize int64
	// onceUntil, if set, is how long the key must not start another upload.
	onceUntil time.Time
	// restarts counts the failed uploads that had this key before.
	restarts int64
	created  time.Time
	// creator is the node that made the record, or zero if that was in format 1.
	creator uint64

	// These follow the bytes.

	state   State
	changed time.Time
	cause   cause
	reason  string
	size    int64
	extents extents
	// hashState is SHA-256's state after the first hashed bytes.
	hashed    int64
	hashState []byte
	// nothingStaged is set by a writer that has just made the file with no extent, which
	// leaves nothing to sweep. It is not stored, so no later reading of the record has it.
	nothingStaged bool
	// sum is the SHA-256 of a completed upload.
	sum []byte
	// chunkSum covers the numbered chunks, which may lie beyond the hash; see [chunkTerm].
	chunkSum uint64
	// version is the finished file's, from when it was last known to be undamaged.
	version string
	// brokenSpan is what the last request covered, if only some of it was recorded.
	brokenSpan span
	// whenTold is whether the last request had the rule [WhenTold].
	whenTold bool
	// copied is whether the file was made by copying another, and has no extents in the blobs.
	copied bool
	// used is whether a part has gone into a file.
	used bool

	// These coordinate the nodes.

	// epoch is that of the node that last wrote the record; see [locks.newEpoch].
	epoch uint64
	// leaseHolder is the node that has the merge until the due time, or zero.
	leaseHolder uint64
	// eventPending is whether the event has yet to be published.
	eventPending bool
	// sweeps is how many more times leftover bytes are to be removed.
	sweeps int64
	// failures counts failed attempts at the work that is due.
	failures int64
	// due is when the upload next needs work, if its Lane is set.
	due store.Place

	// unknownFields are those of a newer release, as they were stored.
	unknownFields []byte
	// stored is what the record was decoded from.
	stored store.Record
}

// open reports whether the upload takes bytes.
func (r *record) open() bool { return r.state == Created || r.state == Uploading }

func (r *record) ended() bool { return r.state == Failed || r.state == Cleaned }

func (r *record) isFile() bool { return r.state == Completed && !r.partial }

// canExpire reports whether the upload is removed if it stays idle.
func (r *record) canExpire() bool { return r.open() || r.state == Completed && r.partial }

func (r *record) isDue() bool { return r.stored.Due(r.due.Lane) }

// awaitsEnd reports whether an upload has all its bytes, but its client has not said so.
func (r *record) awaitsEnd() bool { return r.open() && r.extents.total == r.size }

func (r *record) expired() bool { return r.canExpire() && r.isDue() && !r.awaitsEnd() }

// hasPendingWork reports whether an upload that is finished or over still needs work.
func (r *record) hasPendingWork() bool { return r.eventPending || r.sweeps > 0 }

// checkAlive returns the error that says why an upload is over, or nil.
func (r *record) checkAlive() error {
	switch {
	case r.state == Failed:
		return refuse(ErrFailed, "%s", r.reason)
	case r.state == Cleaned:
		return refuse(ErrGone, "%s", r.reason)
	case r.expired():
		return refuse(ErrGone, "%s", reasons[causeExpired])
	}
	return nil
}

func (r *record) enter(state State) {
	if r.state != state {
		r.state, r.changed, r.failures, r.leaseHolder = state, r.stored.Now, 0, 0
	}
}

func (r *record) setDue(after time.Duration) {
	r.due = store.Place{Lane: workLane(r.blobsID), After: after}
}

// quotaBytes is what the upload counts against its tenant's quota.
func (r *record) quotaBytes() int64 {
	if r.size == UnknownSize {
		return max(r.minSize, r.extents.total)
	}
	return r.size
}

// maxBlobName is the longest [blob.File.Name].
const maxBlobName = 255

// file describes the finished file to the blobs.
func (r *record) file(sum []byte) blob.File {
	name := r.metadata.FileName()
	name = strings.ToValidUTF8(name[max(len(name)-maxBlobName, 0):], "") // The end has the extension.
	return blob.File{ID: r.id, Size: r.size, SHA256: sum, Extents: r.extents.list(), Type: r.metadata.MediaType(), Name: name}
}

// places returns the lanes that list the record.
func (r *record) places() []store.Place {
	places := append(make([]store.Place, 0, store.MaxPlaces),
		store.Place{Lane: allLane, At: r.created},
		store.Place{Lane: stateLane(r.state), At: r.changed},
		store.Place{Lane: tenantLane(r.tenant), At: r.created})
	if name := r.metadata.FileName(); name != "" && !r.partial {
		places = append(places, store.Place{Lane: nameLane(name), At: r.created})
	}
	if r.isFile() {
		places = append(places, store.Place{Lane: contentLane(r.tenant, r.sum), At: r.created})
	}
	if r.state == Failed && r.cause != causeRefused {
		places = append(places, store.Place{Lane: faultLane, At: r.changed})
	}
	if r.canExpire() {
		places = append(places, store.Place{Lane: unfinishedLane(r.tenant), At: r.created})
	}
	if r.due.Lane != "" {
		places = append(places, r.due)
	}
	return places
}
