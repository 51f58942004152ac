package pgstore_test

import (
	"context"
	"fmt"
	"log"

	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/internal/testkit/testserver"
	"github.com/onceward/onceward/store/pgstore"
)

// Every node that opens the same store shares its keys.
func Example() {
	ctx := context.Background()
	url := testserver.ForExample(testserver.Postgres) // Such as postgres://app@localhost/shop
	for _, node := range []string{"node A", "node B"} {
		st, err := pgstore.Open(ctx, url, pgstore.Options{})
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(idem.Do(ctx, idem.New(st, idem.Options{}), "order-1", "request",
			func(context.Context) (string, error) { return "ran on " + node, nil }))
		st.Close()
	}
	// Output:
	// ran on node A <nil>
	// ran on node A <nil>
}
