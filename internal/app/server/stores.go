package server

import (
	"context"
	"log/slog"
	"strings"

	"github.com/onceward/onceward/internal/app/config"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/memstore"
	"github.com/onceward/onceward/store/mysqlstore"
	"github.com/onceward/onceward/store/pebblestore"
	"github.com/onceward/onceward/store/pgstore"
	"github.com/onceward/onceward/store/redisstore"
)

const memoryScheme = "memory"

// EmbeddedStoreDir returns the folder of the embedded store.
func EmbeddedStoreDir(cfg *config.Config) string { return dataFile(cfg, "store") }

// OpenStore opens the configured store for a server. It waits for a database that
// is down, and refuses an embedded store that would lack what was acknowledged.
func OpenStore(ctx context.Context, cfg *config.Config, log *slog.Logger) (*store.Store, error) {
	if err := checkNotMoved(cfg); err != nil {
		return nil, err
	}
	open := func() (*store.Store, error) {
		return openStore(ctx, cfg, pebblestore.Options{Logger: log, MustExist: hadStore(cfg)})
	}
	st, err := open()
	if cfg.Store != "" && isOutage(err) {
		return awaitStore(ctx, &server{cfg: cfg, log: log}, err, open)
	}
	return st, advise(cfg, err)
}

// OpenStoreToRestore opens the configured store, and creates it if it is gone.
func OpenStoreToRestore(ctx context.Context, cfg *config.Config, log *slog.Logger) (*store.Store, error) {
	st, err := openStore(ctx, cfg, pebblestore.Options{Logger: log})
	return st, advise(cfg, err)
}

// openStore makes one attempt. Of the embedded store's options, the others use only the logger.
func openStore(ctx context.Context, cfg *config.Config, embedded pebblestore.Options) (*store.Store, error) {
	if cfg.Store == "" {
		return pebblestore.Open(EmbeddedStoreDir(cfg), embedded)
	}
	log := embedded.Logger
	switch scheme, _, _ := strings.Cut(cfg.Store, ":"); scheme {
	case memoryScheme:
		log.Warn("the store is in memory: keys, uploads and undelivered events are lost when this process ends")
		return memstore.New(), nil
	case "postgres", "postgresql":
		return pgstore.Open(ctx, cfg.Store, pgstore.Options{Logger: log})
	case "mysql":
		return mysqlstore.Open(ctx, cfg.Store, mysqlstore.Options{Logger: log})
	case "redis", "rediss":
		return redisstore.Open(ctx, cfg.Store, redisstore.Options{Logger: log})
	default:
		return nil, cfg.Invalid("store", "must start with postgres://, mysql://, redis://, rediss:// or memory:, or be left out for the embedded store")
	}
}

// Schemas gives, for each SQL store, the script that creates it with a table prefix.
var Schemas = map[string]func(prefix string) (string, error){"postgres": pgstore.Schema, "mysql": mysqlstore.Schema}
