package admin_test

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"sync/atomic"
	"testing"

	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/security"
	"github.com/chromedp/chromedp"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
)

// A balancer ends TLS, and takes its nodes in turn under the path /ops/.
type balancer struct {
	*httptest.Server
	calls   atomic.Int64
	hanging atomic.Bool
}

func startBalancer(t *testing.T, nodes ...string) *balancer {
	lb, quiet := new(balancer), log.New(io.Discard, "", 0)
	proxy := http.StripPrefix("/ops", &httputil.ReverseProxy{ErrorLog: quiet, Rewrite: func(r *httputil.ProxyRequest) {
		node, _ := url.Parse(nodes[int(lb.calls.Add(1))%len(nodes)]) // The harness made it.
		r.SetURL(node)
	}})
	lb.Server = httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if lb.hanging.Load() {
			<-r.Context().Done()
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	lb.EnableHTTP2, lb.Config.ErrorLog = true, quiet
	lb.StartTLS()
	t.Cleanup(func() {
		lb.CloseClientConnections()
		lb.Close()
	})
	return lb
}

func TestConsoleOnTwoPostgreSQLNodesBehindTLSUnderAPath(t *testing.T) {
	database := testserver.StartPostgres(t)
	s := openShop(t, withTokens, func(options *harness.Options) {
		options.Args = []string{"--store", database.URL}
		// Nodes that take uploads would have to share a bucket.
		options.Config = regexp.MustCompile(`\[uploads\]\n.*\n`).ReplaceAllString(options.Config, "")
	})
	other := harness.Serve(t, s.Options)
	lb, b := startBalancer(t, s.AdminURL, other.AdminURL), openBrowser(t)
	command(b, security.SetIgnoreCertificateErrors, security.SetIgnoreCertificateErrorsParams{Ignore: true})
	b.signIn(lb.URL+"/ops/", operatorToken)
	step := steps(t, b, s)

	step("act through either node", func(_ *testing.T, b browser, s *shop) {
		b.see("night", "Operator")
		b.open("#/events/" + s.deadLetter("ORDER-1").ID)
		b.click("main button", "Redeliver")
		b.click("dialog button", "Redeliver")
		b.see("Redelivered by night", "Delivered on attempt")
	})
	step("resolve an unknown key", resolvesAKey)
	step("refuse a dialog that has gone stale", refusesAStaleDialog)
	step("add up, change the zone and export", addsUpAndExports)
	step("say that the store is down", func(t *testing.T, b browser, s *shop) {
		key := s.keyInDoubt("outage")
		b.open("#/keys/" + key.ID)
		b.click("main button", "Release")
		b.click("dialog input", "")
		database.Kill()
		b.click("dialog button", "Release")
		b.see("It may have been done all the same", "may be out of date", "Store unavailable")
		b.open("#/")
		b.see("This could not be loaded", "The store is unavailable")
		b.lacks("Nothing needs attention", "Live")

		database.Start(t)
		b.see("Live", "2 keys in doubt")
		b.seeGone("could not be loaded")
	})
	step("end a copy of the session on both nodes", func(t *testing.T, b browser, s *shop) {
		cookies, err := chromedp.Call(b.ctx, network.GetCookies, network.GetCookiesParams{})
		must(t, err)
		proof := evaluate[string](b, `localStorage.getItem("onceward.proof/ops/")`)
		copied := []string{"Cookie", cookies.Cookies[0].Name + "=" + cookies.Cookies[0].Value, "Onceward-Proof", proof}
		await := func(want int) {
			testenv.Eventually(t, func() error {
				for _, node := range []string{s.AdminURL, other.AdminURL} {
					if got := send(t, "GET", node+"/api/v1/events", "", copied...).status; got != want {
						return fmt.Errorf("the copy got %d, want %d", got, want)
					}
				}
				return nil
			})
		}
		await(http.StatusOK)
		b.click(`[aria-label="Sign out"]`, "")
		await(http.StatusUnauthorized)
		b.signIn(lb.URL+"/ops/", operatorToken)
	})
	step("say that the server hangs, and still sign out", func(_ *testing.T, b browser, _ *shop) {
		lb.hanging.Store(true)
		b.poll()
		b.see("Unavailable", "may be out of date", "The server is not answering")
		b.click(`[aria-label="Sign out"]`, "")
		b.see("Sign in to Onceward", "did not confirm that the session has ended")
	})
}
