package paymentcheck_test

import (
	"testing"
	"time"

	"github.com/onceward/onceward/event"
	"github.com/onceward/onceward/internal/app/sandbox"
	"github.com/onceward/onceward/paymentcheck"
	"github.com/onceward/onceward/store"
)

// makeLatestUnreadable gives the latest event the format of a later release.
func (n *node) makeLatestUnreadable() {
	const laterFormat = 99
	all := n.entries()
	stored := must(n.store.Get(n.t.Context(), all[len(all)-1].Event.ID))
	_, _, err := n.store.Swap(n.t.Context(), store.Write{Key: stored.Key, If: stored.Revision, Value: []byte{laterFormat}, Places: stored.Places})
	ok(n.t, err)
}

func TestQueryDoesNotBookAPartOfAnUnreadableCombinedOrderAgain(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, part := w.start(sandbox.WeChat), order(sandbox.WeChat, "C-1")
		ok(t, w.box.Pay(part, 5))
		n.postCombined("C", part)
		n.makeLatestUnreadable()
		id := n.expect(part, 5)
		sleepUntil(2, 11, 0, 0)
		n.wantState(id, paymentcheck.Conflict)
		n.wantEvents("payment.succeeded C-1 5 by query conflict")
	})
}

func TestUnreadableEventsAreNotBookedAgainAndDoNotStopAStatement(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, part := w.start(sandbox.WeChat), order(sandbox.WeChat, "C-1")
		ok(t, w.box.Pay(part, 5), w.box.Pay(order(sandbox.WeChat, "missed"), 5))
		n.postCombined("C", part)
		n.makeLatestUnreadable()
		n.pay(order(sandbox.WeChat, "O"), 5)
		n.makeLatestUnreadable()
		sleepUntil(2, 11, 0, 0)
		n.wantEvents("payment.succeeded missed 5 by statement", "payment.succeeded C-1 5 by statement conflict", "payment.succeeded O 5 by statement conflict")
		n.wantDifferences("missed missing-here resolved", "C-1 missing-here open", "O missing-here open")
	})
}

func TestNoticeWithNoNumberDoesNotBookAnUnreadableRefundAgain(t *testing.T) {
	simulate(t, func(t *testing.T, w *world) {
		n, paid := w.start(sandbox.Alipay), order(sandbox.Alipay, "O")
		n.pay(paid, 5)
		ok(t, w.box.Refund(refund(paid, "O"), 5))
		n.expect(refund(paid, "O"), 5)
		time.Sleep(time.Minute)
		n.makeLatestUnreadable()
		n.storeChanged(refund(paid, "O"), func(e *event.Event) { e.Key, e.Refund = "of the notice", "" })
		n.wantEvents("payment.succeeded O 5 by notice", "refund.succeeded O by notice conflict")
	})
}
