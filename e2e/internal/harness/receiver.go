package harness

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/onceward/onceward/internal/testkit/testenv"
)

// EventSecret is the delivery secret that a Receiver expects.
const EventSecret = "whsec_b25jZXdhcmQgZW5kLXRvLWVuZCB0ZXN0IHNlY3JldCE="

// A Delivery is one event as the application got it.
type Delivery struct {
	ID    string          `json:"id"`
	Type  string          `json:"type"`
	Order string          `json:"order"`
	Data  json.RawMessage `json:"data"`

	Header http.Header `json:"-"`
	Body   []byte      `json:"-"`
}

// A Receiver is an application that takes events. It fails the test if the
// Standard Webhooks library refuses a signature.
type Receiver struct {
	URL string
	// Down makes it hang up on every delivery, unread.
	Down atomic.Bool
	// Repeats counts the deliveries of an id that it had already.
	Repeats atomic.Int64

	t      testing.TB
	mu     sync.Mutex
	seen   map[string]bool
	events []Delivery
}

// NewReceiver starts a receiver.
func NewReceiver(t testing.TB) *Receiver {
	t.Helper()
	verifier, err := standardwebhooks.NewWebhook(EventSecret)
	if err != nil {
		t.Fatal(err)
	}
	app := &Receiver{t: t, seen: map[string]bool{}}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || app.Down.Load() {
			panic(http.ErrAbortHandler)
		}
		if err := verifier.Verify(body, r.Header); err != nil {
			t.Errorf("the Standard Webhooks library refused a delivery: %v", err)
		}
		delivery := Delivery{Header: r.Header, Body: body}
		if err := json.Unmarshal(body, &delivery); err != nil || delivery.ID != r.Header.Get("Webhook-Id") {
			t.Errorf("delivery %q has the body %s: %v", r.Header.Get("Webhook-Id"), body, err)
		}
		app.mu.Lock()
		defer app.mu.Unlock()
		if app.seen[delivery.ID] {
			app.Repeats.Add(1)
			return
		}
		app.seen[delivery.ID] = true
		app.events = append(app.events, delivery)
	}))
	t.Cleanup(server.Close)
	app.URL = server.URL
	return app
}

// Config returns a [delivery] section that sends to the receiver, with quick retries.
func (app *Receiver) Config() string {
	return fmt.Sprintf("[delivery]\nurl = %q\nsecret = %q\nmin_delay = \"50ms\"\nmax_delay = \"500ms\"\n", app.URL, EventSecret)
}

// Events returns the first delivery of each event id so far.
func (app *Receiver) Events() []Delivery {
	app.mu.Lock()
	defer app.mu.Unlock()
	return slices.Clone(app.events)
}

// Await waits until at least count event ids have arrived, and returns Events.
func (app *Receiver) Await(count int) []Delivery {
	app.t.Helper()
	testenv.Eventually(app.t, func() error {
		if got := len(app.Events()); got < count {
			return fmt.Errorf("%d of %d events have arrived", got, count)
		}
		return nil
	})
	return app.Events()
}
