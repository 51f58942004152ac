package mysqlstore

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/merge"
	"github.com/onceward/onceward/store/internal/remote"
	"github.com/onceward/onceward/store/internal/sqlschema"
	"github.com/onceward/onceward/store/internal/steady"
)

// Options configure a store. The zero value is the safe default.
type Options struct {
	// Prefix starts the name of every table, so that several stores can share a
	// database. The default is "onceward_".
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

// Open connects to a URL such as mysql://user:password@host/database, checks the
// server's settings and creates the tables if they are missing. Of several hosts,
// separated by commas, the primary is used. The parameters prefix, allow_loss,
// no_failover and timeout override the options. ca_file turns TLS on and names the
// certificates to trust. The rest are those of github.com/go-sql-driver/mysql, less
// its system variables.
func Open(ctx context.Context, url string, options Options) (*store.Store, error) {
	settings := remote.Settings(options)
	connectors, err := parseURL(url, &settings)
	if err != nil {
		return nil, err
	}
	var hosts []*sql.DB
	for _, connector := range connectors {
		hosts = append(hosts, sql.OpenDB(connector))
	}
	return open(ctx, hosts, func() (err error) {
		for _, db := range hosts {
			err = errors.Join(err, db.Close())
		}
		return err
	}, settings)
}

// New is [Open] for an application that has a pool already, opened with
// github.com/go-sql-driver/mysql. The store takes four of its connections and
// keeps them, so however busy the pool is, leases are still renewed. Closing the
// store frees their places and leaves the pool open.
func New(ctx context.Context, db *sql.DB, options Options) (*store.Store, error) {
	if most := db.Stats().MaxOpenConnections; most > 0 && most <= 2*sessionsEach {
		return nil, fmt.Errorf("the store keeps %d of the pool's connections, which would leave none of its %d: raise SetMaxOpenConns",
			2*sessionsEach, most)
	}
	return open(ctx, []*sql.DB{db}, func() error { return nil }, remote.Settings(options))
}

type driver struct {
	*merge.Merger
	// swaps and lists are apart so that a slow listing cannot hold up a lease.
	swaps, lists *sessions
	prefix       sqlschema.Prefix
	closeDB      func() error
	servers      *servers
	clock        *steady.Clock
}

func open(ctx context.Context, hosts []*sql.DB, closeDB func() error, settings remote.Settings) (*store.Store, error) {
	err := settings.Complete(sqlschema.DefaultPrefix)
	prefix, prefixErr := sqlschema.NewPrefix(settings.Prefix)
	if err := errors.Join(err, prefixErr); err != nil {
		return nil, errors.Join(err, closeDB())
	}
	d := &driver{prefix: prefix, closeDB: closeDB}
	d.servers = &servers{hosts: hosts, settings: settings, monitor: remote.NewMonitor(settings), stall: stall{prefix: prefix}}
	d.swaps, d.lists = newSessions(d.servers, false), newSessions(d.servers, true)
	d.clock = steady.New(d.serverTime, settings.Logger)
	d.Merger = merge.New(d.send, settings.Timeout)
	clocked, err := d.prepare(ctx)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("MySQL: %w", err), d.Close())
	}
	d.servers.monitor.Start(func(ctx context.Context) error {
		return d.lists.use(ctx, func(s *session) error { return d.servers.recheck(ctx, s) })
	})
	return remote.NewStore(clocked, settings.Timeout), nil
}

// minPacket holds a statement with the largest value in base64.
const minPacket = 12 << 20

func (d *driver) prepare(ctx context.Context) (store.Driver, error) {
	ctx, cancel := context.WithTimeout(ctx, remote.SetupTimeout)
	defer cancel()
	if err := d.lists.refresh(ctx); err != nil {
		return nil, err
	}
	if err := d.swaps.refresh(ctx); err != nil {
		return nil, err
	}
	err := d.lists.use(ctx, func(s *session) error {
		if maxPacket := s.variables.number("max_allowed_packet"); maxPacket < minPacket {
			return fmt.Errorf("max_allowed_packet is %d, too small for the largest record: set it to 16M or more", maxPacket)
		}
		return steps.Apply(ctx, schemaSession{s.conn, d.prefix}, d.prefix)
	})
	if err != nil {
		return nil, err
	}
	return d.clock.Attach(ctx, d)
}

func (d *driver) Close() error {
	d.servers.monitor.Close()
	d.Merger.Close()
	d.swaps.close()
	d.lists.close()
	return d.closeDB()
}
