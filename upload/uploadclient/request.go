package uploadclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/retry"
	"github.com/onceward/onceward/upload/internal/protocol"
)

const (
	// maxReply holds a status that lists every chunk as missing.
	maxReply = 1 << 20
	// largeRequest is the size from which a request counts against ParallelChunks.
	largeRequest = 1 << 20
)

type request struct {
	method string
	url    *url.URL
	header http.Header
	// earlier counts the failed attempts since the last progress.
	earlier int
	// body is nil or not empty. sent hears of its bytes as they go.
	body *spanReader
	sent func(bytes int64)
}

type reply struct {
	header http.Header
	body   []byte
	// url is where the request went, after any failover.
	url *url.URL
}

// send makes one request and reads all of its reply. A status other than 2xx is
// a [*Refusal].
func (c *Client) send(ctx context.Context, r request) (reply, error) {
	if r.body != nil {
		defer r.body.Close()
		if r.body.left.length >= largeRequest {
			if err := c.largeRequests.Acquire(ctx, 1); err != nil {
				return reply{}, err
			}
			defer c.largeRequests.Release(1)
		}
	}
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(c.stall, func() { cancel(fmt.Errorf("nothing moved for %s: %w", c.stall, os.ErrDeadlineExceeded)) })
	defer watchdog.Stop()

	// Without the version, net/http would not wait for a 100 Continue.
	req := (&http.Request{Method: r.method, URL: r.url, ProtoMajor: 1, ProtoMinor: 1, Header: c.headerFor(r)}).WithContext(ctx)
	if r.body != nil {
		req.ContentLength = r.body.left.length
		req.Body = &pacedBody{spanReader: r.body, ctx: ctx, limiter: c.limiter, watchdog: watchdog, stall: c.stall, sent: r.sent}
	}
	answer, err := c.exchange(req)
	if err == nil {
		c.successes.Add(1)
		return answer, nil
	}
	if r.body != nil && r.body.failure() != nil {
		return reply{}, r.body.failure()
	}
	if ctx.Err() != nil {
		return reply{}, context.Cause(ctx)
	}
	return reply{}, err
}

func (c *Client) exchange(req *http.Request) (reply, error) {
	resp, err := c.transport.RoundTrip(req)
	if once, ok := errors.AsType[*retry.Error](err); ok && once.Err != nil {
		err = once.Err // The failover transport's account of its one attempt adds nothing.
	}
	if err != nil {
		return reply{}, err
	}
	defer resp.Body.Close()
	answer := reply{header: resp.Header, url: req.URL}
	if resp.Request != nil {
		answer.url = resp.Request.URL
	}
	answer.body, err = io.ReadAll(io.LimitReader(resp.Body, maxReply))
	if resp.StatusCode/100 != 2 {
		return reply{}, newRefusal(resp, answer.body)
	}
	return answer, err
}

func (c *Client) headerFor(r request) http.Header {
	header := make(http.Header, len(c.header)+len(r.header)+1)
	if c.isOrigin(r.url) {
		maps.Copy(header, c.header)
	} else {
		header.Set(protocol.HeaderResumable, protocol.Version)
	}
	maps.Copy(header, r.header) // A name with no values takes that header out.
	if r.earlier > 0 {
		header.Set(wire.HeaderAttempt, strconv.Itoa(r.earlier))
	}
	return header
}

func (c *Client) isOrigin(u *url.URL) bool {
	return slices.ContainsFunc(c.origins, func(origin *url.URL) bool {
		return origin.Scheme == u.Scheme && strings.EqualFold(origin.Host, u.Host)
	})
}

// A pacedBody keeps to the limit on bandwidth, and holds off the watchdog for as
// long as the connection takes bytes.
type pacedBody struct {
	*spanReader
	ctx      context.Context
	limiter  *rate.Limiter
	watchdog *time.Timer
	stall    time.Duration
	sent     func(int64)
}

func (b *pacedBody) Read(p []byte) (int, error) {
	if b.limiter != nil {
		p = p[:min(len(p), b.limiter.Burst())]
	}
	n, err := b.spanReader.Read(p)
	if n == 0 {
		return 0, err
	}
	if b.limiter != nil {
		b.watchdog.Stop()
		if err := retry.Sleep(b.ctx, b.limiter.ReserveN(time.Now(), n).Delay()); err != nil {
			return 0, err
		}
	}
	b.watchdog.Reset(b.stall)
	b.sent(int64(n))
	return n, err
}
