// Package uploadclient uploads files to Onceward, or to any tus server.
//
// A file's key comes from its content, name and destination. With Onceward,
// uploading it again therefore resumes or skips it, with no state kept here.
package uploadclient

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/sync/semaphore"
	"golang.org/x/time/rate"

	"github.com/onceward/onceward/internal/clean"
	"github.com/onceward/onceward/internal/keylock"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/retry/retryhttp"
	"github.com/onceward/onceward/upload/internal/protocol"
)

// Defaults of [Options].
const (
	DefaultParallelFiles  = 32
	DefaultParallelChunks = 8

	defaultStall   = time.Minute
	defaultRetries = 40
	defaultElapsed = 10 * time.Minute
	maxParallel    = 256
)

// ErrEndpoint marks a failure that any other file would meet too: the server
// cannot be reached, takes no uploads at this URL, or refuses the credentials.
var ErrEndpoint = errors.New("cannot upload to this endpoint")

// Options configures a [Client].
type Options struct {
	// Token, which may be a ticket, is sent as a bearer token, and Header with it
	// on every request. They go only to the endpoint and those in Failover.
	Token  string
	Header http.Header
	// Metadata is attached to every file, beside "filename", "filetype" for a
	// well-known extension, and "relativePath" for a name with folders. It is part
	// of the key.
	Metadata map[string]string
	// Force sends a file again, with a new event, in place of failing with
	// [ErrRemoved]. A file that is still on the server is skipped all the same.
	Force bool
	// Failover lists other endpoints of the same service, with the same path.
	Failover []string
	// ParallelFiles is how many files UploadAll has in flight: 32 by default,
	// at most 256. Too few leave small files waiting on round trips.
	ParallelFiles int
	// ParallelChunks is the most requests of 1 MiB or more in flight, across
	// all files: 8 by default, at most 256. Too few leave a long link idle; too
	// many lose more when a slow one is cut. Each takes 512 KiB of memory.
	ParallelChunks int
	// BytesPerSecond limits all uploads together. There is no limit by default.
	BytesPerSecond int64
	// Stall is how long a request may go with no byte taken and no answer: a
	// minute by default. Too short gives up on a busy server's last step.
	Stall time.Duration
	// Retry is the policy for each file. Its limits start again whenever bytes
	// get through, and here default to 40 retries and 10 minutes. There is no
	// budget, as the parallel settings bound the load, and Stall replaces
	// AttemptTimeout.
	Retry retry.Options
	// Transport sends requests, and should not retry. Nil means one of the
	// client's own, which keeps a connection alive for each parallel request.
	Transport http.RoundTripper
	// Progress is called often, from many goroutines, and must be quick.
	Progress func(Progress)
}

// A Client uploads to one endpoint. It is safe for concurrent use.
type Client struct {
	// origins holds the endpoint first, then those to fail over to.
	origins   []*url.URL
	header    http.Header
	metadata  map[string]string
	transport http.RoundTripper
	retrier   *retry.Retrier
	limiter   *rate.Limiter // Nil without a limit.
	stall     time.Duration
	progress  func(Progress)
	force     bool

	parallelFiles, parallelChunks int
	// largeRequests and largeFiles limit how many of each are in flight.
	largeRequests, largeFiles *semaphore.Weighted
	// keys makes the second of two files with one key wait, and then find the
	// first's upload finished.
	keys      keylock.Locks[string]
	discovery discovery
	// successes counts the requests that were answered with a 2xx.
	successes atomic.Int64
	// newInARow counts the latest files that were new to the server. It is negative
	// if the very last was not.
	newInARow atomic.Int64
}

// New returns a client of an endpoint such as "https://example.com/files/". It
// sends nothing yet.
func New(endpoint string, options Options) (*Client, error) {
	if err := options.validate(); err != nil {
		return nil, err
	}
	chunks := cmp.Or(options.ParallelChunks, DefaultParallelChunks)
	c := &Client{
		metadata: maps.Clone(options.Metadata), stall: cmp.Or(options.Stall, defaultStall), progress: options.Progress,
		force: options.Force, parallelFiles: cmp.Or(options.ParallelFiles, DefaultParallelFiles), parallelChunks: chunks,
		largeRequests: semaphore.NewWeighted(int64(chunks)), largeFiles: semaphore.NewWeighted(largeFilesAtOnce),
		discovery: discovery{lock: semaphore.NewWeighted(1)},
	}
	var err error
	c.header, err = options.header()
	if err != nil {
		return nil, err
	}
	c.origins, err = parseEndpoints(append([]string{endpoint}, options.Failover...))
	if err != nil {
		return nil, err
	}
	base := options.Transport
	if base == nil {
		base = newTransport(c.parallelFiles + chunks)
	}
	c.transport, err = withFailover(base, c.origins)
	if err != nil {
		return nil, err
	}
	if options.BytesPerSecond > 0 {
		c.limiter = rate.NewLimiter(rate.Limit(options.BytesPerSecond), int(min(options.BytesPerSecond/20+1, 1<<20)))
	}
	policy := options.Retry
	policy.Idempotent, policy.NoBudget = true, true
	policy.MaxRetries, policy.MaxElapsed = cmp.Or(policy.MaxRetries, defaultRetries), cmp.Or(policy.MaxElapsed, defaultElapsed)
	c.retrier, err = retry.New(policy)
	if err != nil {
		return nil, err
	}
	return c, nil
}

