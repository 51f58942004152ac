package admin_test

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"

	"github.com/onceward/onceward/internal/testkit/testenv"
)

// A view is a page, and a button to press on it.
type view struct{ name, address, button string }

// everyView fills a shop with one of everything, and returns the views that show it.
func everyView(s *shop) []view {
	s.tell(month...)
	const order = "20260131-004217"
	dead := s.deadLetter(order)
	s.post("events/"+dead.ID+"/redeliver", "")
	s.pay(order, 1000, "delivered")
	conflict := s.pay(order, 1, "conflict")
	s.deadLetter("20260131-004218")
	s.notify("forged", 1, strings.Repeat("x", 32))
	key := s.brokenKey("user-17", "8e03978e-40d5-43e8-bc93-6894a57f9324")
	s.brokenKey("user-23", key.Key)
	s.charge("/zipped", "zipped")
	upload := s.startUpload("2026年1月对账单.xlsx", 10, "1234")
	corrupt := s.startUpload("corrupt.zip", 5, "12345", "Repr-Digest", "sha-256=:"+base64.StdEncoding.EncodeToString(make([]byte, sha256.Size))+":")
	return []view{
		{"overview", "#/", ""}, {"events", "#/events", ""}, {"finance", "#/events?source=psp&from=2026-01-01&until=2026-01-31&by=timestamp", ""},
		{"conflicts", "#/events?state=conflict", ""}, {"empty", "#/events?state=unmatched", ""}, {"redeliver", "#/events?state=dead", ".heading button"},
		{"event", "#/events/" + dead.ID, ""}, {"conflict", "#/events/" + conflict.ID, ""}, {"order", "#/order?number=" + order, ""},
		{"refusals", "#/refusals", ""}, {"keys", "#/keys", ""}, {"doubts", "#/keys?state=unknown", ""}, {"key", "#/keys/" + key.ID, ""},
		{"resolve", "#/keys/" + key.ID, ".lead .primary"}, {"release", "#/keys/" + key.ID, ".lead:last-child button"},
		{"uploads", "#/uploads", ""}, {"upload", "#/uploads/" + upload, ""}, {"upload-failed", "#/uploads/" + corrupt, ""},
		{"search", "#/search?q=" + url.QueryEscape(key.Key), ""}, {"server", "#/server", ""},
	}
}

// ownText is what the console itself says: all but records' text, code and names.
const ownText = `(() => {
	const page = document.body.cloneNode(true);
	page.querySelectorAll("bdi, code, pre, textarea, noscript, h1, [translate=no]").forEach((e) => e.remove());
	const labels = [...page.querySelectorAll("*")].flatMap((e) => ["title", "placeholder", "aria-label"].map((name) => e.getAttribute(name)));
	const walker = document.createTreeWalker(page, NodeFilter.SHOW_TEXT);
	while (walker.nextNode()) labels.push(walker.currentNode.data);
	return labels.filter(Boolean);
})()`

// cutOff counts what sticks out of the screen, or has to be scrolled sideways.
const cutOff = `[...document.querySelectorAll(".shell, main :is(td, dd, .button, .badge, .scroller), dialog, dialog *")]
	.filter((e) => e.getBoundingClientRect().right > innerWidth + 0.5 || e.matches(".shell, .scroller") && e.scrollWidth > e.clientWidth)
	.map((e) => e.tagName + " " + e.textContent.slice(0, 40))`

var (
	englishWord = regexp.MustCompile(`\b[A-Z]?[a-z]{3,}\b`)
	chinese     = regexp.MustCompile(`\p{Han}`)
)

