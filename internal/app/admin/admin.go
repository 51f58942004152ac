package admin

import (
	"context"
	_ "embed"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/alerts"
	"github.com/onceward/onceward/internal/app/telemetry"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/paymentcheck"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/upload"
)

// Options are the parts of a server that the API shows. All are required.
type Options struct {
	Token   string
	Logger  *slog.Logger
	Store   *store.Store
	Events  *event.Queue
	Keys    *idem.Engine
	Inbox   *inbox.Inbox
	Checks  *paymentcheck.Checker
	Uploads *upload.Service
	// Alerts may be nil until the API serves, since it reads [API.Attention] in turn.
	Alerts *alerts.Monitor
	// Files takes uploads at [FilesPath] for [ConsoleTenant]. It may be nil.
	Files http.Handler
	// Node describes this server as it is now.
	Node func() adminapi.Node
	// Totals reads this node's counters.
	Totals func() telemetry.Totals
	// Reload makes this node read its configuration again.
	Reload func(context.Context) (adminapi.Reloaded, error)
}

// An API is the handlers of the admin listener that need a token.
type API struct {
	Options
	gate     atomic.Pointer[gate]
	activity activity
	// unsavedSignOuts has the ids of the sessions that were signed out, until the store has them too.
	unsavedSignOuts sync.Map
	// These keep refused calls from flooding the log.
	wrongTokens, forbidden rate.Sometimes
}

// New returns an API. Its charts have history only while [API.Run] runs.
func New(options Options) *API {
	a := &API{Options: options, wrongTokens: rate.Sometimes{Interval: 10 * time.Second}, forbidden: rate.Sometimes{Interval: time.Second}}
	a.SetTokens(options.Token, nil)
	return a
}

type route struct {
	// The path ends with the query parameters that the route takes, as in "keys?state&limit".
	method, path string
	access       access
	handler      http.Handler
}

func (a *API) routes() []route {
	const get, post = http.MethodGet, http.MethodPost
	return []route{
		{get, "session", viewer, answer(a, showSession)},
		{get, "overview?brief", viewer, answer(a, a.overview)},
		{get, "activity?minutes", viewer, answer(a, a.showActivity)},
		{get, "search?q&scope", viewer, answer(a, a.search)},
		{get, "story?number", viewer, answer(a, a.showStories)},
		{get, "sources?q&cursor&limit", viewer, answer(a, a.listSources)},
		{get, "events?cursor&limit&" + selection, viewer, answer(a, a.listEvents)},
		{get, "events/totals?quick&" + selection, viewer, answer(a, a.showTotals)},
		{get, "events/export?" + selection, viewer, http.HandlerFunc(a.exportEvents)},
		{get, "events/{id}", viewer, answer(a, a.showEvent)},
		{post, "events/redeliver", operator, answer(a, a.redeliverMany)},
		{post, "events/dismiss", operator, answer(a, a.dismissMany)},
		{post, "events/{id}/redeliver", operator, answer(a, a.redeliver)},
		{post, "events/{id}/settle", operator, answer(a, a.settle)},
		{get, "refusals?source&cursor&limit", viewer, answer(a, a.listRefusals)},
		{get, "expected?state&source&order&overdue&cursor&limit", viewerOrApp, answer(a, a.listExpected)},
		{post, "expected", operatorOrApp, answer(a, a.expect)},
		{get, "expected/{id}", viewerOrApp, answer(a, a.showExpected)},
		{post, "expected/{id}/cancel", operatorOrApp, answer(a, a.cancelExpected)},
		{get, "statements?source&from&until&cursor&limit", viewer, answer(a, a.listStatements)},
		{post, "statements?source&limit", operator, answer(a, a.checkStatement)},
		{post, "statements/fetch?limit", operator, answer(a, a.fetchStatement)},
		{get, "statements/awaited?source&cursor&limit", viewer, answer(a, a.listAwaited)},
		{post, "statements/awaited/{id}/cancel", operator, answer(a, a.cancelAwaited)},
		{get, "statements/{id}?limit", viewer, answer(a, a.showStatement)},
		{post, "statements/{id}/explain", operator, answer(a, a.explainStatement)},
		{get, "differences?cursor&limit&" + differenceSelection, viewer, answer(a, a.listDifferences)},
		{get, "differences/export?zone&" + differenceSelection, viewer, http.HandlerFunc(a.exportDifferences)},
		{get, "differences/{id}", viewer, answer(a, a.showDifference)},
		{post, "differences/{id}/explain", operator, answer(a, a.explainDifference)},
		{get, "keys?state&cursor&limit", viewer, answer(a, a.listKeys)},
		{get, "keys/{id}", viewer, answer(a, a.showKey)},
		{post, "keys/{id}/release", operator, answer(a, a.release)},
		{post, "keys/{id}/resolve", operator, answer(a, a.resolve)},
		{get, "uploads?state&tenant&cursor&limit", viewerOrApp, answer(a, a.listUploads)},
		{get, "uploads/{id}", viewerOrApp, answer(a, a.showUpload)},
		{post, "uploads/{id}/cancel", operatorOrApp, answer(a, a.cancelUpload)},
		{get, "tenants/{tenant}/files?cursor&limit", viewerOrApp, answer(a, a.listFiles)},
		{get, "tenants/{tenant}/files/{id}", operatorOrApp, http.HandlerFunc(a.readFile)},
		{http.MethodDelete, "tenants/{tenant}/files/{id}", operatorOrApp, answer(a, a.deleteFile)},
		{post, "alerts/test", operator, answer(a, a.testAlerts)},
		{post, "reload", adminOnly, answer(a, a.reload)},
		{get, "backup", adminOnly, http.HandlerFunc(a.backUp)},
		{get, "openapi.yaml", viewer, http.HandlerFunc(serveOpenAPI)},
	}
}

