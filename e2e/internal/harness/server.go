package harness

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
)

// Options says how to run onceward serve.
type Options struct {
	// Config is the text of onceward.toml. If it is empty there is no file.
	Config string
	// Files are written beside it, by name.
	Files map[string]string
	// Args are further flags, and Env further NAME=value variables.
	Args, Env []string
	// Binary, if set, is another release's, to run in place of [Binary].
	Binary string
	// Clock, if set, is the server's wall clock. See [CanSetClock].
	Clock *testserver.Clock
}

// A Server is a running onceward serve. It keeps its folder and its addresses
// across restarts.
type Server struct {
	*testenv.Process
	// URL and AdminURL have no closing slash.
	URL, AdminURL string
	// Dir is the working folder, and Data the data folder in it.
	Dir, Data string
	// Options may be changed before Start.
	Options Options

	t testing.TB
}

// NewServer prepares a server without starting it.
func NewServer(t testing.TB, opts Options) *Server {
	t.Helper()
	dir := t.TempDir()
	return &Server{
		URL: "http://" + testenv.FreeAddress(t), AdminURL: "http://" + testenv.FreeAddress(t),
		Dir: dir, Data: filepath.Join(dir, "onceward-data"), Options: opts, t: t,
	}
}

// Serve starts a server and waits until it is ready.
func Serve(t testing.TB, opts Options) *Server {
	t.Helper()
	s := NewServer(t, opts)
	s.Start()
	return s
}

// Start starts the server, or starts it again after Kill or Stop, and waits
// until it is ready.
func (s *Server) Start() {
	s.t.Helper()
	args := []string{"serve", "--listen", strings.TrimPrefix(s.URL, "http://"), "--admin-listen", strings.TrimPrefix(s.AdminURL, "http://")}
	if s.Options.Config != "" {
		s.WriteFile("onceward.toml", s.Options.Config)
		args = append(args, "--config", "onceward.toml")
	}
	for name, text := range s.Options.Files {
		s.WriteFile(name, text)
	}
	command := s.Command(append(args, s.Options.Args...)...)
	command.Env = append(command.Env, s.Options.Env...)
	s.Process = testenv.Start(s.t, command)
	s.AwaitReady()
}

// Command returns a command that runs the binary in the server's folder, on its clock.
func (s *Server) Command(args ...string) *exec.Cmd {
	s.t.Helper()
	if s.Options.Binary != "" {
		return commandOf(s.Options.Binary, s.Dir, args...)
	}
	if s.Options.Clock == nil {
		return Command(s.t, s.Dir, args...)
	}
	binary, err := buildWithClock()
	if err != nil {
		s.t.Fatal(err)
	}
	command := commandOf(binary, s.Dir, args...)
	command.Env = append(command.Env, s.Options.Clock.Env)
	return command
}

// AwaitReady waits until /readyz answers 200.
func (s *Server) AwaitReady() {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		select {
		case <-s.Exited():
			s.t.Fatalf("the server ended: %v", s.Wait())
		default:
		}
		reply, err := http.Get(s.AdminURL + "/readyz")
		if err != nil {
			return err
		}
		defer reply.Body.Close()
		if reply.StatusCode != http.StatusOK {
			return fmt.Errorf("/readyz answered %s", reply.Status)
		}
		return nil
	})
}

// AwaitLog waits until the server has printed text.
func (s *Server) AwaitLog(text string) {
	s.t.Helper()
	testenv.Eventually(s.t, func() error {
		if !strings.Contains(s.Output(), text) {
			return fmt.Errorf("the log lacks %q", text)
		}
		return nil
	})
}

// Stop sends SIGTERM, and fails the test unless the server exits cleanly.
func (s *Server) Stop() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	if err := s.Wait(); err != nil {
		s.t.Fatalf("stopping the server: %v", err)
	}
}

// WriteFile writes a file in the working folder.
func (s *Server) WriteFile(name, text string) {
	s.t.Helper()
	if err := os.WriteFile(filepath.Join(s.Dir, name), []byte(text), 0o600); err != nil {
		s.t.Fatal(err)
	}
}

// Secret returns a generated secret: "admin-token", "upload-token" or "event-secret".
func (s *Server) Secret(name string) string {
	s.t.Helper()
	text, err := os.ReadFile(filepath.Join(s.Data, name))
	if err != nil {
		s.t.Fatal(err)
	}
	return strings.TrimSpace(string(text))
}
