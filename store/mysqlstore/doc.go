// Package mysqlstore keeps a store in MySQL 8 or MariaDB 10.6 or later, where
// any number of nodes can share it.
//
// [New] takes the application's *sql.DB, and closing the store leaves that open. The
// store keeps four of its connections, so that a busy application cannot hold up the
// renewal of a lease. The pool's limit must therefore be above four. To replace a
// connection that breaks, the store waits its turn in the pool.
//
// InnoDB shows a commit to other sessions before its log is synced. So a batch that
// only reads writes one row too, and waits for the sync.
//
// If a node freezes in the middle of a transaction, the keys of that batch stay locked
// for up to 10 seconds. A call that meets one of them fails, and the calls in its batch
// are delayed by a few seconds.
//
// MySQL stops waiting for its replica after the semi-synchronous timeout. The store is
// then unavailable until a replica has caught up, so any timeout is safe, and so is
// either wait point. A node sees that a server has become read-only at its next call,
// even if read_only does not bind its account.
package mysqlstore
