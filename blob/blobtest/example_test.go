package blobtest_test

import (
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/onceward/onceward/blob/blobtest"
	"github.com/onceward/onceward/blob/diskblob"
	"github.com/onceward/onceward/internal/testkit/testenv"
)

func ExampleRun() {
	// In a driver's tests, this is func TestContract.
	testContract := func(t *testing.T) {
		blobtest.Run(t, func(t *testing.T) blobtest.Place {
			dir := t.TempDir()
			blobs, err := diskblob.Open(dir, diskblob.Options{})
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { blobs.Close() })
			return blobtest.Place{Store: blobs, Names: func() ([]string, error) { return fs.Glob(os.DirFS(dir), "*") }}
		})
	}
	fmt.Println("passed:", testenv.Passes("ExampleRun", testContract))
	// Output: passed: true
}
