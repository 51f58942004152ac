package upload

import (
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/internal/testkit/testprop"
)

func TestExtentsHoldExactlyTheChunksAddedAndJoinWhereTheyMay(t *testing.T) {
	const size = 100
	testprop.Check(t, func(t *rapid.T) {
		var e extents
		var have, hasRef [12]bool
		for count, n := range rapid.SliceOfDistinct(rapid.IntRange(0, len(have)-2), rapid.ID).Draw(t, "chunks") {
			chunk := blob.Extent{Offset: int64(n) * size, Size: size}
			have[n], hasRef[n] = true, rapid.Bool().Draw(t, "has a ref")
			if hasRef[n] {
				chunk.Ref = []byte{byte(n)}
			}
			e = e.with(chunk)

			var want extentList
			for n, there := range have {
				if e.holds(int64(n)*size) != there || e.holds(int64(n)*size+size-1) != there {
					t.Fatalf("%v is wrong about chunk %d", e.list(), n)
				}
				switch {
				case !there:
				case hasRef[n]:
					want = append(want, blob.Extent{Offset: int64(n) * size, Size: size, Ref: []byte{byte(n)}})
				case n > 0 && have[n-1] && !hasRef[n-1]:
					want[len(want)-1].Size += size
				default:
					want = append(want, blob.Extent{Offset: int64(n) * size, Size: size})
				}
			}
			same := func(a, b blob.Extent) bool {
				return a.Offset == b.Offset && a.Size == b.Size && string(a.Ref) == string(b.Ref)
			}
			if !slices.EqualFunc(e.list(), want, same) {
				t.Fatalf("got %v, want %v", e.list(), want)
			}
			if e.total != int64(count+1)*size || e.prefix() != int64(slices.Index(have[:], false))*size {
				t.Fatalf("%v has the total %d and the prefix %d", want, e.total, e.prefix())
			}
		}
	})
}

func TestJoinedExtentReplacesItsParts(t *testing.T) {
	var e extents
	for n := range int64(4) {
		e = e.with(blob.Extent{Offset: n * 10, Size: 10, Ref: []byte("part")})
	}
	e = e.with(blob.Extent{Offset: 10, Size: 20, Ref: []byte("joined")})
	if list := e.list(); len(list) != 3 || string(list[1].Ref) != "joined" || list[2].Offset != 30 || e.total != 40 || e.prefix() != 40 {
		t.Errorf("got %v, with the total %d", list, e.total)
	}
}
