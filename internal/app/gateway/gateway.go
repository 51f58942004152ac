package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/idem/idemhttp"
	"github.com/onceward/onceward/internal/app/advice"
	"github.com/onceward/onceward/internal/wire"
	"github.com/onceward/onceward/store"
)

// Options configures a [Gateway].
type Options struct {
	// Routes are tried from the most specific. A request that matches none gets 404.
	Routes []Route
	// TrustedProxies are the peers whose forwarding headers are believed. If there
	// are any, ScopeHeader too is believed only from them.
	TrustedProxies []netip.Prefix
	// ScopeHeader names the header that gives each user a key space, and
	// AuthorizeURL is asked for one. Set at most one of them.
	ScopeHeader, AuthorizeURL string
	// CORSOrigins may read the gateway's own replies. See [Gateway.WithCORS].
	CORSOrigins []string
	// KeyVersion must be above the store's to change the settings that form keys.
	KeyVersion int
	// SameScopesVersion, if it equals KeyVersion, says of that one change that each
	// caller has the same scope as before.
	SameScopesVersion int
	// Logger is slog.Default() if nil.
	Logger *slog.Logger
}

// A Route is the rules for one path and everything beneath it.
type Route struct {
	// Path may have * for any one segment.
	Path     string
	Upstream *url.URL
	// PreserveHost sends the client's Host header instead of the upstream's.
	PreserveHost bool
	// ExpectContinue holds a keyed body back until the upstream asks for it, and
	// takes it that nothing has run until then.
	ExpectContinue bool
	// Rules go to the middleware. The gateway sets their functions, and Earlier.
	Rules idemhttp.Options
	// ReconcileURL, if set, is asked about an unknown key, with ReconcileToken
	// as a bearer token.
	ReconcileURL, ReconcileToken string
}

// A Gateway is a reverse proxy that sends each keyed request upstream once.
type Gateway struct {
	options Options
	engine  *idem.Engine
	// routes are in the order of keying.Routes, most specific first.
	routes  []*route
	keying  keying
	history *keyHistory
	advice  *advice.Journal
	// transport passes bodies on at once, and continueTransport when the upstream asks.
	transport, continueTransport *http.Transport
	stopping                     context.Context
	stopStreams                  context.CancelFunc
}

type route struct {
	Route
	proxy *proxy
	// handlers holds the middleware for each set of earlier routes that has
	// covered a path of this route.
	handlers sync.Map
}

// New returns a gateway whose engine keeps its keys in st. It fails with a
// [KeyChangeError] if those were formed under other settings. Call [Gateway.Run]
// while it serves, and Close after its last request.
func New(ctx context.Context, st *store.Store, engine *idem.Engine, options Options) (*Gateway, error) {
	options.Logger = cmp.Or(options.Logger, slog.Default())
	options.Routes = sorted(options.Routes)
	g := &Gateway{
		options: options, engine: engine, keying: keyingOf(options), advice: advice.NewJournal(st, options.Logger),
		transport: newTransport(0), continueTransport: newTransport(continueTimeout),
	}
	g.stopping, g.stopStreams = context.WithCancel(context.WithoutCancel(ctx))
	err := g.addRoutes()
	if err == nil {
		g.history, err = adoptKeying(ctx, st, engine, options)
	}
	if err != nil {
		g.Close()
		return nil, err
	}
	return g, nil
}

func sorted(routes []Route) []Route {
	return slices.SortedStableFunc(slices.Values(routes), func(a, b Route) int {
		return bySpecificity(patternOf(a.Path), patternOf(b.Path))
	})
}

func (g *Gateway) addRoutes() error {
	for _, r := range g.options.Routes {
		err := g.setScope(&r.Rules, g.keying.Scope)
		r.Rules.Advise = g.advice.Add
		if r.ReconcileURL != "" {
			r.Rules.Reconcile = (&reconciler{r.ReconcileURL, r.ReconcileToken, r.Rules.Scope, g.transport}).ask
		}
		if err := errors.Join(err, r.Rules.Validate()); err != nil {
			return fmt.Errorf("route %s: %w", r.Path, err)
		}
		g.routes = append(g.routes, &route{Route: r, proxy: newProxy(g, r)})
	}
	return nil
}

// Run does the gateway's background work until ctx ends.
func (g *Gateway) Run(ctx context.Context) error {
	var retiring sync.WaitGroup
	defer retiring.Wait()
	retiring.Go(func() { g.history.retireEarlier(ctx) })
	return g.advice.Run(ctx)
}

var errNoRoute = &wire.Problem{Status: http.StatusNotFound, Code: wire.CodeNotFound, Detail: "nothing is configured at this path"}

func (g *Gateway) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// Most servers take //pay and /x/../pay for /pay, so those must not slip past
	// its rules. The path is still passed on as it came.
	cleanPath := path.Clean(r.URL.Path)
	i := g.keying.find(cleanPath)
	if i < 0 || g.routes[i].proxy.hides(r.Method, cleanPath) {
		errNoRoute.Write(w)
		return
	}
	g.handler(i, cleanPath).ServeHTTP(unsniffed{w}, r)
}

// handler returns the middleware of the route at index i. It also looks for a
// key in each earlier way that keys were formed at this path.
func (g *Gateway) handler(i int, cleanPath string) http.Handler {
	var identity strings.Builder
	var earlier []keyRules
	for n, then := range g.history.earlier {
		was := then.find(cleanPath)
		if was >= 0 && !then.retired.Load() && then.rules(was).changeTo(g.keying.rules(i)) != "" {
			earlier = append(earlier, then.rules(was))
			fmt.Fprint(&identity, n, ":", was, " ")
		}
	}
	r := g.routes[i]
	handler, ok := r.handlers.Load(identity.String())
	if !ok {
		handler, _ = r.handlers.LoadOrStore(identity.String(), g.guard(r, earlier))
	}
	return handler.(http.Handler)
}

func (g *Gateway) guard(r *route, earlier []keyRules) http.Handler {
	rules := r.Rules
	for _, then := range earlier {
		options := then.options()
		_ = g.setScope(&options, then.scope) // Its URL was checked before it was stored.
		rules.Earlier = append(rules.Earlier, idemhttp.Earlier{Options: options})
	}
	return idemhttp.Middleware(g.engine, rules)(r.proxy)
}

// unsniffed keeps net/http from guessing the type of a reply that has none. It
// would call a user's text HTML, and guess in a replay what it had not at first.
type unsniffed struct{ http.ResponseWriter }

func (w unsniffed) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w unsniffed) WriteHeader(status int) {
	if header := w.Header(); header["Content-Type"] == nil {
		header["Content-Type"] = nil
	}
	w.ResponseWriter.WriteHeader(status)
}

// EndStreams cuts the server-sent event streams that have no key. They would
// otherwise hold up a stop, and their clients reconnect by themselves.
func (g *Gateway) EndStreams() { g.stopStreams() }

// Close ends streams and closes idle connections.
func (g *Gateway) Close() {
	g.stopStreams()
	g.transport.CloseIdleConnections()
	g.continueTransport.CloseIdleConnections()
}
