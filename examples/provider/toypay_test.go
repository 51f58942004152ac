// The tests are in a package of their own. They import the server, which imports every
// provider under inbox/, so in the provider's package they would make an import cycle.
package toypay_test

import (
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/event"
	toypay "github.com/onceward/onceward/examples/provider"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/app/server"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

var quiet = slog.New(slog.DiscardHandler)

func Example() {
	provider, err := toypay.New(toypay.Options{Shop: "s1", Secret: "right"})
	if err != nil {
		panic(err)
	}
	body := "O-1 P1 250"
	verified, err := provider.Verify(inbox.Notice{Header: http.Header{"Toy-Signature": {sign(body, "right")}}, Body: []byte(body)})
	if err != nil {
		panic(err)
	}
	fmt.Println(verified[0].Event.Type, verified[0].Event.Order)
	// Output: payment.succeeded O-1
}

func sign(body, secret string) string {
	signer := hmac.New(sha256.New, []byte(secret))
	signer.Write([]byte(body))
	return fmt.Sprintf("%x", signer.Sum(nil))
}

func load(t *testing.T, text string) (*config.Config, error) {
	t.Helper()
	file := filepath.Join(t.TempDir(), "onceward.toml")
	if err := os.WriteFile(file, []byte("[sources.toy]\nprovider = 'toypay'\n"+text), 0o600); err != nil {
		t.Fatal(err)
	}
	return config.Load(file, map[string]string{"listen": testenv.FreeAddress(t), "admin-listen": testenv.FreeAddress(t), "store": "memory:", "data": t.TempDir()})
}

func post(address, body, secret string) (string, error) {
	request, err := http.NewRequest(http.MethodPost, "http://"+address+"/callbacks/toy", strings.NewReader(body))
	if err != nil {
		return "", err
	}
	request.Header.Set("Toy-Signature", sign(body, secret))
	reply, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	return fmt.Sprint(reply.StatusCode, " ", string(text)), err
}

func TestServerServesAProviderThatOnlyThisFolderKnows(t *testing.T) {
	events := make(chan event.Event, 10)
	app := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		var e event.Event
		if err := json.NewDecoder(r.Body).Decode(&e); err != nil {
			t.Error(err)
		}
		events <- e
	}))
	defer app.Close()
	cfg, err := load(t, fmt.Sprintf("shop = 's1'\nsecret = 'right'\n[delivery]\nurl = %q\n", app.URL))
	if err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithCancel(t.Context())
	stopped := make(chan error)
	go func() { stopped <- server.Run(ctx, cfg, server.Options{Logger: quiet, Greeting: io.Discard}) }()
	defer func() {
		stop()
		if err := <-stopped; err != nil {
			t.Error(err)
		}
	}()

	testenv.Eventually(t, func() error { _, err := post(cfg.Listen, "O-1 P1 250", "right"); return err })
	for _, c := range [][3]string{{"O-1 P1 250", "right", "200 thanks"}, {"O-1 P2 1", "wrong", "401 "}, {"O-1 P3 750", "right", "200 thanks"}} {
		if reply, err := post(cfg.Listen, c[0], c[1]); err != nil || !strings.HasPrefix(reply, c[2]) {
			t.Errorf("%q got %s, %v", c, reply, err)
		}
	}
	// One order's events come in sequence, so a repeat or the forgery would come between these.
	for _, want := range []int64{250, 750} {
		select {
		case e := <-events:
			if e.Provider != "toypay" || e.Merchant != "s1" || e.Amount.Minor != want {
				t.Errorf("got %+v, want a payment of %d", e, want)
			}
		case <-time.After(testenv.Patience):
			t.Fatal("no event came")
		}
	}
}

func TestMistakesInItsSettingsNameTheirLine(t *testing.T) {
	for text, want := range map[string]string{"secret = ''": "sources.toy.secret", "secret = 1": "sources.toy.secret", "secrt = 'x'": "unknown setting"} {
		cfg, err := load(t, text)
		if err == nil {
			err = server.Check(t.Context(), cfg, quiet)
		}
		if err == nil || !strings.Contains(err.Error(), "line 3") || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
