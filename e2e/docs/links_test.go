package docs

import (
	"cmp"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
)

var (
	link        = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"`)
	codeSpan    = regexp.MustCompile("`[^`]+`")
	heading     = regexp.MustCompile(`(?m)^#+ +(.*\S)`)
	punctuation = regexp.MustCompile(`\]\([^)]*\)|[^\pL\pN _-]`)
)

// anchors names a page's headings as GitHub does.
func (p page) anchors() map[string]bool {
	anchors := map[string]bool{}
	for _, match := range heading.FindAllStringSubmatch(p.prose, -1) {
		name := strings.ReplaceAll(punctuation.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-")
		unique := name
		for n := 1; anchors[unique]; n++ {
			unique = fmt.Sprint(name, "-", n)
		}
		anchors[unique] = true
	}
	return anchors
}

func (p page) relativeLinks(t *testing.T) (links []*url.URL) {
	t.Helper()
	for _, match := range link.FindAllStringSubmatch(codeSpan.ReplaceAllString(p.prose, "code"), -1) {
		to, err := url.Parse(cmp.Or(match[1], match[2]))
		must(t, err)
		if !to.IsAbs() {
			links = append(links, to)
		}
	}
	return links
}

// target returns the path that a link leads to, from the top of the repository.
func (p page) target(to *url.URL) string {
	if to.Path == "" {
		return p.path
	}
	return path.Join(path.Dir(p.path), to.Path)
}

func TestRelativeLinksResolve(t *testing.T) {
	checked := 0
	for _, p := range pages(t) {
		for _, to := range p.relativeLinks(t) {
			checked++
			target := p.target(to)
			if _, err := os.Stat(filepath.Join(harness.Root(), target)); err != nil || !filepath.IsLocal(target) {
				t.Errorf("%s links to %s, which is not in the repository", p.path, to)
			} else if to.Fragment != "" && path.Ext(target) == ".md" && !readPage(t, target).anchors()[to.Fragment] {
				t.Errorf("%s links to %s, which has no such heading", p.path, to)
			}
		}
	}
	if checked == 0 {
		t.Error("found no links")
	}
}

var archivedPattern = regexp.MustCompile(`(?m)^ +- "(.*)"$`)

// Someone who has only a release archive must be able to follow the manual.
func TestReleaseArchiveHasAllThatTheManualLinksTo(t *testing.T) {
	config, err := os.ReadFile(filepath.Join(harness.Root(), ".goreleaser.yaml"))
	must(t, err)
	archived := map[string]bool{}
	for _, match := range archivedPattern.FindAllStringSubmatch(string(config), -1) {
		files, err := fs.Glob(os.DirFS(harness.Root()), match[1])
		must(t, err)
		for _, file := range files {
			for ; file != "."; file = path.Dir(file) {
				archived[file] = true
			}
		}
	}
	for _, p := range pages(t) {
		for _, to := range p.relativeLinks(t) {
			if target := p.target(to); !archived[target] {
				t.Errorf("%s links to %s, which .goreleaser.yaml leaves out", p.path, target)
			}
		}
	}
}
