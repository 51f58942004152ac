package uploadclient_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/uploadclient"
)

func TestTheKeyComesFromContentNameAndMetadata(t *testing.T) {
	s, dir := serve(t, upload.Options{}, nil), t.TempDir()
	patient := &http.Transport{ExpectContinueTimeout: testenv.Patience}
	send := func(local, name string, size int, metadata map[string]string) uploadclient.Result {
		file := writeFile(t, dir, local, size)
		file.Name = name
		result, err := newClient(t, s.endpoint, uploadclient.Options{Metadata: metadata, Transport: patient}).Upload(t.Context(), file)
		must(t, err)
		if stored := s.verify(t, result).Metadata; stored.Get("relativePath") != name || stored.Get("filename") != filepath.Base(name) {
			t.Fatal(stored)
		}
		return result
	}
	first := send("a", "x/报告.txt", 100, nil)
	if again := send("b", "x/报告.txt", 100, nil); again.URL != first.URL || !again.Skipped || again.BytesSent != 0 {
		t.Errorf("%+v", again)
	}
	for _, other := range []uploadclient.Result{
		send("a", "y/报告.txt", 100, nil), send("a", "x/报告.txt", 101, nil), send("a", "x/报告.txt", 100, map[string]string{"order": "1"}),
		send("a", "x/\xd6\xd0.txt", 100, nil), send("a", "x/\xd6\xd1.txt", 100, nil), // These names are in GBK.
	} {
		if other.URL == first.URL || other.Skipped {
			t.Errorf("%+v", other)
		}
	}
}

func TestManyFilesShareAFewConnections(t *testing.T) {
	s, dir := serve(t, upload.Options{}, nil), t.TempDir()
	for i := range 100 {
		writeFile(t, dir, fmt.Sprint(i), 1000)
	}
	uploaded := 0
	// The folder is named twice, so some files meet their twins in flight.
	for result, err := range newClient(t, s.endpoint, uploadclient.Options{ParallelFiles: 4}).UploadAll(t.Context(), uploadclient.Walk(dir+"/0", dir+"/0", dir)) {
		must(t, err)
		if !result.Skipped {
			uploaded++
		}
	}
	if uploaded != 101 || s.connections.Load() > 12 {
		t.Fatalf("%d files on %d connections", uploaded, s.connections.Load())
	}
}

func TestAnyRequestMayFailBeforeOrAfterItIsApplied(t *testing.T) {
	for _, size := range []int{0, 1000, chunk + 1} {
		file := writeFile(t, t.TempDir(), "file", size)
		for _, applied := range []bool{false, true} {
			var requests, failing atomic.Int64
			s := serve(t, upload.Options{}, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if requests.Add(1) != failing.Load() {
					next.ServeHTTP(w, r)
					return
				}
				if applied {
					next.ServeHTTP(httptest.NewRecorder(), r)
				}
				w.WriteHeader(http.StatusBadGateway)
			})
			for requests.Load() >= failing.Load() {
				requests.Store(0)
				file.Name = fmt.Sprint(failing.Add(1))
				result, err := newClient(t, s.endpoint, uploadclient.Options{}).Upload(t.Context(), file)
				must(t, err)
				s.verify(t, result)
			}
		}
	}
}

func TestTwoChunksGoAtOnceAndOneMayOvertakeTheOther(t *testing.T) {
	overtaken := make(chan struct{})
	s := serve(t, upload.Options{}, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if strings.HasSuffix(r.URL.Path, "/chunks/0") {
			<-overtaken
		}
		next.ServeHTTP(w, r)
		if strings.HasSuffix(r.URL.Path, "/chunks/2") {
			close(overtaken)
		}
	})
	result, err := newClient(t, s.endpoint, uploadclient.Options{}).Upload(t.Context(), writeFile(t, t.TempDir(), "file", 2*chunk+1))
	must(t, err)
	s.verify(t, result)
}

