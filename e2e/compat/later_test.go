//go:build linux

package compat_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/app/sandbox"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/upload/uploadhttp"
)

// This file writes and checks what only the releases after 0.1.0 store.

const (
	ticketSecret = "a secret that signs the tickets of the fixtures"
	// subMerchant has the orders that are paid in the sandbox, and only its events go to the ledger.
	subMerchant = "1900000109"
	// longOrder is enough events of one order that some move from its sequence to a page.
	longOrder = 140
)

// largeData is too large to be kept in its event's record.
var largeData = `{"text":"` + strings.Repeat("x", 33<<10) + `"}`

// It continues the [uploads] section of shopConfig. What has been posted to a robot
// is stored under its URL, so the URL is fixed, and the test's robot is its proxy.
const laterConfig = `ticket_secret = %q
max_stored    = 1000
instant       = true

[delivery.destinations.ledger]
url       = %q
merchants = ["` + subMerchant + `"]

[[alerts]]
url    = "http://robot.test/"
format = "json"

%s
query_after = "200ms"
statements  = "report"
`

// neighbours are what the shop talks to for those features.
type neighbours struct {
	provider *sandbox.Sandbox
	ledger   *harness.Receiver

	mu     sync.Mutex
	alerts []string
}

// addNeighbours turns the features on, from the next start.
func (s *shop) addNeighbours() {
	provider, err := sandbox.Start(sandbox.Options{})
	must(s.t, err)
	s.t.Cleanup(provider.Stop)
	must(s.t, provider.Keys().Save(s.Dir))
	s.neighbours = &neighbours{provider: provider, ledger: harness.NewReceiver(s.t)}
	robot := httptest.NewServer(http.HandlerFunc(s.neighbours.takeAlerts))
	s.t.Cleanup(robot.Close)

	source := strings.Replace(provider.Source(sandbox.WeChat, "."), "[sources.wechat]", "[sources.checked]", 1)
	s.moreConfig = fmt.Sprintf(laterConfig, ticketSecret, s.neighbours.ledger.URL, source)
	s.Options.Env = []string{"HTTP_PROXY=" + robot.URL, "NO_PROXY=localhost"}
}

func (n *neighbours) takeAlerts(_ http.ResponseWriter, r *http.Request) {
	var message struct{ Alerts []struct{ ID, State string } }
	_ = json.NewDecoder(r.Body).Decode(&message) // An alert that is not understood is then waited for in vain.
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, alert := range message.Alerts {
		n.alerts = append(n.alerts, alert.ID+" "+alert.State)
	}
}

func (s *shop) awaitAlert(want string) (posted []string) {
	testenv.Eventually(s.t, func() error {
		s.neighbours.mu.Lock()
		defer s.neighbours.mu.Unlock()
		posted = slices.Clone(s.neighbours.alerts)
		if !slices.Contains(posted, want) {
			return fmt.Errorf("the alerts are %q, without %q", posted, want)
		}
		return nil
	})
	return posted
}

func (s *shop) pay(order string) {
	ref := sandbox.Ref{Provider: sandbox.WeChat, Merchant: subMerchant, Order: order}
	must(s.t, s.neighbours.provider.Pay(ref, 1000))
}

func (s *shop) expect(order string) {
	const body = `{"source": "checked", "merchant": %q, "order": %q, "amount": {"minor": 1000, "currency": "CNY"}, "expires_in": "90d"}`
	s.act("expected", fmt.Sprintf(body, subMerchant, order))
}

// writePaymentChecks leaves the ledger's delivery of QUERIED pending, and the default one done.
func (s *shop) writePaymentChecks() {
	s.neighbours.ledger.Down.Store(true)
	s.pay("QUERIED")
	s.expect("QUERIED")
	s.find("expected?state=paid", "QUERIED")
	s.find("events?state=delivered&destination=default", "QUERIED")

	// The rows are dated two days before their events, which leaves a mark for each that matches.
	s.pay("OPEN")
	s.pay("EXPLAINED")
	today := time.Now().In(inbox.StatementZone)
	statement := s.neighbours.provider.Statement(sandbox.WeChat, "", today)
	statement = bytes.ReplaceAll(statement, []byte(today.Format(time.DateOnly)), []byte(today.AddDate(0, 0, -2).Format(time.DateOnly)))
	s.act("statements?source=checked", string(statement))
	s.act("differences/"+s.find("differences", "EXPLAINED").ID+"/explain", `{"note": "Booked by hand"}`)

	s.expect("WAITING")
}

// addFailingAccount adds an account whose provider fails every call, so that its statement stays awaited.
func (s *shop) addFailingAccount() {
	failing, err := sandbox.Start(sandbox.Options{})
	must(s.t, err)
	s.t.Cleanup(failing.Stop)
	failing.Fail(1)
	s.moreConfig += failing.Source(sandbox.Alipay, ".")
}

