package admin_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/backup"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/store/memstore"
)

func TestAnEventIsFoundByOrderKeyOrID(t *testing.T) {
	s := openShop(t)
	const order = "订单 1&2"
	paid := s.pay(order, 12345, "delivered")
	s.pay(order, 12345, "delivered")
	s.pay("another", 1, "delivered")

	for _, text := range []string{order, " " + order + "\r\n", paid.Key, paid.ID} {
		found := get[adminapi.Found](s, "search?q="+url.QueryEscape(text))
		if len(found.Events) != 1 || found.Events[0].ID != paid.ID {
			t.Errorf("searching for %q found %+v", text, found.Events)
		}
	}
	equal(t, "matches for part of an order", len(get[adminapi.Found](s, "search?q=anoth").Events), 0)

	shown := get[adminapi.Event](s, "events/"+paid.ID)
	equal(t, "amount", shown.AmountText, "123.45 CNY")
	equal(t, "receipts", len(shown.Receipts), 2)
	equal(t, "the last attempt's status", shown.Attempts[len(shown.Attempts)-1].Status, http.StatusOK)
	contains(t, string(shown.Notice.Text), "<total_fee>")
	contains(t, string(shown.Data), "12345")
}

func TestDeadLettersOfADestinationAreDismissedAndCanStillBeRedelivered(t *testing.T) {
	s := openShop(t)
	dead := s.deadLetter("A")
	s.expect(http.StatusBadRequest, "POST", "events/dismiss", `{"state":"dead"}`)
	contains(t, s.post("events/dismiss", `{"state":"dead","destination":"default"}`), `"count":1`)
	s.awaitEvent("A", "dismissed")
	s.post("events/"+dead.ID+"/redeliver", "")
	s.awaitEvent("A", "delivered")
}

func TestDeadLettersAreRedeliveredOneOrMany(t *testing.T) {
	s := openShop(t)
	first, second, third := s.deadLetter("A"), s.deadLetter("B"), s.deadLetter("C")
	contains(t, first.LastError, "locked")

	s.post("events/"+first.ID+"/redeliver", "")
	s.awaitEvent("A", "delivered")
	s.AwaitLog("action=redeliver by=token")
	contains(t, s.post("events/redeliver", `{"state":"dead","source":"other"}`), `"count":0`)
	contains(t, s.post("events/redeliver", `{"state":"dead"}`), `"count":2`)
	for _, e := range []adminapi.Event{first, second, third} {
		s.awaitEvent(e.Order, "delivered")
		if s.count(s.delivered, e.ID) == 0 {
			t.Errorf("order %s never reached the application", e.Order)
		}
	}
}

func TestAConflictIsDeliveredOnlyOnceSettledSo(t *testing.T) {
	s := openShop(t)
	first := s.pay("A", 1000, "delivered")
	conflict := s.pay("A", 1, "conflict")
	equal(t, "conflicts_with", conflict.ConflictsWith, first.ID)
	s.expect(http.StatusConflict, "POST", "events/"+conflict.ID+"/redeliver", "")
	s.expect(http.StatusConflict, "POST", "events/"+first.ID+"/settle", `{"verdict":"dismiss"}`)

	s.post("events/"+conflict.ID+"/settle", `{"verdict":"dismiss"}`)
	s.awaitEvent("A", "dismissed")
	equal(t, "deliveries", s.count(s.delivered, conflict.ID), 0)

	s.post("events/"+conflict.ID+"/settle", `{"verdict":"deliver"}`)
	testenv.Eventually(t, func() error {
		if s.count(s.delivered, conflict.ID) == 0 {
			return fmt.Errorf("%s has not arrived", conflict.ID)
		}
		return nil
	})
}

func TestAResolvedKeyReplaysWhatTheOperatorGave(t *testing.T) {
	s := openShop(t)
	for i, c := range []struct{ given, replayed string }{
		{`"body":"已支付"`, "已支付"},
		{`"body":{"id":9007199254740993}`, `{"id":9007199254740993}`},
		{`"body_base64":"/wA="`, "\xff\x00"},
	} {
		name := fmt.Sprint("key-", i)
		key := s.keyInDoubt(name)
		s.post("keys/"+key.ID+"/resolve", `{"status":202,"headers":{"x-one":"1","X-Many":["a","b"]},`+c.given+`}`)

		replay := s.charge("/flaky", name)
		equal(t, "status", replay.status, http.StatusAccepted)
		equal(t, "body", replay.body, c.replayed)
		equal(t, "headers", replay.header.Get("X-One")+strings.Join(replay.header["X-Many"], ""), "1ab")
		equal(t, "effects", s.count(s.effects, name), 1)

		outcome := get[adminapi.Key](s, "keys/"+key.ID).Outcome
		equal(t, "the body shown", string(outcome.Text)+string(outcome.Binary), c.replayed)
		s.expect(http.StatusConflict, "POST", "keys/"+key.ID+"/release", "")
	}
	equal(t, "done keys found in their scope", len(get[adminapi.Found](s, "search?q=key-0&scope=ada").Keys), 1)
}

