// Package idem makes an operation take effect once, however often it is called.
//
// [Do] runs an effect under a key and records what it returned. While the key is
// retained, every other call with it gets that answer and runs nothing:
//
//	engine := idem.New(st, idem.Options{})
//	receipt, err := idem.Do(ctx, engine, "charge:"+order, request,
//		func(ctx context.Context) (Receipt, error) { return bank.Charge(ctx, request) })
//
// Package idemhttp does the same for HTTP handlers, and idemsql for effects in a
// SQL transaction.
//
// # The life of a key
//
// A key is one record in the store, and each step is one compare-and-swap on it.
//
//	         claim              finish          retention passes
//	free ------------> running --------> done ------------------> free
//	 ^                  |   |             ^
//	 | nothing happened |   | doubt, or   | resolve
//	 +------------------+   v lease ends  |
//	 +------------------- unknown --------+
//	   release
//
// A call goes through these steps:
//
//  1. It claims the key by creating its record (claim.go), and so becomes its owner.
//     The claim holds a fingerprint of the request, a random token and a lease. If
//     the record exists, the call is a repeat: it gets the outcome, waits for it, or
//     is refused (begin.go). Of the duplicates in one process, only the first goes to
//     the store (flight.go).
//  2. The effect runs, while the lease is renewed (lease.go).
//  3. The claim is replaced (end.go). An outcome makes the key [Done], proof that
//     nothing happened frees it, and doubt makes it [Unknown].
//  4. The caller gets its answer. If the store fails step 3 for five seconds, the
//     caller gets it anyway, and the write is retried in the background.
//
// # How a key survives a crash
//
// A crash before step 1 has run nothing, and the retry runs. After step 3, the
// retry gets the outcome. In between, nobody knows whether the effect happened:
// the lease ends, and the key is unknown until [Policy.Reconcile], [Policy.Rerun] or
// an operator (operate.go) decides. That rests on these invariants:
//
//  1. An effect starts only after its claim is durable. If the store cannot be
//     reached, nothing runs.
//  2. A claim's record never expires. Whoever reads it after its lease has ended, by
//     the store's clock, takes the key as unknown (record.go). So no write is needed
//     from the process that was lost.
//  3. An owner writes only over a claim that holds its own token. One that wakes
//     from a pause cannot overwrite what was decided meanwhile.
//  4. An owner measures its lease from before it sent the write. So it cancels its
//     effect no later than other processes see the lease end.
//  5. A key is freed only on proof. Finding no trace of the effect is proof only
//     after [Entry.Settles], since until then the effect may be on its way.
//  6. A freed key keeps a record, its tombstone, for two minutes. A claim that was
//     delayed in the network expects no record, so it fails when it arrives, and
//     cannot leave the key unknown.
//
// # Types of requests and results
//
// Requests and results follow the rules of encoding/json. A type with its own JSON or
// text form in both directions works, such as time.Time, big.Int or a decimal. These
// are refused before the effect runs, because JSON would not carry them whole:
//
//   - A struct with an unexported field, which would be neither compared nor
//     replayed. Export the field, or tag it `json:"-"`.
//   - Two fields with one JSON name, as embedded structs can have. Tag them, or name
//     the embedded struct.
//   - An embedded type with its own JSON form beside other fields, since that form
//     would stand for the whole. Name the embedded field.
//   - In a result, a field of an interface type other than any. Code generated for
//     protocol buffers works, but a oneof is such a field: return the message's
//     proto.Marshal bytes.
//
// A result that has a method to write its JSON or text, or one to read it, but not
// both, is kept only if it reads back the same. Otherwise repeats get [ErrNotKept].
//
// What a field of type any holds is checked when it is met, and a result with a hidden
// field there is not kept. Otherwise the first caller, like its repeats, gets what
// JSON makes of it. A number is a float64, except that an integer past 2⁵³ is an
// int64, or a json.Number if it is too large for that.
//
// # Errors that leave a key in doubt
//
// These make the key [Unknown], as a panic does:
//
//   - A timeout or a cancellation, and any error once the effect's context has ended.
//   - A lost reply or a broken connection, such as io.EOF, io.ErrUnexpectedEOF or a
//     reset.
//   - An inner call's [ErrUnknown], [ErrInProgress], [ErrStopped] or
//     store.ErrUnavailable.
//
// [NotApplied] frees the key if it wraps the whole error. Deeper down it counts only if
// every joined error has it, and no earlier attempt of a retried call was sent.
// [TryAgain] likewise leaves the key unknown if such an attempt was sent.
//
// In a replayed error, errors.Is finds the sentinels that the original wrapped, by
// their text, but not those that only an Is method matched. The types in
// [Policy.Errors] are stored with their fields, as JSON. The first caller then gets the
// same [*RecordedError] as its repeats, so errors.Is and errors.As give the same
// answers on every call.
//
// # When the store fails
//
// An owner that loses its lease has its context cancelled, with the cause
// [ErrLeaseLost]. Its outcome still counts if nobody has resolved, released or rerun
// the key. Otherwise its caller gets the key's outcome, or [ErrUnknown].
//
// If the store fails while an outcome is being saved, the caller waits up to 5 s and
// then gets its result. Saving is retried for an hour. If it never succeeds, the key is
// unknown.
//
// # Deciding an unknown key
//
// A key's id is [ID] of the key, or idemhttp.ID of its scope and key. To resolve a
// function's key, give the status 200 and its result as JSON, or a status of 400 or
// more and its error's text.
//
// # Cost and content
//
// A new key takes two store calls, and a replay one. Duplicates in one process share
// their calls. While another process runs the effect, one of them polls, at intervals
// that grow to 250 ms. The local cache holds an outcome from its first replay, and
// never past the record's own expiry.
//
// A running or unknown record holds the key, its scope, the method, the path without
// its query, and the start time. A done record holds digests and the outcome. No record
// holds a request body or a credential.
package idem
