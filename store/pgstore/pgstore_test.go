package pgstore_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5/pgxpool"
	"go.uber.org/goleak"

	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/store"
	"github.com/onceward/onceward/store/internal/remotetest"
	"github.com/onceward/onceward/store/pgstore"
)

func TestMain(m *testing.M) {
	testenv.SkipExampleWithout("initdb")
	goleak.VerifyTestMain(m)
}

var driver = remotetest.Driver(func(ctx context.Context, url string) (*store.Store, error) {
	return pgstore.Open(ctx, url, pgstore.Options{})
})

func connect(t testing.TB, url string) *pgxpool.Pool {
	t.Helper()
	pool, err := pgxpool.New(t.Context(), url)
	remotetest.Check(t, err)
	t.Cleanup(pool.Close)
	return pool
}

func exec(t testing.TB, pool *pgxpool.Pool, script string) {
	t.Helper()
	_, err := pool.Exec(t.Context(), script)
	remotetest.Check(t, err)
}

func TestConforms(t *testing.T) { driver.Conforms(t, testserver.Postgres(t)) }

func TestConformsThroughPgBouncer(t *testing.T) {
	driver.Conforms(t, testserver.StartPgBouncer(t, testserver.Postgres(t)).URL)
}

func TestSurvives(t *testing.T) { driver.Survives(t, testserver.StartPostgres(t)) }

func TestStricterDefaultIsolationChangesNothing(t *testing.T) {
	driver.Conforms(t, testserver.Postgres(t)+"&default_transaction_isolation=serializable")
}

func TestKeepsTimeWhenTheServersClockJumps(t *testing.T) {
	t.Parallel()
	driver.KeepsTime(t, testserver.StartPostgres(t))
}

func TestLossySettingsAreRefused(t *testing.T) {
	url := testserver.StartPostgres(t, "fsync=off", "synchronous_commit=off").URL
	driver.Refuses(t, url, "fsync = on", "synchronous_commit = on", "allow_loss=true")
	driver.Open(t, url+"&allow_loss=true")
}

func TestStandbyIsNeverAsked(t *testing.T) {
	first, second := testserver.StartPostgres(t), testserver.StartPostgres(t)
	primary := remotetest.Win(t, driver.Open(t, second.URL), store.Write{Key: "key"})
	both := driver.Open(t, strings.Replace(first.URL, first.Address, first.Address+","+second.Address, 1))
	pooled := driver.Open(t, testserver.StartPgBouncer(t, first.URL).URL)
	_, err := pooled.Get(t.Context(), "key")
	remotetest.Check(t, err)

	first.Demote(t)
	driver.Refuses(t, first.URL, "standby")
	if record, err := pooled.Get(t.Context(), "key"); err == nil {
		t.Errorf("a standby answered %+v", record)
	}
	if record, err := both.Get(t.Context(), "key"); record.Revision != primary.Revision {
		t.Errorf("with two hosts, the record is %+v and the error %v", record, err)
	}
}

func TestTLSIsVerified(t *testing.T) {
	cert, key := testserver.Certificate(t)
	other, _ := testserver.Certificate(t)
	server := testserver.StartPostgres(t, "ssl=on", "ssl_cert_file="+cert, "ssl_key_file="+key)
	url := strings.Replace(server.URL, "sslmode=disable", "sslmode=verify-full&sslrootcert=", 1)
	driver.Refuses(t, url+other, "certificate")
	remotetest.Win(t, driver.Open(t, url+cert), store.Write{Key: "key"})
}

func TestBusyPoolDoesNotStarveTheStore(t *testing.T) {
	pool := connect(t, testserver.Postgres(t)+"&pool_max_conns=1")
	st, err := pgstore.New(t.Context(), pool, pgstore.Options{})
	remotetest.Check(t, err)
	defer st.Close()
	only, err := pool.Acquire(t.Context())
	remotetest.Check(t, err)
	defer only.Release()

	remotetest.Win(t, st, store.Write{Key: "lease"})
	remotetest.Check(t, st.Close())
	remotetest.Check(t, only.Ping(t.Context()))
}

func TestOneBadCallFailsAlone(t *testing.T) {
	url := testserver.Postgres(t)
	st := driver.Open(t, url)
	exec(t, connect(t, url), `ALTER TABLE onceward_records ADD CHECK (key <> 'bad')`)
	remotetest.OneBadCallFailsAlone(t, st, "bad")
}

