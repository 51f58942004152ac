package eventsql_test

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"
	"time"

	_ "github.com/go-sql-driver/mysql"
	_ "github.com/jackc/pgx/v5/stdlib"
	"go.uber.org/goleak"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/event/eventsql"
	"github.com/onceward/onceward/idem/idemsql"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/internal/testkit/teststore"
)

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	testenv.SkipExampleWithout("initdb")
	goleak.VerifyTestMain(m)
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestLostReplyAndLateRedeliveryMakeOneRow(t *testing.T) {
	t.Run("postgres", func(t *testing.T) { testOneRow(t, "pgx", testserver.Postgres(t), idemsql.Postgres) })
	t.Run("mysql", func(t *testing.T) { testOneRow(t, "mysql", testserver.MySQLDSN(t, testserver.MySQL(t)), idemsql.MySQL) })
}

func testOneRow(t *testing.T, driver, name string, newEngine func(*sql.DB, idemsql.Options) (*idemsql.Engine[*sql.Tx], error)) {
	ctx := t.Context()
	db, err := sql.Open(driver, name)
	check(t, err)
	defer db.Close()
	_, err = db.Exec("CREATE TABLE payments (amount int)")
	check(t, err)
	engine, err := newEngine(db, idemsql.Options{Retention: time.Millisecond, Wait: testenv.Patience})
	check(t, err)
	check(t, engine.CreateTable(ctx))

	var runs, requests atomic.Int32
	book := func(ctx context.Context, tx *sql.Tx, _ event.Event) error {
		_, err := tx.ExecContext(ctx, "INSERT INTO payments VALUES (1000)")
		if runs.Add(1) == 1 {
			return errors.New("the first run fails after its insert")
		}
		return err
	}
	secrets := []string{event.NewSecret()}
	receiver, err := event.NewReceiver(eventsql.Handler(engine, "billing", book), event.ReceiverOptions{Secrets: secrets})
	check(t, err)
	application := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 2 { // The second commits, and its reply is lost.
			receiver.ServeHTTP(httptest.NewRecorder(), r)
			panic(http.ErrAbortHandler)
		}
		receiver.ServeHTTP(w, r)
	}))
	defer application.Close()

	queue, err := event.NewQueue(teststore.Open(t), event.Options{
		Destination: event.Destination{URL: application.URL, Secrets: secrets}, MinDelay: time.Millisecond,
	})
	check(t, err)
	running, stop := context.WithCancel(ctx)
	stopped := make(chan error)
	go func() { stopped <- queue.Run(running) }()
	defer func() {
		stop()
		check(t, <-stopped)
	}()

	id := event.ID("paid:A")
	want := func(attempts, rows int) {
		t.Helper()
		testenv.Eventually(t, func() error {
			if entry, err := queue.Get(ctx, id); entry.State != event.Delivered || entry.AttemptCount < attempts {
				return errors.Join(err, fmt.Errorf("%s after %v", entry.State, entry.Attempts))
			}
			return nil
		})
		var got int
		check(t, db.QueryRow("SELECT count(*) FROM payments").Scan(&got))
		if got != rows {
			t.Fatalf("%d rows, want %d", got, rows)
		}
	}
	check(t, queue.Publish(ctx, event.Event{Type: event.PaymentSucceeded, Key: "paid:A"}))
	want(3, 1)

	time.Sleep(2 * time.Millisecond) // Past the retention, as a year would be.
	_, err = engine.Sweep(ctx)
	check(t, err)
	check(t, queue.Redeliver(ctx, id))
	want(4, 1)

	check(t, eventsql.Handler(engine, "shipping", book)(ctx, event.Event{ID: id}))
	want(4, 2)
}
