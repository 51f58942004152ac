package sandbox_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/app/sandbox"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

// A call is a request that the product made, as signatures.mjs reads it.
type call struct {
	Method        string `json:"method"`
	URI           string `json:"uri"`
	Authorization string `json:"authorization"`
	Body          string `json:"body"`
}

// Both providers' signatures are deterministic, so a library that is given the same
// time, nonce and parameters must arrive at the very same one.
func TestProvidersLibrariesSignAsTheProductDoes(t *testing.T) {
	eachAccount(t, func(t *testing.T, provider sandbox.Provider, mode string, options sandbox.Options) {
		box, keyDir := must(sandbox.Start(options)), t.TempDir()
		t.Cleanup(box.Stop)
		var mu sync.Mutex
		var calls []call
		recorder := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			mu.Lock()
			calls = append(calls, call{r.Method, r.RequestURI, r.Header.Get("Authorization"), string(body)})
			mu.Unlock()
			r.Body = io.NopCloser(bytes.NewReader(body))
			box.ServeHTTP(w, r)
		}))
		t.Cleanup(recorder.Close)
		paid, unpaid := sandbox.Ref{Provider: provider, Order: "A|1*", Refund: "R@1"}, sandbox.Ref{Provider: provider, Order: "B"}
		for _, err := range []error{box.Keys().Save(keyDir), box.Pay(paid, 1000), box.Refund(paid, 300), box.Create(unpaid, 1000)} {
			if err != nil {
				t.Fatal(err)
			}
		}
		app := harness.NewReceiver(t)
		source := strings.Replace(box.Source(provider, keyDir), box.URL(), recorder.URL, 1)
		server := harness.Serve(t, harness.Options{Config: app.Config() + source + "query_after = \"100ms\"\n"})
		for _, expectation := range []string{
			`"order": "A|1*", "amount": {"minor": 1000, "currency": "CNY"}`,
			`"order": "A|1*", "refund": "R@1", "amount": {"minor": 300, "currency": "CNY"}`,
			`"order": "B", "amount": {"minor": 1000, "currency": "CNY"}, "expires_in": "1s", "close": true`,
		} {
			request := must(http.NewRequest(http.MethodPost, server.AdminURL+"/api/v1/expected", strings.NewReader(fmt.Sprintf(`{"source": %q, %s}`, provider, expectation))))
			request.Header = http.Header{"Authorization": {"Bearer " + server.Secret("admin-token")}, "Content-Type": {"application/json"}}
			reply := must(http.DefaultClient.Do(request))
			if body := must(io.ReadAll(reply.Body)); reply.StatusCode/100 != 2 {
				t.Fatalf("%s: %s", expectation, body)
			}
		}
		testenv.Eventually(t, func() error {
			if counts := box.Calls(); counts[sandbox.QueryOrder] == 0 || counts[sandbox.QueryRefund] == 0 || counts[sandbox.CloseOrder] == 0 {
				return fmt.Errorf("the calls so far are %v", counts)
			}
			return nil
		})
		server.Stop()

		mu.Lock()
		defer mu.Unlock()
		script := harness.Node(t, "signatures.mjs", string(provider), keyDir, mode)
		script.Stdin = bytes.NewReader(must(json.Marshal(calls)))
		if result := harness.Run(t, script); result.Stdout != fmt.Sprintln(len(calls), "agree") || box.Calls()[sandbox.Unauthenticated] != 0 {
			t.Fatalf("%v\n%s%s", box.Calls(), result.Stdout, result.Stderr)
		}
	})
}

func TestStatementFindsAPaymentAsDocumented(t *testing.T) {
	page := string(must(os.ReadFile(filepath.Join(harness.Root(), "docs", "sandbox.md"))))
	provider, server, dir := testenv.FreeAddress(t), harness.NewServer(t, harness.Options{}), t.TempDir()
	admin := strings.TrimPrefix(server.AdminURL, "http://")
	local := strings.NewReplacer("127.0.0.1:9000", provider, "127.0.0.1:8081", admin)
	var steps []string
	for _, block := range regexp.MustCompile("(?s)```sh\n(.*?)```").FindAllStringSubmatch(page, -1) {
		steps = append(steps, local.Replace(strings.TrimSpace(block[1])))
	}
	testenv.Program(t, "curl", "curl")
	shell := func(script string) *exec.Cmd {
		command := exec.Command(testenv.Program(t, "sh", "a POSIX shell"), "-ec", script)
		command.Dir = dir
		command.Env = append(os.Environ(), "no_proxy=*", "ONCEWARD_ADMIN_LISTEN="+admin,
			"PATH="+filepath.Dir(harness.Binary(t))+string(filepath.ListSeparator)+os.Getenv("PATH"))
		return command
	}

	box := testenv.Start(t, shell("exec "+steps[0]+" --listen "+provider+" --to "+server.URL))
	awaitOutput := func(text string) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if !strings.Contains(box.Output(), text) {
				return fmt.Errorf("the sandbox has not printed %q", text)
			}
			return nil
		})
	}
	awaitOutput(steps[1])
	server.Process = testenv.Start(t, shell("exec "+steps[1]))
	server.AwaitReady()
	if result := harness.Run(t, shell(steps[2])); result.ExitCode != 1 || !strings.Contains(result.Stdout, "missing-here") {
		t.Fatalf("%s\n%+v", steps[2], result)
	}
	awaitOutput("EVENT   payment.succeeded O-3 ¥7.00, learnt from a statement")
	if events := strings.Count(box.Output(), "EVENT"); events != 1 || len(steps) != 3 {
		t.Errorf("%d steps gave %d events", len(steps), events)
	}
}
