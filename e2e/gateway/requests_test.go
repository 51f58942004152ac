package gateway_test

import (
	"compress/gzip"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

// These share one process with default settings, each under keys of its own.
func TestDefaultGateway(t *testing.T) {
	t.Parallel()
	shared := newApp(t)
	server := harness.Serve(t, harness.Options{Args: []string{"--upstream", shared.url}})
	for name, test := range map[string]func(*app, node){
		"another request is refused":               anotherRequestIsRefused,
		"other credentials are refused":            otherCredentialsAreRefused,
		"cookies are not replayed":                 cookiesAreNotReplayed,
		"only proof frees the key":                 onlyProofFreesTheKey,
		"every unsafe method is guarded":           everyUnsafeMethodIsGuarded,
		"a CDN's trace header may change":          cdnTraceHeaderMayChange,
		"a redirect to https frees the key":        redirectToHTTPSFreesTheKey,
		"a large reply is recorded and not kept":   largeReplyIsRecordedAndNotKept,
		"a dropped connection is not resent":       droppedConnectionIsNotResent,
		"a rewritten body is a repeat":             rewrittenBodyIsARepeat,
		"requests with no key both run":            requestsWithNoKeyBothRun,
		"a retry gets an encoding that it accepts": retryGetsAnEncodingThatItAccepts,
	} {
		t.Run(name, func(sub *testing.T) {
			shared.t = sub
			test(shared, node{server, sub})
		})
	}
}

func anotherRequestIsRefused(a *app, n node) {
	n.post("/orders?a=1", "mismatch", "{}").ranOnce()
	for range 2 { // From the store, and then from the cache.
		patch, elsewhere := n.request("/orders?a=1", "mismatch", "{}"), n.request("/orders?a=1", "mismatch", "{}")
		patch.Method, elsewhere.Host = http.MethodPatch, "other.example"
		for _, r := range []*http.Request{
			patch, elsewhere,
			n.request("/orders?a=1", "mismatch", "[]"), n.request("/orders?a=2", "mismatch", "{}"), n.request("/refunds?a=1", "mismatch", "{}"),
		} {
			n.send(r).is(http.StatusUnprocessableEntity, "request-mismatch")
		}
		n.post("/orders?a=1", "mismatch", "{}").replayed()
	}
	a.wantEffects("mismatch", 1)
}

func otherCredentialsAreRefused(a *app, n node) {
	for _, name := range []string{"Authorization", "Cookie", "X-Auth-Token", "X-API-Key", "X-User-Id", "X-Sid", "X-Device-Id"} {
		n.post("/", name, "{}", name, "alice").ranOnce()
		n.post("/", name, "{}", name, "bob").is(http.StatusUnprocessableEntity, "caller-mismatch")
		n.post("/", name, "{}").is(http.StatusUnprocessableEntity, "caller-mismatch")
		n.post("/", name, "{}", name, "alice").replayed()
		a.wantEffects(name, 1)
	}
}

func cookiesAreNotReplayed(a *app, n node) {
	a.HandleFunc("/login", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "session=1")
		a.created(w, r)
	})
	n.post("/login", "cookie", "{}").ranOnce().has("Set-Cookie", "session=1")
	n.post("/login", "cookie", "{}").replayed().has("Set-Cookie", "")
}

func onlyProofFreesTheKey(a *app, n node) {
	a.HandleFunc("/status/{code}", func(w http.ResponseWriter, r *http.Request) {
		for name, values := range r.URL.Query() {
			w.Header()[name] = values
		}
		w.WriteHeader(must(strconv.Atoi(r.PathValue("code"))))
	})
	for target, effects := range map[string]int{
		"500": 1, "503": 1, "400": 1, "403": 1, "429": 1, "503?Retry-After=1": 1, "401?Idempotency-Outcome=applied": 1,
		"401": 2, "421": 2, "425": 2, "500?Idempotency-Outcome=not-applied": 2, "502?Idempotency-Outcome=not-applied": 2,
	} {
		for range 2 {
			n.post("/status/"+target, target, "{}").is(must(strconv.Atoi(target[:3])), "")
		}
		a.wantEffects(target, effects)
	}
}

func everyUnsafeMethodIsGuarded(a *app, n node) {
	for _, method := range []string{http.MethodPut, http.MethodDelete, "MKCOL"} {
		for range 3 {
			r := n.request("/", method, "")
			r.Method = method
			n.send(r).is(http.StatusCreated, "effect 1")
		}
		a.wantEffects(method, 1)
	}
}

func cdnTraceHeaderMayChange(_ *app, n node) {
	n.post("/", "cdn", "{}", "X-NWS-LOG-UUID", "1", "EO-LOG-UUID", "1").ranOnce()
	n.post("/", "cdn", "{}", "X-NWS-LOG-UUID", "2", "EO-LOG-UUID", "2").replayed()
}

