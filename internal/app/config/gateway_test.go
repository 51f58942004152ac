package config_test

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/app/config"
)

func loadGateway(t *testing.T, settings string) (*config.Config, error) {
	file := filepath.Join(t.TempDir(), "onceward.toml")
	if err := os.WriteFile(file, []byte("[gateway]\nupstream = 'http://127.0.0.1:3000'\n"+settings), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(file, nil)
}

func TestGatewayRoutesInheritWhatTheyDoNotSet(t *testing.T) {
	t.Setenv("RECONCILE_TOKEN", "token")
	cfg, err := loadGateway(t, `
require_key = true
retention = "2h"
reconcile_url = "http://127.0.0.1:3000/reconcile"
reconcile_token = "${RECONCILE_TOKEN}"
[[gateway.routes]]
path = "/pay"
retention = "30d"
[[gateway.routes]]
path = "/search/*"
require_key = false
on_unknown = "rerun"`)
	if err != nil {
		t.Fatal(err)
	}
	routes := cfg.Gateway.AllRoutes()
	pay, search, rest := cfg.Gateway.Middleware(routes[0]), cfg.Gateway.Middleware(routes[1]), cfg.Gateway.Middleware(routes[2])
	if !pay.RequireKey || pay.Retention != 720*time.Hour || pay.Rerun || routes[0].ReconcileURL == "" || routes[0].ReconcileToken != "token" ||
		search.RequireKey || search.Retention != 2*time.Hour || !search.Rerun || routes[1].ReconcileURL != "" ||
		!rest.RequireKey || routes[2].Path != "/" {
		t.Fatalf("routes %+v", routes)
	}
}

func TestNotAppliedWhenIsReadAsPeopleWriteIt(t *testing.T) {
	cfg, err := loadGateway(t, `not_applied_when = { Code = [50_001, "BUSY"], error.retry = true, "data.state" = "none" }`)
	if err != nil {
		t.Fatal(err)
	}
	want := map[string][]string{"Code": {"50001", "BUSY"}, "error.retry": {"true"}, "data.state": {"none"}}
	if got := cfg.Gateway.Middleware(cfg.Gateway.AllRoutes()[0]).NotAppliedWhen; !reflect.DeepEqual(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestBadGatewaySettingNamesItsLine(t *testing.T) {
	const route = "[[gateway.routes]]\npath = '/pay'\n"
	for settings, want := range map[string]string{
		`scope_header = "Authorization"`: "line 3: gateway.scope_header: must hold a stable identity",
		`scope_header = ""`:              "line 3: gateway.scope_header",
		`caller_headers = []`:            "line 3: gateway.caller_headers",
		`caller_headers = ["A, B"]`:      "line 3: gateway.caller_headers",
		`caller_cookies = ["a b"]`:       "line 3: gateway.caller_cookies",
		`ignore_headers = ["A: B"]`:      "line 3: gateway.ignore_headers",
		`authorize_url = "/whoami"`:      "line 3: gateway.authorize_url",
		"scope_header = 'X-User'\nauthorize_url = 'http://127.0.0.1:3000'":                   "line 4: gateway.authorize_url",
		`cors_origins = ["https://app.example.com/"]`:                                        "line 3: gateway.cors_origins",
		`cors_origins = ["https://app.example.com:443"]`:                                     "line 3: gateway.cors_origins",
		`not_applied_on = [4290]`:                                                            "line 3: gateway.not_applied_on",
		`not_applied_when = { code = [] }`:                                                   "line 3: gateway.not_applied_when",
		`not_applied_when = { code = [1.5] }`:                                                "line 3: gateway.not_applied_when",
		`key_fields = ["order"]`:                                                             "line 3: gateway.key_fields: makes keys that a stranger can guess",
		`same_scopes_version = 2`:                                                            "line 3: gateway.same_scopes_version",
		route + `ignore_fields = ["sign"]`:                                                   "line 5: gateway.routes.0.ignore_fields: may leave a signature",
		route + `upstream = "127.0.0.1:3002"`:                                                "line 5: gateway.routes.0.upstream",
		"caller_cookies = ['sid']\nkey_fields = ['order']\n" + route + "caller_cookies = []": "gateway.routes.0.key_fields",
		`trusted_proxies = ["nginx"]`:                                                        "line 3: gateway.trusted_proxies",
		`retention = "0s"`:                                                                   "line 3: gateway.retention",
		`methods = []`:                                                                       "line 3: gateway.methods",
		`key_version = -1`:                                                                   "line 3: gateway.key_version",
		`timeout = "1us"`:                                                                    "line 3: gateway.timeout",
		route + `upstream = ""`:                                                              "line 5: gateway.routes.0.upstream",
		route + `key_fields = ["a..b"]`:                                                      "line 5: gateway.routes.0.key_fields: \"a..b\" is not",
		"caller_headers = ['X-User']\n" + route + "ignore_headers = ['X-User']":              "line 6: gateway.routes.0.ignore_headers",
		`methods = ["GET"]`:                                                                  "line 3: gateway.methods",
		`max_reply = "4MiB"`:                                                                 "line 3: gateway.max_reply",
		"max_spool = 1\nmax_body = 2":                                                        "line 4: gateway.max_body: the spool limit",
		`on_unknown = "retry"`:                                                               "line 3: gateway.on_unknown",
		`on_unknown = "reconcile"`:                                                           "gateway.reconcile_url",
		route + `retention = "0s"`:                                                           "line 5: gateway.routes.0.retention",
		route + `retension = "1h"`:                                                           "line 5",
		route + route:                                                                        "line 6: gateway.routes.1.path",
		"[[gateway.routes]]\npath = 'pay'":                                                   "line 4: gateway.routes.0.path",
		"[[gateway.routes]]\npath = '/pay*'":                                                 "line 4: gateway.routes.0.path",
		"[[gateway.routes]]\npath = '/a/{id}'":                                               "line 4: gateway.routes.0.path",
		route + "on_unknown = 'rerun'\nreconcile_url = 'http://127.0.0.1:3000'":              "line 6: gateway.routes.0.reconcile_url",
	} {
		if _, err := loadGateway(t, settings); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", settings, err, want)
		}
	}
}
