// Package sandbox plays the APIs of WeChat Pay v3 and Alipay on loopback, for
// tutorials and tests. It keeps orders and refunds in memory, verifies the
// signature of each request, and signs its replies and notices.
//
// It checks the rest of Onceward from outside, so it shares no code with it:
// everything here is written on the standard library and x/text.
//
// Nothing happens by itself. [Sandbox.Pay] and [Sandbox.Refund] move money and
// tell nobody, and each call of [Sandbox.Notify] sends one notice. A notice is
// thus withheld by not calling Notify, and repeated by calling it again.
//
// # The APIs
//
// WeChat Pay has these, also under /v3/pay/partner/ with any sub_mchid:
//
//   - Creating a native, jsapi, app or h5 order, querying it by either number, and
//     closing it by the merchant's.
//   - /v3/refund/domestic/refunds, where a refund succeeds at once, and its query.
//   - /v3/certificates.
//   - /v3/bill/tradebill, of type ALL, from 10:00 on the next day.
//
// Alipay has these methods at /gateway.do, in UTF-8 only. A service provider's
// app_auth_token is "sandbox-token-" and the sub-merchant's app id.
//
//   - alipay.trade.create, .precreate, .query and .close.
//   - alipay.trade.refund, which succeeds at once, and .fastpay.refund.query.
//   - alipay.data.dataservice.bill.downloadurl.query, of type trade, from 09:00 on the
//     next day.
//
// Times are UTC+8, and the currency is the yuan. Orders do not expire by themselves,
// and there are no coupons. The sandbox holds up to 2,000,000 orders with 50 refunds
// each, and reads requests of up to 1 MiB.
package sandbox
