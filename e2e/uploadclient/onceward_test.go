package uploadclient_test

import (
	"bytes"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

func TestAFolderIsUploadedOnceAndThenSkipped(t *testing.T) {
	t.Parallel()
	sizes := map[string]int64{"data/empty": 0, "data/深/报告 \"1\".pdf": 300_000, "data/large": chunk + 1}
	for i := range 60 {
		sizes[fmt.Sprint("data/small/", i)] = 16 << 10
	}
	s, f := serve(t), newFolder(t, sizes)
	must(t, os.Symlink("large", filepath.Join(f.dir, "data/link")))

	// One at a time, so that no file's bytes leave for want of a quick answer.
	first, second := f.upload(s.URL, "data"), f.upload(s.URL, "--parallel", "1", "./data/")
	if len(first) != len(sizes) {
		t.Fatalf("%d lines for %d files", len(first), len(sizes))
	}
	for name, size := range sizes {
		if a, b := first[name], second[name]; a.BytesSent != size || a.Skipped || b.BytesSent != 0 || !b.Skipped || a.URL != b.URL {
			t.Fatalf("first %+v, then %+v", a, b)
		}
	}
}

func TestASmallFileTakesOneRequest(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, serve(t).URL, noFaults)
	newFolder(t, map[string]int64{"a": 16 << 10, "b": mib}).upload(n.url, "a", "b")
	if got := fmt.Sprint(n.counts); got != "map[OPTIONS:1 POST:2]" {
		t.Fatal(got)
	}
}

func TestEveryKindOfRequestSurvivesEveryFault(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]harness.Fault{
		"lost request": {LoseRequest: true}, "lost reply": {LoseReply: true}, "cut": {CutAfter: 1000}, "flipped bit": {FlipBit: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s, f := serve(t), newFolder(t, map[string]int64{"small": 100_000, "large": 2*chunk + 1})
			for _, path := range []string{"small", "large"} {
				n := newNetwork(t, s.URL, func(_ *http.Request, nth int) harness.Fault {
					if nth == 1 {
						return fault
					}
					return harness.Fault{}
				})
				if l := f.upload(n.url, path)[path]; l.Skipped || path == "large" && l.BytesSent > l.Size+chunk {
					t.Errorf("%+v", l)
				}
			}
			if got := storedFiles(t, s); got != 2 {
				t.Errorf("%d files on the server", got)
			}
		})
	}
}

func TestALinkThatCutsEveryLargeRequestStillCarriesTheFile(t *testing.T) {
	t.Parallel()
	n := newNetwork(t, serve(t).URL, func(*http.Request, int) harness.Fault { return harness.Fault{CutAfter: 700_000} })
	newFolder(t, map[string]int64{"medium": 2 * mib, "large": chunk + 1000}).upload(n.url, "medium", "large")
}

// holdChunk returns a network that holds up the third chunk until release.
func holdChunk(t *testing.T, target string) (n *network, reached chan struct{}, release func()) {
	reached, released := make(chan struct{}), make(chan struct{})
	n = newNetwork(t, target, func(r *http.Request, nth int) harness.Fault {
		if r.Method != http.MethodPut || nth != 3 {
			return harness.Fault{}
		}
		close(reached)
		select {
		case <-released:
		case <-t.Context().Done():
		}
		return harness.Fault{LoseRequest: true}
	})
	return n, reached, func() { close(released) }
}

func await(t *testing.T, reached chan struct{}, p *testenv.Process) {
	t.Helper()
	select {
	case <-reached:
	case <-p.Exited():
		t.Fatal("the command ended early")
	}
}

func TestCtrlCLeavesTheUploadResumable(t *testing.T) {
	t.Parallel()
	s, f := serve(t), newFolder(t, map[string]int64{"large": 3*chunk + 5})
	n, reached, _ := holdChunk(t, s.URL)
	command := f.command(n.url, "--parallel-chunks", "1", "large")
	p := testenv.Start(t, command)
	await(t, reached, p)
	p.Signal(os.Interrupt)
	_ = p.Wait()
	if command.ProcessState.ExitCode() != 1 || !strings.Contains(p.Output(), "large: interrupted") {
		t.Fatalf("%s:\n%s", command.ProcessState, p.Output())
	}
	if l := f.upload(s.URL, "large")["large"]; l.BytesSent != chunk+5 || l.Skipped {
		t.Fatalf("%+v", l)
	}
}

