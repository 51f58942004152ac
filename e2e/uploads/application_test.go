package uploads_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image"
	"image/png"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/upload"
)

var secrets = []string{
	"TICKET_SECRET=0123456789abcdef0123456789abcdef", "BACKEND_TOKEN=the-backends-long-token", "EVENT_SECRET=" + harness.EventSecret,
}

// serveSnippet runs the handler that a JavaScript example defines, and returns its URL.
func serveSnippet(t *testing.T, firstLine, handler, more string) string {
	t.Helper()
	address := testenv.FreeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	script := fmt.Sprintf("%s\n%s\n(await import('node:http')).createServer(%s).listen(%s, %q);", snippet(t, firstLine), more, handler, port, host)
	command := harness.Node(t, "--input-type=module", "-e", script)
	command.Env = append(os.Environ(), secrets...)
	testenv.Start(t, command)
	harness.AwaitListener(t, address)
	return "http://" + address
}

// signed returns the value of an expression that uses the example for tickets.
func signed(t *testing.T, expression string) string {
	t.Helper()
	command := harness.Node(t, "--input-type=module", "-e", snippet(t, "// ticket")+"process.stdout.write("+expression+");")
	command.Env = append(os.Environ(), secrets...)
	result := harness.Run(t, command)
	if result.ExitCode != 0 {
		t.Fatalf("%+v", result)
	}
	return result.Stdout
}

// serveAsDocumented starts a server with the first example's settings, and the example of a check.
func serveAsDocumented(t *testing.T) site {
	t.Helper()
	app := harness.NewReceiver(t)
	settings := strings.Replace(snippet(t, "# an application's uploads"), "http://127.0.0.1:3000", serveSnippet(t, "// check", "check", ""), 1)
	return site{harness.Serve(t, harness.Options{Config: app.Config() + settings, Env: secrets}), app, t}
}

func newPicture(t *testing.T) sample {
	t.Helper()
	var encoded bytes.Buffer
	must(t, png.Encode(&encoded, image.NewGray(image.Rect(0, 0, 17, 1))))
	path := filepath.Join(t.TempDir(), "照片 1.png")
	must(t, os.WriteFile(path, encoded.Bytes(), 0o600))
	return sample{path, hashFile(t, path), int64(encoded.Len())}
}

func (s site) firstEvent() (data upload.EventData) {
	s.t.Helper()
	must(s.t, json.Unmarshal(s.app.Await(1)[0].Data, &data))
	return data
}

// call returns a reply's status and body.
func call(t *testing.T, method, url, body string, lines ...string) (int, string) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, url, strings.NewReader(body))
	must(t, err)
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		request.Header.Set(name, value)
	}
	reply, err := http.DefaultClient.Do(request)
	must(t, err)
	defer reply.Body.Close()
	text, err := io.ReadAll(reply.Body)
	must(t, err)
	return reply.StatusCode, string(text)
}

func TestAnApplicationAsDocumented(t *testing.T) {
	t.Parallel()
	s, picture := serveAsDocumented(t), newPicture(t)
	ticket, unlimited := signed(t, "uploadTicket('user-17')"), signed(t, "sign({ sub: 'user-17' }, 600)")
	for range 2 {
		if _, output := runSnippet(t, "# form", s.URL, ticket, picture); !strings.Contains(output, `"state":"completed"`) {
			t.Errorf("the form got %s", output)
		}
	}
	s.wantFiles(1, picture)
	first := s.firstEvent()
	if first.Tenant != "user-17" || first.Metadata["title"] != "Holiday" || first.Metadata["filename"] != "照片 1.png" {
		t.Errorf("the event has %+v", first)
	}

	creation := []string{"Tus-Resumable: 1.0.0", "Content-Type: application/offset+octet-stream"}
	status, body := call(t, http.MethodPost, s.URL+"/files/?ticket="+unlimited, "GIF89a", append(creation, "Upload-Length: 6")...)
	if status != http.StatusUnprocessableEntity || !strings.Contains(body, `"message":"Only PNG pictures, please."`) {
		t.Errorf("another kind of file got %d %s", status, body)
	}
	status, body = call(t, http.MethodPost, s.URL+"/files/?ticket="+unlimited, "", append(creation, fmt.Sprint("Upload-Length: ", int64(10<<30)))...)
	if status != http.StatusTooManyRequests && status != http.StatusInsufficientStorage { // A small disk refuses it first.
		t.Errorf("a file past the quota got %d %s", status, body)
	}
	if _, offset := runSnippet(t, "# instant", s.URL, unlimited, picture); offset != strconv.FormatInt(picture.size, 10) {
		t.Errorf("known content got the offset %s", offset)
	}
	s.wantFiles(2, picture)

	dir, output := runSnippet(t, "# backend", s.URL, "", picture, append(secrets, "ADMIN="+s.AdminURL, "TENANT=user-17", "ID="+first.ID)...)
	if _, err := os.Stat(first.Path); err == nil || strings.Count(output, picture.sum) != 2 || hashFile(t, filepath.Join(dir, "downloaded")) != picture.sum {
		t.Errorf("the backend got %s, and the deleted file %v", output, err)
	}
	if log := s.Output(); strings.Contains(log, ticket) || strings.Contains(log, unlimited) {
		t.Errorf("a ticket is in the log: %s", log)
	}
}

