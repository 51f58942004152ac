package storetest_test

import (
	"fmt"
	"testing"

	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/storetest"
)

func ExampleRun() {
	// In a driver's tests, this is func TestContract.
	testContract := func(t *testing.T) {
		storetest.Run(t, func(*testing.T) *store.Store { return memstore.New() })
	}
	fmt.Println("passed:", testenv.Passes("ExampleRun", testContract))
	// Output: passed: true
}