func redirectToHTTPSFreesTheKey(a *app, n node) {
	a.HandleFunc("/secure", func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Forwarded-Scheme") != "https" {
			http.Redirect(w, r, "https://"+r.Host+r.RequestURI, http.StatusTemporaryRedirect)
			return
		}
		a.created(w, r)
	})
	n.post("/secure", "https", "{}").is(http.StatusTemporaryRedirect, "").has("Location", "https://shop.example/secure")
	n.post("/secure", "https", "{}", "X-Forwarded-Scheme", "https").is(http.StatusCreated, "")

	a.Handle("/moved", http.RedirectHandler("/receipt", http.StatusTemporaryRedirect))
	n.post("/moved", "moved", "{}").is(http.StatusTemporaryRedirect, "")
	n.post("/moved", "moved", "{}").is(http.StatusTemporaryRedirect, "").has("Idempotent-Replayed", "true")
}

func largeReplyIsRecordedAndNotKept(a *app, n node) {
	report := strings.Repeat("x", 2<<20)
	a.HandleFunc("/report", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, report) })
	n.post("/report", "large", "{}").is(http.StatusOK, report)
	n.post("/report", "large", "{}").is(http.StatusConflict, `"original_status":200`)
	a.wantEffects("large", 1)
}

func droppedConnectionIsNotResent(a *app, n node) {
	a.HandleFunc("/crash", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	for _, body := range []string{"", "{}"} {
		key := "dropped" + body
		n.post("/", "warm"+body, "{}").ranOnce()
		n.post("/crash", key, body).is(http.StatusBadGateway, "outcome-unknown")
		n.post("/crash", key, body).is(http.StatusConflict, "outcome-unknown")
		a.wantEffects(key, 1)
	}
}

func rewrittenBodyIsARepeat(_ *app, n node) {
	n.post("/", "json", `{"a":1,"id":9007199254740993}`).ranOnce()
	n.post("/", "json", `{ "id": 9007199254740993, "a": 1 }`).replayed()
	n.post("/", "json", `{"a":1,"id":9007199254740992}`).is(http.StatusUnprocessableEntity, "request-mismatch")

	form := func(boundary string) reply {
		body := fmt.Sprintf("--%s\r\nContent-Disposition: form-data; name=a\r\n\r\n%s\r\n--%[1]s--\r\n", boundary, strings.Repeat("x", 1<<20))
		return n.post("/", "form", body, "Content-Type", "multipart/form-data; boundary="+boundary)
	}
	form("one").ranOnce()
	form("another").replayed()
}

func requestsWithNoKeyBothRun(_ *app, n node) {
	n.post("/", "", "{}").ranOnce()
	n.post("/", "", "{}").is(http.StatusCreated, "effect 2")
}

func retryGetsAnEncodingThatItAccepts(a *app, n node) {
	a.HandleFunc("/zipped", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		w.WriteHeader(http.StatusCreated)
		compressed := gzip.NewWriter(w)
		defer compressed.Close()
		fmt.Fprint(compressed, strings.Repeat("effect 1", 100))
	})
	n.post("/zipped", "gzip", "{}", "Accept-Encoding", "gzip, br").has("Content-Encoding", "gzip")
	n.post("/zipped", "gzip", "{}").replayed().has("Content-Encoding", "").is(http.StatusCreated, strings.Repeat("effect 1", 100))
}

func TestScopesAndRoutesFromTheFile(t *testing.T) {
	t.Parallel()
	a := newApp(t)
	crashOnce := func(w http.ResponseWriter, r *http.Request) {
		if a.count(r.Header.Get("Idempotency-Key")) == 1 {
			panic(http.ErrAbortHandler)
		}
		a.created(w, r)
	}
	a.HandleFunc("/pay", crashOnce)
	a.HandleFunc("/users/7/avatar", crashOnce)
	a.HandleFunc("/reconcile", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"outcome": "applied", "status": 201, "body": "effect 1"}`)
	})
	n := node{harness.Serve(t, harness.Options{Config: fmt.Sprintf(`
[gateway]
upstream     = %q
scope_header = "X-User-Id"

[[gateway.routes]]
path          = "/pay"
require_key   = true
reconcile_url = "%[1]s/reconcile"

[[gateway.routes]]
path       = "/users/*/avatar"
on_unknown = "rerun"

[[gateway.routes]]
path      = "/brief"
retention = "1ms"
`, a.url)}), t}

	n.post("/", "k", "{}", "X-User-Id", "alice", "Authorization", "old").ranOnce()
	n.post("/", "k", "{}", "X-User-Id", "bob").is(http.StatusCreated, "effect 2")
	n.post("/", "k", "{}", "X-User-Id", "alice", "Authorization", "new").replayed()
	n.post("/", "k", "{}").is(http.StatusBadRequest, "scope-missing")

	n.post("/pay", "", "{}").is(http.StatusBadRequest, "key-missing")
	n.post("/pay", "pay", "{}", "X-User-Id", "alice").is(http.StatusBadGateway, "outcome-unknown")
	n.post("/pay", "pay", "{}", "X-User-Id", "alice").replayed()
	a.wantEffects("pay", 1)

	n.post("/users/7/avatar", "avatar", "{}", "X-User-Id", "alice").is(http.StatusBadGateway, "outcome-unknown")
	n.post("/users/7/avatar", "avatar", "{}", "X-User-Id", "alice").is(http.StatusCreated, "effect 2")

	testenv.Eventually(t, func() error {
		n.post("/brief", "brief", "{}", "X-User-Id", "alice")
		if a.count("brief") < 2 {
			return errors.New("the key is still retained")
		}
		return nil
	})
}
