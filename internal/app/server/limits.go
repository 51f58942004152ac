package server

import (
	"net/http"
	"strings"

	"github.com/onceward/onceward/internal/admission"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/descriptors"
)

// How many descriptors a request may hold beside its connection.
const (
	gatewayDescriptors = 2 // The upstream's connection and a spool file.
	diskDescriptors    = 1
	s3Descriptors      = 5 // Three spool files, and connections for two of them.
)

// A capacity is the configured limits, lowered to fit the limit on descriptors.
type capacity struct {
	// requests is for each feature but callbacks, which need only their connection.
	requests                      int
	connections, adminConnections int
}

// fit divides limit descriptors. costs has one entry for each feature but callbacks.
func fit(limits config.Limits, limit int, costs []int, callbacks bool) capacity {
	c := capacity{adminConnections: min(limits.Connections, max(limit/64, 8))}
	// Deliveries, idle connections to other servers, and the process's own files.
	background := min(limit/8, 1000)
	usable := limit - descriptors.StoreShare(limit) - background - 2*c.adminConnections
	cost := 0
	for _, each := range costs {
		cost += each
	}
	// Each request needs a connection too, and as many again are left for other clients.
	c.requests = max(min(limits.Requests, usable/(cost+len(costs)+1)), 1)
	c.connections = max(min(limits.Connections, usable-cost*c.requests), 1)
	if callbacks && len(costs) > 0 {
		// A running request cannot be cut, so these must not fill the listener.
		c.requests = max(min(c.requests, c.connections*7/8/len(costs)), 1)
	}
	return c
}

// capacity follows the present limit on descriptors, at the price of a system call.
func (s *server) capacity() capacity {
	var costs []int
	callbacks := false
	for _, route := range s.public {
		if route.descriptors > 0 {
			costs = append(costs, route.descriptors)
		}
		callbacks = callbacks || route.prefix == callbacksPath
	}
	c := fit(s.cfg.Limits, descriptors.Limit(), costs, callbacks)
	s.requestLimit.Store(int64(c.requests))
	return c
}

func (s *server) connectionLimit(side side) int {
	if side == adminSide {
		return s.capacity().adminConnections
	}
	return s.capacity().connections
}

func (s *server) warnOfLowCapacity() {
	if c := s.capacity(); c.connections < s.cfg.Limits.Connections || c.requests < s.cfg.Limits.Requests {
		s.log.Warn("limits are lowered to leave descriptors for the store and connections for notices; raise ulimit -n or limits.connections",
			"descriptors", descriptors.Limit(), "connections", c.connections, "requests", c.requests)
	}
}

func (s *server) descriptorsAt(prefix string) int {
	switch {
	case prefix == callbacksPath:
		return 0
	case prefix != s.cfg.Uploads.Path:
		return gatewayDescriptors
	case s.cfg.Blob == "":
		return diskDescriptors
	}
	return s3Descriptors
}

// streams is the tenant of all WebSockets and event streams. They last as long
// as their clients like, so they must leave places for other requests.
const streams = "\x00streams"

// admit runs a request only in one of the pool's places.
func admit(pool *admission.Pool, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		release, ok := pool.Admit(r.Context())
		if !ok {
			refuseAsFull(w, r)
			return
		}
		defer release()
		next.ServeHTTP(w, r)
	})
}

func shareAmongStreams(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		isStream := r.Header["Upgrade"] != nil || strings.Contains(r.Header.Get("Accept"), "text/event-stream")
		if isStream && admission.Assign(r.Context(), streams) != nil {
			refuseAsFull(w, r)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func refuseAsFull(w http.ResponseWriter, r *http.Request) {
	if r.ProtoMajor == 1 {
		// Otherwise net/http reads the body before it replies, however slowly that comes.
		w.Header().Set("Connection", "close")
	}
	refusal := *admission.ErrFull
	if asksForUploadOffset(r) {
		refusal.Status = http.StatusLocked // After a 5xx, tus-js-client starts again from zero.
	}
	refusal.Write(w)
}

func asksForUploadOffset(r *http.Request) bool {
	return r.Method == http.MethodHead && (r.Header.Get("Tus-Resumable") != "" || r.Header.Get("Upload-Draft-Interop-Version") != "")
}

// cutStalledBodies fails a request whose body stops arriving for limits.stall. It
// is for handlers that set no read deadline of their own.
func (s *server) cutStalledBodies(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.ContentLength != 0 {
			r.Body = admission.Watch(w, r, s.cfg.Limits.Stall.Duration)
		}
		next.ServeHTTP(w, r)
	})
}
