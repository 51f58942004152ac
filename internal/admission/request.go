package admission

import (
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/onceward/onceward/internal/wire"
)

const (
	// A client lags by the time that the server waits for it, less timePerByte for
	// each byte that it moves. So one that does 8 KiB a second keeps up.
	timePerByte = time.Second / (8 << 10)
	// maxLead limits how long a burst of bytes excuses silence.
	maxLead = time.Second
	// blockedWrite is how long a write must take to show that the client holds it up.
	blockedWrite = 200 * time.Millisecond
)

// ErrFull is the refusal of a request for which there is no place.
var ErrFull = &wire.Problem{
	Status: http.StatusServiceUnavailable, Code: wire.CodeOverloaded, RetryAfter: time.Second,
	Detail: "too many requests are in progress; this one did not run",
}

var cutShort = &wire.Problem{
	Status: http.StatusServiceUnavailable, Code: wire.CodeOverloaded, RetryAfter: time.Second,
	Detail: "the server is full or stopping, and could not wait for the rest of the body; send it again",
}

type requestKey struct{}

// A direction is one of the two ways in which a request waits for its client.
type direction int

const (
	reading direction = iota
	writing
)

// A request is a running handler, and the account of its waits for its client.
type request struct {
	// conn is nil outside a [Listener].
	conn    *conn
	control *http.ResponseController
	http1   bool
	began   time.Time
	// place is set once a pool has admitted the request.
	place *place

	mu sync.Mutex
	// waits counts the calls in progress. A proxy reads and writes at once.
	waits [2]int
	// behind is the lag as it was at the time since.
	behind time.Duration
	since  time.Time
	// bodyCut makes every read fail. wasCut adds that a pool or a stop did it, and not
	// the handler through [Body.Cut].
	bodyCut, wasCut bool
	// readFailed says that a Read failed because of wasCut, so the handler never had the whole body.
	readFailed bool
	// ended forbids the use of control, as the handler has returned.
	ended bool
}

func track(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c := r.Context().Value(connKey{}).(*conn)
		tracked := &request{conn: c, control: http.NewResponseController(w), http1: r.ProtoMajor == 1, began: time.Now()}
		if !c.add(tracked) {
			panic(http.ErrAbortHandler)
		}
		defer c.remove(tracked)
		defer tracked.end()
		r = r.WithContext(context.WithValue(r.Context(), requestKey{}, tracked))
		if r.ContentLength != 0 {
			r.Body = &Body{source: r.Body, request: tracked}
		}
		next.ServeHTTP(&replyWriter{ResponseWriter: w, request: tracked}, r)
	})
}

// Admit gives a request that came through a [Listener] a place, until release.
func (p *Pool) Admit(ctx context.Context) (release func(), ok bool) {
	r := ctx.Value(requestKey{}).(*request)
	r.place = p.take(r)
	if r.place == nil {
		return nil, false
	}
	return r.place.release, true
}

// Assign counts a request against the share of a tenant, whose name must not be
// the client's own choice. It fails with [ErrFull] if that share is used up, and
// does nothing for a request that no pool has admitted.
func Assign(ctx context.Context, tenant string) error {
	if r, ok := ctx.Value(requestKey{}).(*request); ok && r.place != nil && !r.place.assign(tenant) {
		return ErrFull
	}
	return nil
}

func (r *request) waitingLocked() bool { return r.waits != [2]int{} }

func (r *request) lagLocked(now time.Time) time.Duration {
	if r.waitingLocked() {
		return r.behind + max(now.Sub(r.since), 0)
	}
	return r.behind
}

// countWaitLocked notes that a wait began (1) or ended (-1), and the bytes that it moved.
func (r *request) countWaitLocked(way direction, change, moved int) {
	now := time.Now()
	r.behind, r.since = max(r.lagLocked(now)-time.Duration(moved)*timePerByte, -maxLead), now
	r.waits[way] += change
}

func (r *request) countWait(way direction, change, moved int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.countWaitLocked(way, change, moved)
}

func (r *request) endRead(moved int, atEnd bool) (wasCut bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.countWaitLocked(reading, -1, moved)
	if atEnd {
		r.behind = 0 // A slow body is not held against the reply.
	}
	r.readFailed = r.wasCut
	return r.wasCut
}

func (r *request) lag(now time.Time) (time.Duration, bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.lagLocked(now), r.cuttableLocked(now)
}

// cuttableLocked reports whether the request is waiting for its client. One that was cut
// while reading can be cut again while writing, if its client does not read the refusal.
func (r *request) cuttableLocked(now time.Time) bool {
	return !r.ended && (r.waits[reading] > 0 && !r.wasCut || r.waits[writing] > 0 && now.Sub(r.since) >= blockedWrite)
}

func (r *request) holdsUpStop(now time.Time) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.waits[reading] > 0 && now.Sub(r.began) > stopGrace || r.lagLocked(now) > stopLag
}

func (r *request) cut() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if !r.cuttableLocked(time.Now()) {
		return false
	}
	r.wasCut, r.behind, r.since = true, 0, time.Now()
	r.cutBodyLocked()
	switch {
	case r.waits[writing] == 0:
	case r.http1: // A deadline would not last, since conn.Write sets its own.
		go r.conn.Close()
	default:
		_ = r.control.SetWriteDeadline(longAgo)
	}
	return true
}

var longAgo = time.Unix(1, 0)

func (r *request) cutBodyLocked() {
	r.bodyCut = true
	r.setReadDeadlineLocked(longAgo)
}

// setReadDeadlineLocked has no effect behind middleware that hides the connection.
func (r *request) setReadDeadlineLocked(deadline time.Time) {
	if !r.ended {
		_ = r.control.SetReadDeadline(deadline)
	}
}

func (r *request) end() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.ended = true
}

// A replyWriter counts the waits of a reply. It also replaces whatever error the
// handler makes of a body that was cut, so that the client knows to try again.
type replyWriter struct {
	http.ResponseWriter
	request  *request
	replaced bool
}

func (w *replyWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w *replyWriter) WriteHeader(status int) {
	w.request.mu.Lock()
	wasCut, readFailed := w.request.wasCut, w.request.readFailed
	w.request.mu.Unlock()
	if wasCut && w.request.http1 {
		w.Header().Set("Connection", "close") // Its deadline would fail the next request too.
	}
	if !readFailed || status < http.StatusBadRequest {
		w.ResponseWriter.WriteHeader(status)
		return
	}
	w.replaced = true
	w.Header().Del("Content-Length")
	w.Header().Del("Content-Encoding")
	cutShort.Write(w.ResponseWriter)
}

func (w *replyWriter) Write(p []byte) (written int, _ error) {
	if w.replaced {
		return len(p), nil
	}
	for {
		w.request.countWait(writing, 1, 0)
		n, err := w.ResponseWriter.Write(p[written:min(written+writeStep, len(p))])
		w.request.countWait(writing, -1, n)
		written += n
		if err != nil || written == len(p) {
			return written, err
		}
	}
}

func (w *replyWriter) Flush() { _ = w.FlushError() }

func (w *replyWriter) FlushError() error {
	w.request.countWait(writing, 1, 0)
	defer w.request.countWait(writing, -1, 0)
	return w.request.control.Flush()
}
