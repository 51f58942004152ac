package paymentcheck_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/inbox"
	"github.com/onceward/onceward/internal/app/backup"
	"github.com/onceward/onceward/internal/app/sandbox"
	"github.com/onceward/onceward/internal/testkit/testenv"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/internal/testkit/teststore"
	"github.com/onceward/onceward/paymentcheck"
	"github.com/onceward/onceward/store/memstore"
)

func TestQueryMakesTheEventThatItsLateNoticeRepeats(t *testing.T) {
	for name, c := range map[string]struct {
		ref  sandbox.Ref
		mode sandbox.Options
	}{
		"WeChat Pay":                  {ref: order(sandbox.WeChat, "O|1*")},
		"WeChat Pay, public key":      {order(sandbox.WeChat, "O|1*"), sandbox.Options{WeChatPublicKey: true}},
		"WeChat Pay service provider": {ref: sandbox.Ref{Provider: sandbox.WeChat, Merchant: "77", Order: "O|1*"}},
		"Alipay":                      {ref: order(sandbox.Alipay, "O|1*")},
		"Alipay, certificates":        {order(sandbox.Alipay, "O|1*"), sandbox.Options{AlipayCertificates: true}},
		"Alipay service provider":     {ref: sandbox.Ref{Provider: sandbox.Alipay, Merchant: "77", Order: "O|1*"}},
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(t *testing.T, w *world) {
				w.setMode(c.mode)
				n, part := w.start(c.ref.Provider), refund(c.ref, "R")
				ok(t, w.box.Create(c.ref, 1000))
				paid := n.expect(c.ref, 1000)
				time.Sleep(time.Minute)
				n.wantEvents()
				ok(t, w.box.Pay(c.ref, 1000))
				time.Sleep(2 * time.Minute)
				ok(t, w.box.Refund(part, 300))
				refunded := n.expect(part, 300)
				time.Sleep(time.Minute)
				n.notify(c.ref, part)

				n.wantEvents("payment.succeeded O|1* 1000 by query", "refund.succeeded O|1* R 300 by query")
				n.wantState(refunded, paymentcheck.Refunded)
				entries, x := n.entries(), n.wantState(paid, paymentcheck.Paid)
				if x.Event != entries[0].Event.ID || x.Queries < 4 || x.Queries > 6 || len(x.History) != x.Queries {
					t.Errorf("the order is %+v", x)
				}
				for _, entry := range entries {
					if entry.Repeats != 1 || entry.Notice != nil || c.ref.Merchant != "" && entry.Event.Merchant != "77" {
						t.Errorf("the entry is %+v", entry)
					}
				}
				if at := entries[0].Event.Timestamp; !at.Equal(january(1, 8, 1, 0)) || w.box.Calls()[sandbox.Unauthenticated] > 0 {
					t.Errorf("it was paid at %v; the calls were %v", at, w.box.Calls())
				}
			})
		})
	}
}

func TestNoticeEndsAnExpectationWithNoQuery(t *testing.T) {
	eachProvider(t, func(w *world, provider sandbox.Provider) {
		n, before, after := w.start(provider), order(provider, "A"), order(provider, "B")
		first := n.expect(before, 5)
		n.pay(before, 5)
		n.wantState(first, paymentcheck.Paid)
		n.pay(after, 5)
		second := n.expect(after, 5)
		time.Sleep(time.Minute)
		n.wantState(second, paymentcheck.Paid)
		if queries := w.box.Calls()[sandbox.QueryOrder]; queries != 0 || n.expect(before, 5) != first {
			w.t.Errorf("%d queries", queries)
		}
		n.wantStats(paymentcheck.Stats{})
	})
}

func TestOrderThatWasRefundedInFullWasStillPaid(t *testing.T) {
	eachProvider(t, func(w *world, provider sandbox.Provider) {
		n, ref := w.start(provider), order(provider, "O")
		ok(w.t, w.box.Pay(ref, 5), w.box.Refund(refund(ref, "R"), 5))
		n.expect(ref, 5)
		time.Sleep(time.Minute)
		n.notify(ref)
		n.wantEvents("payment.succeeded O 5 by query")
	})
}