// With ONCEWARD_SCREENSHOTS set to a folder, this also saves each view there, light and dark.
// Without a Chinese font, such as Noto Sans CJK, Chinese is drawn as narrower boxes.
func TestEveryPageFitsAPhoneAndADeskInBothLanguages(t *testing.T) {
	b, s := openBrowser(t), openShop(t, withTokens, withCertificates(t, -time.Hour, 0))
	views := everyView(s)
	if os.Getenv("ONCEWARD_SCREENSHOTS") == "" {
		for i, address := range pagesWithMarkup(s, strings.Repeat("W", 100)) {
			views = append(views, view{fmt.Sprint("long text ", i), address, ""})
		}
	}
	command(b, emulation.SetUserAgentOverride, emulation.SetUserAgentOverrideParams{UserAgent: "Chromium", AcceptLanguage: "zh-CN,zh"})
	command(b, emulation.SetTimezoneOverride, emulation.SetTimezoneOverrideParams{TimezoneID: "Asia/Shanghai"})
	b.do(chromedp.Navigate(s.AdminURL))
	b.see("登录 Onceward")
	b.inspect("zh", "login")
	b.signIn(s.AdminURL, s.token)
	b.see("1 条死信", "alipay 的平台证书已过期", "UTC+8")
	b.open("#/refusals")
	b.see("说明 [sources.wechat] 的 secrets 有误", "签名与所有 API 密钥都不匹配")
	b.open("#/order?number=20260131-004218")
	b.see("状态码 422：the ledger is <b>locked</b>")
	b.open("#/events?from=yesterday")
	b.see("应为时间")
	b.inspectAll("zh", views)

	b.click("header button", "English")
	b.see("Overview")
	b.open("#/server")
	b.click(".badge.bad", "Expired")
	b.inspectAll("en", views)
	b.click(`[aria-label="Sign out"]`, "")
	b.see("Sign in to Onceward")
	b.inspect("en", "login")
}

func (b browser) inspectAll(language string, views []view) {
	for _, v := range views {
		b.open(v.address)
		if v.button != "" {
			b.click(v.button, "")
			b.click("dialog h2", "")
		}
		b.inspect(language, v.name)
	}
	b.open("#/")
}

func (b browser) inspect(language, name string) {
	b.t.Helper()
	for _, text := range evaluate[[]string](b, ownText) {
		if language == "zh" && englishWord.MatchString(text) && !chinese.MatchString(text) && text != "Onceward" {
			b.t.Errorf("%s: %q is not translated", name, text)
		}
	}
	for _, width := range []int64{320, 1280} {
		b.do(chromedp.EmulateViewport(width, 800))
		if cut := evaluate[[]string](b, cutOff); len(cut) > 0 {
			b.t.Errorf("%s in %s at %d px cuts off %q", name, language, width, cut)
		}
		if dir := os.Getenv("ONCEWARD_SCREENSHOTS"); dir != "" {
			b.photograph(filepath.Join(dir, fmt.Sprintf("%s-%s-%d", name, language, width)))
		}
	}
	if name == "finance" {
		b.do(chromedp.EmulateViewport(320, 800))
		contains(b.t, evaluate[string](b, `document.querySelector("tbody").innerText`), "1,234.56 CNY")
	}
	if name == "event" && language == "en" {
		_, sinceDeath, _ := strings.Cut(b.text(), "Became a dead letter")
		equal(b.t, "an attempt fails after the last", strings.Contains(sinceDeath, " failed"), false)
	}
	if name == "event" {
		b.do(chromedp.EmulateViewport(320, 800))
		equal(b.t, "details come before payloads", evaluate[bool](b, `document.querySelector(".facts").offsetTop < document.querySelector("pre").offsetTop`), true)
	}
	b.do(chromedp.EmulateViewport(1280, 800))
}

func (b browser) photograph(path string) {
	for _, theme := range []string{"dark", "light"} {
		evaluate[string](b, fmt.Sprintf("scrollTo(0, 0), document.documentElement.dataset.theme = %q", theme))
		testenv.Eventually(b.t, func() error {
			if moving := evaluate[int](b, "document.getAnimations().length"); moving > 0 {
				return fmt.Errorf("%d animations are running", moving)
			}
			return nil
		})
		picture, err := chromedp.Run(b.ctx, chromedp.FullScreenshot(100))
		must(b.t, err)
		must(b.t, os.WriteFile(path+"-"+theme+".png", picture, 0o600))
	}
}
