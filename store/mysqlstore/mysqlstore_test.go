package mysqlstore_test

import (
	"context"
	"database/sql"
	"errors"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/remotetest"
	"github.com/onceward/onceward/store/mysqlstore"
)

func TestMain(m *testing.M) {
	testenv.SkipExampleWithout("mariadbd")
	goleak.VerifyTestMain(m)
}

var driver = remotetest.Driver(func(ctx context.Context, url string) (*store.Store, error) {
	return mysqlstore.Open(ctx, url, mysqlstore.Options{})
})

func connect(t *testing.T, url string) *sql.DB {
	t.Helper()
	db, err := sql.Open("mysql", testserver.MySQLDSN(t, url)+"?multiStatements=true")
	remotetest.Check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func exec(t *testing.T, db *sql.DB, script string) {
	t.Helper()
	_, err := db.ExecContext(t.Context(), script)
	remotetest.Check(t, err)
}

func status(t *testing.T, db *sql.DB, name string) (value int) {
	t.Helper()
	remotetest.Check(t, db.QueryRow("SHOW GLOBAL STATUS LIKE '"+name+"'").Scan(&name, &value))
	return value
}

func TestConforms(t *testing.T) { driver.Conforms(t, testserver.MySQL(t)) }

func TestSurvives(t *testing.T) { driver.Survives(t, testserver.StartMySQL(t)) }

func TestKeepsTimeWhenTheServersClockJumps(t *testing.T) {
	t.Parallel()
	driver.KeepsTime(t, testserver.StartMySQL(t))
}

func TestLossySettingsAreRefused(t *testing.T) {
	url := testserver.StartMySQL(t, "innodb_flush_log_at_trx_commit=2", "log_bin=binlog", "sync_binlog=0").URL
	driver.Refuses(t, url, "innodb_flush_log_at_trx_commit is 2", "sync_binlog is 0", "set it to 1", "allow_loss=true")
	remotetest.Win(t, driver.Open(t, url+"?allow_loss=true"), store.Write{Key: "key"})

	exec(t, connect(t, url), "SET GLOBAL max_allowed_packet = 4194304")
	driver.Refuses(t, url+"?allow_loss=true", "max_allowed_packet", "16M")
}

func TestTLSIsVerified(t *testing.T) {
	cert, key := testserver.Certificate(t)
	other, _ := testserver.Certificate(t)
	url := testserver.StartMySQL(t, "ssl_cert="+cert, "ssl_key="+key).URL + "?ca_file="
	driver.Refuses(t, url+other, "certificate")
	remotetest.Win(t, driver.Open(t, url+cert), store.Write{Key: "key"})
}

func TestBusyPoolDoesNotStarveTheStore(t *testing.T) {
	db := connect(t, testserver.MySQL(t))
	db.SetMaxOpenConns(4)
	if _, err := mysqlstore.New(t.Context(), db, mysqlstore.Options{}); err == nil {
		t.Fatal("the store took the whole pool")
	}
	db.SetMaxOpenConns(5)
	st, err := mysqlstore.New(t.Context(), db, mysqlstore.Options{})
	remotetest.Check(t, err)
	defer st.Close()
	last, err := db.Conn(t.Context())
	remotetest.Check(t, err)
	defer last.Close()

	remotetest.Win(t, st, store.Write{Key: "lease"})
	remotetest.Check(t, st.Close())
	if open := db.Stats().OpenConnections; open != 1 {
		t.Errorf("the pool has %d connections: the store's, with their settings, were handed back", open)
	}
	remotetest.Check(t, db.Ping())
}

func TestOneBadCallFailsAlone(t *testing.T) {
	url := testserver.MySQL(t)
	st := driver.Open(t, url)
	exec(t, connect(t, url), `ALTER TABLE onceward_records ADD CHECK (id <> 'bad')`)
	remotetest.OneBadCallFailsAlone(t, st, "bad")
}

func TestPrintedSchemaNeedsNoMoreDDL(t *testing.T) {
	url := testserver.MySQL(t)
	db := connect(t, url)
	script, err := mysqlstore.Schema("shop_")
	remotetest.Check(t, err)
	exec(t, db, script)
	created := status(t, db, "Com_create_table")
	remotetest.Win(t, driver.Open(t, url+"?prefix=shop_"), store.Write{Key: "key"})
	if status(t, db, "Com_create_table") != created {
		t.Error("the store tried to create tables")
	}

	exec(t, db, `INSERT INTO shop_schema VALUES (99)`)
	driver.Refuses(t, url+"?prefix=shop_", "version 99", "upgrade")
}

func TestReadWaitsForTheLog(t *testing.T) {
	url := testserver.MySQL(t)
	st, db := driver.Open(t, url), connect(t, url)
	const reads = 20
	before := status(t, db, "Innodb_data_fsyncs")
	for range reads {
		_, err := st.Get(t.Context(), "key")
		remotetest.Check(t, err)
	}
	if syncs := status(t, db, "Innodb_data_fsyncs") - before; syncs < reads {
		t.Errorf("%d reads caused %d syncs", reads, syncs)
	}
}

func TestURLMustNameADatabase(t *testing.T) {
	driver.Refuses(t, "mysql://root@"+testenv.FreeAddress(t), "names no database")
}

func TestUnknownParameterIsNamedAndItsValueIsNot(t *testing.T) {
	url := "mysql://root@" + testenv.FreeAddress(t) + "/shop?charset=utf8mb4&parseTime=True&loc=Local&password=hunter2"
	if refusal := driver.Refuses(t, url, `unknown parameter "password"`); strings.Contains(refusal, "hunter2") {
		t.Errorf("the password is in %q", refusal)
	}
}

// A node that stops in mid-transaction must not keep its keys locked.
func TestFrozenNodeLosesItsLocks(t *testing.T) {
	t.Parallel()
	server := testserver.StartMySQL(t)
	proxy := testserver.StartProxy(t, server.Address)
	healthy, db := driver.Open(t, server.URL), connect(t, server.URL)
	frozen := driver.Open(t, strings.Replace(server.URL, server.Address, proxy.Address, 1)+"?timeout=90s")
	record := remotetest.Win(t, healthy, store.Write{Key: "key"})

	// The node waits for a lock, and is given it only once it is frozen.
	blocker, err := db.Begin()
	remotetest.Check(t, err)
	_, err = blocker.Exec(`UPDATE onceward_records SET record = record`)
	remotetest.Check(t, err)
	var stuck sync.WaitGroup
	stuck.Go(func() { _, _ = frozen.Get(t.Context(), "key") })
	defer stuck.Wait()
	testenv.Eventually(t, func() error {
		if status(t, db, "Innodb_row_lock_current_waits") == 0 {
			return errors.New("nobody waits for the lock")
		}
		return nil
	})
	proxy.Freeze()
	defer proxy.Thaw()
	remotetest.Check(t, blocker.Rollback())

	testenv.Eventually(t, func() error {
		_, _, err := healthy.Swap(t.Context(), store.Write{Key: "key", If: record.Revision, TTL: time.Hour})
		return err
	})
}

func BenchmarkNewKeys(b *testing.B) { remotetest.Benchmark(b, driver.Open(b, testserver.MySQL(b))) }
