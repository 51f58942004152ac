// Package retry repeats failed calls without duplicating their effects or
// piling load on a server that is already down.
//
// [Classify] says what kind of failure a call met. A [Retrier] acts on that: it
// repeats only what is safe to repeat, waits by a jittered [Backoff], and stops
// when its attempts, its time or the destination's [Budget] run out. Package
// retryhttp does the same inside an http.RoundTripper.
//
// # Driving the attempts yourself
//
// [Retrier.Begin] gives a [Call]. It can name its destination, and [Call.Progress]
// starts its limits again when part of the work got through. A durable queue needs only
// [Backoff.Wait].
//
// # Waits
//
// Full jitter waits from 0 to the step. Additive jitter waits the step and then from 0
// to the base, and proportional jitter waits the step ± 25%. A range that would pass
// the cap is moved down to end there.
//
// [Tiered] retries timeouts and connection failures three times from 100 ms, an
// unavailable server twice from 200 ms, and a throttled call once from 500 ms.
//
// A [Probe] fetches a URL, such as etcd's /health, about every 5 s. No call waits for
// it. Each backoff is multiplied by a factor for its last answer, past the cap if need
// be:
//
//   - 1 for a 2xx within 100 ms, or while the probe is not running.
//   - 1.5 for a 2xx within 500 ms.
//   - 2.5 for anything else, and for a body with "health": "false".
//
// # The budget
//
// A bucket holds 50 tokens by default, and at most 1,000,000. Each successful call
// earns 0.1 of a token, and at most 100. A token also returns unearned after 10 s, and
// at most an hour; the first does so at a random point in that time. Past 10,000
// failing destinations, the rest share a bucket.
//
// # Interceptors
//
// An [Interceptor] runs before and after every attempt. It sees the attempt's number,
// the elapsed time, the last result and its verdict, and a map that is kept for the
// call. It may change the wait or call [State.Stop]. It cannot undercut Retry-After,
// overrule the budget or repeat an unsafe call.
package retry
