package config_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/onceward/onceward/internal/app/config"
)

func loadText(t testing.TB, text string, flags map[string]string) (*config.Config, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "onceward.toml")
	if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(file, flags)
}

func TestFlagBeatsEnvironmentBeatsFile(t *testing.T) {
	t.Setenv("ONCEWARD_LISTEN", ":2")
	t.Setenv("ONCEWARD_ADMIN_LISTEN", ":2")
	cfg, err := loadText(t, "listen = ':1'\n[admin]\nlisten = ':1'", map[string]string{"listen": ":3"})
	if err != nil {
		t.Fatal(err)
	}
	if cfg.Listen != ":3" || cfg.Admin.Listen != ":2" {
		t.Errorf("got %s and %s", cfg.Listen, cfg.Admin.Listen)
	}
}

func TestEveryFlagReachesASettingAndIsTakenAsTyped(t *testing.T) {
	for _, flag := range config.Flags() {
		if _, err := loadText(t, "", map[string]string{flag.Name: ""}); err == nil || !strings.HasPrefix(err.Error(), "--"+flag.Name+": ") {
			t.Errorf("an empty --%s gave %v", flag.Name, err)
		}
		if _, err := loadText(t, "", map[string]string{flag.Name: "1"}); err != nil && !strings.HasPrefix(err.Error(), "--"+flag.Name+": ") {
			t.Errorf("--%s=1 gave %v", flag.Name, err)
		}
	}
	cfg, err := loadText(t, "", map[string]string{"store": "redis://:${pass}@db", "data": "./$DATA/", "admin-only": "1"})
	if err != nil || cfg.Store != "redis://:${pass}@db" || cfg.Data != "./$DATA/" || !cfg.AdminOnly {
		t.Errorf("got %+v, %v", cfg, err)
	}
}

func TestAdminTokenComesFromTheEnvironment(t *testing.T) {
	const file = "[admin]\ntoken = 'the token in the file'"
	t.Setenv("ONCEWARD_ADMIN_TOKEN", "the token in the environment\r\n")
	if cfg, err := loadText(t, file, nil); err != nil || cfg.Admin.Token != "the token in the environment" {
		t.Errorf("got %+v, %v", cfg, err)
	}
	t.Setenv("ONCEWARD_ADMIN_TOKEN", "tiny")
	if _, err := loadText(t, file, nil); err == nil || !strings.HasPrefix(err.Error(), "ONCEWARD_ADMIN_TOKEN: ") || strings.Contains(err.Error(), "tiny") {
		t.Errorf("a short token gave %v", err)
	}
}

func TestPathsInTheFileAreRelativeToIt(t *testing.T) {
	cfg, err := loadText(t, "[tls]\ncertificate_file = 'keys/a.pem'\nkey_file = '../b.pem'", nil)
	if err != nil {
		t.Fatal(err)
	}
	dir := filepath.Dir(string(cfg.Data))
	if !filepath.IsAbs(dir) || string(cfg.TLS.CertificateFile) != filepath.Join(dir, "keys", "a.pem") || string(cfg.TLS.KeyFile) != filepath.Join(dir, "..", "b.pem") {
		t.Errorf("got %s and %+v", cfg.Data, cfg.TLS)
	}
	if cfg, _ := loadText(t, "", map[string]string{"data": "here"}); cfg.Data != "here" {
		t.Errorf("a flag's path became %s", cfg.Data)
	}
}

func TestOnlyASecretThatCanBeGeneratedMayNameAnUnsetVariable(t *testing.T) {
	cfg, err := loadText(t, "admin.token = '${NO_SUCH_VARIABLE}'\ndelivery.secret = '${NO_SUCH_VARIABLE}'", nil)
	if err != nil || cfg.Admin.Token != "" || cfg.Delivery.Secret != "" {
		t.Errorf("got %+v and %v", cfg, err)
	}
	if _, err := loadText(t, "store = '${NO_SUCH_VARIABLE}'", nil); err == nil || !strings.Contains(err.Error(), "NO_SUCH_VARIABLE is not set") {
		t.Errorf("got %v", err)
	}
}

func TestValuesReadTheEnvironment(t *testing.T) {
	t.Setenv("SECRET", "quote\" and ${NESTED}\r\n")
	t.Setenv("LEASE", "45s")
	cfg, err := loadText(t, "lease = '${LEASE}'\n[telemetry]\notlp_headers = { a = '${SECRET}', b = 'pa$$word $HOME $${KEPT}' }", nil)
	if err != nil {
		t.Fatal(err)
	}
	if got := cfg.Telemetry.OTLPHeaders; cfg.Lease.Duration != 45*time.Second || got["a"] != `quote" and ${NESTED}` || got["b"] != "pa$$word $HOME ${KEPT}" {
		t.Errorf("got %s and %q", cfg.Lease, got)
	}
}

func TestShellSyntaxDoesNotBecomeASecret(t *testing.T) {
	t.Setenv("ONCEWARD_TEST_TOKEN", "0123456789abcdef")
	for _, text := range []string{
		"$ONCEWARD_TEST_TOKEN", "$onceward_test_token", "%ONCEWARD_TEST_TOKEN%", "$(cat /run/secrets/token)",
		"${ONCEWARD_TEST_TOKEN:?required}", "${ONCEWARD_TEST_TOKEN:-0123456789abcdef}", "${ ONCEWARD_TEST_TOKEN }",
	} {
		_, err := loadText(t, "admin.token = '"+text+"'", nil)
		if err == nil || !strings.Contains(err.Error(), "admin.token: only ${NAME} reads the environment") || strings.Contains(err.Error(), "TOKEN") {
			t.Errorf("%s gave %v", text, err)
		}
	}
}

