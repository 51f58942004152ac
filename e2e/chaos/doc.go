// Package chaos runs the binary under mixed traffic and faults. It judges only by what
// clients were told and what the application saw. It holds only tests.
//
// The run needs Linux, root to mount a tmpfs, and x86-64 to move a node's clock.
// PostgreSQL has a synchronous standby, and MySQL, played by MariaDB, a
// semi-synchronous one. The seed fixes the jobs and the order of the faults, but not
// their timing. The shop registers most of its orders, and hands in statements as it
// goes. At the end every order is sent again, and every file downloaded.
//
// # Faults
//
// In a round, each fault that a store can have strikes once. That makes 4 promotions
// and 7 clock jumps in all. Now and then two faults strike together.
//
//   - A node gets SIGKILL, or SIGSTOP for one and a half leases.
//   - The connections to the store and the application close, and clients' requests
//     break half way.
//   - Clients get no replies, and the application's break half way.
//   - The data folder of the node that takes uploads has less than its reserves free,
//     or not one byte.
//   - The database is killed, and restarted on its files.
//   - The database applies calls, and its replies never arrive.
//   - The standby hears nothing for longer than the store's timeout. In a failover, the
//     primary is then killed and the standby promoted.
//   - In a switchover, the primary turns read-only and keeps its connections, and the
//     standby is promoted.
//   - A node's clock, or the database's, goes 25 hours ahead, then an hour behind, then
//     right. It stays wrong through other faults.
//
// # What fails the run
//
//   - An order runs twice, or a notice, payment, refund or file has two event ids.
//   - A payment or refund gets no event.
//   - Either of two destinations is sent an event before it has accepted one of the
//     same order that was acknowledged earlier.
//   - A key gets two replies, or two upload URLs.
//   - An answer turns unknown, an offset or chunk goes back, a file is gone, or an
//     event never comes.
//   - A request, reply, event or file differs from what was sent.
//   - A request that was told to come back took effect.
//   - A key has no answer and is not listed as unknown, or a job cannot be finished.
//   - Work does not resume after a fault, or a kind of job is rare.
//   - A node ends without cause.
package chaos
