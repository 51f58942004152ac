// Package uploadhttp serves an [upload.Service] as tus 1.0, as numbered chunks,
// as the IETF draft for resumable uploads and as forms, with tenants, tickets, CORS
// and downloads.
//
// Mount the handler at its path, both with and without the closing slash, and run the
// service. Call [Handler.Interrupt] as the server stops, so that long uploads and
// downloads do not hold it up. The handler honours Idempotency-Key itself, so keep it
// outside idemhttp.Middleware.
//
//   - For your own sign-in, set [Options.Authorize]. It can refuse with a [*Denial]. If
//     it panics, that request gets 503.
//   - To check files, give [upload.Options.Check] your own function, or that of
//     [NewChecker].
//   - To list a tenant's files, use [upload.Service.List] with a filter. To send one,
//     use [upload.Service.Open] and [ServeFile]. Before you delete one, get it and see
//     that it is the tenant's.
//
// # tus
//
// The extensions are creation, creation-defer-length, creation-with-upload, expiration,
// checksum, checksum-trailer, termination and concatenation. A concatenation copies its
// parts, where numbered chunks on disk are merged by a rename.
//
// X-HTTP-Method-Override replaces the method, but cannot turn a GET, HEAD or OPTIONS
// into a write. A GET that names tus or the draft gets the offset, since caching
// proxies send HEAD on as GET. A tus HEAD and /status never end a running request.
//
// A PATCH at any offset but the upload's gets 409, with one exception. iOS's background
// transfers send a cut request again whole. So a PATCH with the same offset and
// Content-Length as the one that was last cut is compared with what is stored, and the
// rest is appended.
//
// A HEAD gets 423 in place of any 503, because after a 503 tus-js-client starts from
// zero.
//
// # The IETF draft
//
// Upload-Draft-Interop-Version from 3 to 9 selects it: iOS 17 sends 3, and iOS 18 and
// tus-js-client send 5 or 6. A request that has the draft's headers with any other
// version, or none, is served by the newest rules and gets no interim reply. The
// draft's own statuses and problem types take precedence over ours.
//
// Content-Disposition and Content-Type on the creation become the metadata filename and
// filetype. A HEAD or PATCH ends the running request. Bytes past the declared length
// get 400, and from version 8 on they also cancel the upload.
//
// A request completes an upload only with Upload-Complete: ?1, or in version 3 with
// Upload-Incomplete: ?0. But tus-js-client reports success without sending that for an
// empty file, and for a Node.js file stream with a chunkSize. So an upload that has all
// its declared bytes is never dropped: unless it is cancelled, the server completes it
// when it would have expired. In versions 3 to 5, and for an empty file in 6, it does
// so after five seconds.
//
// The interim reply 104 lets a client resume its very first request. A proxy may take
// it for the final reply, so it is left out when a request has Forwarded, Via,
// X-Real-IP, or X-Forwarded-For, -Host or -Proto.
package uploadhttp