func TestFileAsWindowsSavesItReadsTheSame(t *testing.T) {
	const clean = "# 配置\nlease = \"5s\"\n[admin]\ntoken = \"令牌0123456789abcdef\"\n"
	windows := strings.ReplaceAll(clean, "\n", " \r\n")
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(windows)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{clean, windows, "\ufeff" + windows, wide, strings.Replace(clean, `def"`, `def "`, 1)} {
		if cfg, err := loadText(t, text, nil); err != nil || cfg.Lease.Duration != 5*time.Second || cfg.Admin.Token != "令牌0123456789abcdef" {
			t.Errorf("%q: got %+v, %v", text, cfg, err)
		}
	}
}

func TestBadSettingNamesItsLineAndShowsNoSecret(t *testing.T) {
	for text, want := range map[string]string{
		"\n\nlisen = 'hunter2'":                         "line 3: lisen: unknown setting",
		"[admin]\ntoken = 'hunter2'\ntokn = 1":          "line 3: admin.tokn: unknown setting",
		"\n[admn]\ntoken = 'hunter2'":                   "line 2: admn: unknown setting",
		"[admin]\n\ntoken = 'hunter2'":                  "line 3: admin.token: must have at least 16",
		"[admin]\ntoken = 'hunter2":                     "line 2: ",
		"[admin]\ntoken = hunter2":                      "line 2: ",
		"[admin]\ntoken = 'a${NO_SUCH_VARIABLE}'":       "line 2: admin.token: the environment variable NO_SUCH_VARIABLE is not set",
		"admin = { listen = ':1',\n token = 'hunter2'}": "line 2: admin.token: ",
		"limits.requests = 30\nlease = 30\ndata = 'd'":  `line 2: lease: "30" is not a duration`,
		"\nlease = '-1s'":                               `line 2: lease: "-1s" is not a duration`,
		"[admin]\nToken = 'hunter2'":                    "line 2: admin.Token: unknown setting: write it in lower case",
		"[uploads]\nDownloads = false":                  "line 2: uploads.Downloads: unknown setting",
		"\n[Admin]\ntoken = 'hunter2'":                  "line 2: Admin: unknown setting",
		"[[gateway.routes]]\nPath = '/a'":               "line 2: gateway.routes.0.Path: unknown setting",
		`data = "D:\keys\a.pem"`:                        "in 'single quotes'",
		`data = "C:\Users\a"`:                           "in 'single quotes'",
		`data = "D:\temp\new"`:                          "in 'single quotes'",
		"\nlease = '1ms'":                               "line 2: lease: must be between",
		"\nlisten = 8080":                               `line 2: listen: expected text in "quotes", not this integer`,
		"\nlisten = '8080'":                             `line 2: listen: "8080" is not a host and port`,
		"limits.requests = '9'":                         "line 1: limits.requests: expected a whole number, not this string",
		"listen = ':1'\nlisten = ':2'":                  "line 2: ",
		"\n[tls]\nkey_file = 'a'":                       "line 2: tls: needs both",
		"[log]\nlevel = 'loud'":                         "line 2: log.level: ",
		"[telemetry]\nsample_ratio = nan":               "line 2: telemetry.sample_ratio: ",
		"\nlease =\u00a0'1s'":                           "line 2: U+00A0 cannot stand here",
		"\nlease = “1s”":                                "line 2: U+201C '“' cannot stand here",
		"\nlease ＝ '1s'":                                "line 2: U+FF1D '＝' cannot stand here",
		"\n\u3000lease = '1s'":                          "line 2: U+3000 cannot stand here",
		"\nuploads.cors_origins = ['a'，'b']":            "line 2: U+FF0C '，' cannot stand here",
		"\n# \xc5\xe4\xd6\xc3":                          "line 2: invalid UTF-8",
		"#" + strings.Repeat("x", 16<<20):               "at most 16 MiB",
		"[log]\n[log]":                                  "line 2: log: already given at ",
		"lease = '1s'\nlease.x = 1":                     "line 2: lease.x: already given at ",
		"[gateway.routes]\npath = '/a'":                 "line 1: gateway.routes: expected tables under [[double brackets]]",
		"limits.requests = 99999999999999999999":        "line 1: limits.requests: value out of range",
	} {
		_, err := loadText(t, text, nil)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.60q: got %v, want %q", text, err, want)
		}
	}
}

func TestSizes(t *testing.T) {
	for text, want := range map[string]int64{"1TiB": 1 << 40, "1.5 GB": 1_500_000_000, "512kib": 512 << 10, "1_000": 1000, "1,5GB": -1, "-1": -1, "9EiB": -1, "big": -1} {
		var size config.Size
		if err := size.UnmarshalText([]byte(text)); (err != nil) != (want < 0) || err == nil && size.Bytes != want {
			t.Errorf("%s: got %d, %v", text, size.Bytes, err)
		}
	}
}

func FuzzLoad(f *testing.F) {
	f.Add("listen = ':1'\n[[gateway.routes]]\npath = '/a'\n[sources.a]\nsecrets = ['${X}', {a = [1]}]")
	f.Fuzz(func(t *testing.T, text string) {
		if cfg, err := loadText(t, text, nil); (cfg == nil) == (err == nil) {
			t.Errorf("got %v and %v", cfg, err)
		}
	})
}
