package main

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/onceward/onceward/bench/internal/report"
	"github.com/onceward/onceward/bench/internal/rig"
	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/app/admin/adminapi"
	"github.com/onceward/onceward/internal/app/sandbox"
	"github.com/onceward/onceward/internal/app/trigger"
	"github.com/onceward/onceward/key"
	"github.com/onceward/onceward/store"
)

var storeCallCount = regexp.MustCompile(`(?m)^onceward_store_duration_seconds_count\S* (\S+)$`)

func storeCalls(server *rig.Server) (calls float64) {
	for _, series := range storeCallCount.FindAllSubmatch(server.Admin("/metrics"), -1) {
		calls += rig.Must(strconv.ParseFloat(string(series[1]), 64))
	}
	return calls
}

// idleWithExpectedOrders counts the store calls of a node whose sources all have
// keys, and whose orders are not yet due. One scrape's calls are among them.
func idleWithExpectedOrders(t *rig.Trial) report.Result {
	sources, orders := t.Scaled(1100), t.Scaled(100_000)
	rig.Check(sandbox.NewKeys().Save(t.Dir))
	provider := rig.Listen(func(http.ResponseWriter, *http.Request) { rig.Failf("an idle node called its provider") })
	var config strings.Builder
	for i := range sources {
		fmt.Fprintf(&config, "[sources.s%d]\nprovider = 'alipay'\napp_id = '9%015[1]d'\npublic_key_files = [%q]\nprivate_key_file = %q\n"+
			"api_url = %q\nquery_after = '12h'\nstatements = 'off'\n", i, t.Path(sandbox.AlipayPublicKeyFile), t.Path(sandbox.AlipayAppKeyFile), provider)
	}
	server := t.Serve(config.String())
	rig.NewLoad(usualCallers, func() func(int) {
		return func(n int) {
			body := fmt.Sprintf(`{"source": "s%d", "order": %q, "amount": {"minor": 1, "currency": "CNY"}, "expires_in": "1d"}`, n%sources, orderNumber(n))
			rig.Call(rig.NewRequest(http.MethodPost, server.AdminURL+"/api/v1/expected", strings.NewReader(body)))
		}
	}).Do(orders)
	time.Sleep(t.Time)

	before, began := storeCalls(server), time.Now()
	time.Sleep(5 * t.Time)
	rate := (storeCalls(server) - before) / time.Since(began).Seconds()
	return report.Result{}.With(report.Figure{Name: "store calls", Value: rate, Unit: "a second", AtMost: 20})
}

// writeStatement writes a WeChat Pay statement of one day, with the usual 27 columns.
func writeStatement(path string, rows int) {
	file := rig.Must(os.Create(path))
	out := bufio.NewWriter(file)
	fmt.Fprint(out, "交易时间,公众账号ID,商户号,特约商户号,设备号,微信订单号,商户订单号,用户标识,交易类型,交易状态,付款银行,货币种类,应结订单金额,代金券金额,"+
		"微信退款单号,商户退款单号,退款金额,充值券退款金额,退款类型,退款状态,商品名称,商户数据包,手续费,费率,订单金额,申请退款金额,费率备注\r\n")
	day := time.Date(2026, time.January, 1, 0, 0, 0, 0, inbox.StatementZone)
	for n := range rows {
		at := day.Add(24 * time.Hour / time.Duration(rows) * time.Duration(n))
		fmt.Fprintf(out, "`%s,`wx0000000000000001,`%s,`0,`,`42%026d,`%s,`oBuyer0000000000000000000001,`JSAPI,`SUCCESS,`OTHERS,`CNY,`1.00,`0.00,"+
			"`0,`0,`0.00,`0.00,`,`,`商品,`,`0.01000,`0.60%%,`1.00,`0.00,`\r\n", at.Format(time.DateTime), trigger.MerchantID, n, orderNumber(n))
	}
	fmt.Fprintf(out, "总交易单数,应结订单总金额,订单总金额\r\n`%d,`%[1]d.00,`%[1]d.00\r\n", rows)
	rig.Check(out.Flush())
	rig.Check(file.Close())
}

