//go:build linux

package compat_test

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/app/trigger"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

const (
	// Every record is made to last a century, so that none expires out of the test.
	century = 36500 * 24 * time.Hour
	forever = "36500d"

	content      = "12345678"
	offsetStream = "Content-Type: application/offset+octet-stream"
)

// Events hold the path of their file, and this one names no real folder.
const shopConfig = `
data  = "/proc/self/cwd/onceward-data"
store = %[1]q
lease = "2s"

%[2]s
give_up_after = %[3]q
retention     = %[3]q

%[4]s

[gateway]
upstream  = %[5]q
retention = "36500d"
max_reply = "1KiB"

[uploads]
expire_after = "36500d"
`

// A shop is a server with its application and its clients.
type shop struct {
	*harness.Server
	t        *testing.T
	storeURL string
	upstream string
	effects  atomic.Int32
	hangsUp  atomic.Bool
	receiver *harness.Receiver
	provider *trigger.Sender
	// These are set by addNeighbours.
	neighbours *neighbours
	moreConfig string
}

func newProvider(t *testing.T) *trigger.Sender {
	provider, err := trigger.NewSender("wechatpay-v2", &trigger.Keys{Secret: "0123456789abcdef0123456789abcdef"})
	must(t, err)
	return provider
}

func newShop(t *testing.T) *shop {
	s := &shop{t: t, receiver: harness.NewReceiver(t), provider: newProvider(t)}
	app := httptest.NewServer(http.HandlerFunc(s.takeOrder))
	t.Cleanup(app.Close)
	s.upstream, s.Server = app.URL, harness.NewServer(t, harness.Options{})
	return s
}

func (s *shop) start(eventsLast string) {
	s.Options.Config = fmt.Sprintf(shopConfig, s.storeURL, s.receiver.Config(), eventsLast, s.provider.Config("wechat", ""), s.upstream) + s.moreConfig
	s.Start()
}

func (s *shop) takeOrder(w http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	s.effects.Add(1)
	key := r.Header.Get("Idempotency-Key")
	if s.hangsUp.Load() {
		panic(http.ErrAbortHandler)
	}
	switch key {
	case "running":
		<-r.Context().Done()
	case "large":
		w.Write(make([]byte, 2<<10))
	case "failed":
		w.WriteHeader(http.StatusInternalServerError)
	default:
		w.WriteHeader(http.StatusCreated)
	}
	fmt.Fprint(w, "reply to ", key)
}

type reply struct {
	status, offset int
	location, body string
}

func (r reply) String() string { return fmt.Sprint(r.status, " ", r.body) }

func send(t *testing.T, method, url, body string, headers ...string) reply {
	request, _ := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	request.Host = "shop.test"
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		request.Header.Set(name, value)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return reply{body: err.Error()}
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	if err != nil {
		return reply{body: err.Error()}
	}
	offset, _ := strconv.Atoi(response.Header.Get("Upload-Offset"))
	return reply{response.StatusCode, offset, response.Header.Get("Location"), string(text)}
}

func (s *shop) succeeded(got reply) reply {
	s.t.Helper()
	if got.status/100 != 2 {
		s.t.Fatal(got)
	}
	return got
}

func (s *shop) order(key, body string, headers ...string) reply {
	return send(s.t, http.MethodPost, s.URL+"/orders", body, append(headers, "Idempotency-Key: "+key, "Authorization: Bearer alice")...)
}

func (s *shop) notify(order string, amount int64) {
	s.succeeded(send(s.t, http.MethodPost, s.URL+"/callbacks/wechat", string(s.provider.Sign(trigger.Sample{Order: order, Amount: amount}).Body)))
}

func (s *shop) tus(method, path, body string, headers ...string) reply {
	return send(s.t, method, s.URL+path, body, append(headers, "Tus-Resumable: 1.0.0", "Authorization: Bearer "+s.Secret("upload-token"))...)
}

func named(name string) (header string) {
	return "Upload-Metadata: name " + base64.StdEncoding.EncodeToString([]byte(name))
}

func (s *shop) create(name string, headers ...string) (path string) {
	return s.succeeded(s.tus(http.MethodPost, "/files/", "", append(headers, named(name), "Idempotency-Key: "+name)...)).location
}

func (s *shop) patch(path string, offset int, data string, headers ...string) reply {
	return s.tus(http.MethodPatch, path, data, append(headers, offsetStream, fmt.Sprint("Upload-Offset: ", offset))...)
}

func (s *shop) admin(method, path, body string) reply {
	return s.succeeded(send(s.t, method, s.AdminURL+"/api/v1/"+path, body, "Content-Type: application/json", "Authorization: Bearer "+s.Secret("admin-token")))
}

func (s *shop) act(path, body string) { s.admin(http.MethodPost, path, body) }

// An item is a key, an event or an upload.
type item struct {
	ID, Key, Order string
	Pruned         bool
	Metadata       struct{ Name string }
}

func (i item) name() string { return cmp.Or(i.Metadata.Name, i.Order, i.Key) }

func nameOf(t *testing.T, delivery harness.Delivery) string {
	if delivery.Order != "" {
		return delivery.Order
	}
	var data struct{ Metadata struct{ Name string } }
	must(t, json.Unmarshal(delivery.Data, &data))
	return data.Metadata.Name
}

// find waits until a list of the admin API has the named item.
func (s *shop) find(list, name string) (found item) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		items := s.listAll(list)
		for _, found = range items {
			if found.name() == name {
				return nil
			}
		}
		return fmt.Errorf("%s lacks %q: %+v", list, name, items)
	})
	return found
}

func (s *shop) listAll(list string) (items []item) {
	path, query, _ := strings.Cut(list, "?")
	for cursor := ""; ; {
		var page struct {
			Items []item
			Next  string
		}
		s.AdminGet(s.Secret("admin-token"), "/api/v1/"+path+"?"+query+cursor, &page)
		items = append(items, page.Items...)
		if page.Next == "" {
			return items
		}
		cursor = "&cursor=" + page.Next
	}
}
