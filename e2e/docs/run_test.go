package docs

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/key"
)

// orderService returns the URL of a service that makes an order of every request.
func orderService(t *testing.T) string {
	var orders atomic.Int64
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "order %d at %s", orders.Add(1), r.Host)
	}))
	t.Cleanup(service.Close)
	return service.URL
}

func wantTypes(t *testing.T, events []harness.Delivery, want ...string) {
	t.Helper()
	var got []string
	for _, e := range events {
		got = append(got, e.Type)
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the application got %q, want %q", got, want)
	}
}

func TestCallbacksCanBeTriedWithoutAnAccount(t *testing.T) {
	application := harness.NewReceiver(t)
	term := newTerminal(t, application.URL)
	// The receiver checks signatures, so it and the server need one secret.
	secret := fmt.Sprintf("printf '[delivery]\\nsecret = %q\\n' >> onceward.toml\n", harness.EventSecret)
	term.run(strings.Replace(snippet(t, "docs/callbacks.md", "onceward trigger"), "onceward serve", secret+"onceward serve", 1))
	wantTypes(t, application.Await(2), "payment.succeeded", "refund.succeeded")

	if listed := term.run("onceward events --json"); strings.Count(listed, `"evt_`) != 2 {
		t.Errorf("three notices should make two events:\n%s", listed)
	}
	term.want(snippet(t, "docs/admin.md", "/api/v1/events"), "payment.succeeded", "refund.succeeded")
}

// gatewayExample returns the line that starts the gateway, and the request.
func gatewayExample(t *testing.T) (serve, request string) {
	serve, request, _ = strings.Cut(snippet(t, "docs/gateway.md", "onceward serve"), "\n")
	return serve, request
}

const replayed = "Idempotent-Replayed: true"

func TestGatewayReplaysAcrossBackupAndRestore(t *testing.T) {
	t.Parallel()
	term := newTerminal(t, orderService(t))
	serve, request := gatewayExample(t)
	term.run(serve)
	term.want(request, "order 1")
	term.want(request, "order 1", replayed)

	term.WriteFile("onceward.toml", "")
	term.places["postgres://app@db"] = `"$DATABASE"`
	term.Options.Env = []string{"DATABASE=" + testserver.Postgres(t)}
	term.want(strings.ReplaceAll(snippet(t, "docs/operations.md", "onceward backup"), "@db/app", "@db"), "Saved", "Restored")

	term.Stop()
	must(t, os.RemoveAll(term.Data))
	term.run(serve + ` --store "$DATABASE"`)
	term.want(request, "order 1", replayed)
}

var (
	seconds = regexp.MustCompile(`seconds=\d+`)
	// The go command would first have to compile these tools.
	goTool = regexp.MustCompile(`(?m)^go tool .*`)
)

func TestRunbookFetchesProfiles(t *testing.T) {
	t.Parallel()
	term := newTerminal(t, "")
	term.run("onceward serve")
	script := "TOKEN=$(cat onceward-data/admin-token)\n" + snippet(t, "docs/admin.md", "cpu.pprof")
	for _, holding := range []string{"profile()", "profile goroutine", "mutex.pprof"} {
		script += snippet(t, "docs/operations.md", holding)
	}
	term.run(seconds.ReplaceAllString(goTool.ReplaceAllString(script, ""), "seconds=1"))

	for name, sampleType := range map[string]string{"cpu": "nanoseconds", "before": "goroutine", "after": "goroutine", "mutex": "contentions"} {
		packed, err := os.ReadFile(filepath.Join(term.Dir, name+".pprof"))
		must(t, err)
		reader, err := gzip.NewReader(bytes.NewReader(packed))
		must(t, err)
		if profile, err := io.ReadAll(reader); err != nil || !bytes.Contains(profile, []byte(sampleType)) {
			t.Errorf("%s.pprof is not a profile of %s: %v", name, sampleType, err)
		}
	}
	term.want("head -c 16 trace.out", "go 1.", " trace")
}

func TestNginxServesAllThreeFeatures(t *testing.T) {
	application := harness.NewReceiver(t)
	term := newTerminal(t, orderService(t))
	serve, request := gatewayExample(t)
	term.WriteFile("onceward.toml", term.run("onceward trigger alipay config")+application.Config())
	term.run(serve + " --config onceward.toml --anonymous-uploads")

	term.URL = harness.Nginx(t, term.localize(snippet(t, "docs/operations.md", "proxy_pass")))
	term.places["http://127.0.0.1:8080"] = term.URL

	first := "order 1 at " + strings.TrimPrefix(term.URL, "http://")
	term.want(request, "Server: nginx", first)
	term.want(request, first, replayed)

	term.want("onceward trigger alipay duplicate", term.URL, "success")

	content := make([]byte, 3<<20) // More than nginx takes by default.
	rand.Read(content)
	term.WriteFile("report.pdf", string(content))
	term.want("onceward upload --json --to http://127.0.0.1:8080/files/ report.pdf", term.URL+"/files/", fmt.Sprintf("%x", sha256.Sum256(content)))

	wantTypes(t, application.Await(2), "payment.succeeded", "upload.completed")
}

func TestCollisionCommandsRun(t *testing.T) {
	newTerminal(t, "").want(snippet(t, "docs/keys.md", "onceward collisions"), "1.47e-21", `"probability"`)
}

func TestPythonMakesTheSameKeys(t *testing.T) {
	fields := []string{"charge", "", "订单 1"}
	script := snippet(t, "docs/keys.md", "def key_of") + "import sys; print(key_of(*sys.argv[1:]))"
	result := harness.Run(t, exec.Command(testenv.Program(t, "python3", "Python"), append([]string{"-c", script}, fields...)...))
	if want := key.Of(fields...); strings.TrimSpace(result.Stdout) != want {
		t.Errorf("got %+v, want %s", result, want)
	}
}
