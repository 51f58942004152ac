package config

import (
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// Go links only what is imported, so a provider's folder cannot add itself to the binary.
func TestEveryProvidersFolderIsImported(t *testing.T) {
	list, err := parser.ParseFile(token.NewFileSet(), "providers.go", nil, parser.ImportsOnly)
	if err != nil {
		t.Fatal(err)
	}
	imported := map[string]bool{}
	for _, spec := range list.Imports {
		imported[spec.Path.Value] = true
	}
	files, err := filepath.Glob("../../../inbox/*/*.go")
	if err != nil {
		t.Fatal(err)
	}
	registers, providers := regexp.MustCompile(`\bregistry\.Add(Options)?[(\[]`), map[string]bool{}
	for _, file := range files {
		code, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if registers.Match(code) && !strings.HasSuffix(file, "_test.go") {
			providers[strconv.Quote("github.com/onceward/onceward/inbox/"+filepath.Base(filepath.Dir(file)))] = true
		}
	}
	for path := range providers {
		if !imported[path] {
			t.Errorf("add this line to the imports of internal/app/config/providers.go:\n\t_ %s", path)
		}
	}
	for path := range imported {
		if !providers[path] {
			t.Errorf("providers.go imports %s, which registers no provider", path)
		}
	}
}
