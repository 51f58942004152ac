package retry_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"time"

	"github.com/onceward/onceward/retry"
)

func Example() {
	retrier, err := retry.New(retry.Options{Idempotent: true})
	if err != nil {
		log.Fatal(err)
	}
	failures := 2
	balance, err := retry.Value(context.Background(), retrier, func(context.Context) (int, error) {
		failures--
		if failures >= 0 {
			return 0, errors.New("connection reset")
		}
		return 42, nil
	})
	fmt.Println(balance, err)
	// Output: 42 <nil>
}

func ExampleBackoff() {
	// A durable queue keeps only the number of failed attempts.
	backoff := retry.Backoff{Base: time.Second, Cap: time.Hour}
	for _, failed := range []int{1, 5, 10_000} {
		fmt.Println(backoff.Range(failed))
	}
	// Output:
	// 0s 1s
	// 0s 16s
	// 0s 1h0m0s
}
