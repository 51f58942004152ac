package testserver

import (
	"testing"

	"github.com/onceward/onceward/internal/testkit/testenv"
)

// ForExample returns the URL that [Postgres], [MySQL] or [Redis] gives, for a
// package's Example, which has no *testing.T to call them with.
func ForExample(open func(testing.TB) string) (url string) {
	if !testenv.Passes("Example", func(t *testing.T) { url = open(t) }) {
		panic("the example's server did not start")
	}
	return url
}
