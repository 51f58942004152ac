package event

import (
	"encoding/json"
	"flag"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/onceward/onceward/internal/testkit/teststore"
)

var listedEvents = flag.Int("listed-events", 20_000, "how many events BenchmarkListPage stores")

// BenchmarkListPage times one page of each filter, over 10,000 sources. Those that
// have no index match little or nothing, which is their worst case.
func BenchmarkListPage(b *testing.B) {
	ctx, count := b.Context(), *listedEvents
	q, err := NewQueue(teststore.Open(b), Options{})
	if err != nil {
		b.Fatal(err)
	}
	start := time.Now().Add(-time.Duration(count) * time.Second).Truncate(time.Second)
	data := json.RawMessage(`{"attach":"` + strings.Repeat("x", 500) + `"}`)
	notice := Notice{Header: http.Header{"Signature": {strings.Repeat("s", 344)}}, Body: []byte(strings.Repeat("b", 900))}
	var writers errgroup.Group
	writers.SetLimit(256)
	for i := range count {
		writers.Go(func() error {
			e := Event{
				Type: PaymentSucceeded, Key: fmt.Sprint("paid:", i), Source: fmt.Sprint("s", i%10_000), Merchant: fmt.Sprint("m", i%10_000),
				Order: fmt.Sprint("O-", i), Transaction: fmt.Sprint("T-", i), Amount: &Amount{1000, "CNY"},
				Timestamp: start.Add(time.Duration(i) * time.Second), Data: data,
			}
			r, err := newRecord(ctx, &e, &notice)
			if err != nil {
				return err
			}
			// Writing it as settled saves delivering a million events.
			r.id, r.received, r.deliveries = e.ID, e.Timestamp, []delivery{{destination: DefaultDestination, state: Delivered}}
			if i%100 == 0 {
				r.deliveries[0].state = Dead
			}
			r.envelope, err = e.marshal()
			if err == nil {
				_, _, err = q.store.Swap(ctx, *r.write())
			}
			return err
		})
	}
	if err := writers.Wait(); err != nil {
		b.Fatal(err)
	}

	middle := start.Add(time.Duration(count/2) * time.Second)
	for _, c := range []struct {
		name   string
		filter Filter
	}{
		{"all", Filter{}}, {"state", Filter{State: Dead}}, {"dates", Filter{Until: middle}},
		{"number", Filter{Number: "T-77"}}, {"source", Filter{Source: "s77"}},
		{"source and provider's time", Filter{Source: "s77", From: middle, ByTimestamp: true}},
		{"source and dates", Filter{Source: "s77", Until: middle}},
		{"type", Filter{Type: "refund.*"}}, {"merchant", Filter{Merchant: "m77"}}, {"destination", Filter{Destination: "ledger"}},
	} {
		b.Run(c.name, func(b *testing.B) {
			c.filter.Limit = 50
			var times []time.Duration
			for b.Loop() {
				began := time.Now()
				page, err := q.List(ctx, c.filter)
				if err != nil {
					b.Fatal(err)
				}
				times = append(times, time.Since(began))
				c.filter.Cursor = page.Next // Going on keeps the store's cache from hiding the cost.
			}
			slices.Sort(times)
			b.ReportMetric(times[len(times)/2].Seconds()*1000, "median-ms")
			b.ReportMetric(times[len(times)*95/100].Seconds()*1000, "p95-ms")
		})
	}
}