func TestEachKindOfChangeIsNoticed(t *testing.T) {
	for name, change := range map[string]func(path string) error{
		"truncated": func(path string) error { return os.Truncate(path, 10) },
		"extended":  func(path string) error { return os.Truncate(path, 2*chunk) },
		"touched":   func(path string) error { return os.Chtimes(path, time.Now(), time.Now().Add(time.Hour)) },
		"replaced":  func(path string) error { return errors.Join(os.Remove(path), os.WriteFile(path, nil, 0o600)) },
	} {
		t.Run(name, func(t *testing.T) {
			file := writeFile(t, t.TempDir(), "file", chunk+1)
			s := serve(t, upload.Options{}, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
				if r.Method == http.MethodPost {
					if err := change(file.Path); err != nil {
						t.Error(err)
					}
				}
				next.ServeHTTP(w, r)
			})
			if _, err := newClient(t, s.endpoint, uploadclient.Options{}).Upload(t.Context(), file); !errors.Is(err, uploadclient.ErrChanged) {
				t.Fatal(err)
			}
		})
	}
}

func TestAProxysLimitOnRequestsIsFoundAndRemembered(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	var patches atomic.Int64
	s := serve(t, upload.Options{}, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.ContentLength > 1<<20 {
			_, _ = io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusRequestEntityTooLarge)
			return
		}
		if r.Method == http.MethodPatch && patches.Add(1) == 3 {
			interrupt()
		}
		next.ServeHTTP(w, r)
	})
	client, file := newClient(t, s.endpoint, uploadclient.Options{}), writeFile(t, t.TempDir(), "file", chunk+1)
	first, err := client.Upload(ctx, file)
	if !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	second, err := client.Upload(t.Context(), file)
	must(t, err)
	if s.verify(t, second).ChunkSize != 0 || second.URL != first.URL {
		t.Fatalf("%+v, then %+v", first, second)
	}
}

func TestBytesThatAreAlwaysDamagedAreNotSentForEver(t *testing.T) {
	s := serve(t, upload.Options{}, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		_, _ = io.Copy(io.Discard, r.Body)
		r.Body = io.NopCloser(strings.NewReader(strings.Repeat("x", int(r.ContentLength))))
		next.ServeHTTP(w, r)
	})
	result, err := newClient(t, s.endpoint, uploadclient.Options{}).Upload(t.Context(), writeFile(t, t.TempDir(), "file", 100))
	if err == nil || !strings.Contains(err.Error(), "damaged") || result.BytesSent != 500 {
		t.Fatalf("%+v, %v", result, err)
	}
}

func TestAFileThatTheServerRefusesIsNoSuccess(t *testing.T) {
	s := serve(t, upload.Options{Check: func(context.Context, upload.Upload, io.Reader) error {
		return fmt.Errorf("%w: not a picture", upload.ErrRefused)
	}}, nil)
	for _, size := range []int{100, chunk + 1} {
		_, err := newClient(t, s.endpoint, uploadclient.Options{}).Upload(t.Context(), writeFile(t, t.TempDir(), "file", size))
		if err == nil || !strings.Contains(err.Error(), "not a picture") || errors.Is(err, uploadclient.ErrEndpoint) {
			t.Fatal(err)
		}
	}
}

func TestADeadEndpointStopsTheBatch(t *testing.T) {
	dir := t.TempDir()
	for i := range 20 {
		writeFile(t, dir, fmt.Sprint(i), 10)
	}
	dies := serve(t, upload.Options{}, func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method != http.MethodOptions {
			_, _ = io.Copy(io.Discard, r.Body)
			panic(http.ErrAbortHandler)
		}
		next.ServeHTTP(w, r)
	})
	for _, endpoint := range []string{"http://" + testenv.FreeAddress(t) + "/files/?sig=SECRET", dies.endpoint} {
		tried := 0
		for _, err := range newClient(t, endpoint, uploadclient.Options{ParallelFiles: 2}).UploadAll(t.Context(), uploadclient.Walk(dir)) {
			tried++
			if !errors.Is(err, uploadclient.ErrEndpoint) || strings.Contains(err.Error(), "SECRET") {
				t.Fatal(err)
			}
		}
		if tried == 0 || tried > 4 {
			t.Fatalf("tried %d files", tried)
		}
	}
}

