package upload

import (
	"bytes"
	"testing"
	"time"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/internal/codec"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memstore"
)

func FuzzRecord(f *testing.F) {
	f.Add((&record{
		id: newID("t", "k"), tenant: "t", state: Uploading, size: 9, created: time.Unix(1, 0),
		parts: []string{"a"}, metadata: Metadata{{Key: "k", Value: "v"}}, extents: onlyExtent(blob.Extent{Size: 3, Ref: []byte("r")}),
	}).encode())
	f.Fuzz(func(t *testing.T, value []byte) {
		r, err := decode(store.Record{Value: value})
		if err != nil {
			return
		}
		if again, err := decode(store.Record{Value: r.encode()}); err != nil || !bytes.Equal(again.encode(), r.encode()) {
			t.Errorf("%+v became %+v, %v", r, again, err)
		}
	})
}

// formatOne encodes an upload that has ended as release 0.1.0 did.
func formatOne(reason, concat string) []byte {
	b := []byte{1}
	for _, text := range []string{newID("t", "k"), "t", "place", string(Cleaned), reason, "", "", "", ""} {
		b = codec.AppendBytes(b, text)
	}
	b = append(b, make([]byte, 6)...) // The sizes and counts.
	b = codec.AppendTime(codec.AppendTime(b, time.Unix(1, 0)), time.Unix(2, 0))
	b = append(b, make([]byte, 8+8+2+2+2)...) // Two tokens, two flags, two lists and the extents.
	return append(b, concat...)
}

func TestReleasedReasonsKeepTheirMeaningWhenReworded(t *testing.T) {
	for reason, removesFile := range map[string]bool{
		"it expired":                        false,
		"the server lost some of its bytes": false,
		"it was cancelled on a node that does not have its bytes": false,
		"it was cancelled":              true,
		"it was deleted for its age":    true,
		"the file was refused: a virus": true,
	} {
		r, err := decode(store.Record{Value: formatOne(reason, "final;/files/a")})
		if err != nil || r.reason != reason || r.concat != "final;/files/a" {
			t.Fatalf("%q became %+v, %v", reason, r, err)
		}
		r.reason = "other words"
		r, err = decode(store.Record{Value: r.encode()})
		if err != nil || r.cause.removesFile() != removesFile {
			t.Errorf("%q became %+v, %v", reason, r, err)
		}
	}
}

func TestFieldsOfANewerNodeAreKept(t *testing.T) {
	newer := codec.AppendBytes(append((&record{id: newID("t", "k"), state: Created}).encode(), 99), "later")
	if r, err := decode(store.Record{Value: newer}); err != nil || !bytes.Equal(r.encode(), newer) {
		t.Errorf("got %+v, %v", r, err)
	}
}

func TestReleasedRecordsJoinTheirTenantsList(t *testing.T) {
	st := memstore.New()
	defer st.Close()
	old := store.Write{Key: recordKey(newID("t", "k")), Value: formatOne("it expired", ""), Places: []store.Place{{Lane: allLane, At: time.Unix(1, 0)}}}
	if _, _, err := st.Swap(t.Context(), old); err != nil {
		t.Fatal(err)
	}
	for range 2 { // The second service finds it done.
		s, _ := New(st, nil, Options{})
		if page, err := s.List(t.Context(), Filter{Tenant: "t"}); err != nil || len(page.Uploads) != 1 || page.Uploads[0].Reason != "it expired" {
			t.Errorf("got %+v, %v", page, err)
		}
	}
}