// Register adds the API and /debug/pprof/ to mux.
func (a *API) Register(mux *http.ServeMux) {
	guarded := http.NewServeMux()
	for _, route := range a.routes() {
		path, parameters, _ := strings.Cut(route.path, "?")
		guarded.Handle(route.method+" "+adminapi.Prefix+path, a.restrict(route.access, a.taking(parameters, route.handler)))
	}
	guarded.Handle(FilesPath, a.restrict(operatorOrApp, a.taking("", http.HandlerFunc(a.takeFiles))))
	guarded.Handle(adminapi.Prefix, noRoute(guarded))

	api := http.NewServeMux()
	api.Handle("POST "+adminapi.Prefix+"session", a.taking("", http.HandlerFunc(a.signIn)))
	api.Handle("DELETE "+adminapi.Prefix+"session", a.taking("", http.HandlerFunc(a.signOut)))
	api.Handle(adminapi.Prefix, a.authenticate(hasProof, guarded))

	mux.Handle(adminapi.Prefix, ownOriginOnly(api))
	mux.Handle("/debug/pprof/", a.authenticate(isOwnVisit, a.restrict(adminOnly, profiles())))
}

var crossOrigin = &wire.Problem{Status: http.StatusForbidden, Code: codeCrossOrigin, Detail: "a page from another origin may not call the admin API"}

// ownOriginOnly keeps other sites' pages from calling next, and browsers and
// proxies from keeping or running what it returns.
func ownOriginOnly(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Cache-Control", "no-store")
		header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
		header.Set("Cross-Origin-Resource-Policy", "same-origin")
		header.Set("X-Content-Type-Options", "nosniff")
		if protection.Check(r) != nil {
			crossOrigin.Write(w)
			return
		}
		next.ServeHTTP(w, r)
	})
}

//go:embed openapi.yaml
var openAPI []byte

func serveOpenAPI(w http.ResponseWriter, _ *http.Request) {
	w.Header().Set("Content-Type", "application/yaml")
	w.Write(openAPI)
}
