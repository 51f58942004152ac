package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/onceward/onceward/bench/internal/report"
	"github.com/onceward/onceward/bench/internal/rig"
	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/idem"
	"github.com/onceward/onceward/store"
)

// The history of events is made of a few real ones, each copied to many earlier times.
const (
	historyLength  = 1_000_000
	historyModels  = 10_000
	historySources = 1000
	historyStep    = 100 * time.Millisecond
)

func adminListsRow() row {
	const found, nothing = true, false
	return newRow("admin-lists", "pages",
		variant("all events", adminList("events?", found)),
		variant("pending events", adminList("events?state=pending", found)),
		variant("dead events", adminList("events?state=dead", found)),
		variant("conflicts, of which there are none", adminList("events?state=conflict", nothing)),
		variant("events of one order", adminList("events?order="+orderNumber(7), found)),
		variant("events by dates", adminList("events?until=MIDDLE", found)),
		variant("events of one source", adminList("events?source=s7", found)),
		variant("by source and dates", adminList("events?source=s7&until=MIDDLE", found)),
		variant("by source and the provider's time", adminList("events?source=s7&by=timestamp&until=MIDDLE", found)),
		variant("by source and state, matching none", adminList("events?source=s7&state=dead", nothing)),
		variant("by type", adminList("events?type=refund.*", found)),
		variant("by merchant", adminList("events?merchant=m7", found)),
		variant("by destination, matching none", adminList("events?destination=ledger", nothing)),
		variant("search for a transaction", adminList("search?q=T-7", found)),
		variant("search for a refund", adminList("search?q=R-9", found)),
		variant("search for a business key", adminList("search?q="+url.QueryEscape(historyEvent(7).Key), found)),
		variant("search, matching none", adminList("search?q=nothing", nothing)),
		variant("an order's story", adminList("story?number="+orderNumber(7), found)),
		variant("done keys", adminList("keys?state=done", found)),
		variant("unknown keys, of which there are none", adminList("keys?state=unknown", nothing)))
}

// adminList reads the first pages of a list, from a server that has just started.
// A list that ends begins again. MIDDLE in the path stands for the middle of the history.
func adminList(path string, hasItems bool) trial {
	return func(t *rig.Trial) report.Result {
		const pages = 50
		useHistory(t)
		middle := time.Now().Add(-time.Duration(t.Scaled(historyLength)/2) * historyStep)
		first := "/api/v1/" + strings.Replace(path, "MIDDLE", middle.UTC().Format(time.RFC3339), 1)
		server, next, sawItems := serveUploads(t), first, false
		result := t.Complete(server, rig.NewLoad(1, func() func(int) {
			return func(int) {
				var page struct{ Next string }
				reply := server.Admin(next)
				rig.Check(json.Unmarshal(reply, &page))
				next, sawItems = first, sawItems || bytes.Contains(reply, []byte(`"id"`))
				if page.Next != "" {
					next += "&cursor=" + page.Next
				}
			}
		}), pages)
		rig.Expect("the list has items", sawItems, hasItems)
		return result.With(p99Within(result, 50))
	}
}

// useHistory gives the trial's server the history of events, and as many done keys.
func useHistory(t *rig.Trial) {
	rig.Check(os.Symlink(t.Fixture("history", func(path string) {
		st, count := rig.OpenData(path), t.Scaled(historyLength)
		many := traffic{callers: 256, body: usualBody}
		many.newKeys(many.doCaller(idem.New(st, idem.Options{}))).Do(count)
		models := storeModels(st, max(t.Scaled(historyModels), 100))
		copies := max(count-len(models), 0)
		rig.NewLoad(1024, func() func(int) {
			return func(n int) { storeCopy(st, models[n%len(models)], n, time.Duration(copies-n)*historyStep) }
		}).Do(copies)
		rig.Check(st.Close())
	}), t.Data()))
}

// historyEvent is a payment or, one time in ten, a refund.
func historyEvent(n int) event.Event {
	e := paymentEvent(n, usual.payload())
	e.Source, e.Merchant = fmt.Sprint("s", n%historySources), fmt.Sprint("m", n%historySources)
	e.Timestamp, e.Transaction = time.Now(), fmt.Sprint("T-", n)
	if n%10 == 9 {
		e.Type, e.Refund = event.RefundSucceeded, fmt.Sprint("R-", n)
	}
	return e
}

// storeModels delivers events, except that one in a hundred dies and another stays
// pending. It returns their records.
func storeModels(st *store.Store, count int) (models []store.Record) {
	ctx, stop := context.WithCancel(context.Background())
	queue := rig.Must(event.NewQueue(st, event.Options{
		MinDelay: time.Millisecond, GiveUpAfter: time.Millisecond, Logger: slog.New(slog.DiscardHandler),
		Destination: event.Destination{Func: func(_ context.Context, e event.Event) error {
			if strings.HasSuffix(e.Order, "01") {
				return errors.New("refused")
			}
			return nil
		}},
	}))
	publish := func(pending bool) {
		rig.NewLoad(256, func() func(int) {
			return func(n int) {
				if pending == (n%100 == 2) {
					rig.Check(queue.Publish(context.Background(), historyEvent(n)))
				}
			}
		}).Do(count)
	}
	var running sync.WaitGroup
	running.Go(func() { rig.Check(queue.Run(ctx)) })
	publish(false)
	for rig.Must(queue.Stats(ctx)).Pending > 0 {
		time.Sleep(50 * time.Millisecond)
	}
	stop()
	running.Wait()
	publish(true)
	for n := range count {
		models = append(models, rig.Must(st.Get(context.Background(), historyEvent(n).ID)))
	}
	return models
}

// storeCopy takes one write, where publishing and delivering an event take several.
func storeCopy(st *store.Store, model store.Record, n int, age time.Duration) {
	id, places := event.ID(fmt.Sprint("copy ", n)), slices.Clone(model.Places)
	for i := range places {
		places[i].At = places[i].At.Add(-age)
	}
	_, won, err := st.Swap(context.Background(), store.Write{Key: id, Value: bytes.ReplaceAll(model.Value, []byte(model.Key), []byte(id)), Places: places})
	rig.Expect("a new record was written", rig.Must(won, err), true)
}
