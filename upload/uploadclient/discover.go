package uploadclient

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/upload/internal/protocol"
)

// discoveryAttempts keeps a mistyped address from being tried for as long as a
// server that was there a moment ago.
const discoveryAttempts = 8

// A server is what an endpoint said of itself. The zero value is bare tus.
type server struct {
	// maxChunks is set by Onceward, which also honours keys and checks digests.
	maxChunks int64
	maxSize   int64
	// checksum is empty if the server checks none that we can make.
	checksum protocol.Algorithm
}

func (s server) isOnceward() bool { return s.maxChunks > 0 }

// chunkSizeFor returns the size of a file's numbered chunks, or zero if its bytes go in order.
func (s server) chunkSizeFor(fileSize int64) int64 {
	if !s.isOnceward() || fileSize <= chunkSize {
		return 0
	}
	size := int64(chunkSize)
	for (fileSize-1)/size >= s.maxChunks {
		size *= 2
	}
	return size
}

type discovery struct {
	lock     *semaphore.Weighted
	found    *server
	err      error
	failedAt time.Time
}

// discover asks the endpoint once. If that fails, the files that were waiting
// for the answer fail with it, and a later file asks again.
func (c *Client) discover(ctx context.Context) (server, error) {
	d, asked := &c.discovery, time.Now()
	if err := d.lock.Acquire(ctx, 1); err != nil {
		return server{}, err
	}
	defer d.lock.Release(1)
	switch {
	case d.found != nil:
		return *d.found, nil
	case !d.failedAt.Before(asked):
		return server{}, d.err
	}
	found, err := c.askServer(ctx)
	switch {
	case ctx.Err() != nil:
		return server{}, ctx.Err()
	case err != nil:
		d.err, d.failedAt = fmt.Errorf("%w: %w", ErrEndpoint, err), time.Now()
		return server{}, d.err
	}
	d.found = &found
	return found, nil
}

func (c *Client) askServer(ctx context.Context) (found server, _ error) {
	call := c.retrier.Begin()
	call.Destination = c.origins[0].Host
	for call.Next(ctx) {
		reply, err := c.send(ctx, request{method: http.MethodOptions, url: c.origins[0], earlier: call.Attempt - 1})
		refusal, refused := errors.AsType[*Refusal](err)
		switch {
		case err == nil:
			found = readServer(reply.header)
		case refused && retry.Classify(ctx, retry.Failure{Err: refusal}).Class == retry.Permanent:
			err = nil // tus makes OPTIONS optional.
		case call.Attempt >= discoveryAttempts+len(c.origins)-1:
			call.Stop(retry.ErrAttempts)
		}
		call.Report(ctx, failureOf(err))
	}
	return found, withoutAttempts(call.Err())
}

func readServer(header http.Header) (s server) {
	s.maxChunks, _ = protocol.ParseSize(header.Get(protocol.HeaderMaxChunks))
	s.maxSize, _ = protocol.ParseSize(header.Get(protocol.HeaderMaxSize))
	preferred := []protocol.Algorithm{protocol.SHA256, "sha1", "md5"}
	if s.isOnceward() {
		// It checks the whole file's SHA-256 anyway. A request's checksum only
		// says which part to send again, so the cheapest will do.
		preferred = slices.Insert(preferred, 0, "crc32")
	}
	offered := strings.Split(strings.ReplaceAll(header.Get(protocol.HeaderAlgorithms), " ", ""), ",")
	if i := slices.IndexFunc(preferred, func(a protocol.Algorithm) bool { return slices.Contains(offered, string(a)) }); i >= 0 {
		s.checksum = preferred[i]
	}
	return s
}
