// Package key makes idempotency keys and works out how likely they are to collide.
//
// A key names one operation. Derive it from what identifies the operation in
// the business, so that every sender, at any time, arrives at the same key.
// Keys are stored and sent to other systems, so no derivation here will ever
// change; docs/keys.md specifies them for other languages.
//
// # Collisions
//
// [Collisions], [BucketCollisions] and [BitsNeeded] take 1 to 512 bits, and up to 1e100
// keys. For n keys in N buckets, the JSON of the result has:
//
//	probability         Some two keys collide: 1 − ∏(1 − i/N) for i below n.
//	log10_no_collision  The logarithm of the opposite, for when that rounds
//	                    to 1. It is absent if n > N.
//	birthday            The usual approximation: 1 − exp(−pairs).
//	expected_pairs      Colliding pairs: n(n − 1)/2N.
//	bucket_occupied     One given bucket holds a key: 1 − (1 − 1/N)ⁿ.
//	bucket_load         The mean number of keys in a bucket: n/N.
//	bucket_holds        The Poisson chance of 0, 1, 2 and 3 keys in a bucket.
package key
