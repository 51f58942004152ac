package diskblob

import (
	"bytes"
	"errors"
	"math/rand/v2"
	"os"
	"syscall"
	"testing"

	"github.com/onceward/onceward/blob"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func TestLargeFileIsWholeHoweverItsWritesFall(t *testing.T) {
	s, err := Open(t.TempDir(), Options{Reserve: 1})
	check(t, err)
	defer s.Close()
	const run = bypassAfter + 2*blockSize + 12_345
	content, sizes := noise(2*run), rand.New(rand.NewPCG(1, 2))
	start := func(attempt blob.Attempt, data []byte) blob.Writer {
		w, err := s.Append(t.Context(), attempt)
		check(t, err)
		for len(data) > 0 {
			n, err := w.Write(data[:min(len(data), 1+sizes.IntN(1<<sizes.IntN(21)))])
			check(t, err)
			data = data[n:]
		}
		return w
	}
	expect := func(name string, want []byte) {
		t.Helper()
		if got, err := os.ReadFile(s.path(name)); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("%s differs, with %d bytes of %d: %v", name, len(got), len(want), err)
		}
	}

	w := start(blob.Attempt{ID: "whole", First: true}, content[:run])
	_, finishErr := w.(blob.Finisher).Finish(blob.File{})
	check(t, errors.Join(finishErr, w.Close()))
	expect("whole", content[:run])

	w = start(blob.Attempt{ID: "resumed", First: true}, content[:run])
	extent, err := w.Sync()
	check(t, errors.Join(err, w.Close()))
	expect("resumed"+partSuffix, content[:run])
	check(t, start(blob.Attempt{ID: "resumed", Extent: extent}, make([]byte, run)).Close())
	w = start(blob.Attempt{ID: "resumed", Extent: extent}, content[run:])
	_, err = w.Sync()
	check(t, errors.Join(err, w.Close()))
	expect("resumed"+partSuffix, content)

	if open := bypasses.Load(); open != 0 {
		t.Errorf("%d bypasses are still counted", open)
	}
}

type refusingFile struct {
	File
	err error
}

func (f refusingFile) WriteAt([]byte, int64) (int, error) { return 0, f.err }

func TestDirectWriteThatFailsIsRedoneOrReported(t *testing.T) {
	for refusal, want := range map[error]error{syscall.EINVAL: nil, syscall.ENOSPC: blob.ErrFull, syscall.EIO: syscall.EIO} {
		s, err := Open(t.TempDir(), Options{Reserve: 1})
		check(t, err)
		defer s.Close()
		attempt, err := s.Append(t.Context(), blob.Attempt{ID: "a", First: true})
		check(t, err)
		defer attempt.Close()
		w, content := attempt.(*writer), noise(blockSize+1)
		w.bypass = newBypass(w.file, 0)
		if w.bypass == nil {
			t.Skip("this file system has no direct writes")
		}
		w.bypass.direct = refusingFile{w.bypass.direct, refusal}
		_, err = w.Write(content)
		check(t, err)
		if _, err := w.Sync(); !errors.Is(err, want) {
			t.Errorf("Sync after %v: %v", refusal, err)
		}
		if got, _ := os.ReadFile(s.path("a" + partSuffix)); want == nil && !bytes.Equal(got, content) {
			t.Errorf("after %v, the file differs", refusal)
		}
	}
}
