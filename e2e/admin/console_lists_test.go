package admin_test

import (
	"fmt"
	"strings"
	"testing"
)

func addsUpAndExports(t *testing.T, b browser, s *shop) {
	s.tell(month...)
	b.open("#/events")
	b.click("header button", "UTC")
	b.enter("dialog select", "Asia/Shanghai")
	b.click("dialog button", "Apply")
	b.see("Asia/Shanghai", "UTC+8")

	b.click("summary", "Filter")
	for name, value := range map[string]string{"source": "psp", "from": "2026-01-01", "until": "2026-01-31", "by": "timestamp"} {
		b.enter(".filters [name="+name+"]", value)
	}
	b.click(".filters button", "Apply")
	b.see("5 events", "1,234.56 CNY", "Paid less refunded", "1,204.56 CNY", "500 JPY", "1–5 of 5")
	sheet := string(b.download("events_2026-01-01_2026-01-31.csv", func() { b.click("main button", "Export CSV") }))
	contains(t, sheet, "Happened (Asia/Shanghai)", "2026-01-01 00:00:00")
	equal(t, "lines", strings.Count(sheet, "\r\n"), 6)

	b.click("tr", "first")
	b.see("2026-01-01 00:00:00 UTC+8")
}

func keepsItsPlace(t *testing.T, b browser, s *shop) {
	b.open("#/events")
	b.see("1–50")
	top := evaluate[float64](b, `
		window.link = document.querySelectorAll(".row-link")[30];
		link.focus();
		getSelection().selectAllChildren(link);
		link.scrollIntoView({ block: "center" });
		link.getBoundingClientRect().top`)
	for i := range 3 {
		s.notify(fmt.Sprint("newest-", i), 1, merchantKey)
	}
	b.poll()
	b.see("newest-2")
	equal(t, "focus and selection are kept", evaluate[bool](b, "document.activeElement === link && link.contains(getSelection().anchorNode)"), true)
	equal(t, "the row stays put", evaluate[bool](b, fmt.Sprintf("Math.abs(link.getBoundingClientRect().top - %f) < 2", top)), true)
}

func takesAProfile(t *testing.T, b browser, _ *shop) {
	b.open("#/server")
	trace := b.download("trace.out", func() {
		b.click(".lead:last-child button", "Download")
		b.see("Recording 5 s")
	})
	contains(t, string(trace[:16]), "trace")
}

func offersAViewerNoAction(_ *testing.T, b browser, s *shop) {
	dead, key := s.deadLetter("VIEWED"), s.keyInDoubt("viewed")
	b.signIn(s.AdminURL, viewerToken)
	b.see("support", "Viewer")
	for page, texts := range map[string][2]string{
		"#/events/" + dead.ID:  {"Delivery was given up", "Redeliver"},
		"#/events?state=dead":  {"VIEWED", "Redeliver"},
		"#/keys/" + key.ID:     {"may or may not", "Release"},
		"#/keys?state=unknown": {"viewed", "Release"},
		"#/uploads":            {"twice.txt", "Drop files"},
		"#/server":             {"/callbacks/wechat", "Download"},
	} {
		b.open(page)
		b.see(texts[0])
		b.lacks(texts[1])
	}
}

func dismissesMany(_ *testing.T, b browser, s *shop) {
	for _, order := range []string{"ORDER-2", "ORDER-3", "ORDER-4"} {
		s.pay(order, 1, "conflict")
	}
	b.open("#/events?state=conflict")
	b.click("tr:nth-child(2) input", "")
	b.click("tr:nth-child(3) input", "")
	b.click("main button", "Dismiss selected")
	b.click("dialog button", "Dismiss")
	b.see("2 conflicts dismissed", "1–1 of 1", "ORDER-4")
}

func reloadsAndTriesAlerts(_ *testing.T, b browser, s *shop) {
	b.open("#/server")
	b.click("main button", "Send a test alert")
	b.click("dialog button", "Send")
	b.see("configuration has no [[alerts]]")
	b.click("dialog button", "Go back")

	s.WriteFile("onceward.toml", s.Options.Config+"[sources.broken]\n")
	b.click("main button", "Reload the configuration")
	b.click("dialog button", "Reload")
	b.see("The latest reload failed", "sources.broken")
	s.WriteFile("onceward.toml", s.Options.Config)
	b.click("dialog button", "Reload")
	b.see("Reloaded, with 2 sources")
}
