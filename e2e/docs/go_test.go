package docs

import (
	"encoding/json"
	"fmt"
	"go/ast"
	"go/doc"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
)

const module = "github.com/onceward/onceward/"

// A goPackage is what go list says of a package.
type goPackage struct {
	ImportPath, Name, Dir, Export      string
	GoFiles, TestGoFiles, XTestGoFiles []string
}

func goList(t *testing.T, args ...string) (packages []goPackage) {
	t.Helper()
	command := exec.Command("go", append([]string{"list"}, args...)...)
	command.Dir = harness.Root()
	result := harness.Run(t, command)
	if result.ExitCode != 0 {
		t.Fatal(result.Stderr)
	}
	for decoder := json.NewDecoder(strings.NewReader(result.Stdout)); decoder.More(); {
		var p goPackage
		must(t, decoder.Decode(&p))
		packages = append(packages, p)
	}
	return packages
}

func publicPackages(t *testing.T) []goPackage {
	t.Helper()
	all := goList(t, "-json=ImportPath,Name,Dir,GoFiles,TestGoFiles,XTestGoFiles", "./...")
	return slices.DeleteFunc(all, func(p goPackage) bool {
		return p.Name == "main" || strings.Contains(p.ImportPath, "/internal/") || len(p.GoFiles) == 0
	})
}

// excused matches the errors of a fragment that is right: it leaves the
// application's own names undefined, and its results unused.
var excused = regexp.MustCompile(`^undefined: \w+$|not used|^no new variables|^too many return values|^missing return`)

// A typeChecker checks fragments and programs against the compiled packages.
type typeChecker struct {
	files    *token.FileSet
	importer types.Importer
	imports  string
}

func newTypeChecker(t *testing.T) typeChecker {
	t.Helper()
	paths := []string{"context", "database/sql", "errors", "fmt", "log", "net/http", "os", "time"}
	for _, p := range publicPackages(t) {
		if !strings.HasSuffix(p.Name, "test") {
			paths = append(paths, p.ImportPath)
		}
	}
	exports := map[string]string{}
	for _, p := range goList(t, slices.Concat([]string{"-export", "-deps", "-json=ImportPath,Export", "net/http/httptest"}, paths)...) {
		exports[p.ImportPath] = p.Export
	}
	c := typeChecker{files: token.NewFileSet()}
	c.importer = importer.ForCompiler(c.files, "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		c.imports += fmt.Sprintf("import %q\n", path)
	}
	return c
}

func (c typeChecker) check(code string) (mistakes []string) {
	file, err := parser.ParseFile(c.files, "", code, 0)
	whole := err == nil
	if !whole {
		head := "package p\n" + c.imports + "var (ctx context.Context; st *store.Store; mux *http.ServeMux; err error)\n"
		file, err = parser.ParseFile(c.files, "", head+code, 0)
		if err != nil {
			file, err = parser.ParseFile(c.files, "", head+"func _() {\n"+strings.ReplaceAll(code, "{ ... }", "{}")+"\n}", 0)
		}
		if err != nil {
			return []string{err.Error()}
		}
	}
	config := types.Config{Importer: c.importer, Error: func(err error) {
		if message := err.(types.Error).Msg; whole || !excused.MatchString(message) { //nolint:errorlint // The type is documented.
			mistakes = append(mistakes, message)
		}
	}}
	_, _ = config.Check("p", c.files, []*ast.File{file}, nil)
	return mistakes
}

func TestGoBlocksFitThePackages(t *testing.T) {
	checker := newTypeChecker(t)
	for _, b := range blocks(t, "go") {
		for _, mistake := range checker.check(b.text) {
			t.Errorf("%s: %s", b.where, mistake)
		}
	}

	for _, wrong := range []string{
		"mine(idem.Nwe(st, idem.Options{}))",
		"engine := idem.New(mine, idem.Options{Leese: 1})",
		"queue, err := event.NewQueue(mine, event.Options{})\nqueue.Send(ctx)",
		"queue := event.NewQueue(st, event.Options{})",
	} {
		if checker.check(wrong) == nil {
			t.Errorf("the check accepts %q", wrong)
		}
	}
}

// The linter sees to the comments on exported names.
func TestPublicPackagesHaveACommentAndAnExample(t *testing.T) {
	for _, p := range publicPackages(t) {
		set := token.NewFileSet()
		var files []*ast.File
		for _, name := range slices.Concat(p.GoFiles, p.TestGoFiles, p.XTestGoFiles) {
			file, err := parser.ParseFile(set, filepath.Join(p.Dir, name), nil, parser.ParseComments)
			must(t, err)
			files = append(files, file)
		}
		examples := doc.Examples(files...)
		if len(examples) == 0 {
			t.Errorf("%s has no Example", strings.TrimPrefix(p.ImportPath, module))
		}
		for _, example := range examples {
			if example.Output == "" {
				t.Errorf("nothing checks what Example%s in %s prints", example.Name, strings.TrimPrefix(p.ImportPath, module))
			}
		}
		documented, err := doc.NewFromFiles(set, files, p.ImportPath)
		must(t, err)
		if !strings.HasPrefix(documented.Doc, "Package "+p.Name+" ") {
			t.Errorf("%s has no package comment", strings.TrimPrefix(p.ImportPath, module))
		}
	}
}