func TestAnotherAmountIsHeldOnceWhicheverWayItComes(t *testing.T) {
	eachProvider(t, func(w *world, provider sandbox.Provider) {
		n, noticed, queried, early := w.start(provider), order(provider, "N"), order(provider, "Q"), order(provider, "E")
		n.pay(early, 1)
		ids := []string{n.expect(noticed, 1000), n.expect(queried, 1000), n.expect(early, 1000)}
		n.pay(noticed, 1)
		ok(w.t, w.box.Pay(queried, 1))
		sleepUntil(2, 11, 0, 0) // The statement lists all three.
		n.notify(noticed, queried)

		n.wantEvents("payment.succeeded N 1 by notice conflict", "payment.succeeded Q 1 by query conflict", "payment.succeeded E 1 by notice")
		held := n.wantState(ids[0], paymentcheck.Conflict).Event
		n.wantState(ids[1], paymentcheck.Conflict)
		n.wantState(ids[2], paymentcheck.WrongAmount)
		n.wantStats(paymentcheck.Stats{WrongAmounts: 1, OpenDifferences: 2})

		ok(w.t, n.queue.Settle(w.t.Context(), held, event.Deliver), n.CancelExpected(w.t.Context(), ids[2]))
		n.notify(noticed)
		time.Sleep(4 * time.Hour)
		n.wantEvents("payment.succeeded N 1 by notice dismissed", "payment.succeeded N 1 by notice",
			"payment.succeeded Q 1 by query conflict", "payment.succeeded E 1 by notice")
		n.wantStats(paymentcheck.Stats{OpenDifferences: 1})
	})
}

func TestUnpaidOrderExpiresAndIsClosedOnlyIfAsked(t *testing.T) {
	eachProvider(t, func(w *world, provider sandbox.Provider) {
		n, ids := w.start(provider), map[string]string{}
		for _, number := range []string{"left", "closed", "unknown"} {
			e := expectation(order(provider, number), 5)
			e.ExpiresIn, e.Close = 30*time.Minute, number != "left"
			ids[number] = must(n.Expect(w.t.Context(), e)).ID
			if number != "unknown" {
				ok(w.t, w.box.Create(order(provider, number), 5))
			}
		}
		time.Sleep(30*time.Minute - time.Second)
		n.wantStats(paymentcheck.Stats{Waiting: 3})
		time.Sleep(time.Minute)
		n.wantState(ids["left"], paymentcheck.Expired)
		n.wantState(ids["closed"], paymentcheck.Closed)
		n.wantState(ids["unknown"], paymentcheck.Expired)
		if entries := n.entries(); len(entries) != 1 || entries[0].Event.Type != event.PaymentClosed || entries[0].Event.Order != "closed" {
			w.t.Errorf("the events are %+v", entries)
		}
		calls := w.box.Calls()[sandbox.QueryOrder]
		time.Sleep(time.Hour)
		n.pay(order(provider, "left"), 5)
		n.wantState(ids["left"], paymentcheck.Paid)
		if later := w.box.Calls()[sandbox.QueryOrder]; later != calls || calls > 3*12 {
			w.t.Errorf("%d queries, and then %d", calls, later)
		}
	})
}

func TestPaymentAtTheMomentOfClosingIsBooked(t *testing.T) {
	eachProvider(t, func(w *world, provider sandbox.Provider) {
		ref := order(provider, "O")
		w.intercept = func(_ *http.Request, serve func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
			reply := serve()
			if w.box.Calls()[sandbox.QueryOrder] == 1 {
				ok(w.t, w.box.Pay(ref, 5))
			}
			return reply
		}
		n, e := w.start(provider), expectation(ref, 5)
		e.ExpiresIn, e.Close = time.Second, true
		ok(w.t, w.box.Create(ref, 5))
		id := must(n.Expect(w.t.Context(), e)).ID
		time.Sleep(time.Minute)
		n.wantState(id, paymentcheck.Paid)
		if w.box.Calls()[sandbox.CloseOrder] != 1 {
			w.t.Errorf("the calls were %v", w.box.Calls())
		}
	})
}

