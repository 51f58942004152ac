package admission

import (
	"errors"
	"io"
	"net/http"
	"os"
	"time"
)

// A Body is the body of a request. It fails when it stalls or is cut.
type Body struct {
	source  io.ReadCloser
	request *request
	// timeout is zero until the body is watched.
	timeout time.Duration
	// whole makes timeout the time for all of the body, and not for each read.
	whole bool
	err   error
}

// Watch returns r's body, and fails it if it sends nothing for stall. It works
// with or without a [Listener].
func Watch(w http.ResponseWriter, r *http.Request, stall time.Duration) *Body {
	b, ok := r.Body.(*Body)
	if !ok {
		b = &Body{source: r.Body, request: &request{control: http.NewResponseController(w)}}
	}
	b.timeout = stall
	// This also bounds net/http's own reading of a body that was refused.
	b.setDeadline(time.Now().Add(stall))
	return b
}

// WatchWhole is [Watch] for a body that must all arrive within timeout.
func WatchWhole(w http.ResponseWriter, r *http.Request, timeout time.Duration) *Body {
	b := Watch(w, r, timeout)
	b.whole = true
	return b
}

func (b *Body) setDeadline(deadline time.Time) {
	b.request.mu.Lock()
	defer b.request.mu.Unlock()
	if b.timeout > 0 && !b.request.bodyCut {
		b.request.setReadDeadlineLocked(deadline)
	}
}

// Cut fails a waiting Read and all later ones. It must not be called once the
// handler has returned.
func (b *Body) Cut() {
	b.request.mu.Lock()
	defer b.request.mu.Unlock()
	b.request.cutBodyLocked()
}

// IsCut reports whether the body was cut. An HTTP/1 connection is then of no further use.
func (b *Body) IsCut() bool {
	b.request.mu.Lock()
	defer b.request.mu.Unlock()
	return b.request.bodyCut
}

func (b *Body) Read(p []byte) (n int, _ error) {
	if b.err == nil && b.IsCut() {
		b.err = os.ErrDeadlineExceeded
	}
	if b.err != nil {
		return 0, b.err
	}
	if !b.whole {
		b.setDeadline(time.Now().Add(b.timeout))
	}
	b.request.countWait(reading, 1, 0)
	n, b.err = b.source.Read(p)
	wasCut := b.request.endRead(n, b.err != nil)
	if wasCut {
		// Even if the last bytes came just then, the request must not go on to claim a key.
		n, b.err = 0, os.ErrDeadlineExceeded
	}
	if errors.Is(b.err, io.EOF) {
		b.setDeadline(time.Time{}) // net/http now watches the connection, and would take a timeout for a hang-up.
	}
	return n, b.err
}

// Close may wait for the client, since net/http reads what is left of a short body.
func (b *Body) Close() error {
	b.request.countWait(reading, 1, 0)
	defer b.request.countWait(reading, -1, 0)
	return b.source.Close()
}
