package main

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"io/fs"
	mathrand "math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/onceward/onceward/bench/internal/rig"
)

// writeRandom writes bytes that no disk or protocol can compress.
func writeRandom(path string, size int) {
	var seed [32]byte
	rig.Must(rand.Read(seed[:]))
	file := rig.Must(os.Create(path))
	rig.Must(io.CopyN(file, mathrand.NewChaCha8(seed), int64(size)))
	rig.Check(file.Close())
}

// flush writes out a path's file system, so that making the input slows no trial.
func flush(path string) { rig.Run(exec.Command("sync", "--file-system", path)) }

// readIn brings a file or folder into the page cache. Some hosts evict idle pages
// within a minute, and a sender would then share the disk with the server.
func readIn(path string) {
	rig.Check(filepath.WalkDir(path, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		file := rig.Must(os.Open(path))
		defer file.Close()
		_, err = io.Copy(io.Discard, file)
		return err
	}))
}

// An input is a random file that a row's trials share.
type input struct {
	path, sum string
	size      int
}

func newInput(t *rig.Trial, size int) input {
	name := fmt.Sprint("input-", size)
	path := t.Fixture(name, func(path string) {
		writeRandom(path, size)
		flush(path)
	})
	sum := t.Fixture(name+".sha256", func(sumPath string) { writeFile(sumPath, hashFile(path)) })
	readIn(path)
	return input{path: path, sum: string(rig.Must(os.ReadFile(sum))), size: size}
}

func (in input) mebibytes() float64 { return float64(in.size) / mib }

// newFolder returns a folder of so many random files.
func newFolder(t *rig.Trial, count, size int) string {
	return t.Fixture(fmt.Sprint("folder-", count, "-", size), func(path string) {
		rig.Check(os.Mkdir(path, 0o700))
		for n := range count {
			writeRandom(filepath.Join(path, fmt.Sprint(n, ".bin")), size)
		}
		flush(path)
	})
}

func hashFile(path string) string { return hash(rig.Must(os.Open(path))) }

func hashDownload(url string) string {
	return hash(rig.Send(rig.NewRequest(http.MethodGet, url, nil)).Body)
}

func hash(content io.ReadCloser) string {
	defer content.Close()
	sum := sha256.New()
	rig.Must(io.Copy(sum, content))
	return hex.EncodeToString(sum.Sum(nil))
}
