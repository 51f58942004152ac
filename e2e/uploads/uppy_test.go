package uploads_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

const uppyPage = `<!doctype html>
<input type="file">
<script type="module">
import { Uppy, Tus } from '/uppy.min.mjs';

window.send = async (endpoint, token, options) => {
  %s
  uppy.getPlugin('Tus').setOptions(options);
  const [data] = document.querySelector('input').files;
  uppy.addFile({ name: data.name, data, meta: { endpoint } });
  const { failed } = await uppy.upload();
  if (failed.length > 0) throw new Error(failed[0].error);
};
</script>`

func TestUppyFromAnotherOrigin(t *testing.T) {
	harness.Node(t, "") // Uppy comes from npm.
	page := fmt.Sprintf(uppyPage, snippet(t, "// uppy"))
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	mux.Handle("/", http.FileServer(http.Dir(filepath.Join(harness.Root(), "e2e", "node_modules", "uppy", "dist"))))
	origin := httptest.NewServer(mux)
	defer origin.Close()

	s, file := serve(t, fmt.Sprintf("cors_origins = [%q]\n", origin.URL)), newSample(t, sampleSize)
	var creations atomic.Int64
	lossy := harness.Proxy(t, s.URL, func(r *http.Request) harness.Fault {
		return harness.Fault{LoseReply: r.Method == http.MethodPost && creations.Add(1) == 1}
	})

	ctx, cancel := context.WithTimeout(harness.Chromium(t), 2*testenv.Patience)
	defer cancel()
	send := func(url, options string) chromedp.Action[chromedp.Void] {
		return chromedp.Evaluate[chromedp.Void](fmt.Sprintf("send(%q, %q, %s)", url+"/files/", token, options), chromedp.EvalAwaitPromise)
	}
	must(t, chromedp.Do(ctx,
		chromedp.Navigate(origin.URL),
		chromedp.SetUploadFiles(chromedp.CSS("input"), []string{file.path}),
		// The lost reply is to a request that held the whole file.
		send(lossy, "{uploadDataDuringCreation: true, withCredentials: true}"),
		send(s.URL, "{parallelUploads: 3}"),
		send(nginx(t, s.URL), "{}"),
	))
	s.wantFiles(3, file)
	if creations.Load() < 2 {
		t.Errorf("the browser sent %d creations", creations.Load())
	}
}
