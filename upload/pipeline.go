package upload

import (
	"crypto/sha256"
	"encoding"
	"fmt"
	"hash"
	"io"
	"sync"

	"golang.org/x/sync/semaphore"
)

// Every writer has one small ("narrow") buffer. A writer whose client fills that in
// one read gets several large ("wide") ones. Only a few writers at a time can have
// those, which bounds memory whatever the number of uploads.
const (
	narrowSize   = 64 << 10
	wideSize     = 512 << 10
	wideBuffers  = 4
	maxWideUsers = 24
)

var (
	narrowPool = sync.Pool{New: func() any { return new([narrowSize]byte) }}
	widePool   = sync.Pool{New: func() any { return new([wideBuffers][wideSize]byte) }}
	wideUsers  = semaphore.NewWeighted(maxWideUsers)
)

// A pipeline lends buffers to a reader, and hashes what was read into them. Once
// it is wide, the hashing runs beside the caller's writing.
type pipeline struct {
	hashes  io.Writer
	narrow  *[narrowSize]byte
	wide    *[wideBuffers][wideSize]byte
	free    chan []byte
	filled  chan []byte
	pending sync.WaitGroup
}

func newPipeline(hashes io.Writer) *pipeline {
	return &pipeline{hashes: hashes, narrow: narrowPool.Get().(*[narrowSize]byte)}
}

// next returns a buffer, and takes back the one before it. That one must have
// been passed to hash, unless no more calls follow.
func (p *pipeline) next() []byte {
	if p.wide == nil {
		return p.narrow[:]
	}
	return <-p.free
}

// hash takes the filled part of the last buffer, which the caller may go on reading.
func (p *pipeline) hash(data []byte) {
	if p.wide != nil {
		p.pending.Add(1)
		p.filled <- data
		return
	}
	_, _ = p.hashes.Write(data) // Hashes do not fail.
	if len(data) == narrowSize {
		p.widen()
	}
}

func (p *pipeline) widen() {
	admitted := wideUsers.TryAcquire(1)
	if !admitted {
		return
	}
	p.wide = widePool.Get().(*[wideBuffers][wideSize]byte)
	p.free, p.filled = make(chan []byte, wideBuffers), make(chan []byte, wideBuffers)
	for i := range p.wide {
		p.free <- p.wide[i][:]
	}
	go func() {
		for data := range p.filled {
			_, _ = p.hashes.Write(data)
			p.free <- data[:wideSize]
			p.pending.Done()
		}
	}()
}

// drain waits until the hashes have seen everything.
func (p *pipeline) drain() { p.pending.Wait() }

func (p *pipeline) close() {
	narrowPool.Put(p.narrow)
	if p.wide != nil {
		close(p.filled)
		p.drain()
		widePool.Put(p.wide)
		wideUsers.Release(1)
	}
}

// resumeHash returns the file's hash as far as the record has it.
func resumeHash(r *record) (hash.Hash, error) {
	h := sha256.New()
	if r.hashed > 0 {
		if err := h.(encoding.BinaryUnmarshaler).UnmarshalBinary(r.hashState); err != nil {
			return nil, fmt.Errorf("resume the hash of upload %s: %w", r.id, err)
		}
	}
	return h, nil
}

func saveHash(h hash.Hash) []byte {
	state, _ := h.(encoding.BinaryMarshaler).MarshalBinary() // SHA-256's cannot fail.
	return state
}
