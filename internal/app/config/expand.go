package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

var (
	// variable matches ${NAME}, ${file:PATH} and their escape, $${...}. Any other
	// dollar sign is text, since secrets contain them.
	variable     = regexp.MustCompile(`\$?\$\{[^}]*\}`)
	variableName = regexp.MustCompile(`^\w+$`)
	// shellValue matches what a shell would replace. Taken as it is, it would be a
	// secret that anyone could guess.
	shellValue = regexp.MustCompile(`^(\$[A-Za-z_]\w*|%[A-Za-z_]\w*%|\$\(.*\))$`)

	errShellSyntax = errors.New("only ${NAME} reads the environment, and ${file:PATH} a file: not $NAME, %NAME%, $(command) or ${NAME:-default}; " +
		"if this is the very text that you mean, put it in a variable")
)

type unsetError struct{ name string }

func (e *unsetError) Error() string { return "the environment variable " + e.name + " is not set" }

// expand reads the environment and files into a value, and drops the stray spaces
// and line ends that come with pasting. Only a file's values are expanded.
func (o origin) expand(text string) (string, error) {
	if o.file == "" {
		return text, nil
	}
	if shellValue.MatchString(strings.TrimSpace(text)) {
		return "", errShellSyntax
	}
	var errs []error
	text = variable.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		value, err := o.lookUp(match[2 : len(match)-1])
		errs = append(errs, err)
		return value
	})
	return strings.TrimSpace(text), errors.Join(errs...)
}

// lookUp fails for an empty value, because an empty secret or store would silently
// mean the default.
func (o origin) lookUp(name string) (value string, err error) {
	if path, isFile := strings.CutPrefix(name, "file:"); isFile {
		path, err = o.locate(strings.TrimSpace(path))
		if err != nil {
			return "", err
		}
		value, err = ReadLine(path)
		if err == nil && value == "" {
			err = fmt.Errorf("%s is empty", path)
		}
		return value, err
	}
	if !variableName.MatchString(name) {
		return "", errShellSyntax
	}
	value = strings.TrimSpace(os.Getenv(name))
	if value == "" {
		return "", &unsetError{name}
	}
	return value, nil
}

// locate makes a path relative to the file in which it was written.
func (o origin) locate(path string) (string, error) {
	switch {
	case o.file == "":
		return path, nil
	case strings.ContainsAny(path, "\b\t\n\f\r\x1b"):
		return "", errors.New("has a control character; " + backslashHint)
	case path == "" || filepath.IsAbs(path):
		return path, nil
	}
	return filepath.Join(filepath.Dir(o.file), path), nil
}