func TestABrowserPostsAFormAndShowsALink(t *testing.T) {
	s, picture := serveAsDocumented(t), newPicture(t)
	page := "<!doctype html><meta charset=utf-8>" + strings.Replace(snippet(t, "<!-- form -->"), "TICKET", signed(t, "uploadTicket('user-17')"), 1)
	target, err := url.Parse(nginx(t, s.URL))
	must(t, err)
	mux := http.NewServeMux()
	mux.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	mux.Handle("/files/", httputil.NewSingleHostReverseProxy(target))
	origin := httptest.NewServer(mux)
	t.Cleanup(origin.Close)

	ctx, cancel := context.WithTimeout(harness.Chromium(t), 2*testenv.Patience)
	defer cancel()
	run := func(script string) chromedp.Action[chromedp.Void] {
		return chromedp.Evaluate[chromedp.Void](script, chromedp.EvalAwaitPromise)
	}
	// The reply goes to a frame, so that the next navigation cannot race with it.
	must(t, chromedp.Do(ctx, chromedp.Navigate(origin.URL), chromedp.SetUploadFiles(chromedp.CSS("input[type=file]"), []string{picture.path}),
		run(`document.body.append(Object.assign(document.createElement('iframe'), { name: 'reply' }));
			Object.assign(document.forms[0], { target: 'reply' }).elements.title.value = '夏天'; document.forms[0].submit()`)))
	s.wantFiles(1, picture)
	data := s.firstEvent()
	if data.Metadata["title"] != "夏天" || data.Metadata["filename"] != "照片 1.png" {
		t.Errorf("the metadata is %v", data.Metadata)
	}
	must(t, chromedp.Do(ctx, chromedp.Navigate(origin.URL+signed(t, fmt.Sprintf("downloadLink('user-17', %q)", data.ID))),
		run(`if (document.images[0].naturalWidth !== 17) throw new Error('the picture is not shown')`)))
}

func TestTheDocumentedAuthorizerKeepsAQuota(t *testing.T) {
	t.Parallel()
	app := serveSnippet(t, "// authorize", "authorize", "const userOf = (request) => request.headers.cookie;")
	s := serve(t, fmt.Sprintf("authorize_url = %q\n", app))
	for i, want := range []int{201, 201, 403, 403, 403} {
		for range 2 { // A repeat does not count.
			status, body := call(t, http.MethodPost, s.URL+"/files/", "", "Cookie: u=1", "Tus-Resumable: 1.0.0", "Upload-Length: 90000000", fmt.Sprint("Idempotency-Key: ", i))
			if status != want || want == 403 && !strings.Contains(body, "Your 200 MB are used up.") {
				t.Errorf("creation %d got %d %s", i, status, body)
			}
		}
	}
	if status, _ := call(t, http.MethodPost, s.URL+"/files/", ""); status != http.StatusUnauthorized {
		t.Errorf("a stranger got %d", status)
	}
}
