package admin_test

import (
	"fmt"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/sandbox"
)

// pastDay makes a day's statement, in which one payment was noticed and two were not, and returns its date.
func (s *checkedShop) pastDay() string {
	then := time.Now().Add(-72 * time.Hour)
	s.lag.Store(int64(time.Since(then)))
	defer s.lag.Store(0)
	for _, order := range []string{"noticed", "missed-1", "missed-2"} {
		must(s.t, s.box.Pay(sandbox.Ref{Provider: sandbox.Alipay, Order: order}, 1050))
	}
	must(s.t, s.box.Notify(s.t.Context(), sandbox.Ref{Provider: sandbox.Alipay, Order: "noticed"}))
	s.WriteFile("statement.zip", string(s.box.Statement(sandbox.Alipay, "", then)))
	return then.In(inbox.StatementZone).Format(time.DateOnly)
}

func (s *checkedShop) expectOrder(source, order string) string {
	return parse[adminapi.Expected](s.t, s.post("expected", fmt.Sprintf(`{"source": %q, "order": %q, "amount": {"minor": 1000, "currency": "CNY"}}`, source, order))).ID
}

func TestAStoryHasWhatWasExpectedAndWhatStatementsSaid(t *testing.T) {
	s := openCheckedShop(t, "query_after = '50ms'\nstatements = 'off'\n")
	story := func(number string) adminapi.Story {
		t.Helper()
		equal(t, "the number that a search finds", get[adminapi.Found](s.shop, "search?q="+number).Number, number)
		stories := get[adminapi.Stories](s.shop, "story?number="+number).Orders
		equal(t, "orders", len(stories), 1)
		return stories[0]
	}
	parts := func(story adminapi.Story) string {
		return fmt.Sprint(len(story.Expected), len(story.Events), len(story.Differences), len(story.Statements))
	}
	for _, provider := range []sandbox.Provider{sandbox.WeChat, sandbox.Alipay} {
		order := "lost-" + string(provider)
		must(t, s.box.Pay(sandbox.Ref{Provider: provider, Order: order}, 1000))
		s.awaitExpected(s.expectOrder(string(provider), order), "paid")
		equal(t, "a paid order, by its transaction", parts(story(story(order).Transaction)), "1 1 0 0")
	}
	s.expectOrder("wechat", "unpaid")
	equal(t, "an unpaid order", parts(story("unpaid")), "1 0 0 0")

	date := s.pastDay()
	s.run(1, "statements", "check", "--source", "alipay", "statement.zip")
	equal(t, "a row that matches", parts(story("noticed")), "0 1 0 1")
	equal(t, "a row with no event", parts(story("missed-1")), "0 0 1 0")
	contains(t, s.call("GET", "differences/export?zone=Europe/Berlin", "").body, "Happened (Europe/Berlin)", "missed-1")
	contains(t, s.run(0, "events", "story", "noticed").Stdout, date, "no difference")
	contains(t, s.run(0, "events", "story", "missed-1").Stdout, "missing-here")
	contains(t, s.run(0, "events", "story", "lost-wechat").Stdout, "Expected", "SUCCESS")
}

func TestConsoleForExpectedOrdersAndStatements(t *testing.T) {
	b, s := openBrowser(t), openCheckedShop(t, "query_after = '50ms'\nstatements = 'off'\n")
	must(t, s.box.Pay(sandbox.Ref{Provider: sandbox.WeChat, Order: "lost"}, 1000))
	s.awaitExpected(s.expectOrder("wechat", "lost"), "paid")
	unpaid, date := s.expectOrder("wechat", "unpaid"), s.pastDay()

	b.signIn(s.AdminURL+"/#/expected", s.token)
	b.click("tr", "lost")
	b.see("Expected payment", "The provider was asked", "SUCCESS", "Found by asking the provider")
	b.visit("#/search?q=unpaid")
	b.see("Order unpaid", "No event yet")
	b.click("main button", "Cancel the expectation")
	b.click("dialog button", "Cancel the expectation")
	s.awaitExpected(unpaid, "cancelled")

	b.open("#/statements")
	b.see("No statement has been checked")
	b.click("main button", "Check a file")
	b.enter("dialog [name=source]", "alipay")
	b.do(chromedp.SetUploadFiles(chromedp.CSS("dialog [type=file]"), []string{filepath.Join(s.Dir, "statement.zip")}, chromedp.NodeReady))
	b.click("dialog button", "Check")
	b.see("Statement of "+date, "2 to look at", "31.50 CNY", "missed-2")
	contains(t, string(b.download("differences.csv", func() { b.click("main button", "Export CSV") })), "missed-1", "missed-2")
	report := evaluate[string](b, "location.hash")

	b.click("tr", "missed-1")
	b.click("main a", "The whole order")
	b.see("Order missed-1", "Only in the statement", "10.50 CNY")
	b.click("main button", "Explain")
	b.press("The old system booked it\r")
	b.see("1 difference explained", "The old system booked it")
	b.open("#/order?number=noticed")
	b.see("Statement of "+date, "No difference was found")

	b.open("#/statements")
	b.click("main button", "Fetch a day")
	b.enter("dialog [name=source]", "wechat")
	b.enter("dialog [name=date]", date)
	b.click("dialog button", "Check")
	b.see("Fetched from the provider", "No differences")

	// A source that has been in use for days owes their statements, and the provider is failing.
	s.box.Fail(1)
	since := time.Now().Add(-72 * time.Hour).Format(time.RFC3339)
	late := &shop{t: t, Server: harness.NewServer(t, harness.Options{Config: s.box.Source(sandbox.Alipay, ".") + fmt.Sprintf("in_use_since = %q\n", since)})}
	must(t, s.box.Keys().Save(late.Dir))
	late.Start()
	b.signIn(late.AdminURL+"/#/awaited", late.Secret("admin-token"))
	b.see("1–3 of 3", "Late")
	b.inspect("en", "late")
	b.click("header button", "中文")
	b.see("已超时", "调用支付平台失败")
	b.inspect("zh", "late")
	b.click("main button", "放弃")
	b.click("dialog button", "放弃")
	b.see("第 1–2 条，共 2 条")
	b.do(chromedp.Navigate(s.AdminURL))

	difference := get[adminapi.Page[adminapi.Difference]](s.shop, "differences?state=explained").Items[0]
	views := []view{
		{"expected", "#/expected", ""}, {"order-expected", "#/order?number=lost", ""}, {"order-checked", "#/order?number=noticed", ""},
		{"statements", "#/statements", ""}, {"check", "#/statements", ".heading button:last-child"}, {"statement", report, ""},
		{"differences", "#/differences", ""}, {"difference", "#/differences/" + difference.ID, ""}, {"awaited", "#/awaited", ""},
	}
	b.inspectAll("en", views)
	b.click("header button", "中文")
	b.see("1 笔对账差异")
	b.inspectAll("zh", views)
}
