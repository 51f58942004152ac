package docs

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
)

func TestReadmeRunsEachOfTheThreeJobs(t *testing.T) {
	t.Parallel()
	gateway := newTerminal(t, orderService(t))
	gateway.want(snippet(t, "README.md", "--upstream"), "order 1")

	uploads := newTerminal(t, "")
	uploads.WriteFile("README.md", "a file to send")
	uploads.run(snippet(t, "README.md", "onceward upload"))
	uploads.want("onceward uploads --state completed", "README.md")

	callbacks := newTerminal(t, orderService(t))
	if found := callbacks.run(snippet(t, "README.md", "onceward trigger")); strings.Count(found, "evt_") != 1 {
		t.Errorf("two notices should make one event:\n%s", found)
	}
}

func TestReadmeProgramRunsInANewModuleThatNeedsNoDriver(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "shop")
	must(t, os.Mkdir(dir, 0o700))
	must(t, os.Symlink(harness.Root(), filepath.Join(dir, "..", "onceward")))
	must(t, os.WriteFile(filepath.Join(dir, "main.go"), []byte(snippet(t, "README.md", "package main")), 0o600))
	adapters := fmt.Sprintf("package main\nimport _ %q\nimport _ %q\n", module+"idem/idemhttp", module+"retry")
	must(t, os.WriteFile(filepath.Join(dir, "adapters.go"), []byte(adapters), 0o600))
	command := exec.Command("sh", "-ec", snippet(t, "README.md", "go mod init")+"cat go.sum")
	command.Dir = dir
	result := harness.Run(t, command)
	if result.ExitCode != 0 || !strings.HasPrefix(result.Stdout, strings.Repeat("receipt-1 <nil>\n", 3)) {
		t.Fatalf("%+v", result)
	}
	if driver := regexp.MustCompile(`.*(pebble|pgx|mysql|rueidis|aws-sdk|sentry).*`).FindString(result.Stdout); driver != "" {
		t.Errorf("the program's go.sum has %s", driver)
	}
}

func TestBothReadmesShowTheSameCode(t *testing.T) {
	comment := regexp.MustCompile(`(?m) +(#|//) .*$`)
	code := func(path string) (all string) {
		for _, b := range readPage(t, path).blocks {
			all += comment.ReplaceAllString(b.text, "")
		}
		return all
	}
	if english, chinese := code("README.md"), code("README.zh-CN.md"); english != chinese {
		t.Errorf("README.md has\n%s\nand README.zh-CN.md has\n%s", english, chinese)
	}
}