func TestOrderDoesNotExpireWhileItsProviderCannotBeAsked(t *testing.T) {
	eachProvider(t, func(w *world, provider sandbox.Provider) {
		n, ref := w.start(provider), order(provider, "O")
		w.box.Fail(1)
		ok(w.t, w.box.Pay(ref, 5))
		id := n.expect(ref, 5)
		time.Sleep(3 * time.Hour)
		n.wantStats(paymentcheck.Stats{Waiting: 1, Overdue: 1})
		overdue := must(n.ListExpected(w.t.Context(), paymentcheck.ExpectedFilter{Overdue: true})).Items
		const mostCalls = 33 * 3 // The queries that fit if every wait is the shortest that jitter allows, times their attempts.
		if len(overdue) != 1 || overdue[0].LastError == "" || len(overdue[0].History) != 10 || w.box.Calls()[sandbox.QueryOrder] > mostCalls {
			w.t.Errorf("overdue: %+v, after %v", overdue, w.box.Calls())
		}
		w.box.Fail(0)
		time.Sleep(20 * time.Minute)
		n.wantState(id, paymentcheck.Paid)
	})
}

func TestReplyThatIsForgedOrAboutAnotherOrderMakesNoEvent(t *testing.T) {
	for name, tamper := range map[string]func(reply, earlier *httptest.ResponseRecorder) *httptest.ResponseRecorder{
		"changed": func(reply, _ *httptest.ResponseRecorder) *httptest.ResponseRecorder {
			reply.Body = bytes.NewBufferString(strings.NewReplacer("NOTPAY", "SUCCESS", "WAIT_BUYER_PAY", "TRADE_SUCCESS").Replace(reply.Body.String()))
			return reply
		},
		"unsigned": func(reply, _ *httptest.ResponseRecorder) *httptest.ResponseRecorder {
			bare := httptest.NewRecorder()
			_, _ = bare.WriteString(strings.NewReplacer("NOTPAY", "SUCCESS", "WAIT_BUYER_PAY", "TRADE_SUCCESS", `"sign"`, `"x"`).Replace(reply.Body.String()))
			return bare
		},
		"replayed": func(_, earlier *httptest.ResponseRecorder) *httptest.ResponseRecorder { return earlier },
	} {
		t.Run(name, func(t *testing.T) {
			eachProvider(t, func(w *world, provider sandbox.Provider) {
				var earlier []byte
				var header http.Header
				w.intercept = func(_ *http.Request, serve func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
					reply := serve()
					if strings.Contains(reply.Body.String(), `"paid"`) {
						earlier, header = bytes.Clone(reply.Body.Bytes()), reply.Header()
					}
					if !strings.Contains(reply.Body.String(), `"unpaid"`) {
						return reply
					}
					again := httptest.NewRecorder()
					for name, values := range header {
						again.Header()[name] = values
					}
					_, _ = again.Write(earlier)
					return tamper(reply, again)
				}
				n := w.start(provider)
				ok(w.t, w.box.Pay(order(provider, "paid"), 5), w.box.Create(order(provider, "unpaid"), 5))
				n.expect(order(provider, "paid"), 5)
				time.Sleep(10 * time.Second)
				id := n.expect(order(provider, "unpaid"), 5)
				time.Sleep(time.Minute)
				n.wantEvents("payment.succeeded paid 5 by query")
				if x := n.wantState(id, paymentcheck.Waiting); !strings.Contains(x.LastError, "not trusted") {
					w.t.Errorf("the error is %q", x.LastError)
				}
			})
		})
	}
}

func TestAlipayRefundNoticeGetsItsAmountFromOneQueryOrGoesWithout(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, ref := w.start(sandbox.Alipay), order(sandbox.Alipay, "O")
		n.pay(ref, 1000)
		ok(t, w.box.Refund(refund(ref, "R1"), 100), w.box.Refund(refund(ref, "R2"), 200), w.box.Refund(refund(ref, "R3"), 300))
		n.expect(refund(ref, "R3"), 299)
		n.notify(refund(ref, "R2"), refund(ref, "R2"), refund(ref, "R3"))
		if queries := w.box.Calls()[sandbox.QueryRefund]; queries != 2 {
			t.Errorf("%d queries", queries)
		}
		w.box.Fail(1)
		n.notify(refund(ref, "R1"))
		n.wantEvents("payment.succeeded O 1000 by notice", "refund.succeeded O R1 by notice", "refund.succeeded O R2 200 by notice", "refund.succeeded O R3 300 by notice conflict")
	})
}

