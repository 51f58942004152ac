// Package suite_test holds the tests of package idemhttp, which run on every store.
// They are apart from it because "go mod tidy" reads the tests of each package that
// a program imports, and would put every driver in its go.sum.
package suite_test

import (
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"go.uber.org/goleak"

	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/idem/idemhttp"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/internal/testkit/teststore"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memstore"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var quiet = slog.New(slog.DiscardHandler)

// A service is a handler that counts its effects, on a store.
type service struct {
	t       *testing.T
	store   *store.Store
	effects atomic.Int64
	// then is what the handler does after its effect. By default it answers 201
	// with the effect's number.
	then http.HandlerFunc
}

func newService(t *testing.T) *service { return &service{t: t, store: teststore.Open(t)} }

// inBubble runs a test on a fake clock.
func inBubble(t *testing.T, test func(*testing.T, *service)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		st := memstore.New()
		t.Cleanup(func() { st.Close() })
		test(t, &service{t: t, store: st})
	})
}

func (s *service) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	number := s.effects.Add(1)
	if s.then != nil {
		s.then(w, r)
		return
	}
	w.WriteHeader(http.StatusCreated)
	fmt.Fprint(w, number)
}

func (s *service) wantEffects(want int64) {
	s.t.Helper()
	if got := s.effects.Load(); got != want {
		s.t.Fatalf("%d effects, want %d", got, want)
	}
}

// A node is one process that runs the service behind the middleware.
type node struct {
	http.Handler
	t      *testing.T
	engine *idem.Engine
	// cutOff fails the node's calls to the store.
	cutOff atomic.Bool
}

func (s *service) node(options idemhttp.Options) *node {
	n := &node{t: s.t}
	n.engine = idem.New(testfault.Store(s.store, func(testfault.Call) testfault.Fault {
		if n.cutOff.Load() {
			return testfault.LoseRequest
		}
		return testfault.None
	}), idem.Options{Logger: quiet})
	s.t.Cleanup(func() { _ = n.engine.Shutdown(s.t.Context()) })
	n.Handler = idemhttp.Middleware(n.engine, options)(s)
	return n
}

// post returns a JSON request with the key "k", and then the given header pairs.
func post(body string, header ...string) *http.Request {
	r := httptest.NewRequest(http.MethodPost, "/orders?a=1", strings.NewReader(body))
	r.Header.Set("Idempotency-Key", "k")
	r.Header.Set("Content-Type", "application/json")
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
		if header[i+1] == "" {
			r.Header.Del(header[i])
		}
	}
	return r
}

type reply struct {
	t      *testing.T
	status int
	header http.Header
	body   string
}

func (n *node) send(r *http.Request) reply {
	w := httptest.NewRecorder()
	n.ServeHTTP(w, r)
	return read(n.t, w.Result())
}

func read(t *testing.T, response *http.Response) reply {
	t.Helper()
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Error(err)
	}
	return reply{t, response.StatusCode, response.Header, string(body)}
}

// listen serves the node over TCP, and returns a function that sends to it.
func (n *node) listen() func(*http.Request) (*http.Response, error) {
	server := httptest.NewServer(n)
	n.t.Cleanup(server.Close)
	return func(r *http.Request) (*http.Response, error) {
		r.RequestURI, r.URL.Scheme, r.URL.Host = "", "http", server.Listener.Addr().String()
		return server.Client().Do(r)
	}
}

func (r reply) is(status int, body string, replayed bool) reply {
	r.t.Helper()
	if r.status != status || r.body != body || (r.header.Get("Idempotent-Replayed") == "true") != replayed {
		r.t.Fatalf("got %d %.200q %v; want %d %.200q, replayed %t", r.status, r.body, r.header, status, body, replayed)
	}
	return r
}

func (r reply) ran(body string) reply      { r.t.Helper(); return r.is(http.StatusCreated, body, false) }
func (r reply) replayed(body string) reply { r.t.Helper(); return r.is(http.StatusCreated, body, true) }

func (r reply) refused(status int, code wire.Code) (problem wire.Problem) {
	r.t.Helper()
	err := json.Unmarshal([]byte(r.body), &problem)
	if err != nil || r.status != status || problem.Code != code || r.header.Get("Content-Type") != wire.ProblemType {
		r.t.Fatalf("got %d %.200q; want %d %s", r.status, r.body, status, code)
	}
	return problem
}

func (r reply) has(name, value string) reply {
	r.t.Helper()
	if got := strings.Join(r.header.Values(name), ", "); got != value {
		r.t.Fatalf("%s is %q, want %q", name, got, value)
	}
	return r
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// scopeFrom returns a Scope that trusts the named header.
func scopeFrom(name string) func(*http.Request) string {
	return func(r *http.Request) string { return r.Header.Get(name) }
}
