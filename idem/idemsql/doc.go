// Package idemsql runs an effect and records its outcome in one PostgreSQL or
// MySQL transaction.
//
// A crash leaves both or neither, so there is no lease and no unknown state: a
// commit makes every repeat a replay, and a rollback frees the key. That holds
// for what the effect does through its transaction. For any other effect, such
// as a call to a bank, use package idem.
//
// A call goes through these steps (attempt.go), all in one transaction:
//
//  1. It inserts the key's row, with no outcome. The database makes a duplicate's
//     insert wait until this transaction ends. If the row is there, the call replays.
//  2. The effect runs.
//  3. It writes the outcome into the row, and commits. If the commit gets no answer,
//     it reads the row to learn whether the commit went through.
//
// # How it works
//
// A call begins a transaction and inserts the key's row. After the effect, the row gets
// the outcome and the transaction commits. A new key thus adds two statements to the
// transaction.
//
// A duplicate on another node waits on that row's lock. Duplicates in one process wait
// in memory, so a retry storm on one key holds only one connection for the lock.
//
// The table's name, without its schema, has up to 48 characters. Expired rows are
// deleted 500 at a time.
//
// The counter onceward.idemsql.calls has the outcome committed, not_committed, replayed
// or refused.
//
// # When a handler does not commit
//
// Every rollback frees the key.
//
//   - A handler that writes more than its MaxReply is rolled back, and the client gets
//     500 rolled-back.
//   - One that runs past the Timeout is rolled back, and the client gets 503
//     rolled-back with Retry-After.
//   - One that panics is rolled back, and the panic is passed on.
//   - If the commit is not confirmed, the client gets 503 commit-unconfirmed with
//     Retry-After. With no key a retry is not safe, so it gets 500 outcome-unknown.
package idemsql
