// Package snowflake makes 64-bit ids that sort by time and never repeat.
//
// Each [Generator] leases its worker id from a store, and reserves its time
// there ahead of use. Restarts, clocks that step back and frozen processes
// therefore cannot repeat an id among generators that share the store.
//
// An id is a good idempotency key only if the sender makes it once and keeps it
// with the intent. One made for each attempt, or on receipt, deduplicates nothing.
//
// # Leases and clocks
//
// A worker id is leased, and not hashed from an address, because such hashes clash half
// the time at 38 nodes. With each renewal the generator stores a high-water mark, and
// it makes no id past that mark. The next holder starts above it.
//
//   - A step of the node's clock changes nothing. Time comes from the store, and runs
//     on the monotonic clock.
//   - If the store's clock steps back, ids carry on from the mark, and their time runs
//     ahead by the step. A worker id whose mark is over an hour ahead is passed over.
//   - If the store is down or the process is frozen past the lease, [Generator.Next]
//     returns [ErrLeaseLost]. It resumes if nobody took the worker id meanwhile.
//   - When the context of [Generator.Run] ends, the generator frees its worker id.
//     After a crash, the id is free when its lease ends.
package snowflake
