package paymentcheck_test

import (
	"testing"

	"github.com/onceward/onceward/internal/app/sandbox"
	"github.com/onceward/onceward/internal/testkit/testfault"
	"github.com/onceward/onceward/paymentcheck"
)

func (n *node) makeLatestUnreadable() {
	all := n.entries()
	testfault.MakeUnreadable(n.t, n.store, all[len(all)-1].Event.ID)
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
		n, sendNotice := queryRefundBeforeItsNotice(t, w)
		n.makeLatestUnreadable()
		sendNotice()
		n.wantEvents("payment.succeeded O 5 by notice", "refund.succeeded O by notice conflict")
	})
}
