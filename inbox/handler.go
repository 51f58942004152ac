package inbox

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/admission"
	"github.com/onceward/onceward/internal/wire"
)

const (
	// maxKeptHeaders bounds what unsigned headers add to a record.
	maxKeptHeaders    = 16 << 10
	retryAfterSeconds = "5"
)

// ServeHTTP answers with success only once the notice's events are durable.
func (in *Inbox) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	content := admission.WatchWhole(w, r, in.bodyTimeout)
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		problem := wire.Problem{Status: http.StatusMethodNotAllowed, Code: wire.CodeMethodNotAllowed, Detail: "notices are sent by POST"}
		problem.Write(w)
		return
	}
	sources := *in.sources.Load()
	to := parseAddress(r.URL.Path, r.Pattern, func(name string) bool { return sources[name] != nil })
	src := sources[to.source]
	if src == nil {
		in.refuse(w, r, in.noSource, in.whyNoSource(r, to.source, len(sources) == 0))
		return
	}
	reply, err := in.receive(r, content, src, to)
	if err != nil {
		in.refuse(w, r, src, err)
		return
	}
	reply.write(w, http.StatusOK)
}

func (in *Inbox) whyNoSource(r *http.Request, name string, hasNone bool) error {
	_, dropped := in.directory.dropped.Load(name)
	if !dropped && (hasNone || !in.alone && in.directory.lists(r.Context(), name)) {
		return Refuse(CauseSourceElsewhere, "this node has no source named %.70q, but others on its store may", name)
	}
	return Refuse(CauseUnknownSource, "no source is named %.70q", name)
}

func (in *Inbox) receive(r *http.Request, content io.Reader, src *source, to address) (reply Reply, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = &Refusal{Cause: CauseInternal, Detail: fmt.Sprint("panic: ", cause), stack: string(debug.Stack())}
		}
	}()
	if size := len(r.URL.Path) + len(r.URL.RawQuery); size > maxURL {
		return Reply{}, Refuse(CauseMalformed, "the URL has %d bytes, and the limit is %d", size, maxURL)
	}
	body, taken, err := in.readBody(content, r.ContentLength, src.MaxBody)
	if taken > 0 {
		defer in.largeBodies.Release(taken)
	}
	if err != nil {
		return Reply{}, err
	}
	events, err := src.Provider.Verify(Notice{Source: src.name, Header: r.Header, Body: body, Received: time.Now()})
	switch {
	case err != nil:
		return Reply{}, err
	case len(events) == 0:
		return Reply{}, Refuse(CauseInternal, "the provider gave neither an event nor an error")
	case len(events) == 1 && events[0].Answer != nil:
		return *events[0].Answer, nil
	case !in.inFlight.TryAcquire(1):
		return Reply{}, Refuse(CauseOverloaded, "too many notices are already waiting on the store")
	}
	defer in.inFlight.Release(1)
	raw := event.Notice{Header: src.keptHeaders(r.Header), Remote: r.RemoteAddr}
	to.keep(raw.Header, r.URL)
	for _, verified := range events {
		raw.Body = body
		if verified.Body != nil {
			raw.Body = verified.Body
		}
		acceptance, err := in.accept(r.Context(), src, verified, raw)
		if errors.Is(err, event.ErrInvalid) {
			return Reply{}, err
		}
		if err != nil {
			return Reply{}, Refuse(CauseStore, "%v", err)
		}
		if err := in.checkLoop(r, acceptance); err != nil {
			return Reply{}, err
		}
	}
	return src.profile.Success, nil
}

func (s *source) keptHeaders(all http.Header) http.Header {
	kept, room := make(http.Header, 8), maxKeptHeaders
	for name, values := range all {
		if len(values) == 0 || !s.keeps(name) {
			continue
		}
		// Providers send each header once, and only the first is verified.
		if size := len(name) + len(values[0]); size <= room {
			kept[name], room = values[:1], room-size
		}
	}
	return kept
}

func (s *source) keeps(header string) bool {
	for _, prefix := range s.profile.Headers {
		if len(header) >= len(prefix) && strings.EqualFold(header[:len(prefix)], prefix) {
			return true
		}
	}
	return header == "Content-Type" || header == "User-Agent"
}

func (in *Inbox) refuse(w http.ResponseWriter, r *http.Request, src *source, err error) {
	refusal, ok := errors.AsType[*Refusal](err)
	if !ok || causes[refusal.Cause].status == 0 {
		refusal = &Refusal{Cause: CauseInternal, Detail: err.Error()}
	}
	in.metrics.countRefusal(r.Context(), src.counters, refusal.Cause)
	in.journal.add(r.Context(), src.name, refusal, r.RemoteAddr)

	told := causes[refusal.Cause]
	if told.status == http.StatusServiceUnavailable {
		w.Header().Set(wire.HeaderRetryAfter, retryAfterSeconds)
	}
	if src.profile.Failure != nil {
		src.profile.Failure(told.message).write(w, told.status)
		return
	}
	problem := wire.Problem{Status: told.status, Code: wire.Code(refusal.Cause), Detail: told.message}
	problem.Write(w)
}