func TestRefundThatIsAbnormalIsAskedAboutUntilItEnds(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, ref := w.start(sandbox.WeChat), order(sandbox.WeChat, "O")
		stuck, failed := refund(ref, "S"), refund(ref, "F")
		n.pay(ref, 10)
		ok(t, w.box.StartRefund(stuck, 1), w.box.StartRefund(failed, 2))
		ids := []string{n.expect(stuck, 1), n.expect(failed, 2)}
		time.Sleep(time.Minute)
		ok(t, w.box.EndRefund(stuck, sandbox.Abnormal), w.box.EndRefund(failed, sandbox.Failed))
		time.Sleep(time.Hour)
		n.wantState(ids[0], paymentcheck.Waiting)
		n.wantState(ids[1], paymentcheck.Closed)
		ok(t, w.box.EndRefund(stuck, sandbox.Succeeded))
		time.Sleep(time.Hour)
		n.wantEvents("payment.succeeded O 10 by notice", "refund.abnormal O S 1 by query", "refund.succeeded O S 1 by query", "refund.failed O F 2 by query")
	})
}

func TestExpectedPaymentIsStoredBeforeItsRefund(t *testing.T) {
	eachProvider(t, func(w *world, provider sandbox.Provider) {
		n, ref := w.start(provider), order(provider, "O")
		n.expect(ref, 10)
		ok(w.t, w.box.Pay(ref, 10), w.box.Refund(refund(ref, "R"), 1))
		n.notify(refund(ref, "R"))
		n.wantEvents("payment.succeeded O 10 by query", "refund.succeeded O R 1 by notice")
		for _, entry := range n.entries() {
			if behind := entry.Deliveries[0].NextAttempt.IsZero(); behind != (entry.Event.Refund != "") {
				w.t.Errorf("%s is first in its order's sequence: %t", describe(entry), !behind)
			}
		}
	})
}

func TestNodesTogetherKeepToTheRateAfterAnOutageAndAskOnceEach(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		const orders, rate = 120, 10
		var mu sync.Mutex
		perSecond := map[int64]int{}
		w.checks.QueryRate, w.checks.Statements = rate, inbox.NoStatements
		w.intercept = func(r *http.Request, serve func() *httptest.ResponseRecorder) *httptest.ResponseRecorder {
			mu.Lock()
			defer mu.Unlock()
			if strings.Contains(r.URL.Path, "gateway") {
				perSecond[time.Now().Unix()]++
			}
			return serve()
		}
		down := w.prepare(w.store, w.sources(providers...))
		for i := range orders {
			ref := order(sandbox.Alipay, fmt.Sprint(i))
			down.expect(ref, 5)
			ok(t, w.box.Pay(ref, 5))
		}
		time.Sleep(time.Minute)
		other := order(sandbox.WeChat, "other")
		id := down.expect(other, 5)
		ok(t, w.box.Pay(other, 5))
		time.Sleep(time.Hour)

		for range 3 {
			w.start(providers...)
		}
		time.Sleep(2 * time.Second)
		down.wantState(id, paymentcheck.Paid) // Another account does not wait.
		time.Sleep(orders / rate * time.Second)
		down.wantStats(paymentcheck.Stats{})
		for second, calls := range perSecond {
			if calls > rate {
				t.Errorf("%d calls in the second %d", calls, second)
			}
		}
		if queries := w.box.Calls()[sandbox.QueryOrder]; queries != orders+1 || len(down.entries()) != orders+1 {
			t.Errorf("%d queries made %d events", queries, len(down.entries()))
		}
	})
}

