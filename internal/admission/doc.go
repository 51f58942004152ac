// Package admission shares a server's connections and places for requests among
// clients that it cannot tell apart: behind a proxy all have one address, and a
// stranger can send any header.
//
// What a client cannot hide is how long it keeps the server waiting. That time, less
// an allowance for the bytes that it moves, is its lag. A full [Pool] makes room by
// cutting the client that lags most, whether it is idle, or slow to send headers or a
// body, or slow to read. To cut a client is to fail its request or close its connection.
// A request that the server is working on is never cut.
//
// A [Listener] has a pool of connections, and the server has a pool of requests for
// each feature. Where a request's tenant is known, [Assign] also keeps that tenant
// from taking every place.
//
// # Who is cut
//
// A client that moves 8 KiB a second is spared, unless over half of the places are
// waiting for clients that have no tenant. A request that is cut while its body is
// arriving has claimed no key, and gets 503.
//
// A tenant may hold eight places for each one that is still free, which is eight ninths
// of them if it is alone. Past that, its next request replaces a slow one of its own,
// or gets 503.
package admission
