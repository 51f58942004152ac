package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"path"
	"reflect"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/onceward/onceward/internal/option"
)

const notEmpty = "cannot be empty; leave it out for the default"

func (c *Config) checkGateway() error {
	g := &c.Gateway
	switch {
	case !g.Enabled():
		return c.require(!c.Has("gateway"), "gateway.upstream", "is needed: the URL of the service to make idempotent")
	case g.SameScopesVersion < 0 || g.SameScopesVersion > g.KeyVersion:
		return c.Invalid("gateway.same_scopes_version", "must be the key_version whose change kept each caller's scope")
	// In a route these may be empty, to turn off what it would inherit.
	case c.Has("gateway.caller_headers") && len(g.CallerHeaders) == 0:
		return c.Invalid("gateway.caller_headers", notEmpty)
	case c.Has("gateway.caller_cookies") && len(g.CallerCookies) == 0:
		return c.Invalid("gateway.caller_cookies", notEmpty)
	}
	err := cmp.Or(c.checkGatewayScope(), c.checkGatewayOrigins(), c.checkGatewayRules("gateway", g.GatewayRules), c.checkGatewayRoutes())
	if err != nil || g.Upstream == "" {
		return err
	}
	return c.checkGatewayIdentity("gateway", g.GatewayRules)
}

func (c *Config) checkGatewayScope() error {
	g := &c.Gateway
	switch {
	case c.Has("gateway.scope_header") && !httpguts.ValidHeaderFieldName(g.ScopeHeader):
		return c.Invalid("gateway.scope_header", "%q is not a header name", g.ScopeHeader)
	case strings.EqualFold(g.ScopeHeader, "Authorization") || strings.EqualFold(g.ScopeHeader, "Cookie"):
		return c.Invalid("gateway.scope_header", "must hold a stable identity: a retry with a refreshed %s would run again; use authorize_url", g.ScopeHeader)
	case !c.Has("gateway.authorize_url"):
		return nil
	case g.ScopeHeader != "":
		return c.Invalid("gateway.authorize_url", "and scope_header both name the caller; keep one")
	}
	target, err := c.HTTPURL("gateway.authorize_url", g.AuthorizeURL)
	if err == nil && target.User != nil {
		return c.Invalid("gateway.authorize_url", "may hold no user or password, since it gets the caller's Authorization header")
	}
	return err
}

func (c *Config) checkGatewayOrigins() error {
	for _, origin := range c.Gateway.CORSOrigins {
		parsed, err := url.Parse(origin)
		switch {
		case origin == "*":
		case err != nil || parsed.Host == "" || !strings.EqualFold(origin, parsed.Scheme+"://"+parsed.Host) || strings.Contains(origin, "*"):
			return c.Invalid("gateway.cors_origins", `%q is not "*" or an origin such as "https://app.example.com", with no path or closing slash`, origin)
		case parsed.Scheme+":"+parsed.Port() == "http:80", parsed.Scheme+":"+parsed.Port() == "https:443":
			return c.Invalid("gateway.cors_origins", "%q would never match, since browsers leave out that port", origin)
		}
	}
	return nil
}

// checkGatewayIdentity is given a route's rules with all that they inherit.
func (c *Config) checkGatewayIdentity(section string, r GatewayRules) error {
	const need = "so callers must be told apart: set authorize_url, scope_header, caller_headers or caller_cookies"
	switch {
	case c.Gateway.ScopeHeader != "" || c.Gateway.AuthorizeURL != "" || len(r.CallerHeaders)+len(r.CallerCookies) > 0:
	case len(r.KeyFields) > 0:
		return c.Invalid(section+".key_fields", "makes keys that a stranger can guess, "+need)
	case len(r.IgnoreFields) > 0:
		return c.Invalid(section+".ignore_fields", "may leave a signature uncompared, "+need)
	}
	return nil
}

func (c *Config) checkUpstream(setting, value string) error {
	upstream, err := c.HTTPURL(setting, value)
	switch {
	case err != nil:
		return err
	case upstream.User != nil || upstream.RawQuery != "" || upstream.Fragment != "":
		return c.Invalid(setting, "may have a path, but no user, query or fragment")
	case upstream.Host == c.Listen:
		return c.Invalid(setting, "is this server's own address, so every request would loop")
	}
	return nil
}

func (c *Config) checkGatewayRoutes() error {
	seen := map[string]bool{}
	for i, route := range c.Gateway.AllRoutes()[:len(c.Gateway.Routes)] {
		section, clean := fmt.Sprint("gateway.routes.", i), path.Clean(route.Path)
		stars := strings.Count(clean, "*")
		switch {
		case !strings.HasPrefix(route.Path, "/") || strings.TrimSuffix(route.Path, "/") != strings.TrimSuffix(clean, "/"):
			return c.Invalid(section+".path", `must be a plain path such as "/orders" or "/orders/*/refunds"`)
		case strings.ContainsAny(clean, "?#{}%") || strings.Contains(clean, "/:") || strings.Count(clean, "/*") != stars || strings.Count(clean+"/", "*/") != stars:
			return c.Invalid(section+".path", "is matched as plain, unescaped text, except that a whole segment may be *")
		case seen[clean]:
			return c.Invalid(section+".path", "%q already has a route", route.Path)
		case route.Upstream == "", c.Has(section+".upstream") && c.Gateway.Routes[i].Upstream == "":
			return c.Invalid(section+".upstream", "is needed, here or in [gateway]: the URL of the service to make idempotent")
		}
		seen[clean] = true
		if err := cmp.Or(c.checkGatewayRules(section, route.GatewayRules), c.checkGatewayIdentity(section, route.GatewayRules)); err != nil {
			return err
		}
	}
	return nil
}

// checkMiddleware has the middleware check its own options, and names the setting
// behind one that it refuses.
func (c *Config) checkMiddleware(section string, r GatewayRules) error {
	if _, err := replyValues(r.NotAppliedWhen); err != nil {
		return c.Invalid(section+".not_applied_when", "%w", err)
	}
	options := c.Gateway.Middleware(GatewayRoute{GatewayRules: r})
	options.Scope = func(*http.Request) string { return "" } // checkGatewayIdentity sees to the real one.
	err := options.Validate()
	if refused, ok := errors.AsType[*option.Error](err); ok {
		field, _ := reflect.TypeFor[GatewayRules]().FieldByName(refused.Name)
		return c.Invalid(join(section, field.Tag.Get("toml")), "%w", refused)
	}
	return c.require(err == nil, section, "%w", err)
}

// checkGatewayRules is given the section's rules, or a route's with all that they inherit.
func (c *Config) checkGatewayRules(section string, r GatewayRules) error {
	if c.Has(section + ".upstream") {
		if err := c.checkUpstream(section+".upstream", r.Upstream); err != nil {
			return err
		}
	}
	if c.Has(section+".methods") && len(r.Methods) == 0 {
		return c.Invalid(section+".methods", notEmpty)
	}
	if err := c.checkMiddleware(section, r); err != nil {
		return err
	}
	switch r.OnUnknown {
	case onUnknownHold, onUnknownRerun:
		return c.require(r.ReconcileURL == "", section+".reconcile_url", "would never be asked, because on_unknown is %q", r.OnUnknown)
	case "", onUnknownReconcile:
		if r.OnUnknown != "" || r.ReconcileURL != "" {
			_, err := c.HTTPURL(section+".reconcile_url", r.ReconcileURL)
			return err
		}
	default:
		return c.Invalid(section+".on_unknown", "must be %q, %q or %q", onUnknownHold, onUnknownRerun, onUnknownReconcile)
	}
	return nil
}
