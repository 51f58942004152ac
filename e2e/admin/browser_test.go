package admin_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	cdpbrowser "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/chromedp"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

// A browser is one Chromium tab. It fails the test if a script throws, or if
// the content security policy has to stop anything.
type browser struct {
	t   *testing.T
	ctx context.Context
}

func openBrowser(t *testing.T) browser {
	t.Helper()
	tab := harness.Chromium(t)
	must(t, chromedp.Do(tab)) // The browser lives as long as the context that first uses it.
	ctx, closeTab := context.WithCancel(tab)
	messages, watched := chromedp.Console(ctx), make(chan struct{})
	go func() {
		defer close(watched)
		for message, err := range messages {
			if err != nil {
				return
			}
			if message.IsException() || message.Source == "security" {
				t.Errorf("the browser reported: %s", message)
			}
		}
	}()
	t.Cleanup(func() {
		closeTab()
		<-watched
	})
	b := browser{t, ctx}
	b.do(chromedp.EmulateViewport(1280, 900))
	return b
}

func (b browser) do(actions ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, testenv.Patience)
	defer cancel()
	must(b.t, chromedp.Do(ctx, actions...))
}

func evaluate[T any](b browser, expression string) T {
	b.t.Helper()
	value, err := chromedp.Run(b.ctx, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
	must(b.t, err)
	return value
}

// see waits until the page shows each text.
func (b browser) see(texts ...string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		shown := b.text()
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return fmt.Errorf("%q is missing from:\n%s", text, shown)
			}
		}
		return nil
	})
}

// seeGone waits for a text to leave the page, whose regions each reload in their own time.
func (b browser) seeGone(text string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		if shown := b.text(); shown == "" || strings.Contains(shown, text) {
			return fmt.Errorf("the page is blank or still has %q:\n%s", text, shown)
		}
		return nil
	})
}

// click waits for an element that matches selector and has text, and clicks it
// with the mouse. It waits for the element to stop moving.
func (b browser) click(selector, text string) {
	b.t.Helper()
	var at []float64
	testenv.Eventually(b.t, func() error {
		before := at
		at = evaluate[[]float64](b, fmt.Sprintf(`(() => {
			const target = [...document.querySelectorAll(%s)].find((e) => e.textContent.includes(%s));
			if (!target || document.querySelector(".loading")) return [];
			target.scrollIntoView({block: "center"});
			const box = target.getBoundingClientRect();
			const middle = [box.x + box.width / 2, box.y + box.height / 2];
			return target.contains(document.elementFromPoint(...middle)) ? middle : [];
		})()`, strconv.Quote(selector), strconv.Quote(text)))
		if len(at) == 0 || !slices.Equal(at, before) {
			return fmt.Errorf("no uncovered %s has the text %q", selector, text)
		}
		return nil
	})
	b.do(chromedp.MouseClickXY(at[0], at[1]))
}

// press types into whatever has the focus. "\r" is Enter.
func (b browser) press(keys string) {
	b.t.Helper()
	b.do(chromedp.KeyEvent(keys))
}

func (b browser) visit(fragment string) {
	b.t.Helper()
	evaluate[string](b, "location.hash = "+strconv.Quote(fragment))
}

func (b browser) text() string {
	b.t.Helper()
	text, _ := chromedp.Run(b.ctx, chromedp.Evaluate[string]("document.body.innerText")) // It fails while a page loads.
	return text
}

// lacks checks the page as it is now, so see something of it first.
func (b browser) lacks(texts ...string) {
	b.t.Helper()
	for _, text := range texts {
		if shown := b.text(); strings.Contains(shown, text) {
			b.t.Fatalf("%q is in:\n%s", text, shown)
		}
	}
}

// poll makes the page ask the server now, as when its tab is shown again.
func (b browser) poll() {
	b.t.Helper()
	evaluate[bool](b, `document.dispatchEvent(new Event("visibilitychange"))`)
}

// enter sets a field, where typing would depend on the browser's locale or take long.
func (b browser) enter(selector, value string) {
	b.t.Helper()
	evaluate[string](b, fmt.Sprintf("document.querySelector(%q).value = %q", selector, value))
}

func (b browser) signIn(address, token string) {
	b.t.Helper()
	b.do(chromedp.Navigate(address))
	b.click("[name=token]", "")
	b.press(token + "\r")
	b.await(".connection.good")
}

func command[P, R any](b browser, cmd cdp.Command[P, R], params P) {
	b.t.Helper()
	_, err := chromedp.Call(b.ctx, cmd, params)
	must(b.t, err)
}

// download returns the content of the file that start makes the browser save.
func (b browser) download(name string, start func()) (content []byte) {
	b.t.Helper()
	dir := b.t.TempDir()
	command(b, cdpbrowser.SetDownloadBehavior, cdpbrowser.SetDownloadBehaviorParams{Behavior: cdpbrowser.SetDownloadBehaviorBehaviorAllow, DownloadPath: dir})
	start()
	testenv.Eventually(b.t, func() (err error) {
		content, err = os.ReadFile(filepath.Join(dir, name))
		return err
	})
	return content
}

// steps runs each part of a visit as a subtest, and stops at the first that fails.
func steps(t *testing.T, b browser, s *shop) func(string, func(*testing.T, browser, *shop)) {
	return func(name string, visit func(*testing.T, browser, *shop)) {
		passed := t.Run(name, func(step *testing.T) {
			s.t = step
			visit(step, browser{step, b.ctx}, s)
		})
		s.t = t
		if !passed {
			t.FailNow()
		}
	}
}

func (b browser) await(selector string) {
	b.t.Helper()
	testenv.Eventually(b.t, func() error {
		if !evaluate[bool](b, fmt.Sprintf("document.querySelector(%q) !== null", selector)) {
			return fmt.Errorf("nothing matches %s", selector)
		}
		return nil
	})
}