func TestExpectationsFollowSourcesThatAreRemovedRenamedAndAdded(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, ref := w.start(sandbox.WeChat), order(sandbox.WeChat, "O")
		id := n.expect(ref, 5)
		ok(t, n.inbox.SetSources(nil), w.box.Pay(ref, 5))
		time.Sleep(10 * time.Minute)
		n.wantState(id, paymentcheck.Waiting)
		ok(t, n.inbox.SetSources(map[string]inbox.Source{"renamed": w.sources(sandbox.WeChat)["wechat"]}))
		time.Sleep(2 * time.Second)
		n.wantState(id, paymentcheck.Paid)
		if source := n.entries()[0].Event.Source; source != "renamed" {
			t.Errorf("the source is %s", source)
		}
	})
}

func TestBadExpectationsAreRefusedWithTheirCause(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		sources := w.sources(providers...)
		n := w.prepare(w.store, sources)
		n.expect(order(sandbox.WeChat, "O"), 5)
		refuse := func(kind error, want string, change func(*paymentcheck.Expectation)) {
			t.Helper()
			e := expectation(order(sandbox.WeChat, "O"), 5)
			change(&e)
			if _, err := n.Expect(t.Context(), e); !errors.Is(err, kind) || !strings.Contains(err.Error(), want) {
				t.Errorf("%+v gave %v, want %q", e, err, want)
			}
		}
		for want, change := range map[string]func(*paymentcheck.Expectation){
			"no WeChat Pay or Alipay source": func(e *paymentcheck.Expectation) { e.Source = "other" },
			"number is needed":               func(e *paymentcheck.Expectation) { e.Order = " " },
			"ASCII":                          func(e *paymentcheck.Expectation) { e.Refund = "退款" },
			"no slash":                       func(e *paymentcheck.Expectation) { e.Order = "O/close" },
			"dots alone":                     func(e *paymentcheck.Expectation) { e.Order = ".." },
			"amount is needed":               func(e *paymentcheck.Expectation) { e.Amount.Minor = 0 },
			"at most 90 days":                func(e *paymentcheck.Expectation) { e.ExpiresIn = 91 * day },
			"only an order":                  func(e *paymentcheck.Expectation) { e.Refund, e.Close = "R", true },
			"all digits":                     func(e *paymentcheck.Expectation) { e.Merchant = "1&x=2" },
			"no app_auth_token":              func(e *paymentcheck.Expectation) { e.Source, e.Merchant = "alipay", "78" },
		} {
			refuse(paymentcheck.ErrInvalid, want, change)
		}
		refuse(paymentcheck.ErrState, "expected already", func(e *paymentcheck.Expectation) { e.Amount.Minor = 6 })
		ok(t, n.inbox.SetSources(keyless()))
		refuse(paymentcheck.ErrInvalid, "private_key_file", func(*paymentcheck.Expectation) {})
		ok(t, n.inbox.SetSources(map[string]inbox.Source{"wechat": {Provider: sources["wechat"].Provider, NoticesOnly: true}}))
		refuse(paymentcheck.ErrInvalid, "original format", func(*paymentcheck.Expectation) {})
	})
}

// A node is killed by losing its store for good, at each of its writes in turn.
func TestNodeThatDiesAtAnyWriteLosesAndDoublesNothing(t *testing.T) {
	for _, fault := range []testfault.Fault{testfault.LoseRequest, testfault.LoseReply} {
		for fatal, reached := int64(1), true; reached; fatal++ {
			simulate(t, func(t *testing.T, w *world) {
				expected, listed := order(sandbox.Alipay, "E"), order(sandbox.Alipay, "L")
				w.checks.InUseSince = january(1, 0, 0, 0)
				w.prepare(w.store, w.sources(sandbox.Alipay)).expect(expected, 5)
				ok(t, w.box.Pay(expected, 5), w.box.Pay(listed, 7))
				sleepUntil(2, 11, 0, 0)
				var writes atomic.Int64
				dying := w.startOn(testfault.Store(w.store, func(call testfault.Call) testfault.Fault {
					if call.Write != nil && writes.Add(1) == fatal {
						return fault
					}
					if writes.Load() >= fatal {
						return testfault.LoseRequest
					}
					return testfault.None
				}), w.sources(sandbox.Alipay))
				time.Sleep(10 * time.Second)
				dying.stop()
				reached = writes.Load() >= fatal

				n := w.start(sandbox.Alipay)
				time.Sleep(time.Minute)
				var got []string
				for _, entry := range n.entries() {
					got = append(got, entry.Event.Order)
				}
				n.wantSame("orders", got, []string{"E", "L"})
				n.wantStats(paymentcheck.Stats{})
				n.wantReports("2000-01-01")
			})
		}
	}
}

