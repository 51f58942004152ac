package server

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/store/memstore"
)

func bareServer(t *testing.T) *server {
	t.Helper()
	cfg, err := config.Load("", map[string]string{"listen": "127.0.0.1:0", "data": t.TempDir()})
	if err != nil {
		t.Fatal(err)
	}
	s := &server{cfg: cfg, log: slog.New(slog.DiscardHandler), store: memstore.New()}
	t.Cleanup(func() { s.store.Close() })
	return s
}

// servePublic serves what has been mounted, and returns the address.
func servePublic(t *testing.T, s *server) string {
	t.Helper()
	public, err := s.listen(publicSide, s.public)
	if err != nil {
		t.Fatal(err)
	}
	go func() { _ = public.serve() }()
	t.Cleanup(func() { public.Close() })
	return strings.TrimPrefix(public.url, "http://")
}

func send(t *testing.T, address, request string) net.Conn {
	t.Helper()
	conn, err := net.Dial("tcp", address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(testenv.Patience))
	_, _ = io.WriteString(conn, request) // A refused connection shows when it is read.
	return conn
}

func get(path string) string { return "GET " + path + " HTTP/1.1\r\nHost: a\r\n\r\n" }

func reply(t *testing.T, conn net.Conn) (*http.Response, string) {
	t.Helper()
	response, err := http.ReadResponse(bufio.NewReader(conn), nil)
	if err != nil {
		t.Fatal(err)
	}
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response, string(body)
}

func TestPathsReachTheirFeatureUnchanged(t *testing.T) {
	s := bareServer(t)
	for _, prefix := range []string{"/files/", "/"} {
		s.mount(prefix, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, prefix, " ", r.RequestURI) }))
	}
	address := servePublic(t, s)
	for path, prefix := range map[string]string{"/files": "/files/", "/files/a": "/files/", "//files/a": "/files/", "//a": "/", "/filesystem": "/", "/a//b/../c%2F": "/"} {
		if _, body := reply(t, send(t, address, get(path))); body != prefix+" "+path {
			t.Errorf("%s gave %q", path, body)
		}
	}
}

func TestFloodOfOneFeatureIsShedAndSparesTheOthers(t *testing.T) {
	s := bareServer(t)
	s.cfg.Limits.Requests = 1
	entered, release := make(chan struct{}, 2), make(chan struct{})
	s.mount("/slow/", http.HandlerFunc(func(http.ResponseWriter, *http.Request) { entered <- struct{}{}; <-release }))
	s.mount("/other/", http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	address := servePublic(t, s)
	first := send(t, address, get("/slow/"))
	<-entered
	refusal, body := reply(t, send(t, address, "POST /slow/ HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\n"))
	if refusal.StatusCode != http.StatusServiceUnavailable || refusal.Header.Get("Retry-After") != "1" || !strings.Contains(body, "overloaded") {
		t.Errorf("got %s %v %s", refusal.Status, refusal.Header, body)
	}
	for _, dialect := range []string{"Tus-Resumable: 1.0.0", "Upload-Draft-Interop-Version: 6"} {
		conn := send(t, address, "HEAD /slow/a HTTP/1.1\r\nHost: a\r\n"+dialect+"\r\n\r\n")
		if status, err := bufio.NewReader(conn).ReadString('\n'); !strings.Contains(status, " 423 ") {
			t.Errorf("a client with %s got %q, %v, and would start its upload again", dialect, status, err)
		}
	}
	if other, _ := reply(t, send(t, address, get("/other/"))); other.StatusCode != http.StatusOK {
		t.Errorf("another feature answered %s", other.Status)
	}
	close(release)
	reply(t, first)
	if later, _ := reply(t, send(t, address, get("/slow/"))); later.StatusCode != http.StatusOK {
		t.Errorf("after the flood: %s", later.Status)
	}
}

func TestStalledClientsAreCut(t *testing.T) {
	s := bareServer(t)
	s.cfg.Limits.Stall.Duration = 50 * time.Millisecond
	failures := make(chan error)
	s.mount("/", s.cutStalledBodies(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		for block := make([]byte, 1<<20); err == nil; {
			_, err = w.Write(block)
		}
		failures <- err
	})))
	address := servePublic(t, s)
	for _, request := range []string{"POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf", get("/never-read")} {
		send(t, address, request)
		if err := <-failures; !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("%q: got %v", request, err)
		}
	}
}

func TestHandlerMayOutlastTheStallLimit(t *testing.T) {
	s := bareServer(t)
	s.cfg.Limits.Stall.Duration = 500 * time.Millisecond
	s.mount("/", s.cutStalledBodies(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		select {
		case <-r.Context().Done():
		case <-time.After(2 * s.cfg.Limits.Stall.Duration):
			w.Write(body)
		}
	})))
	if _, body := reply(t, send(t, servePublic(t, s), "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 4\r\n\r\nsent")); body != "sent" {
		t.Errorf("got %q", body)
	}
}

func TestFilesAreSentWholeAndInRanges(t *testing.T) {
	s := bareServer(t)
	const step = 256 << 10 // Replies are written in such pieces.
	content := bytes.Repeat([]byte("0123456789abcdef"), 3*step/16)
	path := filepath.Join(t.TempDir(), "file")
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
	s.mount("/", http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { http.ServeFile(w, r, path) }))
	address := servePublic(t, s)
	for _, last := range []int{len(content) - 1, step + 1000} {
		_, body := reply(t, send(t, address, fmt.Sprintf("GET / HTTP/1.1\r\nHost: a\r\nRange: bytes=3-%d\r\n\r\n", last)))
		if body != string(content[3:last+1]) {
			t.Errorf("bytes 3 to %d came back as %d other bytes", last, len(body))
		}
	}
}

func TestGeneratedSecretIsSharedByNodesAndFollowsTheDataFolder(t *testing.T) {
	secretOf := func(s *server, proposal string) string {
		secret, err := s.generatedSecret(t.Context(), "token", func() string { return proposal })
		saved, _ := os.ReadFile(dataFile(s.cfg, "token"))
		if err != nil || string(saved) != secret+"\n" {
			t.Fatalf("got %q, %v, with %q on disk", secret, err, saved)
		}
		return secret
	}
	first, sameStore, sameFolder := bareServer(t), bareServer(t), bareServer(t)
	second := &server{cfg: sameStore.cfg, store: first.store}
	sameFolder.cfg = first.cfg
	if a, b, c := secretOf(first, "a"), secretOf(second, "b"), secretOf(sameFolder, "c"); a != "a" || b != "a" || c != "a" {
		t.Errorf("got %s, %s and %s", a, b, c)
	}
}
