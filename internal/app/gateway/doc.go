// Package gateway puts the idempotency middleware in front of any HTTP service.
//
// # A change in how keys are formed
//
// The store records the settings that form keys. Nodes look for a change at most once a
// second, so a node that starts just after one waits 1.5 s. "onceward check" notices a
// change too, unless a running server holds the embedded store.
//
// Release 0.1.0 recorded no settings. Its keys are looked for with no scope, and under
// the present scope header.
//
// # Pages on other origins
//
// The gateway adds CORS headers to its own refusals and replays, and exposes
// Idempotent-Replayed, Retry-After and Idempotency-Outcome there.
//
//   - With no origins configured, a page can read a refusal if its browser sent a key
//     header. A browser does that only after the upstream has approved it in a
//     preflight, and the gateway can tell only over HTTPS and on localhost. A replay
//     can be read by whoever the stored reply allows.
//   - With "*", a stored reply that names one origin keeps it.
//   - With an empty list, a replay keeps its stored headers.
//
// For a listed origin, the key's header is added to a preflight that the upstream
// approves. If the upstream is down, the gateway approves the preflight itself,
// uncached, so that the page can read the 502.
//
// # An upstream that restarts
//
// An upstream that stops gracefully closes its idle connections, and the gateway may
// put a request on one just then. The key is freed if nothing was written. On Linux it
// is also freed if TCP shows that the upstream had closed before the first byte came.
// But a request that had reached the upstream's kernel ends in a reset. That looks the
// same as a reset after an effect, so its key is unknown.
//
// With Expect: 100-continue, the gateway holds the body back until the upstream asks
// for it or 1 s has passed. A reset before then frees the key.
package gateway
