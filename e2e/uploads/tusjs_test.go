package uploads_test

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

// jsOptions are those of tus-js-client.
type jsOptions struct {
	Endpoint     string            `json:"endpoint"`
	Headers      map[string]string `json:"headers"`
	Protocol     string            `json:"protocol,omitempty"`
	ChunkSize    int               `json:"chunkSize,omitempty"`
	Parallel     int               `json:"parallelUploads,omitempty"`
	Deferred     bool              `json:"uploadLengthDeferred,omitempty"`
	WithCreation bool              `json:"uploadDataDuringCreation,omitempty"`
	Override     bool              `json:"overridePatchMethod,omitempty"`
	RetryDelays  []int             `json:"retryDelays,omitempty"`
}

var jsModes = []jsOptions{
	{},
	{ChunkSize: 500_000},
	{ChunkSize: 500_000, WithCreation: true, Override: true},
	{Parallel: 3},
	{Deferred: true, ChunkSize: 1 << 20},
	{Protocol: "ietf-draft-03"},
	{Protocol: "ietf-draft-03", ChunkSize: 500_000, WithCreation: true},
	{Protocol: "ietf-draft-05", WithCreation: true},
	{Protocol: "ietf-draft-05", ChunkSize: 1 << 20, Deferred: true},
}

func tusJS(t *testing.T, url string, file sample, key string, uploads ...jsOptions) *exec.Cmd {
	t.Helper()
	args := []string{file.path}
	for _, options := range uploads {
		options.Endpoint, options.Headers = url+"/files", map[string]string{"Authorization": bearer}
		if key != "" {
			options.Headers["Idempotency-Key"] = key
		}
		encoded, err := json.Marshal(options)
		must(t, err)
		args = append(args, string(encoded))
	}
	return harness.Node(t, "testdata/tus.mjs", args...)
}

func TestTusJSClientInEveryMode(t *testing.T) {
	t.Parallel()
	eachRoute(t, func(t *testing.T, s site, url string) {
		file := newSample(t, sampleSize)
		must(t, testenv.Start(t, tusJS(t, url, file, "", jsModes...)).Wait())
		s.wantFiles(len(jsModes), file)
	})
}

func TestTusJSClientSendsAnEmptyFile(t *testing.T) {
	t.Parallel()
	s, file := serve(t, ""), newSample(t, 0)
	must(t, testenv.Start(t, tusJS(t, s.URL, file, "", jsOptions{}, jsOptions{Protocol: "ietf-draft-05"})).Wait())
	s.wantFiles(2, file)
}

// A tripwire calls trip once when so many bytes have been read.
type tripwire struct {
	io.ReadCloser
	left int64
	trip func()
}

func (w *tripwire) Read(buffer []byte) (int, error) {
	n, err := w.ReadCloser.Read(buffer)
	w.left -= int64(n)
	if w.left <= 0 {
		w.trip()
	}
	return n, err
}

func TestOneFileThroughCutsALostReplyAndAKill(t *testing.T) {
	var size config.Size
	must(t, size.UnmarshalText([]byte(cmp.Or(os.Getenv("ONCEWARD_E2E_UPLOAD_SIZE"), "16MiB"))))
	s, file := serve(t, ""), newSample(t, size.Bytes)
	s.app.Down.Store(true)

	var creations, appends, lastOffset atomic.Int64
	midWrite, killed := make(chan struct{}), make(chan struct{})
	proxy := harness.Proxy(t, s.URL, func(r *http.Request) harness.Fault {
		if r.Method != http.MethodPatch {
			return harness.Fault{LoseReply: r.Method == http.MethodPost && creations.Add(1) == 1}
		}
		offset, _ := strconv.ParseInt(r.Header.Get("Upload-Offset"), 10, 64)
		if before := lastOffset.Swap(offset); offset < before {
			t.Errorf("the offset went back from %d to %d", before, offset)
		}
		switch appends.Add(1) {
		case 1, 2, 4:
			return harness.Fault{CutAfter: file.size / 6}
		case 3:
			r.Body = &tripwire{r.Body, file.size / 6, sync.OnceFunc(func() { close(midWrite); <-killed })}
		}
		return harness.Fault{}
	})
	client := testenv.Start(t, tusJS(t, proxy, file, "one-file", jsOptions{RetryDelays: slices.Repeat([]int{100}, 900)}))
	select {
	case <-midWrite:
	case <-client.Exited():
		t.Fatalf("the client ended before the kill: %v", client.Wait())
	}
	s.Kill()
	close(killed)
	s.Start()
	must(t, client.Wait())

	// The event outlives another kill, while the application is still down.
	s.Kill()
	s.app.Down.Store(false)
	s.Start()
	s.wantFiles(1, file)
	s.wantNothingUnfinished()
	if creations.Load() != 2 || lastOffset.Load() == 0 {
		t.Errorf("%d creations, and the last append was at %d", creations.Load(), lastOffset.Load())
	}
}

func TestTusJSClientResumesBehindACachingProxy(t *testing.T) {
	t.Parallel()
	s, file := serve(t, ""), newSample(t, sampleSize)
	var reads, creations, appends atomic.Int64
	behind := harness.Proxy(t, s.URL, func(r *http.Request) harness.Fault {
		if r.Method == http.MethodGet {
			reads.Add(1)
		}
		return harness.Fault{}
	})
	location := strings.NewReplacer("http://127.0.0.1:8080", behind, "proxy_buffering off;", "proxy_cache all;").Replace(snippet(t, "location /files {"))
	front := harness.Proxy(t, harness.Nginx(t, location), func(r *http.Request) harness.Fault {
		if r.Method == http.MethodPost {
			creations.Add(1)
		}
		// The client asks for the offset in the middle of the file, and again at its end.
		return harness.Fault{LoseReply: r.Method == http.MethodPatch && appends.Add(1) != 2}
	})
	must(t, testenv.Start(t, tusJS(t, front, file, "", jsOptions{ChunkSize: 1 << 20, RetryDelays: []int{10, 10, 10}})).Wait())
	s.wantFiles(1, file)
	if creations.Load() != 1 || reads.Load() != 2 {
		t.Errorf("%d creations, and %d questions about the offset came as GET", creations.Load(), reads.Load())
	}
}
