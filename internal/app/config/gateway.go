package config

import (
	"fmt"
	"reflect"

	"github.com/onceward/onceward/idem/idemhttp"
)

// Gateway is the [gateway] section.
type Gateway struct {
	TrustedProxies []Network `toml:"trusted_proxies"`
	ScopeHeader    string    `toml:"scope_header"`
	AuthorizeURL   string    `toml:"authorize_url"`
	// CORSOrigins is nil for the default, since an empty list means no origin.
	CORSOrigins       []string `toml:"cors_origins"`
	KeyVersion        int      `toml:"key_version" check:"positive"`
	SameScopesVersion int      `toml:"same_scopes_version"`
	// Wait is nil for the default, since zero means not to wait.
	Wait           *Duration `toml:"wait"`
	Cache          *Duration `toml:"cache"`
	Settle         Duration  `toml:"settle" check:"positive"`
	MaxSpool       Size      `toml:"max_spool" check:"positive"`
	MaxReplyMemory Size      `toml:"max_reply_memory" check:"positive"`
	SpoolDir       Path      `toml:"spool_dir"`

	GatewayRules
	Routes []GatewayRoute `toml:"routes"`
}

// GatewayRules are the settings that a route inherits and may replace. A list is
// inherited if it is nil, so an empty one turns it off.
type GatewayRules struct {
	Upstream string `toml:"upstream"`
	// PreserveHost is by default true for an http upstream and false for https.
	PreserveHost   *bool    `toml:"preserve_host"`
	ExpectContinue *bool    `toml:"expect_continue"`
	Methods        []string `toml:"methods"`
	RequireKey     *bool    `toml:"require_key"`
	AllowUnscoped  *bool    `toml:"allow_unscoped"`
	CallerHeaders  []string `toml:"caller_headers"`
	CallerCookies  []string `toml:"caller_cookies"`
	IgnoreHeaders  []string `toml:"ignore_headers"`
	KeyFields      []string `toml:"key_fields"`
	IgnoreFields   []string `toml:"ignore_fields"`
	NotAppliedOn   []int    `toml:"not_applied_on"`
	// NotAppliedWhen is as TOML gives it: see replyValues.
	NotAppliedWhen map[string]any `toml:"not_applied_when"`
	Retention      Duration       `toml:"retention" check:"positive"`
	Timeout        Duration       `toml:"timeout" check:"positive"`
	MaxBody        Size           `toml:"max_body" check:"positive"`
	MaxReply       Size           `toml:"max_reply" check:"positive"`
	OnUnknown      string         `toml:"on_unknown"`
	ReconcileURL   string         `toml:"reconcile_url"`
	ReconcileToken string         `toml:"reconcile_token"`
}

// GatewayRoute is one [[gateway.routes]] section.
type GatewayRoute struct {
	Path string `toml:"path"`
	GatewayRules
}

// Values of GatewayRules.OnUnknown. A reconcile URL alone implies the last.
const (
	onUnknownHold      = "hold"
	onUnknownRerun     = "rerun"
	onUnknownReconcile = "reconcile"
)

// Enabled reports whether there is any upstream.
func (g *Gateway) Enabled() bool { return g.Upstream != "" || len(g.Routes) > 0 }

// AllRoutes returns each route with what it inherits filled in, and then the
// section's own rules as the route "/", if it has an upstream. Only a route that reconciles has a URL.
func (g *Gateway) AllRoutes() []GatewayRoute {
	var routes []GatewayRoute
	for _, r := range g.Routes {
		routes = append(routes, GatewayRoute{r.Path, r.inherit(g.GatewayRules)})
	}
	if g.Upstream == "" {
		return routes
	}
	return append(routes, GatewayRoute{"/", g.GatewayRules})
}

// inherit fills in what r leaves out.
func (r GatewayRules) inherit(from GatewayRules) GatewayRules {
	// A route that has its own way with unknown keys takes no part of the section's.
	if r.ReconcileURL != "" {
		from.OnUnknown = ""
	} else if r.OnUnknown != "" && r.OnUnknown != onUnknownReconcile {
		from.ReconcileURL = ""
	}
	for field, own := range reflect.ValueOf(&r).Elem().Fields() {
		if own.IsZero() {
			own.Set(reflect.ValueOf(from).FieldByIndex(field.Index))
		}
	}
	return r
}

// Middleware returns the options for one of AllRoutes, less the scope.
func (g *Gateway) Middleware(r GatewayRoute) idemhttp.Options {
	notAppliedWhen, _ := replyValues(r.NotAppliedWhen) // Load has checked them.
	return idemhttp.Options{
		Methods: r.Methods, RequireKey: r.RequireKey != nil && *r.RequireKey, AllowUnscoped: r.AllowUnscoped != nil && *r.AllowUnscoped,
		CallerHeaders: r.CallerHeaders, CallerCookies: r.CallerCookies, IgnoreHeaders: r.IgnoreHeaders,
		KeyFields: r.KeyFields, IgnoreFields: r.IgnoreFields, NotAppliedOn: r.NotAppliedOn, NotAppliedWhen: notAppliedWhen,
		Retention: r.Retention.Duration, Timeout: r.Timeout.Duration, Rerun: r.OnUnknown == onUnknownRerun,
		MaxBody: r.MaxBody.Bytes, MaxSpool: g.MaxSpool.Bytes, SpoolDir: string(g.SpoolDir),
		MaxReply: int(r.MaxReply.Bytes), MaxReplyMemory: g.MaxReplyMemory.Bytes,
	}
}

// replyValues turns a TOML table into each field's values as text. TOML reads the
// name error.code as a table within the table, so those are joined up again.
func replyValues(table map[string]any) (map[string][]string, error) {
	fields := map[string][]string{}
	for name, given := range table {
		if nested, ok := given.(map[string]any); ok {
			inner, err := replyValues(nested)
			if err != nil {
				return nil, err
			}
			for innerName, values := range inner {
				fields[name+"."+innerName] = values
			}
			continue
		}
		list, ok := given.([]any)
		if !ok {
			list = []any{given}
		}
		if len(list) == 0 {
			return nil, fmt.Errorf("the field %q has no values", name)
		}
		for _, value := range list {
			switch value.(type) {
			case string, int64, bool:
				fields[name] = append(fields[name], fmt.Sprint(value))
			default:
				return nil, fmt.Errorf("each value of the field %q must be text, a whole number, true or false", name)
			}
		}
	}
	return fields, nil
}
