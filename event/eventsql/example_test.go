package eventsql_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/event/eventsql"
	"github.com/onceward/onceward/idem/idemsql"
	"github.com/onceward/onceward/internal/testkit/testserver"
)

func Example() {
	ctx := context.Background()
	db, err := sql.Open("pgx", testserver.ForExample(testserver.Postgres)) // Such as postgres://app@localhost/shop
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	engine, err := idemsql.Postgres(db, idemsql.Options{})
	if err == nil {
		err = engine.CreateTable(ctx)
	}
	if err == nil {
		_, err = db.ExecContext(ctx, `CREATE TABLE payments (order_no text, amount bigint, currency text)`)
	}
	if err != nil {
		log.Fatal(err)
	}

	book := eventsql.Handler(engine, "billing", func(ctx context.Context, tx *sql.Tx, e event.Event) error {
		if e.Type != event.PaymentSucceeded || !e.Live || e.Amount == nil {
			return nil
		}
		_, err := tx.ExecContext(ctx, `INSERT INTO payments (order_no, amount, currency) VALUES ($1, $2, $3)`,
			e.Order, e.Amount.Minor, e.Amount.Currency)
		return err
	})

	// In a server, give book to event.NewReceiver. Here one event arrives twice.
	paid := event.Event{
		ID: event.ID("shop:paid:ORDER-1"), Type: event.PaymentSucceeded, Live: true,
		Order: "ORDER-1", Amount: &event.Amount{Minor: 1000, Currency: "CNY"},
	}
	fmt.Println(book(ctx, paid), book(ctx, paid))

	var rows int
	err = db.QueryRowContext(ctx, `SELECT count(*) FROM payments`).Scan(&rows)
	fmt.Println("payments:", rows, err)
	// Output:
	// <nil> <nil>
	// payments: 1 <nil>
}