func TestAnUploadOutlivesAServerThatIsKilled(t *testing.T) {
	t.Parallel()
	s, f := serve(t), newFolder(t, map[string]int64{"large": 3*chunk + 5})
	n, reached, release := holdChunk(t, s.URL)
	var stdout bytes.Buffer
	command := f.command(n.url, "--parallel-chunks", "1", "large")
	command.Stdout = &stdout
	p := testenv.Start(t, command)
	await(t, reached, p)
	s.Kill()
	release()
	s.Start()
	must(t, p.Wait())
	l := parse(t, stdout.String())["large"]
	f.verify(l)
	if l.BytesSent > l.Size+chunk {
		t.Fatalf("%+v", l)
	}
}

func TestAnUploadCarriesOnAtAnotherEndpoint(t *testing.T) {
	t.Parallel()
	s, f := serve(t), newFolder(t, map[string]int64{"large": 2*chunk + 5})
	var down atomic.Bool
	failing := newNetwork(t, s.URL, func(r *http.Request, nth int) harness.Fault {
		if r.Method == http.MethodPut && nth == 2 {
			down.Store(true)
		}
		return harness.Fault{LoseRequest: down.Load()}
	})
	spare := newNetwork(t, s.URL, noFaults)
	f.upload("http://"+testenv.FreeAddress(t), "--to", failing.url+"/files/", "--to", spare.url+"/files", "--parallel-chunks", "1", "large")
	if spare.count("PUT") != 2 || spare.count("POST") != 0 {
		t.Fatal(failing.counts, spare.counts)
	}
}

// overwrite changes one byte of a file and nothing that stat can see.
func overwrite(path string, at int64) error {
	info, err := os.Stat(path)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	content[at] ^= 1
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return os.Chtimes(path, info.ModTime(), info.ModTime())
}

func TestAFileThatChangesIsAnErrorAndLeavesNoMixture(t *testing.T) {
	t.Parallel()
	s, f := serve(t), newFolder(t, map[string]int64{"large": chunk + 5})
	n := newNetwork(t, s.URL, func(r *http.Request, nth int) harness.Fault {
		if r.Method == http.MethodPost && nth == 1 {
			if err := overwrite(filepath.Join(f.dir, "large"), chunk+2); err != nil {
				t.Error(err)
			}
		}
		return harness.Fault{}
	})
	result := harness.Run(t, f.command(n.url, "large"))
	if result.ExitCode != 1 || !strings.Contains(result.Stderr, "large: the file changed") {
		t.Fatalf("%+v", result)
	}
	testenv.Eventually(t, func() error {
		if left := storedFiles(t, s); left != 0 {
			return fmt.Errorf("%d files are left", left)
		}
		return nil
	})
	f.upload(n.url, "large")
}

func TestFailuresAreNamedAndTheRestCarryOn(t *testing.T) {
	t.Parallel()
	s := harness.Serve(t, harness.Options{Config: "[uploads]\nmax_size = \"1KiB\"\ntokens = { acme = \"" + token + "\" }\n"})
	f := newFolder(t, map[string]int64{"fits": 1024, "too\nbig": 1025})
	to := s.URL + "/files/"
	for _, tt := range []struct {
		args     []string
		exitCode int
		want     []string
	}{
		{[]string{"--to", to, "missing", "too\nbig", "fits"}, 1, []string{
			"1 uploaded, 0 already there, 2 failed", "missing: no such file", `too\nbig: the file has 1025 bytes, and the server takes at most 1024`,
		}},
		{[]string{"--to", to, "--token", "WRONG-SECRET", "fits"}, 1, []string{"fits: cannot upload to this endpoint: the server answered 401"}},
		{[]string{"--to", s.URL + "/elsewhere/", "fits"}, 1, []string{"404"}},
		{[]string{"fits"}, 2, []string{"--to"}},
		{[]string{"--to", "localhost:8080", "fits"}, 2, []string{"a URL such as"}},
		{[]string{"--to", to, "--limit-rate", "fast", "fits"}, 2, []string{"--limit-rate"}},
		{[]string{"--to", to, "--parallel", "257", "fits"}, 2, []string{"256"}},
	} {
		command := harness.Command(t, f.dir, append([]string{"upload"}, tt.args...)...)
		command.Env = append(command.Env, "ONCEWARD_TOKEN=\ufeff"+token+"\r\n")
		result := harness.Run(t, command)
		for _, want := range tt.want {
			if result.ExitCode != tt.exitCode || !strings.Contains(result.Stderr, want) || strings.Contains(result.Stderr, "SECRET") {
				t.Errorf("%q: want %q in %+v", tt.args, want, result)
			}
		}
	}
}