// A bareTus is a transport that takes one upload, at another host.
type bareTus struct {
	mu       sync.Mutex
	received int64
	hangs    int
	tokens   []string
}

func (s *bareTus) RoundTrip(r *http.Request) (*http.Response, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tokens = append(s.tokens, r.URL.Scheme+"://"+r.URL.Host+" "+r.Header.Get("Authorization"))
	reply := &http.Response{StatusCode: http.StatusNoContent, Header: http.Header{"Location": {"http://storage.test/1"}}, Body: http.NoBody}
	switch {
	case r.Method == http.MethodOptions:
		reply.StatusCode = http.StatusMethodNotAllowed
	case r.Method == http.MethodPatch && s.hangs > 0:
		s.hangs--
		<-r.Context().Done()
		return nil, r.Context().Err()
	case r.Method == http.MethodPatch:
		n, err := io.Copy(io.Discard, r.Body)
		s.received += n
		if err != nil {
			return nil, err
		}
	}
	reply.Header.Set("Upload-Offset", fmt.Sprint(s.received))
	return reply, nil
}

func TestTheTokenGoesOnlyToTheEndpointAndTLSIsKept(t *testing.T) {
	server := &bareTus{}
	_, err := newClient(t, "https://api.test/files", uploadclient.Options{Token: "T", Transport: server}).Upload(t.Context(), writeFile(t, t.TempDir(), "file", 10))
	if want := []string{"https://api.test Bearer T", "https://api.test Bearer T", "https://storage.test "}; err != nil || !slices.Equal(server.tokens, want) {
		t.Fatal(server.tokens, err)
	}
}

func TestAStalledRequestIsCutButAPacedOneIsNot(t *testing.T) {
	file := writeFile(t, t.TempDir(), "file", 300_000)
	synctest.Test(t, func(t *testing.T) {
		var last uploadclient.Progress
		client := newClient(t, "https://api.test/files", uploadclient.Options{
			Transport: &bareTus{hangs: 1}, BytesPerSecond: 500, Progress: func(p uploadclient.Progress) { last = p },
		})
		start := time.Now()
		_, err := client.Upload(t.Context(), file)
		if took := time.Since(start).Round(time.Second); err != nil || took != 11*time.Minute {
			t.Fatalf("%v after %s", err, took)
		}
		if last != (uploadclient.Progress{Path: file.Path, Size: 300_000, Hashed: 300_000, Done: 300_000, Sent: 300_000}) {
			t.Fatalf("%+v", last)
		}
	})
}

func TestWalkNamesFilesFromTheirFolderDown(t *testing.T) {
	dir := t.TempDir()
	writeFile(t, dir, "photos/2026/a.jpg", 1)
	writeFile(t, dir, "photos/.hidden", 1)
	must(t, os.Symlink(dir, filepath.Join(dir, "photos/loop")))
	t.Chdir(filepath.Join(dir, "photos"))
	for _, root := range []string{".", "../photos/", filepath.Join(dir, "photos")} {
		var got []string
		for file, err := range (uploadclient.Filter{Hidden: true}).Walk(root, "missing") {
			got = append(got, fmt.Sprint(file.Name, " ", errors.Is(err, uploadclient.ErrLeftOut), " ", errors.Is(err, os.ErrNotExist)))
		}
		if want := []string{"photos/.hidden false false", "photos/2026/a.jpg false false", "photos/loop true false", " false true"}; !slices.Equal(got, want) {
			t.Errorf("%s: %q", root, got)
		}
	}
}

func TestBadOptionsAreErrors(t *testing.T) {
	for _, options := range []uploadclient.Options{
		{Token: "SECRET\nX: y"},
		{Header: http.Header{"a b": {"SECRET"}}},
		{Metadata: map[string]string{"a b": ""}},
		{Failover: []string{"http://b.test/other/"}},
		{Failover: []string{"http://me:SECRET@b.test/files/"}},
		{ParallelFiles: 257},
		{ParallelChunks: -1},
		{BytesPerSecond: -1},
		{Stall: -1},
	} {
		if _, err := uploadclient.New("http://a.test/files/", options); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%+v: %v", options, err)
		}
	}
}
