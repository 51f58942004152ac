// Package idemhttp makes an HTTP request with an Idempotency-Key take effect
// once: [Middleware] on the server, and [Transport] in a client.
//
// # How requests are compared
//
// JSON, and a body with no Content-Type, is compared regardless of member order,
// spacing and string escapes. Numbers are compared as written, so 1 is not 1.0. A
// multipart body is compared by each part's headers and content, in order, whatever the
// boundary.
//
// Any other body is compared byte for byte. So is JSON that is over 4 MiB, nests more
// than 64 objects, repeats a member name or is not valid, and a multipart body of over
// 1,000 parts.
//
// A request must have one value for each of [Options.KeyFields], of at most 255 bytes.
// It can be in the query, in a multipart form, or in a JSON or form body of at most 4
// MiB.
//
// With no scope, a client certificate is always compared. When a header gets a repeat
// refused, the log names it and [Options.Advise] is called. The client is not told
// which it was.
//
// [Options.Authorize] is called before each keyed request and each replay. If it fails,
// no key is claimed: an error that is an http.Handler is served, and any other gives
// 503.
//
// # How replies are stored
//
// A reply is held until it is recorded. One that is flushed, or passes
// [Options.MaxReply], streams through at once, and is recorded when the handler
// returns. Past MaxReply, or after a hijack, only the status is kept.
//
// Set-Cookie, Date, trailers and the headers that outer middleware had already set are
// not stored. The handler is offered only gzip or identity, and a stored gzip reply is
// decompressed for a retry that does not accept it.
//
// A keyed request's body is read before the handler runs. Past 64 KiB it goes to a
// temporary file. When those files are at their limit, a client that moves less than 64
// KiB a second is cut to make room. That loses nothing: its request has not run, or its
// reply is stored.
//
// # The client cache
//
// [Transport] answers a keyed request that got 200 or 201 from memory, for 10 s and
// within 32 MiB. It compares repeats as the middleware does, with a key space for each
// server, and a mismatch gets the same 422. So add credentials before this transport,
// not beneath it.
//
// Some repeats still go to the server: one that overlaps the first request, one whose
// body or reply is over 1 MiB, and one whose first reply had no stated length and was
// not read to its end.
package idemhttp