func TestAReleasedKeyRunsAgain(t *testing.T) {
	s := openShop(t)
	key := s.keyInDoubt("k")
	s.post("keys/"+key.ID+"/release", "")
	s.AwaitLog("id=" + key.ID)
	s.expect(http.StatusNotFound, "GET", "keys/"+key.ID, "")
	equal(t, "the retry's status", s.charge("/flaky", "k").status, http.StatusCreated)
	equal(t, "effects", s.count(s.effects, "k"), 2)
}

func TestOnlyAnUnfinishedUploadIsCancelled(t *testing.T) {
	s := openShop(t)
	half, whole := s.startUpload("half.txt", 10, "12345"), s.startUpload("whole.txt", 5, "12345")
	shown := get[adminapi.Upload](s, "uploads/"+half)
	equal(t, "the upload", fmt.Sprintln(shown.State, shown.Tenant, shown.Received, *shown.Size, shown.Metadata["filename"]), "uploading acme 5 10 half.txt\n")
	equal(t, "uploads found", len(get[adminapi.Found](s, "search?q="+half).Uploads), 1)

	s.post("uploads/"+half+"/cancel", "")
	equal(t, "state", get[adminapi.Upload](s, "uploads/"+half).State, "cleaned")
	s.expect(http.StatusConflict, "POST", "uploads/"+whole+"/cancel", "")
	equal(t, "state", get[adminapi.Upload](s, "uploads/"+whole).State, "completed")
}

func TestPagesListEveryRecordOnce(t *testing.T) {
	s := openShop(t)
	for i := range 5 {
		name := fmt.Sprint("n", i)
		s.pay(name, 1, "delivered")
		s.keyInDoubt(name)
		s.charge("/steady", "done-"+name)
		s.startUpload(name, 3, "12"[:i%3])
	}
	for list, want := range map[string]int{"events?": 5, "events?state=dead": 0, "keys?": 10, "keys?state=unknown": 5, "keys?state=done": 5, "uploads?": 5} {
		for _, limit := range []int{1, 2, 5} {
			var ids []string
			for cursor := ""; ; {
				page := get[adminapi.Page[struct{ ID string }]](s, fmt.Sprintf("%s&limit=%d%s", list, limit, cursor))
				if len(page.Items) > limit {
					t.Errorf("%s gave %d items for a limit of %d", list, len(page.Items), limit)
				}
				for _, item := range page.Items {
					ids = append(ids, item.ID)
				}
				cursor = "&cursor=" + page.Next
				if page.Next == "" {
					break
				}
			}
			if distinct := len(slices.Compact(slices.Sorted(slices.Values(ids)))); len(ids) != want || distinct != want {
				t.Errorf("%s by %d: %d items, %d distinct, want %d", list, limit, len(ids), distinct, want)
			}
		}
	}
}

func TestTheOverviewAndChartsShowWhatHappened(t *testing.T) {
	s := openShop(t)
	concerns := func() (kinds []string) {
		for _, concern := range get[adminapi.Overview](s, "overview").Attention {
			if concern.Kind != "low-disk" && concern.Kind != "destination-down" {
				kinds = append(kinds, concern.Kind)
			}
		}
		return kinds
	}
	equal(t, "concerns at first", len(concerns()), 0)

	s.pay("A", 1000, "delivered")
	s.pay("A", 1000, "delivered")
	s.pay("A", 1, "conflict")
	s.deadLetter("B")
	s.notify("C", 1, strings.Repeat("x", 32))
	s.keyInDoubt("k")
	s.charge("/steady", "twice")
	s.charge("/steady", "twice")
	s.charge("/elsewhere", "twice")
	otherDigest := sha256.Sum256(nil)
	s.startUpload("corrupt", 5, "12345", "Repr-Digest", "sha-256=:"+base64.StdEncoding.EncodeToString(otherDigest[:])+":")
	equal(t, "concerns", strings.Join(concerns(), " "), "dead-letters unknown-keys conflicts refused-notices failed-uploads")

	refusal := get[adminapi.Page[adminapi.Refusal]](s, "refusals").Items[0]
	equal(t, "the refusal", fmt.Sprintln(refusal.Source, refusal.Cause, refusal.Count), "wechat signature 1\n")

	// Each series names a metric of another package, so each must be seen to move.
	testenv.Eventually(t, func() error {
		for name, values := range get[adminapi.Activity](s, "activity?minutes=15").Series {
			if slices.Max(values) == 0 {
				return fmt.Errorf("the series %s is flat", name)
			}
		}
		return nil
	})
}

