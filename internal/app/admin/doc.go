// Package admin serves the operator's API and profiles behind a token. It is a
// thin layer over the state machines: no call reads without a bound, except a
// backup, and the totals, export or redelivery of many events. openapi.yaml
// describes each route.
//
// # Access
//
// Signing in trades a token for a session (session.go), so the browser does not keep
// the token. A session is an HttpOnly, SameSite=Strict cookie, and a proof in the
// console's local storage. The API demands both. The cookie alone opens only the
// profiles. Each call with a session reads the store, to see whether someone has
// signed out of it. If a sign-out cannot be stored, its node keeps trying until it stops.
//
// Nothing is granted for a request's address or Host. So DNS rebinding reaches only what
// needs no token: the console's static files, /healthz, /readyz and /metrics.
//
// A wrong token is logged at most every ten seconds, and a forbidden call at most once
// a second.
//
// # Limits that few users meet
//
//   - A page of done keys ends at about 8 MiB of stored replies.
//   - A search text has at most 16 KiB.
//   - An order's story stops, and says so, once it has 200 events or has followed 128 numbers.
//   - An event's timeline keeps the first and the latest of each kind: 10 receipts, 20
//     attempts for each destination, and 50 actions. It shows the latest 50 conflicts.
//   - A compressed reply is shown as text if it is gzip or deflate, and has at most 16 MiB
//     when decompressed.
//   - A resolved reply has at most 4 MiB, in a request of at most 8 MiB. Other JSON
//     bodies have at most 16 KiB.
//   - The charts hold one node's last hour, sampled every 5 s. A restart loses them.
//
// # Profiles
//
// The mutex profile samples one contention in 100, always. The block profile records only
// while a request for block?seconds=N runs. cmdline is not served, because a flag may
// hold a password.
package admin
