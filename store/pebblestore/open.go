package pebblestore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"io/fs"
	"log/slog"
	"math"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/bloom"
	"github.com/cockroachdb/pebble/v2/vfs"

	"github.com/onceward/onceward/internal/descriptors"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/merge"
	"github.com/onceward/onceward/store/internal/steady"
)

var (
	// ErrInUse reports that the folder is already open, here or in another process.
	ErrInUse = errors.New("in use by another process")
	// ErrDamaged reports that a file is missing, cut short or changed, so that the
	// store may lack writes that it acknowledged. [Salvage] reads what is left.
	ErrDamaged = errors.New("damaged")
	// ErrMissing reports that the folder holds no store, although one was expected.
	ErrMissing = errors.New("missing or empty")
)

// DefaultCacheBytes is the default of [Options.CacheBytes].
const DefaultCacheBytes = 96 << 20

// Options configures [Open]. The zero value is ready to use.
type Options struct {
	// Reserve is the free disk space, in bytes, below which new records fail
	// with [store.ErrFull]; existing ones can still change. New idempotency keys
	// fail below twice as much, which leaves room for payment notices. The
	// default is 256 MiB. Much less leaves compaction no room to work.
	Reserve int64
	// CacheBytes is the memory, in bytes, for recent writes and cached reads. The
	// default, 96 MiB, suits tens of millions of records. With too little,
	// each new key costs a disk read.
	CacheBytes int64
	// MustExist makes Open fail with [ErrMissing] where it would create a store.
	// Set it if there has been one, since an empty store would run every key again.
	MustExist bool
	// CheckAll makes Open verify every byte of the store, in time that grows with
	// its size. By default it verifies the logs and the newest 64 MiB of tables.
	CheckAll bool
	// FS is the file system, for tests that lose power. The default is the real one.
	FS vfs.FS
	// Logger receives errors from background work. The default is [slog.Default].
	Logger *slog.Logger
}

// Open opens the store in dir, creating both if need be.
func Open(dir string, opts Options) (*store.Store, error) {
	d, err := open(dir, opts)
	if err != nil {
		return nil, fmt.Errorf("embedded store %s: %w", dir, err)
	}
	clocked, err := d.clock.Attach(context.Background(), d)
	if err != nil {
		return nil, fmt.Errorf("embedded store %s: %w", dir, errors.Join(cmp.Or(d.damaged(), err), d.Close()))
	}
	return store.New(clocked), nil
}

func open(dir string, opts Options) (*driver, error) {
	if opts.Reserve < 0 || opts.CacheBytes < 0 {
		return nil, errors.New("the reserve and the cache size cannot be negative")
	}
	files, log := cmp.Or(opts.FS, vfs.Default), cmp.Or(opts.Logger, slog.Default())
	if _, err := files.Stat(dir); opts.MustExist && errors.Is(err, fs.ErrNotExist) {
		return nil, ErrMissing
	}
	// Records hold replies and payment notices, so the folder is its owner's alone.
	if err := makeFolder(files, dir, 0o700); err != nil {
		return nil, err
	}
	lock, err := lockFolder(files, dir)
	if err != nil {
		return nil, err
	}
	if err := checkFolder(files, dir, opts); err != nil {
		return nil, errors.Join(err, lock.Close())
	}
	d := &driver{
		folderLock: lock, watermark: &watermarkFile{}, clock: steady.New(nil, log), seed: maphash.MakeSeed(),
		space: newSpaceGuard(files, dir, cmp.Or(opts.Reserve, 256<<20)),
	}
	tuned := tuning(cmp.Or(opts.CacheBytes, DefaultCacheBytes))
	tuned.FS, tuned.Lock, tuned.Logger = logFiles{orderedMarkers{files}, d.watermark}, lock, logger{log}
	tuned.EventListener = d.listener(log)
	d.flushAfter = tuned.MemTableSize
	d.db, err = pebble.Open(dir, tuned)
	if err != nil {
		if pebble.IsCorruptionError(err) {
			err = fmt.Errorf("%w: %w", ErrDamaged, err)
		}
		return nil, errors.Join(err, lock.Close())
	}
	d.writes = merge.New(d.commit, maxWriteWait)
	if err := d.watermark.open(files, dir); err != nil {
		return nil, errors.Join(err, d.Close())
	}
	if err := checkFormat(d.db); err != nil {
		return nil, errors.Join(cmp.Or(d.damaged(), err), d.Close())
	}
	return d, nil
}

func lockFolder(files vfs.FS, dir string) (*pebble.Lock, error) {
	lock, err := pebble.LockDirectory(dir, files)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("%w: stop that one, or give this one its own folder", ErrInUse)
	}
	return lock, nil
}

func checkFolder(files vfs.FS, dir string, opts Options) error {
	found, err := surveyFolder(files, dir)
	switch {
	case err != nil:
		return err
	case found.isNew && opts.MustExist:
		return ErrMissing
	case opts.CheckAll:
		found.checkTables(math.MaxInt64)
	default:
		found.checkTables(checkedAtOpen)
	}
	return found.err()
}

// makeFolder creates dir and its parents so that they survive a power cut.
func makeFolder(files vfs.FS, dir string, mode fs.FileMode) error {
	if _, err := files.Stat(dir); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	parentDir := files.PathDir(dir)
	if parentDir != dir {
		if err := makeFolder(files, parentDir, 0o750); err != nil {
			return err
		}
	}
	if err := files.MkdirAll(dir, mode); err != nil {
		return err
	}
	return syncFolder(files, parentDir)
}

// pebbleFormat is named, not "newest", so that a newer Pebble does not rewrite
// folders unasked. Salvage reads this format's tables.
const pebbleFormat = pebble.FormatTableFormatV6

func tuning(cacheSize int64) *pebble.Options {
	tuned := &pebble.Options{
		FormatMajorVersion: pebbleFormat,
		MaxOpenFiles:       descriptors.StoreShare(descriptors.Limit()),
		CacheSize:          cacheSize,
		// Memtables are taken out of the cache.
		MemTableSize:                uint64(min(max(cacheSize/6, 1<<20), 256<<20)),
		MemTableStopWritesThreshold: 4,
		L0StopWritesThreshold:       48,
	}
	// Most reads are for a new key, which a filter answers without the disk.
	// Deeper levels inherit it.
	tuned.Levels[0].FilterPolicy = bloom.FilterPolicy(10)
	return tuned
}
