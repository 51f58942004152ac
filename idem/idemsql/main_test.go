package idemsql_test

import (
	"bytes"
	"context"
	"database/sql"
	"io"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/go-sql-driver/mysql"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/goleak"

	"github.com/onceward/onceward/idem/idemsql"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	testenv.SkipExampleWithout("initdb")
	goleak.VerifyTestMain(m)
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// An execer runs a statement in an effect's transaction, whichever its type.
type execer func(statement string) error

const addRow = "INSERT INTO ledger VALUES (1)"

// A node is one process's pool and engine.
type node struct {
	engine interface {
		CreateTable(context.Context) error
		Sweep(context.Context) (int64, error)
		Schema() string
	}
	do        func(ctx context.Context, key string, request any, effect func(context.Context, execer) (string, error)) (string, error)
	handler   func(idemsql.HTTPOptions, func(http.ResponseWriter, *http.Request, execer)) http.Handler
	permanent func() *node
	network   *network
}

func newNode[Tx any](t *testing.T, e *idemsql.Engine[Tx], network *network, exec func(context.Context, Tx, string) error) *node {
	return &node{
		engine: e, network: network,
		permanent: func() *node { return newNode(t, e.Permanent(), network, exec) },
		do: func(ctx context.Context, key string, request any, effect func(context.Context, execer) (string, error)) (string, error) {
			return idemsql.Do(ctx, e, key, request, func(ctx context.Context, tx Tx) (string, error) {
				return effect(ctx, func(statement string) error { return exec(ctx, tx, statement) })
			})
		},
		handler: func(options idemsql.HTTPOptions, handle func(http.ResponseWriter, *http.Request, execer)) http.Handler {
			h, err := idemsql.Handler(e, options, func(w http.ResponseWriter, r *http.Request, tx Tx) {
				handle(w, r, func(statement string) error { return exec(r.Context(), tx, statement) })
			})
			check(t, err)
			return h
		},
	}
}

// pay adds a row to the ledger under a key.
func (n *node) pay(ctx context.Context, key, receipt string) (string, error) {
	return n.do(ctx, key, "request", func(_ context.Context, exec execer) (string, error) { return receipt, exec(addRow) })
}

func (n *node) wantReceipt(t *testing.T, key, offered, want string) {
	t.Helper()
	if got, err := n.pay(t.Context(), key, offered); err != nil || got != want {
		t.Fatalf("got %q, %v; want %q", got, err, want)
	}
}

// A database is an empty one, with a ledger for effects to write to.
type database struct {
	client, url string
	admin       *sql.DB
}

var clients = []string{"postgres", "pgx", "mysql"}

func newDatabase(t *testing.T, client string) *database {
	d := &database{client: client}
	if client == "mysql" {
		d.url = testserver.MySQL(t)
	} else {
		d.url = testserver.Postgres(t)
	}
	d.admin = d.open(t, &network{})
	d.exec(t, "CREATE TABLE ledger (amount int)")
	return d
}

func onEachClient(t *testing.T, test func(*testing.T, *database)) {
	for _, client := range clients {
		t.Run(client, func(t *testing.T) { test(t, newDatabase(t, client)) })
	}
}

const poolSize = 4

func (d *database) open(t *testing.T, n *network) (db *sql.DB) {
	if d.client == "mysql" {
		config, err := mysql.ParseDSN(testserver.MySQLDSN(t, d.url))
		check(t, err)
		config.DialFunc, config.Logger = n.dial, &mysql.NopLogger{}
		connector, err := mysql.NewConnector(config)
		check(t, err)
		db = sql.OpenDB(connector)
	} else {
		db = stdlib.OpenDB(*d.pgxConfig(t, n).ConnConfig)
	}
	db.SetMaxOpenConns(poolSize)
	t.Cleanup(func() { db.Close() })
	return db
}

func (d *database) pgxConfig(t *testing.T, n *network) *pgxpool.Config {
	config, err := pgxpool.ParseConfig(d.url)
	check(t, err)
	config.MaxConns, config.ConnConfig.DialFunc = poolSize, n.dial
	config.ConnConfig.TLSConfig, config.ConnConfig.Fallbacks = nil, nil
	return config
}

// connect returns a node, and leaves its table to the caller.
func (d *database) connect(t *testing.T, options idemsql.Options) *node {
	n := &network{}
	if d.client == "pgx" {
		pool, err := pgxpool.NewWithConfig(context.Background(), d.pgxConfig(t, n))
		check(t, err)
		t.Cleanup(pool.Close)
		e, err := idemsql.Pgx(pool, options)
		check(t, err)
		return newNode(t, e, n, func(ctx context.Context, tx pgx.Tx, statement string) error {
			_, err := tx.Exec(ctx, statement)
			return err
		})
	}
	construct := idemsql.Postgres
	if d.client == "mysql" {
		construct = idemsql.MySQL
	}
	e, err := construct(d.open(t, n), options)
	check(t, err)
	return newNode(t, e, n, func(ctx context.Context, tx *sql.Tx, statement string) error {
		_, err := tx.ExecContext(ctx, statement)
		return err
	})
}

func (d *database) node(t *testing.T, options idemsql.Options) *node {
	n := d.connect(t, options)
	check(t, n.engine.CreateTable(t.Context()))
	return n
}

func (d *database) exec(t *testing.T, statement string) {
	t.Helper()
	_, err := d.admin.Exec(statement)
	check(t, err)
}

func (d *database) count(t *testing.T, table string) (rows int) {
	t.Helper()
	check(t, d.admin.QueryRow("SELECT count(*) FROM "+table).Scan(&rows))
	return rows
}

func (d *database) wantRows(t *testing.T, want int) {
	t.Helper()
	if got := d.count(t, "ledger"); got != want {
		t.Fatalf("the ledger has %d rows, want %d", got, want)
	}
}

// A cut breaks the connection that carries a message.
type cut struct {
	// when picks the message. It is asked until it says yes once.
	when func(message []byte) bool
	// after lets the server act on the message first.
	after bool
	// forGood also keeps the node from the database from then on, as death does.
	forGood bool
}

func isCommit(message []byte) bool { return bytes.Contains(bytes.ToLower(message), []byte("commit")) }

// A network carries one node's connections.
type network struct {
	mu   sync.Mutex
	next *cut
	dead atomic.Bool
}

// arm sets the next cut, and reports whether the one before it was made.
func (n *network) arm(c *cut) (made bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	made, n.next = n.next == nil, c
	return made
}

func (n *network) cutFor(message []byte) (c *cut) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil && n.next.when(message) {
		c, n.next = n.next, nil
		n.dead.Store(c.forGood)
	}
	return c
}

func (n *network) dial(ctx context.Context, kind, address string) (net.Conn, error) {
	if n.dead.Load() {
		return nil, net.ErrClosed
	}
	conn, err := new(net.Dialer).DialContext(ctx, kind, address)
	return cuttable{conn, n}, err
}

type cuttable struct {
	net.Conn
	network *network
}

func (c cuttable) Write(message []byte) (int, error) {
	if c.network.dead.Load() {
		c.Close()
	}
	cut := c.network.cutFor(message)
	if cut == nil {
		return c.Conn.Write(message)
	}
	if cut.after {
		// The server deals with the message before it sees the end, and then hangs up.
		_, _ = c.Conn.Write(message)
		_ = c.Conn.(*net.TCPConn).CloseWrite()
		_, _ = io.Copy(io.Discard, c.Conn)
	}
	return len(message), c.Close()
}
