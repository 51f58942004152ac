// Package upload takes resumable uploads, and makes each one a durable file with
// one event. Package uploadhttp serves it over HTTP.
//
//	created -> uploading -> merging -> completed
//	                           \-> failed         any of them -> cleaned
//
// An upload is in two places. Its bytes are in a [blob.Store]. Its one record is
// in a [store.Store], and lists which runs of those bytes, called extents, count.
// Nothing can change both at once, so the order of the steps is what makes an
// upload survive a crash.
//
// Blobs are exclusive if one process owns them, as it does a folder, and shared if
// many nodes write to them, as to S3; see [blob.Traits]. An upload is over, or has
// ended, once it is failed or cleaned.
//
// # The steps of an upload
//
//  1. Create (create.go). One swap, which is a compare-and-swap of the record,
//     makes it. The record's name comes from the idempotency key, so a repeat
//     finds it.
//  2. Write (writer.go). A request locks the upload, or one chunk of it, and copies
//     its body to the blobs, hashing as it goes.
//  3. Commit (commit.go). At the end of the body, and every few seconds before, the
//     writer syncs the bytes. Then it swaps the longer extent and the state of the
//     hash into the record. The swap that records the last byte also moves the
//     upload to merging, and leases the merge to this node.
//  4. Merge (merge.go). The node checks the bytes, has the blobs make one file of
//     the extents, shows that to [Options.Check], and swaps the record to completed.
//     Only now is the client told. If one request brings the whole file, its writer
//     can do steps 3 and 4 with a single swap (commit.go).
//  5. Follow up (cleanup.go). The node publishes the event and sweeps, which is to
//     remove leftover bytes. A swap records that this pending work is done. Shared
//     blobs are swept again an hour later, for what a late writer has left.
//
// # Invariants
//
//  1. Bytes are durable before the record names them, and a client is told only
//     what the record says.
//  2. Bytes that the record names never change. A new writer starts where they end.
//  3. Of several writers at one offset, only one is recorded. Within a process a
//     lock keeps them apart (locks.go). Between nodes the blobs keep each writer's
//     bytes apart, and the swap picks the winner. A writer makes the file itself only
//     if no other can have different bytes (commit.go).
//  4. A swap that failed may still be applied later. It must not then name bytes
//     that the next writer has written over, so that writer first swaps the record
//     itself, which makes the late swap lose. Epochs tell it when (locks.go).
//  5. A record that needs more work has a due time, which is set by the swap that
//     makes the work necessary. [Service.Run] does whatever falls due (background.go).
//  6. Steps 4 and 5 can be repeated, even by two nodes at once, with the same
//     result. So a lease only saves work, and an event's id comes from its upload's.
//  7. Bytes are deleted only after the record says that the upload is over, and the
//     record can expire only after they are gone.
//
// # After a crash
//
//	during a write     The unrecorded bytes do not count (1). The client asks for the
//	                   offset and sends them again. If it never returns, the record
//	                   falls due (5) and the upload is cleaned.
//	during a commit    The same, or the swap was applied and the offset is further on.
//	during a merge     The record falls due when the lease ends (5), and any node
//	                   merges again (6). A client that asks sooner waits for that.
//	before the event   The record is completed but still due (5). The event is
//	                   published again, and the queue ignores a repeat (6).
//	during clean-up    The record is still there and still due (7).
//
// crash_test.go cuts the power at every store call and file operation in turn.
//
// # Two requests at one offset
//
// A client often retries before the server knows that its old connection is dead, so
// the newer request takes over. It does so once the old one has sent nothing for 0.3 s.
// It waits at most 0.5 s, or 10 s for a repeated chunk or creation. The old request
// changes nothing, however late it wakes, and on the same node it is refused at once.
//
// A long request records its progress every 2 s on disk, and every 30 s on S3.
//
// # Keys
//
// After an upload expires or is cancelled, its key starts a new one with a new event.
// The key of a failed upload can start again three times. After that it is refused
// until a day has passed since the last failure. A cleaned upload is remembered for a
// day or for [Options.ExpireAfter], whichever is longer.
//
// Once the application has moved a finished file, a repeat that holds only part of it
// is accepted without being compared.
//
// # Quotas
//
// [Options.MaxStored] is exact across nodes. It costs each upload two more writes to
// the store, and a tenant's creations are then taken one at a time. It counts as
// follows:
//
//   - An upload counts from the moment its length is declared, and a form by its
//     Content-Length. With no length, bytes count as they are recorded.
//   - A concatenation takes the place of its parts, although they stay for up to an
//     hour. An instant copy counts in full.
//   - If a node dies while it creates an upload, that upload's room is held for a
//     minute.
//
// [Options.MaxUnfinished] is estimated by each node. Across nodes, a tenant can pass it
// by what it starts within about five seconds. With over 64 unfinished uploads, it may
// also wait that long for room that it freed on another node.
//
// # Damage
//
// A file is hashed as its bytes are written. If the node has restarted since the upload
// was created, the bytes are read back before it completes, and compared with the hash
// and the chunks' checksums from before. If any has changed or is missing, the upload
// fails. Parts of a concatenation are checked in the same way.
//
// A download notices a finished file that has changed, and logs it:
//
//   - If its size has changed, the download is refused.
//   - If it was written to, as its modification time or its ETag on S3 shows, it is
//     hashed first, once for each such change. It is served if the hash is right. A
//     file from release 0.1.0 is hashed first too.
//   - If it has changed without a trace, a whole download breaks off before its end,
//     and later ones are refused. A file of at most 1 MiB on disk is refused from the
//     start. A range of a larger file is not checked.
//
// After a restore, a record may say that an upload is unfinished although its file
// exists. The file is then checked and the upload completed, with its event, when its
// client resumes or when it would have expired.
//
// # Panics
//
// A panic in a callback is logged with its stack. In [Options.Check] it fails that
// upload, and in the Publish of [Options.Events] it has the event tried again.
package upload
