package admin

import (
	"bytes"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/store/memstore"
)

func namedToken(name string, role adminapi.Role, secret string) Token {
	return Token{Actor: adminapi.Actor{Name: name, Role: role}, Secret: secret}
}

// withRoles returns an API in which each role's name is also its token.
func withRoles(t *testing.T, options Options) (*API, *http.ServeMux) {
	options.Token = "admin"
	if options.Store == nil {
		options.Store = memstore.New()
		t.Cleanup(func() { options.Store.Close() })
	}
	api, mux := New(options), http.NewServeMux()
	api.SetTokens("admin", []Token{
		namedToken("support", adminapi.RoleViewer, "viewer"), namedToken("ops", adminapi.RoleOperator, "operator"), namedToken("shop", adminapi.RoleApp, "app"),
	})
	api.Register(mux)
	return api, mux
}

func callWith(mux *http.ServeMux, method, path, body string, header http.Header) *httptest.ResponseRecorder {
	request, reply := httptest.NewRequest(method, "https://ops.example"+path, strings.NewReader(body)), httptest.NewRecorder()
	request.Header = header
	mux.ServeHTTP(reply, request)
	return reply
}

func bearerOf(token string) http.Header { return http.Header{"Authorization": {"Bearer " + token}} }

// openSession returns the headers that the console then sends.
func openSession(t *testing.T, mux *http.ServeMux, token string) (http.Header, adminapi.Session) {
	t.Helper()
	reply := callWith(mux, http.MethodPost, adminapi.Prefix+"session", `{"token":"`+token+`"}`, http.Header{})
	var session adminapi.Session
	if err := json.Unmarshal(reply.Body.Bytes(), &session); err != nil || reply.Code != http.StatusOK {
		t.Fatalf("signing in gave %d %s", reply.Code, reply.Body)
	}
	cookie := reply.Result().Cookies()[0]
	if !cookie.Secure {
		t.Error("a cookie set over TLS is not Secure")
	}
	return http.Header{"Cookie": {cookie.Name + "=" + cookie.Value}, proofHeader: {session.Proof}}, session
}

func TestNoRouteGivesARoleMoreThanItsDue(t *testing.T) {
	api, mux := withRoles(t, Options{Logger: quiet})
	routes := append(api.routes(), route{method: http.MethodPost, path: strings.TrimPrefix(FilesPath, adminapi.Prefix), access: operatorOrApp})
	for _, route := range routes {
		path, _, _ := strings.Cut(route.path, "?")
		area, _, _ := strings.Cut(path, "/")
		due := map[adminapi.Role]bool{
			adminapi.RoleViewer:   route.method == http.MethodGet && area != "backup",
			adminapi.RoleOperator: area != "backup" && area != "reload",
			adminapi.RoleApp:      slices.Contains([]string{"expected", "uploads", "files", "tenants"}, area),
		}
		for role, isDue := range due {
			if isDue && route.access.allows(role) {
				continue
			}
			if route.access.allows(role) {
				t.Fatalf("%s may %s %s", role, route.method, route.path)
			}
			if reply := callWith(mux, route.method, adminapi.Prefix+route.path, "", bearerOf(string(role))); reply.Code != http.StatusForbidden {
				t.Errorf("%s %s by %s gave %d", route.method, route.path, role, reply.Code)
			}
		}
	}
}

func TestProfilesNeedTheAdminTokenAndTheConsoleIsNotForApplications(t *testing.T) {
	_, mux := withRoles(t, Options{Logger: quiet})
	for token, want := range map[string]int{"admin": http.StatusOK, "operator": http.StatusForbidden, "viewer": http.StatusForbidden} {
		session, _ := openSession(t, mux, token)
		for _, header := range []http.Header{session, bearerOf(token)} {
			if reply := callWith(mux, http.MethodGet, "/debug/pprof/", "", header); reply.Code != want {
				t.Errorf("%s got %d, want %d", token, reply.Code, want)
			}
		}
	}
	if reply := callWith(mux, http.MethodPost, adminapi.Prefix+"session", `{"token":"app"}`, http.Header{}); reply.Code != http.StatusForbidden {
		t.Errorf("an application's sign-in gave %d", reply.Code)
	}

	admins, _ := openSession(t, mux, "admin")
	cookies := callWith(mux, http.MethodPost, adminapi.Prefix+"session", `{"token":"viewer"}`, admins).Result().Cookies()
	if len(cookies) != 2 || cookies[0].MaxAge >= 0 || !strings.HasPrefix(admins.Get("Cookie"), cookies[0].Name+"=") {
		t.Errorf("a viewer who signs in after the admin gets the cookies %v", cookies)
	}
}