// storeEventsOf stores a delivered event for each row of a statement. Only the first
// goes through the inbox and the queue, which takes four writes. The others are copies
// of its record, with their own numbers and as many random bytes as a notice has.
func storeEventsOf(t *rig.Trial, statement, data string) {
	st, sender := rig.OpenData(data), newSender(t, wechatPay)
	file := rig.Must(os.Open(statement))
	defer file.Close()
	var events []event.Event
	rig.Must(sender.Provider.Profile().Checks.Reader.ReadStatement(io.NewSectionReader(file, 0, rig.Must(file.Stat()).Size()), func(row inbox.Row) error {
		row.Event.ID = event.ID(row.Event.Key)
		events = append(events, row.Event)
		return nil
	}))
	first, rest := events[0], events[1:]
	model := deliveredRecord(st, sender, first)
	signatureAndCiphertext := regexp.MustCompile(`[A-Za-z0-9+/]{300,}`).FindAllIndex(model.Value, -1)
	rig.Expect("random parts of a notice", len(signatureAndCiphertext), 2)

	// As in manyKeys, most are written in the order of their keys, and the rest on top.
	slices.SortFunc(rest[:len(rest)*4/5], func(a, b event.Event) int { return strings.Compare(a.ID, b.ID) })
	rig.NewLoad(1024, func() func(int) {
		return func(n int) {
			e, w := rest[n], store.Write{Key: rest[n].ID, Value: model.Value}
			for old, own := range map[string]string{
				first.ID: e.ID, first.Order: e.Order, first.Transaction: e.Transaction,
				first.Timestamp.UTC().Format(time.RFC3339): e.Timestamp.UTC().Format(time.RFC3339),
			} {
				w.Value = bytes.ReplaceAll(w.Value, []byte(old), []byte(own))
			}
			for _, span := range signatureAndCiphertext {
				random := make([]byte, span[1]-span[0])
				rig.Must(rand.Read(random))
				copy(w.Value[span[0]:span[1]], base64.StdEncoding.EncodeToString(random))
			}
			for _, place := range model.Places {
				place.Lane = strings.Replace(place.Lane, key.Of(first.Order), key.Of(e.Order), 1)
				place.Lane = strings.Replace(place.Lane, key.Of(first.Transaction), key.Of(e.Transaction), 1)
				if place.At.Equal(first.Timestamp) {
					place.At = e.Timestamp
				}
				w.Places = append(w.Places, place)
			}
			_, won, err := st.Swap(context.Background(), w)
			rig.Expect("a new record was written", rig.Must(won, err), true)
		}
	}).Do(len(rest))
	rig.Check(st.Close())
}

// deliveredRecord stores and delivers an event, with the data and the notice of a sample.
func deliveredRecord(st *store.Store, sender *trigger.Sender, e event.Event) store.Record {
	ctx, stop := context.WithCancel(context.Background())
	queue := rig.Must(event.NewQueue(st, event.Options{Destination: event.Destination{Func: func(context.Context, event.Event) error { return nil }}}))
	in := rig.Must(inbox.New(st, queue, inbox.Options{Sources: map[string]inbox.Source{"pay": {Provider: sender.Provider}}}))
	stopped := make(chan error)
	go func() { stopped <- queue.Run(ctx) }()

	notice := sender.Sign(trigger.Sample{Order: e.Order})
	e.Data = rig.Must(sender.Provider.Verify(inbox.Notice{Header: notice.Header, Body: notice.Body, Received: time.Now()}))[0].Event.Data
	rig.Must(in.Accept(ctx, "pay", inbox.Verified{Event: e, Header: notice.Header, Body: notice.Body}))
	for rig.Must(queue.Get(ctx, e.ID)).State != event.Delivered {
		time.Sleep(10 * time.Millisecond)
	}
	stop()
	rig.Check(<-stopped)
	return rig.Must(st.Get(context.Background(), e.ID))
}

func statementOf(rows int, withEvents bool) trial {
	return func(t *rig.Trial) report.Result {
		rows := t.Scaled(rows)
		statement, wantMatched := t.Fixture(fmt.Sprint("statement-", rows), func(path string) { writeStatement(path, rows) }), 0
		if withEvents {
			wantMatched = rows
			rig.Check(os.Symlink(t.Fixture(fmt.Sprint("store-", rows), func(path string) { storeEventsOf(t, statement, path) }), t.Data()))
		}
		server, began := t.Serve(sourceSetting(t, wechatPay)), time.Now()
		var checked adminapi.Report
		result := t.Measure(server, func() float64 {
			reply := rig.Send(rig.NewRequest(http.MethodPost, server.AdminURL+"/api/v1/statements?source=pay", rig.Must(os.Open(statement))))
			defer reply.Body.Close()
			rig.Check(json.NewDecoder(reply.Body).Decode(&checked))
			return float64(rows)
		})
		rig.Expect("rows matched", checked.Matched, wantMatched)
		rig.Expect("differences", checked.Found(), rows-wantMatched)
		return result.With(report.Figure{Name: "checked in", Value: time.Since(began).Seconds(), Unit: "s", AtMost: 60}, peakWithin(result, 256))
	}
}
