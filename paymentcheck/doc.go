// Package paymentcheck finds the payments and refunds whose notices never came, by
// asking the provider and by checking its daily statement. What it finds becomes the
// event that the notice would have made, under the same key, so the application still
// books it once. None of it has been tried against a live provider.
//
// Make a [Checker] beside an inbox whose providers have their private keys, and run
// it. Then call [Checker.Expect] for each order and refund that you create.
//
// # How it works
//
// There are four kinds of work, each a record that falls due:
//
//   - An expected order (expected.go) is queried on a backoff until it has an
//     outcome or expires (query.go).
//   - An account's schedule (schedule.go) creates a fetch for each day or, for
//     Stripe, lists undelivered events (catchup.go).
//   - A fetch (fetch.go) is tried until the day's statement has been checked
//     (check.go). The check leaves a report, and a record for each difference.
//   - A difference (difference.go) is confirmed by a query, or waits for a late
//     notice or a neighbouring day's statement (follow.go).
//
// Every node polls one lane for them, and claims a record by moving its due time one
// lease ahead (worker.go). So there is no leader, and waiting records cost nothing.
//
// The invariants are:
//
//  1. Only an authenticated reply becomes an event. A statement's row never does by itself.
//  2. Every event goes through the inbox, where its key decides whether it is new.
//     Any step can therefore be repeated, and a lease only saves work.
//  3. An event is stored before the record that asked for it is finished. A crash
//     between the two repeats the step, and cannot skip it.
//  4. An order expires only after a query that was answered, and made after its expiry.
//  5. Each call first reserves a time in its account's record in the store (calls.go),
//     so all nodes together keep to the account's rate.
//  6. If an order has an event that cannot be read, what a query finds for it is held for
//     an operator, since it may be that event under another key.
//
// # Refunds
//
// Alipay's refund notice has no amount. With a key, the checker asks for it before the
// event is stored, and waits up to 2 s. The notice may also lack the refund's number.
// If a query then finds a refund of the same payment, whichever comes second is held.
// If a refund turns up while its payment is still expected, the payment is asked for
// and stored first.
//
// # Statements
//
// If several sources have keys for one account, the first by name fetches its
// statements. The same rows, in whatever form or order, give the same report, which
// changes only if the events have changed. Columns are found by their present or older
// names, and most can be absent. WeChat Pay's statement of payments alone, or of
// refunds alone, is checked against only those.
//
// Some differences are only a matter of dates. WeChat Pay lists a refund on the day
// that it was accepted, and its event can come days later. So a refund that is listed
// as unfinished is pending, and is asked about for up to 7 days. An event with no row
// is pending for 3 days if another day's statement may list it. That is so for such a
// refund, and for an event within 5 minutes of midnight.
//
// # Limits
//
//   - A statement can span 400 days, and a line can have 64 KiB.
//   - Checking one takes 17 bytes of memory a row, and the file's size on disk. The
//     server keeps that file in its data folder with the embedded store, and otherwise
//     in the temporary folder. A node checks two at once.
//   - 100,000 differences of each kind are stored for a statement, and any more are
//     counted. Check it again once those are resolved. A report shows the first 10,000.
//   - A node has up to 16 calls in progress for an account, and 256 in all. A query has
//     10 s, and a download 20 minutes.
package paymentcheck
