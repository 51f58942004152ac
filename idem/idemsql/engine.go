package idemsql

import (
	"cmp"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"go.opentelemetry.io/otel/metric"

	"github.com/onceward/onceward/idem/internal/keyed"
	"github.com/onceward/onceward/internal/keylock"
)

// Options configures an [Engine]. The zero value is safe.
type Options struct {
	// Table holds the outcomes: "onceward_outcomes" by default. It is a name of
	// lower-case letters, digits and underscores, after an optional schema and dot.
	Table string
	// Retention is how long an outcome is replayed: 24 h by default. A retry after
	// that runs the effect again; more costs space in the table.
	Retention time.Duration
	// Wait is how long a call waits for a connection and for an earlier call with
	// its key: 10 s by default. Too little makes clients poll; too much holds
	// their connections.
	Wait time.Duration
	// Timeout is how long a transaction may last before it is rolled back: 1 min
	// by default. Too little means that a slow effect never succeeds; too much
	// lets a stuck one hold its locks.
	Timeout time.Duration
	// Isolation is the transactions' level: the database's own by default. A key
	// takes effect once at every level.
	Isolation sql.IsolationLevel
	// Logger hears of failures that are not returned. Nil means slog.Default().
	Logger *slog.Logger
}

// An Engine runs keys in one database, giving each effect a transaction of type
// Tx. Any number of processes may share the table. It is safe for concurrent use.
type Engine[Tx any] struct {
	db         database[Tx]
	statements statements
	options    Options
	permanent  bool
	// keys lets one call per key at a time try for the key's row. The rest wait
	// here, where a storm of duplicates holds none of the application's connections.
	keys  *keylock.Locks[keyed.ID]
	calls metric.Int64Counter
}

// Postgres returns an engine for PostgreSQL through database/sql.
func Postgres(db *sql.DB, options Options) (*Engine[*sql.Tx], error) {
	if db == nil {
		return nil, errNoDatabase
	}
	return newEngine(sqlDatabase{db}, postgresStatements, options)
}

// MySQL returns an engine for MySQL or MariaDB through database/sql.
func MySQL(db *sql.DB, options Options) (*Engine[*sql.Tx], error) {
	if db == nil {
		return nil, errNoDatabase
	}
	return newEngine(sqlDatabase{db}, mysqlStatements, options)
}

// Pgx returns an engine for PostgreSQL through pgx.
func Pgx(pool *pgxpool.Pool, options Options) (*Engine[pgx.Tx], error) {
	if pool == nil {
		return nil, errNoDatabase
	}
	return newEngine(pgxDatabase{pool}, postgresStatements, options)
}

var errNoDatabase = errors.New("idemsql: the database is nil")

func newEngine[Tx any](db database[Tx], dialect func(table string) statements, o Options) (*Engine[Tx], error) {
	o.Table = cmp.Or(o.Table, "onceward_outcomes")
	o.Retention = cmp.Or(o.Retention, 24*time.Hour)
	o.Wait = cmp.Or(o.Wait, 10*time.Second)
	o.Timeout = cmp.Or(o.Timeout, time.Minute)
	o.Logger = cmp.Or(o.Logger, slog.Default())
	if !tableName.MatchString(o.Table) {
		return nil, fmt.Errorf("idemsql: a table is named by up to 48 lower-case letters, digits and underscores, after an optional schema and dot, not %q", o.Table)
	}
	if _, known := pgxLevels[o.Isolation]; !known {
		return nil, fmt.Errorf("idemsql: neither PostgreSQL nor MySQL has the isolation level %s", o.Isolation)
	}
	calls, err := newCounter()
	err = errors.Join(err, keyed.CheckDuration("Retention", o.Retention), keyed.CheckDuration("Wait", o.Wait), keyed.CheckDuration("Timeout", o.Timeout))
	if err != nil {
		return nil, err
	}
	return &Engine[Tx]{db: db, statements: dialect(o.Table), options: o, keys: new(keylock.Locks[keyed.ID]), calls: calls}, nil
}

// Permanent returns an engine on the same table whose keys never expire.
func (e *Engine[Tx]) Permanent() *Engine[Tx] {
	permanent := *e
	permanent.permanent = true
	return &permanent
}
