package admin_test

import (
	"net/http"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/store/pgstore"
)

func makeUnreadable(t *testing.T, address, id string) {
	st, err := pgstore.Open(t.Context(), address, pgstore.Options{})
	must(t, err)
	defer st.Close()
	testfault.MakeUnreadable(t, st, id)
}

func TestWhatLeavesOutAnUnreadableEventSaysSo(t *testing.T) {
	address := testserver.Postgres(t)
	s := openShop(t, func(options *harness.Options) { options.Args = []string{"--store", address} })
	good, bad := s.pay("good", 1000, "delivered"), s.pay("bad", 250, "delivered")
	makeUnreadable(t, address, bad.ID)

	totals := get[adminapi.Totals](s, "events/totals")
	equal(t, "events that were read, and not", [2]int{totals.Count.Value, totals.Unreadable}, [2]int{1, 1})
	equal(t, "in a list", get[adminapi.Page[adminapi.Event]](s, "events").Unreadable, 1)
	equal(t, "in a search", get[adminapi.Found](s, "search?q=bad").Unreadable, 1)
	equal(t, "in a story", get[adminapi.Stories](s, "story?number=bad").Unreadable, 1)
	contains(t, s.expect(http.StatusOK, "GET", "events/export", ""), good.ID, "the sums may be short", "No,unreadable,"+bad.ID)

	for verb, output := range map[string]string{"list": good.ID, "totals": "10.00 CNY", "export": good.ID} {
		result := s.run(1, "events", verb)
		contains(t, result.Stdout, output)
		contains(t, result.Stderr, "1 of the events cannot be read")
		s.run(0, "events", verb, "--order", "good")
	}
	for _, verb := range []string{"story", "find"} {
		contains(t, s.run(1, "events", verb, "bad").Stderr, "1 of the events cannot be read")
	}
	contains(t, s.run(1, "events", "find", "bad", "--json").Stdout, `"unreadable"`)

	b := openBrowser(t)
	b.signIn(s.AdminURL+"/#/events", s.token)
	b.see("1 event cannot be read", "1 more cannot be read, so the sums may be short", "10.00 CNY")
	b.inspect("en", "unreadable")
	b.click("header button", "中文")
	b.see("1 个事件无法读取", "另有 1 个无法读取")
	b.inspect("zh", "unreadable")
	b.open("#/order?number=bad")
	b.see("1 个事件无法读取")
	b.lacks("没有找到该单号的订单")
}

func TestEventSaysThatItHasAnUnreadableConflict(t *testing.T) {
	address := testserver.Postgres(t)
	s := openShop(t, func(options *harness.Options) { options.Args = []string{"--store", address} })
	first := s.pay("A", 1000, "delivered")
	makeUnreadable(t, address, s.pay("A", 250, "conflict").ID)

	equal(t, "unreadable conflicts", get[adminapi.Event](s, "events/"+first.ID).Unreadable, 1)
	b := openBrowser(t)
	b.signIn(s.AdminURL+"/#/events/"+first.ID, s.token)
	b.see("1 event cannot be read")
}
