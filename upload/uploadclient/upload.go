package uploadclient

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/onceward/onceward/upload/internal/protocol"
)

const (
	// chunkSize is the most that goes with a creation, and the least in a chunk.
	// An unfinished upload is found again only with the same, so it cannot change.
	chunkSize = 8 << 20
	// largeFilesAtOnce lets some be hashed while others are sent. More would
	// only make a disk seek, and leave more unfinished.
	largeFilesAtOnce = 4
)

// A File is something to upload.
type File struct {
	Path string
	// Name is what the server is told, with slashes between any folders. It is
	// part of the key. By default it is the last element of Path.
	Name string
}

// A Result describes an upload. With an error, it has what was known by then.
type Result struct {
	Path   string
	URL    string
	Size   int64
	SHA256 [sha256.Size]byte
	// BytesSent counts the file's bytes that went out, repeats included.
	BytesSent int64
	// Skipped is whether an earlier upload of this file was finished already.
	Skipped bool
	// Instant is whether the server made the new upload from content that it had
	// under another name, so that no bytes were sent.
	Instant bool
}

// Progress is how far one file has got.
type Progress struct {
	Path string
	Size int64
	// Hashed reaches Size before anything is sent.
	Hashed int64
	// Done counts the bytes stored or on their way, and falls when some are
	// lost. Sent is as [Result.BytesSent].
	Done, Sent int64
}

// Upload sends a file, and returns once the server has all of it. If the file
// changes meanwhile, the error is [ErrChanged] and no mixture is left behind.
func (c *Client) Upload(ctx context.Context, file File) (Result, error) {
	result := Result{Path: file.Path}
	source, err := openSource(file.Path)
	if err != nil {
		return result, err
	}
	defer source.file.Close()
	result.Size = source.size

	server, err := c.discover(ctx)
	if err != nil {
		return result, err
	}
	if server.maxSize > 0 && source.size > server.maxSize {
		return result, fmt.Errorf("the file has %d bytes, and the server takes at most %d", source.size, server.maxSize)
	}
	if source.size > chunkSize {
		if err := c.largeFiles.Acquire(ctx, 1); err != nil {
			return result, err
		}
		defer c.largeFiles.Release(1)
	}
	meter := &meter{report: c.progress, progress: Progress{Path: file.Path, Size: source.size}}
	if err := source.hash(ctx, server, meter.hashed); err != nil {
		return result, err
	}
	result.SHA256 = source.sum

	t := c.newTransfer(server, source, meter, cmp.Or(file.Name, filepath.Base(file.Path)))
	unlock, err := c.keys.Lock(ctx, t.key)
	if err != nil {
		return result, err
	}
	defer unlock()

	err = t.run(ctx)
	result.URL, result.BytesSent, result.Skipped, result.Instant = t.location, meter.stop(), t.skipped && err == nil, t.instant
	if err == nil && source.check() != nil {
		return result, fmt.Errorf("%w; the server has all of it as it was before, at %s", ErrChanged, t.location)
	}
	return result, err
}

// describe returns a file's metadata in a fixed order, under the names that Uppy uses.
func describe(name, mediaType string, extra map[string]string) []protocol.Field {
	values := map[string]string{"filename": path.Base(name)}
	if mediaType != "" && extra["type"] == "" {
		values["filetype"] = mediaType
	}
	if strings.Contains(name, "/") {
		values["relativePath"] = name
	}
	maps.Copy(values, extra)
	fields := make([]protocol.Field, 0, len(values))
	for _, name := range slices.Sorted(maps.Keys(values)) {
		fields = append(fields, protocol.Field{Key: name, Value: values[name]})
	}
	return fields
}

// A meter keeps one file's progress.
type meter struct {
	mu       sync.Mutex
	report   func(Progress)
	progress Progress
}

func (m *meter) change(apply func(*Progress)) {
	m.mu.Lock()
	defer m.mu.Unlock()
	apply(&m.progress)
	if m.report != nil {
		m.report(m.progress)
	}
}

func (m *meter) hashed(total int64) { m.change(func(p *Progress) { p.Hashed = total }) }

func (m *meter) stored(total int64) { m.change(func(p *Progress) { p.Done = total }) }

func (m *meter) sent(more int64) {
	m.change(func(p *Progress) { p.Done, p.Sent = min(p.Done+more, p.Size), p.Sent+more })
}

func (m *meter) bytesSent() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.progress.Sent
}

// stop ends the reports and returns the bytes sent. net/http may go on reading
// a body after its request has returned.
func (m *meter) stop() int64 {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.report = nil
	return m.progress.Sent
}
