// Package mutants_test shows that the checkers can fail. It takes one safeguard
// out of a build, by an overlay that leaves the source as it is, and expects a
// checker to name the harm.
package mutants_test

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

// A patch replaces text that must appear exactly once in its file.
type patch struct{ file, old, new string }

// A checker is a test, and what it must say as it fails.
type checker struct{ dir, test, says string }

var (
	noRevisionCheck = patch{"store/pebblestore/driver.go", "current.Revision != w.If {", "current.Revision != w.If && false {"}
	powerLoss       = checker{"e2e/powerloss", "TestPowerLossAtEveryStepBreaksNoPromise", "lost acknowledgement|repeated effect|wrong byte"}
)

func TestCheckersCatchAMissingSafeguard(t *testing.T) {
	for name, mutant := range map[string]struct {
		patch
		checker
	}{
		"revision check": {
			noRevisionCheck,
			checker{"store/pebblestore", "TestContract/Linearizable", "(?s)no order of the calls.*no order of the calls"},
		},
		"store sync":  {patch{"store/pebblestore/write.go", "Commit(pebble.Sync)", "Commit(pebble.NoSync)"}, powerLoss},
		"blob sync":   {patch{"blob/diskblob/writer.go", "err := w.file.Sync()", "err := error(nil)"}, powerLoss},
		"folder sync": {patch{"blob/diskblob/writer.go", "err := w.store.names.sync()", "err := error(nil)"}, powerLoss},
		"fence": {
			patch{"idem/end.go", "if won || !a.owns(&current) {", "if won {"},
			checker{"idem", "TestOwnerPastItsLeaseIsCancelledAndFenced", `lease_test\.go:\d+`},
		},
	} {
		t.Run(name, func(t *testing.T) { mutant.mustFail(t, nil, mutant.overlay(t)) })
	}
}

func TestRunUnderFaultsCatchesAMissingSafeguard(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the run under faults needs Linux")
	}
	for name, mutant := range map[string]struct {
		patch
		store, says string
		flags       []string
	}{
		// The run stops at its first harm, which is an order or an upload made twice, whichever race comes first.
		"revision check": {noRevisionCheck, "embedded", "repeated effect|two answers", nil},
		"order":          {patch{"event/sequence.go", `if r.order != "" {`, "if false {"}, "embedded", "out of order", nil},
		// The harm needs a batch that only reads. A little over half of the failovers meet one.
		"wait for the standby": {
			patch{"store/pgstore/swap.go", "calls = append(slices.Clip(batch), barrier())", "calls = batch"},
			"postgres", "lost acknowledgement|repeated effect", []string{"-only=failover", "-rounds=15", "-operations=1000"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			binary := filepath.Join(t.TempDir(), "onceward")
			if got := goCommand(t, ".", nil, "build", mutant.overlay(t), "-ldflags=-s", "-o", binary, "./cmd/onceward"); got.ExitCode != 0 {
				t.Fatal(got.Stderr)
			}
			run := checker{"e2e/chaos", "TestPromisesHoldUnderFaults/" + mutant.store, mutant.says}
			run.mustFail(t, []string{"ONCEWARD_BINARY=" + binary}, append(mutant.flags, "-node-clocks=false")...)
		})
	}
}

// overlay returns the flag that builds with the patch.
func (p patch) overlay(t *testing.T) string {
	original, dir := filepath.Join(harness.Root(), p.file), t.TempDir()
	source, err := os.ReadFile(original)
	if count := strings.Count(string(source), p.old); err != nil || count != 1 {
		t.Fatalf("the patch no longer applies: %s holds %q %d times (%v)", p.file, p.old, count, err)
	}
	patched, overlay := filepath.Join(dir, "patched.go"), filepath.Join(dir, "overlay.json")
	listing, _ := json.Marshal(map[string]map[string]string{"Replace": {original: patched}})
	for path, text := range map[string]string{patched: strings.Replace(string(source), p.old, p.new, 1), overlay: string(listing)} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return "-overlay=" + overlay
}

func (c checker) mustFail(t *testing.T, env []string, flags ...string) {
	got := goCommand(t, c.dir, env, append([]string{"test", "-v", "-count=1", "-vet=off", "-run", c.test}, flags...)...)
	if strings.Contains(got.Stdout, "--- SKIP") {
		testenv.Missing(t, got.Stdout)
	}
	harm := regexp.MustCompile(".*(?:" + c.says + ").*").FindString(got.Stdout)
	if !strings.Contains(got.Stdout, "--- FAIL: ") || harm == "" {
		t.Fatalf("%s did not fail with %q:\n%.4000s%s", c.test, c.says, got.Stdout, got.Stderr)
	}
	t.Logf("caught: %.300s", strings.TrimSpace(harm))
}

func goCommand(t *testing.T, dir string, env []string, args ...string) harness.Result {
	command := exec.Command("go", args...)
	command.Dir, command.Env = filepath.Join(harness.Root(), dir), append(os.Environ(), env...)
	return harness.Run(t, command)
}