func TestBadCallsNameTheirCauseAndChangeNothing(t *testing.T) {
	s := openShop(t)
	key := "keys/" + s.keyInDoubt("k").ID
	for _, c := range []struct {
		method, path, body string
		status             int
		cause              string
	}{
		{"GET", "events?state=lost", "", 400, "pending, delivered"},
		{"GET", "events?from=yesterday", "", 400, "from is a time"},
		{"GET", "events?limit=501", "", 400, "1 to 500"},
		{"GET", "uploads?limit=0", "", 400, "1 to 500"},
		{"GET", "events?cursor=!", "", 400, "cursor"},
		{"GET", "events?cursor=AA", "", 400, "cursor"},
		{"GET", "keys?cursor=_w", "", 400, "cursor"},
		{"GET", "search?q=+", "", 400, "order number"},
		{"GET", "search?q=" + strings.Repeat("x", 16<<10+1), "", 400, "16384"},
		{"GET", "activity?minutes=7", "", 400, "minutes"},
		{"GET", "events/evt_0", "", 404, "no such event"},
		{"GET", "uploads/0", "", 404, "upload"},
		{"POST", "keys/0/release", "", 404, "hexadecimal"},
		{"POST", "events/redeliver", "{}", 400, "state"},
		{"POST", "events/evt_0/settle", `{"verdict":"maybe"}`, 400, "verdict"},
		{"POST", key + "/resolve", "", 400, "needs a JSON body"},
		{"POST", key + "/resolve", `{"body":"x"}`, 400, "200 to 599"},
		{"POST", key + "/resolve", `{"status":"200"}`, 400, "status"},
		{"POST", key + "/resolve", `{"status":200,"header":{}}`, 400, "unknown field"},
		{"POST", key + "/resolve", `{"status":200,"headers":{"A":1}}`, 400, "a string"},
		{"POST", key + "/resolve", `{"status":200,"headers":{"A":"1\r\nB: 2"}}`, 400, "does not allow"},
		{"POST", key + "/resolve", `{"status":200,"body":"a","body_base64":"YQ=="}`, 400, "not both"},
		{"POST", key + "/resolve", `{"status":200}{}`, 400, "more than one"},
		{"POST", "events/redeliver", `{"source":"` + strings.Repeat("x", 16<<10) + `"}`, 413, "at most"},
	} {
		contains(t, s.expect(c.status, c.method, c.path, c.body), c.cause)
	}
	equal(t, "state", get[adminapi.Key](s, key).State, "unknown")

	bearer := []string{"Authorization", "Bearer " + s.token}
	equal(t, "Allow", send(t, "GET", s.AdminURL+"/api/v1/"+key+"/release", "", bearer...).header.Get("Allow"), "POST")
	contains(t, send(t, "GET", s.AdminURL+"/api/v1/nothing", "", bearer...).body, "not-found")
}

func TestABackupAndTheDocumentAreServedWhole(t *testing.T) {
	s := openShop(t)
	key := s.keyInDoubt("k")
	fresh := memstore.New()
	defer fresh.Close()
	file, err := backup.Open(strings.NewReader(s.expect(http.StatusOK, "GET", "backup", "")))
	must(t, err)
	_, err = file.Restore(t.Context(), fresh)
	must(t, err)
	restored, err := idem.New(fresh, idem.Options{}).Get(t.Context(), key.ID)
	must(t, err)
	equal(t, "the restored key", restored.Key, "k")
	s.AwaitLog("action=backup")

	document, err := os.ReadFile(documentPath)
	must(t, err)
	equal(t, "the document", s.expect(http.StatusOK, "GET", "openapi.yaml", ""), string(document))
}
