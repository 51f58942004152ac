package idemsql_test

import (
	"context"
	"database/sql"
	"fmt"
	"log"

	"github.com/onceward/onceward/idem/idemsql"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/key"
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
		_, err = db.ExecContext(ctx, `CREATE TABLE accounts AS SELECT 7 AS id, 500 AS balance`)
	}
	if err != nil {
		log.Fatal(err)
	}

	// However often this runs, and wherever it crashes, the account gains 1000.
	const account, amount = 7, 1000
	for range 2 {
		balance, err := idemsql.Do(ctx, engine, key.Of("top-up", "ORDER-1"), []int{account, amount},
			func(ctx context.Context, tx *sql.Tx) (balance int64, err error) {
				err = tx.QueryRowContext(ctx, `UPDATE accounts SET balance = balance + $1 WHERE id = $2 RETURNING balance`, amount, account).Scan(&balance)
				return balance, err
			})
		fmt.Println(balance, err)
	}
	// Output:
	// 1500 <nil>
	// 1500 <nil>
}

func ExampleEngine_Schema() {
	db, err := sql.Open("mysql", "app@tcp(127.0.0.1:3306)/shop") // Opening does not connect.
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()
	engine, err := idemsql.MySQL(db, idemsql.Options{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Print(engine.Schema())
	// Output:
	// CREATE TABLE IF NOT EXISTS `onceward_outcomes` (
	//     id          BINARY(16) PRIMARY KEY,
	//     fingerprint VARBINARY(64) NOT NULL,
	//     outcome     MEDIUMBLOB,
	//     expires_at  DATETIME(6),
	//     INDEX expiry (expires_at)
	// ) ENGINE = InnoDB;
}