// Close closes the transport's idle connections.
func (c *Client) Close() { (&http.Client{Transport: c.transport}).CloseIdleConnections() }

func (o *Options) validate() error {
	switch {
	case min(o.ParallelFiles, o.ParallelChunks) < 0 || max(o.ParallelFiles, o.ParallelChunks) > maxParallel:
		return fmt.Errorf("from 1 to %d files or chunks can go in parallel", maxParallel)
	case o.BytesPerSecond < 0:
		return errors.New("the limit on bytes a second is negative")
	case o.Stall < 0:
		return errors.New("the limit on a stalled request is negative")
	}
	if err := protocol.CheckMetadata(describe("file", "text/plain", o.Metadata)); err != nil {
		return fmt.Errorf("the metadata %w", err)
	}
	return nil
}

// header returns what every request carries. Its errors never show a value.
func (o *Options) header() (http.Header, error) {
	header := http.Header{}
	for name, values := range o.Header {
		header[http.CanonicalHeaderKey(name)] = values[:len(values):len(values)]
	}
	// A token is often pasted, or read from a file.
	if token := clean.Trim(o.Token); token != "" {
		header.Set("Authorization", "Bearer "+token)
	}
	for name, values := range header {
		if !httpguts.ValidHeaderFieldName(name) || !httpguts.ValidHeaderFieldValue(strings.Join(values, "")) {
			return nil, fmt.Errorf("the header %.40q has a character that a header cannot hold", name)
		}
	}
	header.Set(protocol.HeaderResumable, protocol.Version)
	return header, nil
}

func parseEndpoints(endpoints []string) (origins []*url.URL, _ error) {
	for _, endpoint := range endpoints {
		u, err := url.Parse(strings.TrimSpace(endpoint))
		switch {
		case err != nil || !wire.IsHTTP(u):
			return nil, errors.New("an endpoint is a URL such as http://127.0.0.1:8080/files/")
		case u.User != nil:
			return nil, errors.New("an endpoint's URL cannot hold credentials: give a token or a header")
		case len(origins) > 0 && destination(u) != destination(origins[0]):
			return nil, fmt.Errorf("every endpoint must have the same path, but %q is not %q", u.Path, origins[0].Path)
		}
		u.Path = cmp.Or(u.Path, "/")
		origins = append(origins, u)
	}
	return origins, nil
}

// destination is what a key says of an endpoint. It leaves out the host, so that
// a file is known at every address of a service.
func destination(endpoint *url.URL) string { return strings.TrimRight(endpoint.Path, "/") }

// newTransport speaks only HTTP/1.1, as HTTP/2 would put all the parallel
// requests in one connection's window.
func newTransport(connections int) *http.Transport {
	const connectTimeout = 10 * time.Second
	return &http.Transport{
		Proxy:                 http.ProxyFromEnvironment,
		DialContext:           (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout:   connectTimeout,
		ExpectContinueTimeout: 2 * time.Second,
		IdleConnTimeout:       30 * time.Second,
		MaxIdleConnsPerHost:   connections,
		DisableCompression:    true,
	}
}

// withFailover sends each request to the endpoint that is doing best. The next
// attempt is left to the upload, which must first ask how much has arrived.
func withFailover(base http.RoundTripper, origins []*url.URL) (http.RoundTripper, error) {
	if len(origins) == 1 {
		return base, nil
	}
	options := retryhttp.Options{Base: base, Retry: retry.Options{MaxRetries: retry.NoRetries}}
	for _, origin := range origins {
		options.Endpoints = append(options.Endpoints, retryhttp.Endpoint{URL: origin.Scheme + "://" + origin.Host, Host: origin.Host})
	}
	return retryhttp.New(options)
}