func TestRestoredBackupCarriesOnAndHoldsNoPrivateKey(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, waiting := w.start(providers...), order(sandbox.WeChat, "W")
		ok(t, w.box.Pay(order(sandbox.Alipay, "L"), 7))
		e := expectation(waiting, 5)
		e.ExpiresIn = 3 * day
		id := must(n.Expect(t.Context(), e)).ID
		w.box.Fail(0.5)
		time.Sleep(time.Hour)
		var file bytes.Buffer
		must(backup.Write(t.Context(), w.store, &file))
		n.stop()
		stored := w.log.String()
		for record, err := range w.store.WalkAll(t.Context(), "") {
			ok(t, err)
			stored += string(record.Value)
		}
		for _, key := range []string{keys.WeChatMerchantKey, keys.AlipayAppKey} {
			if slices.ContainsFunc(strings.Fields(key), func(line string) bool { return len(line) == 64 && strings.Contains(stored, line) }) {
				t.Error("a private key is in the store or the log")
			}
		}

		w.box.Fail(0)
		ok(t, w.box.Pay(waiting, 5))
		sleepUntil(3, 12, 0, 0)
		restored := memstore.New()
		t.Cleanup(func() { restored.Close() })
		must(must(backup.Open(bytes.NewReader(file.Bytes()))).Restore(t.Context(), restored))
		n = w.startOn(restored, w.sources(providers...))
		defer n.stop()
		time.Sleep(time.Minute)
		n.wantState(id, paymentcheck.Paid)
		n.wantEvents("payment.succeeded W 5 by query", "payment.succeeded L 7 by statement")
	})
}

func TestBothWaysOverLoopbackOnARealStore(t *testing.T) {
	w := newWorld(t, teststore.Open(t), sandbox.Options{})
	ok(t, w.box.Listen("127.0.0.1:0"))
	t.Cleanup(w.box.Stop)
	w.checks = inbox.CheckOptions{APIURL: w.box.URL(), QueryAfter: time.Millisecond, InUseSince: time.Now().Add(-time.Minute)}
	n := w.start(providers...)
	w.start(providers...)
	for _, provider := range providers {
		listed := order(provider, "L")
		ok(t, w.box.Pay(order(provider, "Q"), 5))
		n.expect(order(provider, "Q"), 5)
		ok(t, w.box.Pay(listed, 7))
		file := w.box.Statement(provider, "", must(w.box.Order(listed)).EndedAt)
		must(n.CheckStatement(context.Background(), string(provider), bytes.NewReader(file)))
	}
	testenv.Eventually(t, func() error {
		if stats := must(n.Stats(t.Context())); len(n.entries()) != 4 || stats != (paymentcheck.Stats{}) {
			return fmt.Errorf("%d events, and %+v", len(n.entries()), stats)
		}
		return nil
	})
}

// queryRefundBeforeItsNotice has a query find an Alipay refund, whose notice lacks its number.
func queryRefundBeforeItsNotice(t *testing.T, w *world) (n *node, sendNotice func()) {
	n, paid := w.start(sandbox.Alipay), order(sandbox.Alipay, "O")
	n.pay(paid, 5)
	ok(t, w.box.Refund(refund(paid, "O"), 5))
	n.expect(refund(paid, "O"), 5)
	time.Sleep(time.Minute)
	return n, func() {
		n.storeChanged(refund(paid, "O"), func(e *event.Event) { e.Key, e.Refund = "of the notice", "" })
	}
}

func TestLateNoticeWithNoNumberDoesNotBookAQueriedRefundAgain(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, sendNotice := queryRefundBeforeItsNotice(t, w)
		sendNotice()
		n.wantEvents("payment.succeeded O 5 by notice", "refund.succeeded O O 5 by query", "refund.succeeded O by notice conflict")
	})
}
