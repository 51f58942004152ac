package pgstore

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/merge"
	"github.com/onceward/onceward/store/internal/remote"
	"github.com/onceward/onceward/store/internal/sqlschema"
	"github.com/onceward/onceward/store/internal/steady"
)

// Options configure a store. The zero value is the safe default.
type Options struct {
	// Prefix starts the name of every table, index and function, so that several
	// stores can share a database. The default is "onceward_".
	Prefix string
	// AllowLoss accepts a server that acknowledges a commit before it is on disk,
	// or before a replica has it. After a crash or a failover such a server
	// forgets keys, and their effects run again.
	AllowLoss bool
	// NoFailover says that no replica is ever promoted, so replicas may lag. If
	// one is promoted all the same, the effects of the keys it lacks run again.
	NoFailover bool
	// Timeout is how long to wait for one reply. The default is 5 seconds. Less
	// fails calls whenever the disk stalls; more keeps callers waiting on a
	// server that has gone.
	Timeout time.Duration
	// Logger is told when the server stops being fit for the store, and when it
	// is fit again. The default is [slog.Default].
	Logger *slog.Logger
}

// Open connects to a URL such as postgres://user:password@host/database, checks
// the server's settings and creates the tables if they are missing. The
// parameters prefix, allow_loss, no_failover and timeout override the options; the rest are
// those of [pgx.ParseConfig].
func Open(ctx context.Context, url string, options Options) (*store.Store, error) {
	u, err := remote.ParseURL(url, "postgres", "postgresql")
	if err != nil {
		return nil, err
	}
	settings := remote.Settings(options)
	settings.Override(u)
	if u.Err() != nil {
		return nil, u.Err()
	}
	config, err := pgxpool.ParseConfig(u.String())
	if failure, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		failure.ConnString = "the store's URL"
	}
	if err != nil {
		return nil, err
	}
	return open(ctx, config, settings)
}

// New is [Open] for an application that has a pool already. The store connects
// as the pool does, with its hooks, credentials and tracer, but over up to four
// connections of its own: however busy the pool is, leases are still renewed.
// Closing the store leaves the pool open.
func New(ctx context.Context, pool *pgxpool.Pool, options Options) (*store.Store, error) {
	return open(ctx, pool.Config(), remote.Settings(options))
}

type driver struct {
	*merge.Merger
	// swaps and lists are apart so that a slow listing cannot hold up a lease.
	swaps, lists *pgxpool.Pool
	prefix       sqlschema.Prefix
	settings     remote.Settings
	clock        *steady.Clock
	monitor      *remote.Monitor
	accepted     atomic.Pointer[server]
}

func open(ctx context.Context, config *pgxpool.Config, settings remote.Settings) (*store.Store, error) {
	if err := settings.Complete(sqlschema.DefaultPrefix); err != nil {
		return nil, err
	}
	prefix, err := sqlschema.NewPrefix(settings.Prefix)
	if err != nil {
		return nil, err
	}
	config.MaxConns, config.MinConns, config.MinIdleConns = merge.Senders, 0, 0
	if config.ConnConfig.ConnectTimeout == 0 {
		config.ConnConfig.ConnectTimeout = settings.Timeout
	}
	config.ConnConfig.ValidateConnect = requirePrimary(config.ConnConfig.ValidateConnect)
	config.ConnConfig.OnNotice = noteCancelledWait(config.ConnConfig.OnNotice)
	// A transaction pooler cannot keep a named statement on one connection.
	config.ConnConfig.DefaultQueryExecMode = pgx.QueryExecModeCacheDescribe
	config.ConnConfig.DescriptionCacheCapacity = max(config.ConnConfig.DescriptionCacheCapacity, 16)

	d := &driver{prefix: prefix, settings: settings, monitor: remote.NewMonitor(settings)}
	d.clock = steady.New(d.serverTime, settings.Logger)
	d.swaps, err = pgxpool.NewWithConfig(ctx, config.Copy())
	if err != nil {
		return nil, err
	}
	d.lists, err = pgxpool.NewWithConfig(ctx, config)
	if err != nil {
		d.swaps.Close()
		return nil, err
	}
	d.Merger = merge.New(d.send, settings.Timeout)
	clocked, err := d.prepare(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("PostgreSQL: %w", err), d.Close())
	}
	d.monitor.Start(func(ctx context.Context) error { return d.recheck(ctx, d.lists) })
	return remote.NewStore(clocked, settings.Timeout), nil
}

func (d *driver) prepare(ctx context.Context) (store.Driver, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.SetupTimeout)
	defer cancel()
	if err := d.inspect(ctx, d.swaps); err != nil {
		return nil, err
	}
	if err := d.swaps.AcquireFunc(ctx, func(conn *pgxpool.Conn) error { return d.applySchema(ctx, conn.Conn()) }); err != nil {
		return nil, err
	}
	return d.clock.Attach(ctx, d)
}

func (d *driver) Close() error {
	d.monitor.Close()
	d.Merger.Close()
	d.swaps.Close()
	d.lists.Close()
	return nil
}
