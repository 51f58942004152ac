package config

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"

	"github.com/onceward/onceward/internal/clean"
)

// maxFileSize has room for tens of thousands of sources.
const maxFileSize = 16 << 20

// readFiles decodes the configuration file, and those that it includes.
func (c *Config) readFiles(forCommand bool) error {
	c.Data = Path(filepath.Join(filepath.Dir(c.file), string(c.Data))) // The default is beside the file.
	root := &node{origin: origin{file: c.file}}
	if err := parseFile(root, c.file); err != nil {
		return err
	}
	included, err := c.includedFiles(root.fields["include"])
	if err != nil {
		return err
	}
	delete(root.fields, "include")
	for _, file := range included {
		if err := parseFile(root, file); err != nil {
			return err
		}
		if nested := root.fields["include"]; nested != nil {
			return &Error{origin: nested.origin, setting: "include", cause: errors.New("only the main file can include others")}
		}
	}
	if forCommand {
		maps.DeleteFunc(root.fields, func(name string, _ *node) bool { return name != "data" && name != "admin" })
		if admin := root.fields["admin"]; admin != nil {
			delete(admin.fields, "tokens")
		}
	}
	return c.decodeStruct(root, reflect.ValueOf(c).Elem(), "")
}

func parseFile(root *node, file string) error {
	text, err := readText(file)
	if err != nil {
		return fmt.Errorf("configuration file: %w", err)
	}
	return parseInto(root, file, text)
}

// readText reads a file however an editor saved it.
func readText(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxFileSize+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileSize:
		return nil, fmt.Errorf("%s: a file has at most %d MiB", path, maxFileSize>>20)
	}
	return clean.Decode(text)
}

// ReadLine reads a file of one line, however an editor saved it.
func ReadLine(path string) (string, error) {
	text, err := readText(path)
	return strings.TrimSpace(string(text)), err
}

// includedFiles returns each file that the patterns match, once.
func (c *Config) includedFiles(include *node) (files []string, err error) {
	if include == nil {
		return nil, nil
	}
	var patterns []Path
	if err := c.decode(include, reflect.ValueOf(&patterns).Elem(), "include"); err != nil {
		return nil, err
	}
	main, _ := filepath.Abs(c.file)
	seen := map[string]bool{main: true}
	for i, pattern := range patterns {
		matches, err := match(string(pattern))
		if err != nil {
			return nil, c.Invalid("include."+strconv.Itoa(i), "%w", err)
		}
		for _, file := range matches {
			if absolute, _ := filepath.Abs(file); !seen[absolute] {
				seen[absolute], files = true, append(files, file)
			}
		}
	}
	return files, nil
}

// match expands wildcards in a file's name. A folder may be empty but not missing,
// since a volume that failed to mount would silently take its sources away.
func match(pattern string) (files []string, err error) {
	dir, name := filepath.Dir(pattern), filepath.Base(pattern)
	if !strings.ContainsAny(name, "*?[") {
		return []string{pattern}, nil
	}
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		matched, err := filepath.Match(name, entry.Name())
		if err != nil {
			return nil, err
		}
		// As in a shell, hidden files are left out. Editors and Kubernetes make them.
		if matched && !strings.HasPrefix(entry.Name(), ".") {
			files = append(files, filepath.Join(dir, entry.Name()))
		}
	}
	return files, err
}
