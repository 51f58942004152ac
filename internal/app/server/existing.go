package server

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"

	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/pebblestore"
)

// ErrStoreHeld means that only a running server can reach the store.
var ErrStoreHeld = errors.New("the store is held by a running server")

var errNoStore = errors.New("there is no embedded store")

// StoreIsInMemory reports whether the configured store ends with its process.
func StoreIsInMemory(cfg *config.Config) bool { return strings.HasPrefix(cfg.Store, memoryScheme+":") }

// OpenExistingStore opens the store for a command that reads what a server wrote.
// It never makes a new data folder, and verifies all of an embedded store.
func OpenExistingStore(ctx context.Context, cfg *config.Config, log *slog.Logger) (*store.Store, error) {
	if StoreIsInMemory(cfg) {
		return nil, ErrStoreHeld
	}
	if err := checkNotMoved(cfg); err != nil {
		return nil, err
	}
	st, err := openStore(ctx, cfg, pebblestore.Options{Logger: log, MustExist: true, CheckAll: true})
	switch {
	case errors.Is(err, pebblestore.ErrInUse):
		return nil, ErrStoreHeld
	case errors.Is(err, pebblestore.ErrMissing) && !hadStore(cfg):
		return nil, fmt.Errorf("%w under %s: pass the server's --config, --data or --store", errNoStore, cfg.Data)
	}
	return st, advise(cfg, err)
}

// advise adds what to do about an embedded store that is damaged or gone.
func advise(cfg *config.Config, err error) error {
	switch {
	case errors.Is(err, pebblestore.ErrDamaged):
		return fmt.Errorf("%w. Starting on what is left could repeat effects and lose notices, so nothing was changed. "+
			"Put the file back, or save what can be read with `onceward salvage --data %s FILE`; "+
			"then move %s aside and run `onceward restore` with that file or a backup", err, cfg.Data, EmbeddedStoreDir(cfg))
	case errors.Is(err, pebblestore.ErrMissing):
		return fmt.Errorf("there is no embedded store under %s, although a server has run there, and an empty one would run every key again. "+
			"Put %s back, run `onceward restore`, or pass that server's --store. To start with nothing, delete %s",
			cfg.Data, EmbeddedStoreDir(cfg), dataFile(cfg, AdminURLFile))
	}
	return err
}

func dataFile(cfg *config.Config, name string) string { return filepath.Join(string(cfg.Data), name) }

// hadStore reports whether a server has run on the data folder with a store that
// outlives it. Every release leaves its admin address there.
func hadStore(cfg *config.Config) bool {
	_, err := os.Stat(dataFile(cfg, AdminURLFile))
	return err == nil && movedTo(cfg) != memoryScheme
}

// movedFile is a file that names the kind of store in use, where it would
// otherwise seem to be the embedded one.
const movedFile = "store-moved"

func movedTo(cfg *config.Config) string {
	scheme, _ := os.ReadFile(dataFile(cfg, movedFile)) // Most folders have no such file.
	return string(bytes.TrimSpace(scheme))
}

// markMove keeps movedFile up to date. If the file names a network store, the embedded
// one in the folder is stale, and [checkNotMoved] refuses it. If it says "memory", the
// folder never had a store, so a missing one is no sign of a loss.
func (s *server) markMove() error {
	scheme, _, _ := strings.Cut(s.cfg.Store, ":")
	_, err := os.Stat(EmbeddedStoreDir(s.cfg))
	hasEmbedded := err == nil
	switch {
	case scheme == memoryScheme:
		if hasEmbedded || hadStore(s.cfg) {
			return nil
		}
		return s.writeDataFile(movedFile, scheme)
	case scheme != "" && hasEmbedded && !s.cfg.AdminOnly:
		return s.writeDataFile(movedFile, scheme)
	case movedTo(s.cfg) == memoryScheme:
		return os.Remove(dataFile(s.cfg, movedFile))
	}
	return nil
}

// MarkRestored notes that an embedded store, having been restored, is up to date.
func MarkRestored(cfg *config.Config) error {
	if cfg.Store != "" {
		return nil
	}
	return ignore(os.Remove(dataFile(cfg, movedFile)), os.ErrNotExist)
}

// checkNotMoved fails if the configuration selects an embedded store that its
// server has left for another, as when --store was given only to serve.
func checkNotMoved(cfg *config.Config) error {
	if scheme := movedTo(cfg); cfg.Store == "" && scheme != "" && scheme != memoryScheme {
		return fmt.Errorf("the server has moved to a %s store, so the embedded one is out of date: "+
			"pass the server's --store, or delete %s to use the old one", scheme, dataFile(cfg, movedFile))
	}
	return nil
}
