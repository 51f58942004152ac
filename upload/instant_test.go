package upload_test

import (
	"context"
	"io"
	"os"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/onceward/onceward/upload"
	"github.com/onceward/onceward/upload/internal/uploadtest"
)

func instantSpec(data []byte) upload.Spec {
	return upload.Spec{Tenant: tenant, Size: int64(len(data)), SHA256: uploadtest.Sum(data), Instant: true}
}

func TestInstantUploadIsAFileOfItsOwn(t *testing.T) {
	checks, data := 0, content(1, 1000)
	n := uploadtest.New(t, upload.Options{MaxStored: 3000, Check: func(_ context.Context, _ upload.Upload, content io.Reader) error {
		checks++
		return iotest.TestReader(struct{ io.Reader }{content}, data)
	}})
	source, spec := create(t, n, upload.Spec{Size: 1000}, data), instantSpec(data)
	spec.Key, spec.ChunkSize, spec.Metadata = "k", 400, upload.Metadata{{Key: "name", Value: "copy"}}
	copied := create(t, n, spec, nil)
	if create(t, n, spec, nil) != copied || inspect(t, n, copied).Metadata.FileName() != "copy" {
		t.Errorf("got %+v", inspect(t, n, copied))
	}
	must(t, putChunk(t, n, copied, 1, data[400:800]))

	waiting := instantSpec(data)
	waiting.SkipFinished = true
	unread, err := n.Create(t.Context(), waiting, upload.Body{Reader: iotest.ErrReader(io.ErrClosedPipe), Size: 1000})
	must(t, err)
	_, err = n.Create(t.Context(), instantSpec(data), upload.Body{})
	wantError(t, err, upload.ErrQuota)
	_, err = n.Delete(t.Context(), source)
	must(t, err)
	n.WantFile(copied, data)
	n.WantFile(unread.ID, data)
	n.WantTotals(2, 3)
	if checks != 3 {
		t.Errorf("three files were checked %d times", checks)
	}
}

func TestContentThatIsGoneOrDamagedMustBeSentAgain(t *testing.T) {
	untraced := func(path string) error {
		before, err := os.Stat(path)
		must(t, err)
		must(t, flipLastByte(path))
		return os.Chtimes(path, before.ModTime(), before.ModTime())
	}
	for name, damage := range map[string]func(string) error{"moved": os.Remove, "cut short": cutShort, "changed": untraced} {
		t.Run(name, func(t *testing.T) {
			n, data := onRealDisk(t), content(1, 2<<20)
			first := create(t, n, instantSpec(data), data)
			second := create(t, n, instantSpec(data), nil)
			must(t, damage(inspect(t, n, second).Location.Path))
			n.WantFile(first, data)
			third := create(t, n, instantSpec(data), nil)
			n.WantFile(third, data)

			must(t, damage(inspect(t, n, first).Location.Path))
			must(t, damage(inspect(t, n, third).Location.Path))
			sent := create(t, n, instantSpec(data), nil)
			must(t, appendAt(t, n, sent, 0, data))
			n.WantFile(sent, data)
		})
	}
}

func TestKeyForOneUploadStaysSpentUntilItsTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, _ := inMemory(t, upload.Options{})
		spec := upload.Spec{Tenant: tenant, Key: "k", Size: 2, OnceUntil: time.Now().Add(72 * time.Hour)}
		must(t, n.Terminate(t.Context(), tenant, create(t, n, spec, nil)))
		time.Sleep(71 * time.Hour)
		_, err := n.Create(t.Context(), spec, upload.Body{})
		wantError(t, err, upload.ErrGone)
	})
}

func TestCreationMakesOnlyTheUploadThatWasPlanned(t *testing.T) {
	n, spec := uploadtest.New(t, upload.Options{}), upload.Spec{Tenant: tenant, Key: "k", Size: 2}
	planned, _, err := n.Plan(t.Context(), &spec)
	must(t, err)
	for range 2 {
		if create(t, n, spec, nil) != planned {
			t.Fatal("the upload has another id")
		}
	}
	if id, repeat, err := n.Plan(t.Context(), &spec); id != planned || !repeat {
		t.Fatalf("a repeat was planned as %s, %v, %v", id, repeat, err)
	}
	must(t, n.Terminate(t.Context(), tenant, planned))
	_, err = n.Create(t.Context(), spec, upload.Body{})
	wantError(t, err, upload.ErrSuperseded)
}
