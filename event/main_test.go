package event_test

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/internal/testkit/teststore"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memstore"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	goleak.VerifyTestMain(m)
}

const day = 24 * time.Hour

var secret = event.NewSecret()

// bubble runs a test on a fake clock, with an empty store.
func bubble(t *testing.T, test func(*testing.T, *store.Store)) {
	t.Helper()
	teststore.OnlyInMemory(t)
	synctest.Test(t, func(t *testing.T) {
		st := memstore.New()
		t.Cleanup(func() { st.Close() })
		test(t, st)
	})
}

// pass advances the fake clock, and lets everything that is then due finish.
func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func newQueue(t testing.TB, st *store.Store, options event.Options) *event.Queue {
	t.Helper()
	q, err := event.NewQueue(st, options)
	check(t, err)
	return q
}

// start runs a queue until stop is called or the test ends.
func start(t testing.TB, st *store.Store, options event.Options) (q *event.Queue, stop func()) {
	t.Helper()
	q = newQueue(t, st, options)
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- q.Run(ctx) }()
	stop = sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(stop)
	return q, stop
}

func payment(order string) event.Event {
	return event.Event{
		Type: event.PaymentSucceeded, Source: "wechat", Provider: "wechatpay-v3", Key: "paid:" + order, Live: true,
		Order: order, Amount: &event.Amount{Minor: 1000, Currency: "CNY"},
		Data: json.RawMessage(`{"id":9007199254740993,"note":"<订单>"}`),
	}
}

func idOf(order string) string { return event.ID(payment(order).Key) }

func notice(fingerprint string) event.Notice {
	return event.Notice{
		Header:      http.Header{"Wechatpay-Nonce": {"a", "b"}, "Content-Type": {"text/xml"}, "Connection": {"close"}},
		Body:        []byte("<xml>\xd6\xd0\r\n</xml>"),
		Fingerprint: fingerprint, Remote: "192.0.2.1",
	}
}

func publish(t testing.TB, q *event.Queue, orders ...string) {
	t.Helper()
	for _, order := range orders {
		check(t, q.Publish(t.Context(), payment(order)))
	}
}

func orders(prefix string, count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint(prefix, i)
	}
	return names
}

func accept(t testing.TB, q *event.Queue, order, fingerprint string, want event.Outcome) string {
	t.Helper()
	got, err := q.Accept(t.Context(), payment(order), notice(fingerprint))
	if err != nil || got.Outcome != want {
		t.Fatalf("Accept(%s, %s) = %v, %v; want %s", order, fingerprint, got, err, want)
	}
	return got.ID
}

func wantState(t testing.TB, q *event.Queue, id string, want event.State) event.Entry {
	t.Helper()
	entry, err := q.Get(t.Context(), id)
	if err != nil || entry.State != want {
		t.Fatalf("event for %q is %q (%v) after %d attempts, want %q", entry.Event.Order, entry.State, err, entry.AttemptCount, want)
	}
	return entry
}

// awaitState is wantState on the real clock.
func awaitState(t testing.TB, q *event.Queue, id string, want event.State) (entry event.Entry) {
	t.Helper()
	testenv.Eventually(t, func() (err error) {
		entry, err = q.Get(t.Context(), id)
		if err == nil && entry.State != want {
			err = fmt.Errorf("the event is %s, not %s", entry.State, want)
		}
		return err
	})
	return entry
}

// An app is a destination that counts what it is sent, with no network between.
type app struct {
	mu       sync.Mutex
	answer   http.HandlerFunc
	offline  bool
	attempts int
	accepted map[string]int
}

func (a *app) answerWith(answer http.HandlerFunc) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.answer = answer
}

func (a *app) setOffline(offline bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.offline = offline
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

func (a *app) RoundTrip(r *http.Request) (*http.Response, error) {
	a.mu.Lock()
	a.attempts++
	answer, offline := a.answer, a.offline
	a.mu.Unlock()
	if offline {
		return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED}
	}
	reply := httptest.NewRecorder()
	if answer != nil {
		answer(reply, r)
	}
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if reply.Code == http.StatusOK {
		if a.accepted == nil {
			a.accepted = map[string]int{}
		}
		a.accepted[r.Header.Get("Idempotency-Key")]++
	}
	return reply.Result(), nil
}

func (a *app) destination() event.Destination {
	return event.Destination{URL: "http://app.invalid/events", Secrets: []string{secret}, Transport: a}
}

func (a *app) options() event.Options { return event.Options{Destination: a.destination()} }

func (a *app) attemptCount() int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.attempts
}

func (a *app) timesAccepted(id string) int {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.accepted[id]
}

func (a *app) wantOnce(t testing.TB, orders ...string) {
	t.Helper()
	for _, order := range orders {
		if got := a.timesAccepted(idOf(order)); got != 1 {
			t.Fatalf("the event for %s was accepted %d times, want once", order, got)
		}
	}
}

func orderIn(r *http.Request) string {
	var e event.Event
	body, _ := io.ReadAll(r.Body)
	_ = json.Unmarshal(body, &e)
	return e.Order
}

// wantListed checks all the pages of a list, in any order.
func wantListed(t testing.TB, q *event.Queue, filter event.Filter, want ...string) {
	t.Helper()
	var got []string
	for filter.Limit = 2; ; {
		page, err := q.List(t.Context(), filter)
		check(t, err)
		for _, entry := range page.Entries {
			got = append(got, entry.Event.ID)
		}
		if page.Next == "" {
			break
		}
		filter.Cursor = page.Next
	}
	slices.Sort(got)
	if !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		t.Errorf("%+v listed %q, want %q", filter, got, want)
	}
}

func wantNoRecords(t testing.TB, st *store.Store, prefixes ...string) {
	t.Helper()
	for _, prefix := range prefixes {
		for stored, err := range st.WalkAll(t.Context(), prefix) {
			t.Fatalf("%s is left in the store (%v)", stored.Key, err)
		}
	}
}

func countWrites(st *store.Store, bytes *atomic.Int64) *store.Store {
	return testfault.Store(st, func(call testfault.Call) testfault.Fault {
		if call.Write != nil {
			bytes.Add(int64(len(call.Write.Value)))
		}
		return testfault.None
	})
}
