package testenv

import (
	"flag"
	"os"
	"os/exec"
	"regexp"
	"testing"
)

// Passes lets an example run a function that needs a *testing.T, and reports whether
// it passed. name is the example's own, so that -run and -skip treat both alike.
func Passes(name string, test func(*testing.T)) bool {
	// What the testing package prints must not count as the example's output.
	stdout := os.Stdout
	os.Stdout = os.Stderr
	defer func() { os.Stdout = stdout }()
	return testing.RunTests(regexp.MatchString, []testing.InternalTest{{Name: name, F: test}})
}

// SkipExampleWithout leaves out the package's Example if a program is not on PATH.
// Call it from TestMain, because an example cannot skip itself.
func SkipExampleWithout(program string) {
	_, err := exec.LookPath(program)
	if err != nil && os.Getenv("ONCEWARD_NO_SKIP") == "" {
		_ = flag.Set("test.skip", "^Example$") // The testing package has defined the flag.
	}
}