func TestPrintedSchemaServesARoleThatCannotCreateTables(t *testing.T) {
	url, role := testserver.Postgres(t), testserver.FreshName()
	admin := connect(t, url)
	exec(t, admin, "REVOKE CREATE ON SCHEMA public FROM PUBLIC; CREATE USER "+role)
	limited := strings.Replace(url, "onceward@", role+"@", 1) + "&prefix=shop_"
	driver.Refuses(t, limited, "onceward schema", "permission denied")

	script, err := pgstore.Schema("shop_")
	remotetest.Check(t, err)
	exec(t, admin, script)
	exec(t, admin, fmt.Sprintf(`GRANT SELECT, INSERT, UPDATE, DELETE ON shop_records TO %[1]s;
		GRANT SELECT ON shop_schema, shop_places TO %[1]s`, role))
	st := driver.Open(t, limited)
	remotetest.Win(t, st, store.Write{Key: "key", Places: []store.Place{{Lane: "lane"}}})
	if page, err := st.Scan(t.Context(), store.Query{Lane: "lane"}); len(page.Records) != 1 {
		t.Errorf("the scan gave %+v, and the error %v", page, err)
	}

	exec(t, admin, `INSERT INTO shop_schema VALUES (99)`)
	driver.Refuses(t, limited, "version 99", "upgrade")
}

func TestFirstSchemaIsBroughtUpToDate(t *testing.T) {
	url, role := testserver.Postgres(t), testserver.FreshName()
	admin := connect(t, url)
	first, err := os.ReadFile("schema1.sql")
	remotetest.Check(t, err)
	for _, prefix := range []string{"auto_", "manual_"} {
		exec(t, admin, strings.ReplaceAll(string(first)+`INSERT INTO onceward_records VALUES ('old', 7, NULL, NULL, NULL, '')`, "onceward_", prefix))
	}
	old := store.Record{Key: "old", Revision: 7}
	remotetest.Holds(t, driver.Open(t, url+"&prefix=auto_"), old)

	exec(t, admin, fmt.Sprintf(`CREATE USER %[1]s; GRANT SELECT, INSERT, UPDATE, DELETE ON manual_records TO %[1]s;
		GRANT SELECT ON manual_schema, manual_places TO %[1]s`, role))
	st, log := logging.Open(t, strings.Replace(url, "onceward@", role+"@", 1)+"&prefix=manual_")
	log.SaysOnce(t, "onceward schema")
	remotetest.Holds(t, st, old)
	script, err := pgstore.Schema("manual_")
	remotetest.Check(t, err)
	exec(t, admin, script)
	exec(t, admin, script)
	remotetest.Holds(t, st, old)

	var auto, manual, seenByFirstRelease int
	remotetest.Check(t, admin.QueryRow(t.Context(), `SELECT max(abs(a.version)), max(abs(m.version)), max(a.version)
		FROM auto_schema a, manual_schema m`).Scan(&auto, &manual, &seenByFirstRelease))
	if auto != 2 || manual != 2 {
		t.Errorf("the node reached version %d, and the script %d", auto, manual)
	}
	if seenByFirstRelease != 1 {
		t.Errorf("release 0.1.0 would read version %d, and refuse to start", seenByFirstRelease)
	}
}

func TestPrefixIsNeverSQL(t *testing.T) {
	driver.Refuses(t, testserver.Postgres(t)+"&prefix=a%3Bdrop", "table prefix")
	if _, err := pgstore.Schema(strings.Repeat("a", 41)); err == nil {
		t.Error("a prefix past the limit was accepted")
	}
}

func BenchmarkNewKeys(b *testing.B) { remotetest.Benchmark(b, driver.Open(b, testserver.Postgres(b))) }

func TestLargeValuesAreCompressedWithLZ4(t *testing.T) {
	url := testserver.Postgres(t)
	remotetest.Win(t, driver.Open(t, url), store.Write{Key: "key", Value: make([]byte, 64<<10)})
	var method string
	remotetest.Check(t, connect(t, url).QueryRow(t.Context(), `SELECT pg_column_compression(value) FROM onceward_records WHERE key = 'key'`).Scan(&method))
	if method != "lz4" {
		t.Errorf("the value was compressed with %s", method)
	}
}
