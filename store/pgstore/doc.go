// Package pgstore keeps a store in PostgreSQL 13 or later, where any number of
// nodes can share it. It works through a transaction pooler such as PgBouncer.
//
// [New] takes the application's pool, and closing the store leaves that open. The
// store opens up to four connections beside the pool, with the pool's configuration
// and hooks, so a busy application cannot hold up the renewal of a lease.
//
// With a synchronous standby, each batch also creates and deletes one row, so that
// its commit waits for the standby.
//
// Reads wait for the standby too, because a commit whose own wait was cut short is
// already visible on the primary. A fence made with ALTER DATABASE or ALTER ROLE is
// seen within a second. Logical subscribers and backup tools such as pg_basebackup do
// not count as replicas.
//
// A node that may not change the tables works with version 1 of the schema, and logs a
// warning. It is then not protected from a jump of the server's clock. Large values are
// compressed with LZ4 if the server has it when the tables are created.
package pgstore
