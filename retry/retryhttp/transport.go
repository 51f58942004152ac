package retryhttp

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"go.opentelemetry.io/otel"

	"github.com/onceward/onceward/internal/attempts"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/retry"
)

// ErrBodyNotRewindable is why a request with a body but no GetBody is not retried.
var ErrBodyNotRewindable = errors.New("the request's body cannot be rewound: set Request.GetBody")

// Options configures a [Transport].
type Options struct {
	// Retry is the policy. Each host has its own budget. Idempotent must not be
	// set, as that is judged for each request, and AttemptTimeout ends when the
	// reply's headers arrive, so it never cuts off a body.
	Retry retry.Options
	// Base sends each attempt. Nil means http.DefaultTransport.
	Base http.RoundTripper
	// AddKeys gives each POST, PATCH or other unsafe request that has no key a
	// random one, the same on every attempt, and so lets it be retried. Set it
	// only for servers that honour Idempotency-Key: others would act twice.
	AddKeys bool
	// CodeOf reads the application's error code, for Retry.Codes, from the first
	// 64 KiB of a JSON, XML or plain-text reply of any status. It returns "" for
	// none, and must not keep or change body. The caller still reads all of it.
	CodeOf func(body []byte) string
	// Endpoints are the addresses of one service, best first, such as one for
	// each availability zone. A request to any of them goes to the healthiest,
	// and fails over under the same key. They must share one record of keys.
	Endpoints []Endpoint
}

// A Transport is an http.RoundTripper that retries. Keep one for the life of the
// program, since it holds the retry budgets. It is safe for concurrent use.
type Transport struct {
	retrier        *retry.Retrier
	base           http.RoundTripper
	addKeys        bool
	codeOf         func([]byte) string
	attemptTimeout time.Duration
	zones          zones
	attempts       *attempts.Counter
}

// New returns a Transport, or an error naming a bad option.
func New(options Options) (*Transport, error) {
	if options.Retry.Idempotent {
		return nil, errors.New("retryhttp: Retry.Idempotent would resend any POST: give requests a key, or set AddKeys")
	}
	retrier, err := retry.New(options.Retry)
	if err != nil {
		return nil, err
	}
	zones, err := newZones(options.Endpoints)
	if err != nil {
		return nil, err
	}
	counter, err := attempts.NewCounter(otel.Meter("github.com/onceward/onceward/retry/retryhttp"))
	if err != nil {
		return nil, err
	}
	if options.Base == nil {
		options.Base = http.DefaultTransport
	}
	return &Transport{
		retrier: retrier, base: options.Base, zones: zones, attempts: counter,
		addKeys: options.AddKeys, codeOf: options.CodeOf, attemptTimeout: options.Retry.AttemptTimeout,
	}, nil
}

// Do sends a request as an http.Client with this transport would. Prefer it for
// signed URLs: an http.Client adds the whole URL to every error, and Do does not.
func (t *Transport) Do(req *http.Request) (*http.Response, error) {
	client := http.Client{Transport: t}
	resp, err := client.Do(req) //nolint:gosec // The caller chooses where its own request goes.
	if err != nil {
		return nil, withoutQuery(err)
	}
	return resp, nil
}

func withoutQuery(err error) error {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		if quoted := retry.Redact(strconv.Quote(failed.URL)); len(quoted) >= 2 {
			failed.URL = quoted[1 : len(quoted)-1]
		}
	}
	return err
}

// CloseIdleConnections passes the call on, so that http.Client's method works.
func (t *Transport) CloseIdleConnections() {
	(&http.Client{Transport: t.base}).CloseIdleConnections()
}

// RoundTrip implements http.RoundTripper. If the last attempt drew a reply, it
// returns that reply whatever its status, and [Cause] says why it was the last.
// Otherwise it returns a [*retry.Error].
func (t *Transport) RoundTrip(original *http.Request) (*http.Response, error) {
	req, keyed := t.chooseKey(original)
	ctx := req.Context()
	call := t.retrier.Begin()
	call.Destination = req.URL.Host
	call.Idempotent = keyed || isIdempotent(req.Method)
	var at *zone
	if t.zones.serve(req.URL) {
		call.Destination = t.zones[0].host
		at = t.zones.best()
	}
	for call.Next(ctx) {
		attempt, err := prepare(req, call.Attempt, at, keyed)
		if err != nil {
			call.Stop(ErrBodyNotRewindable)
			call.Report(ctx, retry.Failure{Err: err})
			break
		}
		var failure retry.Failure
		resp := t.send(attempt, &failure)
		t.attempts.Add(ctx, attempts.Attempt{Status: failure.Status, Retries: call.Attempt - 1, Sent: true})
		if at != nil {
			at.observe(ctx, failure)
			at = t.zones.best()
			if at.probe != nil {
				call.Health = at.probe
			}
		}
		if hasBody(req) && req.GetBody == nil {
			call.Stop(ErrBodyNotRewindable)
		}
		again := call.Report(ctx, failure)
		switch {
		case resp == nil:
		case again:
			discard(resp)
		case call.Decision.Class == retry.Success:
			return resp, nil
		default:
			resp.Request = attempt.WithContext(context.WithValue(ctx, causeKey{}, cause{resp, call.Err()}))
			return resp, nil
		}
	}
	if call.Attempt == 0 && req.Body != nil {
		_ = req.Body.Close() // A RoundTripper closes the body even when it sends nothing.
	}
	return nil, call.Err()
}

type causeKey struct{}

// A cause names its reply, because later requests may inherit the context.
type cause struct {
	resp *http.Response
	err  error
}

// Cause returns a [*retry.Error] saying why a failed reply was not retried and
// how long to wait before calling again. It returns nil for a success.
func Cause(resp *http.Response) error {
	if resp == nil || resp.Request == nil {
		return nil
	}
	if found, ok := resp.Request.Context().Value(causeKey{}).(cause); ok && found.resp == resp {
		return found.err
	}
	return nil
}

func isIdempotent(method string) bool {
	switch method {
	case http.MethodGet, "", http.MethodHead, http.MethodPut, http.MethodDelete, http.MethodOptions, http.MethodTrace:
		return true
	}
	return false
}

func hasBody(req *http.Request) bool { return req.Body != nil && req.Body != http.NoBody }

// prepare returns the request for one attempt. It copies only what must differ,
// since a RoundTripper may not change the caller's request.
func prepare(req *http.Request, number int, at *zone, keyed bool) (*http.Request, error) {
	// net/http resends a keyed request by itself, once for each idle connection
	// and outside any budget, if it can rewind the body.
	hideRewind := keyed && hasBody(req) && req.GetBody != nil
	if number == 1 && at == nil && !hideRewind {
		return req, nil
	}
	attempt := *req
	if hideRewind {
		attempt.GetBody = nil
	}
	if at != nil {
		at.route(&attempt)
	}
	if number == 1 {
		return &attempt, nil
	}
	attempt.Header = copyHeader(req.Header)
	attempt.Header[wire.HeaderAttempt] = []string{strconv.Itoa(number - 1)}
	if hasBody(req) {
		var err error
		attempt.Body, err = req.GetBody()
		if err != nil {
			return nil, fmt.Errorf("rewind the request's body: %w", err)
		}
	}
	return &attempt, nil
}
