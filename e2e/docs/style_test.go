package docs

import (
	"go/ast"
	"go/parser"
	"go/token"
	"io/fs"
	"path/filepath"
	"testing"

	"github.com/onceward/onceward/e2e/internal/harness"
)

// The header of an if or a switch may declare variables. Any other statement there is
// easy to overlook, and the linter has no rule for it.
func TestNoHeaderOfAnIfChangesState(t *testing.T) {
	files := token.NewFileSet()
	check := func(node ast.Node) bool {
		var first ast.Stmt
		switch node := node.(type) {
		case *ast.IfStmt:
			first = node.Init
		case *ast.SwitchStmt:
			first = node.Init
		}
		if assignment, ok := first.(*ast.AssignStmt); first != nil && (!ok || assignment.Tok != token.DEFINE) {
			t.Errorf("%s: put this statement on a line of its own", files.Position(first.Pos()))
		}
		return true
	}
	must(t, filepath.WalkDir(harness.Root(), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Name() == "node_modules" {
			return fs.SkipDir
		}
		if err != nil || filepath.Ext(path) != ".go" {
			return err
		}
		file, err := parser.ParseFile(files, path, nil, parser.SkipObjectResolution)
		if err == nil {
			ast.Inspect(file, check)
		}
		return err
	}))
}