func TestASessionEndsWithItsLifeOrAnyChangeOfItsToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		api, mux := withRoles(t, Options{Logger: quiet})
		header, session := openSession(t, mux, "viewer")
		original := namedToken("support", adminapi.RoleViewer, "viewer")
		shown := callWith(mux, http.MethodGet, adminapi.Prefix+"session", "", header).Body.String()
		if session.Actor != original.Actor || shown != `{"name":"support","role":"viewer"}`+"\n" {
			t.Errorf("the session is of %+v, and shown as %s", session.Actor, shown)
		}
		status := func(tokens ...Token) int {
			api.SetTokens("another admin token", tokens)
			return callWith(mux, http.MethodGet, adminapi.Prefix+"openapi.yaml", "", header).Code
		}
		time.Sleep(sessionLife - time.Second)
		if got := status(original); got != http.StatusOK {
			t.Errorf("a live session got %d", got)
		}
		for _, changed := range []Token{
			namedToken("support", adminapi.RoleOperator, "viewer"), namedToken("sales", adminapi.RoleViewer, "viewer"), namedToken("support", adminapi.RoleViewer, "new"),
		} {
			if got := status(changed); got != http.StatusUnauthorized {
				t.Errorf("after a change to %+v, the session got %d", changed, got)
			}
		}
		time.Sleep(time.Second)
		if status(original) != http.StatusUnauthorized {
			t.Error("the session outlived its life")
		}
	})
}

func TestSigningOutEndsACopyOfTheSessionOnEveryNodeEvenAcrossAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		st := memstore.New()
		defer st.Close()
		var down atomic.Bool
		options := Options{Logger: quiet, Store: testfault.Store(st, func(testfault.Call) testfault.Fault {
			if down.Load() {
				return testfault.LoseRequest
			}
			return testfault.None
		})}
		_, here := withRoles(t, options)
		_, there := withRoles(t, options)
		want := func(status int, node *http.ServeMux, method, path string, header http.Header) {
			t.Helper()
			if got := callWith(node, method, path, "", header).Code; got != status {
				t.Errorf("%s %s gave %d, want %d", method, path, got, status)
			}
		}
		const path = adminapi.Prefix + "session"
		first, _ := openSession(t, here, "admin")
		second, _ := openSession(t, here, "admin")

		want(http.StatusOK, there, http.MethodGet, path, first)
		want(http.StatusNoContent, here, http.MethodDelete, path, first)
		want(http.StatusUnauthorized, here, http.MethodGet, path, first)
		want(http.StatusUnauthorized, there, http.MethodGet, path, first)
		want(http.StatusUnauthorized, there, http.MethodGet, "/debug/pprof/", first)
		want(http.StatusOK, there, http.MethodGet, path, second)

		down.Store(true)
		want(http.StatusServiceUnavailable, there, http.MethodGet, path, first)
		want(http.StatusOK, there, http.MethodGet, path, bearerOf("admin"))
		want(http.StatusServiceUnavailable, here, http.MethodDelete, path, second)
		want(http.StatusUnauthorized, here, http.MethodGet, path, second)
		down.Store(false)
		time.Sleep(2 * signOutRetryPause)
		want(http.StatusUnauthorized, there, http.MethodGet, path, second)

		time.Sleep(sessionLife - time.Minute)
		want(http.StatusUnauthorized, there, http.MethodGet, path, first)
	})
}

func TestTheLogSaysWhoActedAndWhoWasForbidden(t *testing.T) {
	st := memstore.New()
	defer st.Close()
	queue, err := event.NewQueue(st, event.Options{})
	if err != nil {
		t.Fatal(err)
	}
	var log bytes.Buffer
	_, mux := withRoles(t, Options{Logger: slog.New(slog.NewTextHandler(&log, nil)), Store: st, Events: queue})
	session, _ := openSession(t, mux, "operator")
	for _, header := range []http.Header{session, bearerOf("admin"), bearerOf("viewer")} {
		callWith(mux, http.MethodPost, adminapi.Prefix+"events/"+event.ID("a")+"/redeliver", "", header)
	}
	for _, want := range []string{
		"action=sign-in by=console actor=ops role=operator", "action=redeliver by=console actor=ops role=operator",
		"action=redeliver by=token actor=admin role=admin", `/redeliver" actor=support role=viewer`,
	} {
		if !strings.Contains(log.String(), want) {
			t.Errorf("the log lacks %q:\n%s", want, &log)
		}
	}
}
