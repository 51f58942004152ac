package testfault

import (
	"testing"

	"github.com/onceward/onceward/store"
)

// MakeUnreadable gives a record the format of a later release, and leaves it in its lanes.
func MakeUnreadable(t testing.TB, st *store.Store, key string) {
	t.Helper()
	const laterFormat = 99
	stored, err := st.Get(t.Context(), key)
	if err != nil {
		t.Fatal(err)
	}
	_, _, err = st.Swap(t.Context(), store.Write{Key: key, If: stored.Revision, Value: []byte{laterFormat}, Places: stored.Places})
	if err != nil {
		t.Fatal(err)
	}
}