func (s *shop) checkPaymentChecks() {
	s.find("differences?state=open", "OPEN")
	s.find("differences?state=explained", "EXPLAINED")
	for list, want := range map[string]string{
		"differences?state=explained": "Booked by hand", "statements": `"checked"`, "statements/awaited?source=alipay&limit=200": `"alipay"`,
	} {
		if got := s.admin(http.MethodGet, list, ""); !strings.Contains(got.body, want) {
			s.t.Errorf("%s lacks %s: %v", list, want, got)
		}
	}
	if got := s.neighbours.ledger.Await(2); !slices.ContainsFunc(got, func(d harness.Delivery) bool { return d.Order == "QUERIED" }) {
		s.t.Error("the ledger did not get the event that only it was still owed")
	}
}

// withTicket sends a request for the tenant alice. If id is set, the ticket is for one upload.
func (s *shop) withTicket(id, method, path, body string, headers ...string) reply {
	ticket, err := uploadhttp.Ticket{Tenant: "alice", ID: id, Expires: time.Now().Add(time.Hour), MaxSize: 1000}.Sign([]byte(ticketSecret))
	must(s.t, err)
	return send(s.t, method, s.URL+path, body, append(headers, "Tus-Resumable: 1.0.0", "Authorization: Bearer "+ticket, offsetStream)...)
}

func (s *shop) writeTickets() {
	s.succeeded(s.withTicket("", http.MethodPost, "/files/", content, "Upload-Length: 8", named("original")))
	path := s.succeeded(s.withTicket("one", http.MethodPost, "/files/", "", "Upload-Length: 8", named("ticket"))).location
	s.succeeded(s.withTicket("one", http.MethodPatch, path, content[:4], "Upload-Offset: 0"))
}

func (s *shop) checkTickets() {
	if got := s.withTicket("", http.MethodPost, "/files/", "", "Upload-Length: 985"); got.status != http.StatusTooManyRequests {
		s.t.Errorf("with 16 of 1,000 bytes stored, 985 more gave %v", got)
	}
	path := "/files/" + s.find("uploads?tenant=alice&state=uploading", "ticket").ID
	if got := s.withTicket("one", http.MethodPost, "/files/", "", "Upload-Length: 8", named("ticket")); got.location != path {
		s.t.Errorf("the ticket now leads to %q: %v", got.location, got)
	}
	s.succeeded(s.withTicket("one", http.MethodPatch, path, content[4:], "Upload-Offset: 4"))

	sum := sha256.Sum256([]byte(content))
	digest := "Repr-Digest: sha-256=:" + base64.StdEncoding.EncodeToString(sum[:]) + ":"
	s.succeeded(s.withTicket("", http.MethodPost, "/files/", "", "Upload-Length: 8", digest, named("instant")))
}

// publishUnusualEvents stores those that need more than one record, and one that matches no destination.
func (s *shop) publishUnusualEvents(st *store.Store) {
	publish := func(options event.Options, events ...event.Event) {
		queue, err := event.NewQueue(st, options)
		must(s.t, err)
		for i, e := range events {
			e.Source, e.Type, e.Key = "shop", "order.changed", fmt.Sprint(e.Order, i)
			must(s.t, queue.Publish(s.t.Context(), e))
		}
	}
	var events []event.Event
	for i := range longOrder {
		events = append(events, event.Event{Order: "LONG", Data: fmt.Appendf(nil, `{"n":%d}`, i)})
	}
	publish(event.Options{}, append(events,
		event.Event{Order: "LARGE", Data: []byte(largeData)},
		event.Event{Order: "COMBINED", SubOrders: []event.SubOrder{{Order: "SUB-ORDER"}}})...)

	refunds := event.Subscription{Types: []string{"refund.*"}, Destination: event.Destination{Func: func(context.Context, event.Event) error { return nil }}}
	publish(event.Options{Destinations: map[string]event.Subscription{"refunds": refunds}}, event.Event{Order: "UNMATCHED"})
}

func (s *shop) checkUnusualEvents() {
	s.find("events?state=unmatched", "UNMATCHED")
	s.find("events?order=SUB-ORDER", "COMBINED")
	next := 0
	for _, delivery := range s.receiver.Events() {
		switch delivery.Order {
		case "LONG":
			if want := fmt.Sprintf(`{"n":%d}`, next); string(delivery.Data) != want {
				s.t.Errorf("%s came in place of %s", delivery.Data, want)
			}
			next++
		case "LARGE":
			if string(delivery.Data) != largeData {
				s.t.Errorf("the large event has %d bytes of data, which differ", len(delivery.Data))
			}
		}
	}
}

// checkLaterFeatures is called after checkEvents, and ends with the check of all deliveries.
func (s *shop) checkLaterFeatures() {
	s.checkPaymentChecks()
	s.checkTickets()
	s.checkDeliveries(append(slices.Repeat([]string{"LONG"}, longOrder), "LARGE", "COMBINED", "WAITING", "ticket", "instant")...)
	s.checkUnusualEvents()
}

// checkAlerts takes some 20 idle seconds, since a concern ends only once it has stayed away.
func (s *shop) checkAlerts() {
	if posted := s.awaitAlert("dead-letters ended"); slices.Contains(posted, "dead-letters began") {
		s.t.Errorf("an alert was posted again: %q", posted)
	}
}
