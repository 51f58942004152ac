package retryhttp_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/idem/idemhttp"
	"github.com/onceward/onceward/retry/retryhttp"
	"github.com/onceward/onceward/store/memstore"
)

func TestFailingOverBetweenTwoNodesAfterALostReplyActsOnce(t *testing.T) {
	for _, code := range []int{http.StatusCreated, http.StatusInternalServerError} {
		st := memstore.New()
		t.Cleanup(func() { _ = st.Close() })
		var effects, requests atomic.Int64
		node := func(loseReply bool) string {
			handler := idemhttp.Middleware(idem.New(st, idem.Options{}), idemhttp.Options{})(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.WriteHeader(code)
				fmt.Fprint(w, "charge ", effects.Add(1))
			}))
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				requests.Add(1)
				if loseReply {
					handler.ServeHTTP(httptest.NewRecorder(), r)
					hangUp(w, r)
				}
				handler.ServeHTTP(w, r)
			}))
			t.Cleanup(server.Close)
			return server.URL
		}
		a, b := node(true), node(false)
		transport := newTransport(t, retryhttp.Options{AddKeys: true, Endpoints: []retryhttp.Endpoint{{URL: a}, {URL: b}}})
		got := fetch(t, transport, newRequest(t, "POST", a+"/charges", strings.NewReader("1000")))
		if got.status != code || got.body != "charge 1" || effects.Load() != 1 || requests.Load() != 2 {
			t.Errorf("%+v, from %d requests and %d effects", got, requests.Load(), effects.Load())
		}
	}
}

func TestOneCallChargesOnceThoughTheReplyInvitesARetry(t *testing.T) {
	st := memstore.New()
	t.Cleanup(func() { _ = st.Close() })
	once := idemhttp.Middleware(idem.New(st, idem.Options{Logger: slog.New(slog.DiscardHandler)}), idemhttp.Options{})
	for _, status := range []int{http.StatusForbidden, http.StatusTooManyRequests, http.StatusServiceUnavailable, http.StatusBadGateway} {
		var charges atomic.Int64
		server := httptest.NewServer(once(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			charges.Add(1)
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(status)
		})))
		t.Cleanup(server.Close)
		fetch(t, newTransport(t, retryhttp.Options{AddKeys: true}), newRequest(t, "POST", server.URL, strings.NewReader("1000")))
		if got := charges.Load(); got != 1 {
			t.Errorf("status %d: %d charges", status, got)
		}
	}
}

func TestAReconcilerFindsACarriedKeyByItsStep(t *testing.T) {
	st := memstore.New()
	t.Cleanup(func() { _ = st.Close() })
	bank := serve(t, hangUp)
	engine := idem.New(st, idem.Options{Logger: slog.New(slog.DiscardHandler)})
	policy := idem.Policy[bool]{Reconcile: func(ctx context.Context, _ idem.Entry) (bool, error) {
		return bank.requests()[0].key == idem.ChildKey(ctx, "charge"), nil
	}}
	charge := func(ctx context.Context) (bool, error) {
		req := newRequest(t, "POST", bank.URL+"/charges", strings.NewReader("1000")).WithContext(ctx)
		if err := retryhttp.CarryKey(req, "charge"); err != nil {
			return false, err
		}
		return false, errors.Join(idem.ErrUnknown, fetch(t, newTransport(t, retryhttp.Options{}), req).cause)
	}
	if _, err := idem.DoWith(t.Context(), engine, "order-1", nil, policy, charge); !errors.Is(err, idem.ErrUnknown) {
		t.Fatal(err)
	}
	if found, err := idem.DoWith(t.Context(), engine, "order-1", nil, policy, charge); !found || err != nil {
		t.Fatalf("the reconciler looked for another key: %v", err)
	}
}
