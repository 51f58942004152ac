// Package store is the one contract between Onceward and its backends:
// versioned records with an expiry, some of them listed in time-ordered lanes.
//
// Applications open a store with a driver package, such as memstore or
// pebblestore, and hand it to the packages that need one. One store serves them
// all at once, because each keeps its keys and lanes under its own prefix.
//
// Most applications need only [Store.Close] and the errors. The other methods are
// what Onceward's packages are built on. [Driver], [New] and package storedriver
// are for adding a backend.
//
// # Time
//
// A store's time is normally the clock of its machine or database server. If that clock
// jumps by more than 2 seconds, the store goes by the time that has really passed. The
// node's monotonic clock does the counting, and time asleep counts as time passed. If
// the clock stays where it jumped, the store's time runs 1% fast or slow until the two
// meet.
//
// The store saves its time every 15 seconds. A node that starts goes on from there,
// adding the least time that any clock says has passed. This cannot catch one case,
// which looks just like a long stop: every node starts on a machine that has restarted,
// and every clock is ahead. A node that is still running undoes a reset of the time,
// and logs it as a loss.
//
// # Replicas
//
// If a primary is not set to wait for a standby and has no replica connected, a node
// treats it as any lone server. It logs that the standby has gone, and carries on.
//
// # Limits
//
//   - A key has up to 512 bytes, and a value up to 8 MiB.
//   - A record can be in 8 lanes, and a lane's name has up to 255 bytes.
//   - A page has up to 1,000 records, and ends at about 8 MiB of values. It is read in
//     steps, which grow while records are small.
//   - Network drivers merge up to 128 calls, with 1 MiB of values, into one round trip.
//     A larger value goes alone.
//   - An expired record counts as absent at once. Every node reclaims them every 5
//     seconds, 500 at a time.
package store
