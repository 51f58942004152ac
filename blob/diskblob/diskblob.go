// Package diskblob keeps uploads in a folder that belongs to one process.
//
// Every byte is written once, at its final offset in <id>.part, and finishing
// renames that to <id>. Both names are in one folder, so the rename is atomic
// and concurrent uploads share the folder's syncs.
package diskblob

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/onceward/onceward/blob"
	"github.com/onceward/onceward/internal/diskspace"
)

const (
	defaultReserve = 1 << 30
	partSuffix     = ".part"
	lockName       = ".onceward-lock"
)

// Options configure a [Store].
type Options struct {
	// Reserve is the free space that uploads leave on the disk, in bytes. The
	// default is 1 GiB. At or under the 512 MiB that the embedded store wants free,
	// uploads can stop keys and callbacks from being recorded.
	Reserve int64
	// FS replaces the operating system's files, to test crashes and full disks.
	FS FS
}

// A Store is a [blob.Store] in a folder.
type Store struct {
	dir      string
	fs       FS
	space    diskspace.Guard
	identity string
	lock     io.Closer
	names    *sharedSync
}

var _ blob.Store = (*Store)(nil)

// Open creates the folder if need be, and locks it until [Store.Close].
func Open(dir string, options Options) (*Store, error) {
	if options.Reserve < 0 {
		return nil, fmt.Errorf("the reserve of free space cannot be negative, but is %d", options.Reserve)
	}
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	s := &Store{dir: dir, fs: options.FS}
	if s.fs == nil {
		s.fs = osFS{}
	}
	s.space = diskspace.Guard{Reserve: cmp.Or(options.Reserve, defaultReserve), Free: func() (int64, error) { return s.fs.Free(dir) }}
	s.names = newSharedSync(func() error { return s.fs.SyncDir(dir) })
	if err := s.fs.MakeDir(dir); err != nil {
		return nil, fmt.Errorf("create the upload folder: %w", err)
	}
	s.lock, err = s.fs.Lock(s.path(lockName))
	if err != nil {
		return nil, fmt.Errorf("lock the upload folder %s: %w", dir, err)
	}
	s.identity, err = s.loadIdentity()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("identify the upload folder: %w", err), s.Close())
	}
	return s, nil
}

// Close unlocks the folder.
func (s *Store) Close() error { return s.lock.Close() }

func (s *Store) path(name string) string { return filepath.Join(s.dir, name) }

// Traits implements [blob.Store].
func (s *Store) Traits() blob.Traits {
	return blob.Traits{Identity: s.identity, Exclusive: true, SyncInterval: 2 * time.Second, CheapRead: 1 << 20}
}

// Locate implements [blob.Store].
func (s *Store) Locate(id string) blob.Location { return blob.Location{Path: s.path(id)} }

// Room returns how many more bytes fit before the reserve.
func (s *Store) Room() (int64, error) {
	room, err := s.space.Room(0)
	return max(room, 0), err
}

// CheckRoom implements [blob.Store].
func (s *Store) CheckRoom(_ context.Context, size int64) error {
	room, err := s.Room()
	if err == nil && room < max(size, 1) {
		return fmt.Errorf("%w: %d bytes are wanted, and %d are free beyond the reserve of %d", blob.ErrFull, size, room, s.space.Reserve)
	}
	return err
}

// Read implements [blob.Store].
func (s *Store) Read(_ context.Context, id string, extent blob.Extent, skip int64) (io.ReadCloser, error) {
	file, err := s.fs.OpenFile(s.path(id+partSuffix), os.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		file, err = s.fs.OpenFile(s.path(id), os.O_RDONLY)
	}
	if err != nil {
		return nil, classify(err)
	}
	if _, err := sizeAtLeast(file, extent.End()); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return struct {
		io.Reader
		io.Closer
	}{io.NewSectionReader(file, extent.Offset+skip, extent.Size-skip), file}, nil
}

// Open implements [blob.Store].
func (s *Store) Open(_ context.Context, id string) (io.ReadSeekCloser, error) {
	file, err := s.fs.OpenFile(s.path(id), os.O_RDONLY)
	if onDisk, ok := file.(*os.File); ok {
		return finishedFile{onDisk}, nil
	}
	return file, classify(err)
}

type finishedFile struct{ *os.File }

// Version implements [blob.Versioned].
func (f finishedFile) Version() string {
	info, err := f.Stat()
	if err != nil {
		return ""
	}
	return strconv.FormatInt(info.ModTime().UnixNano(), 36)
}

// Finish implements [blob.Store]. It copies nothing.
func (s *Store) Finish(_ context.Context, whole blob.File) error {
	flag := os.O_RDWR
	if whole.Size == 0 {
		flag |= os.O_CREATE
	}
	file, err := s.fs.OpenFile(s.path(whole.ID+partSuffix), flag)
	if errors.Is(err, fs.ErrNotExist) {
		return s.confirmFinished(whole)
	}
	if err != nil {
		return classify(err)
	}
	return s.publish(file, whole.ID, whole.Size, whole.Size > 0)
}

// confirmFinished completes a Finish that was interrupted after its rename.
func (s *Store) confirmFinished(whole blob.File) error {
	file, err := s.fs.OpenFile(s.path(whole.ID), os.O_RDONLY)
	if err != nil {
		return classify(err)
	}
	defer file.Close()
	if _, err := sizeAtLeast(file, whole.Size); err != nil {
		return err
	}
	return s.names.sync()
}

// publish closes an unfinished file and gives it its final name.
func (s *Store) publish(file File, id string, size int64, synced bool) error {
	found, err := sizeAtLeast(file, size)
	if err == nil && found > size { // A discarded request wrote past the end.
		err, synced = file.Truncate(size), false
	}
	if err == nil && !synced {
		err = file.Sync()
	}
	if err := errors.Join(err, file.Close()); err != nil {
		return classify(err)
	}
	if err := s.fs.Rename(s.path(id+partSuffix), s.path(id)); err != nil {
		return classify(err)
	}
	return s.names.sync()
}

// Tidy implements [blob.Store]. Finish leaves nothing behind on disk.
func (s *Store) Tidy(context.Context, string) error { return nil }

// Delete implements [blob.Store].
func (s *Store) Delete(_ context.Context, id string) error {
	if err := errors.Join(s.remove(id+partSuffix), s.remove(id)); err != nil {
		return err
	}
	return s.names.sync()
}

// remove takes away a file that may be absent.
func (s *Store) remove(name string) error {
	err := s.fs.Remove(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

func sizeAtLeast(file File, want int64) (int64, error) {
	size, err := file.Seek(0, io.SeekEnd)
	if err == nil && size < want {
		err = fmt.Errorf("%w: the file has %d bytes of %d", blob.ErrMissing, size, want)
	}
	return size, err
}

// classify adds the contract's error to the operating system's.
func classify(err error) error {
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w: %w", blob.ErrMissing, err)
	case isFull(err):
		return fmt.Errorf("%w: %w", blob.ErrFull, err)
	}
	return err
}
