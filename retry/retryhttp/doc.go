// Package retryhttp retries HTTP requests by the rules of package retry.
//
// A request that may have reached the server is sent again only if its method is
// idempotent or it carries an Idempotency-Key. Bodies are rewound with
// Request.GetBody and never copied.
//
// Before a retry, the failed reply is read to its end, for up to 64 KiB and 2 s, so
// that its connection is used again. The policy's AttemptTimeout ends when the headers
// arrive, so a late body is still readable.
package retryhttp
