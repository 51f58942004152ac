// Package inbox receives payment callbacks and other webhooks. It verifies each
// notice, derives its business key, stores it durably in an [event.Queue], and
// only then acknowledges it in the provider's own format. However often a
// provider repeats itself, the application gets one event.
//
// The providers are the packages below this one.
//
// # How it works
//
//  1. The URL picks a source (address.go), and the body is read within its limit.
//  2. The source's [Provider] checks the signature, and maps the notice to an event.
//  3. If the event may be stored under an older key, that key is used (identity.go).
//  4. The queue stores the event, counts a repeat, or sets a conflict aside.
//  5. The provider gets its success reply. After any failure it gets a refusal,
//     which is counted in the journal (journal.go), and sends the notice again.
//
// # Renamed sources
//
// Some providers' business keys hold the source's name. So for 35 days after a name was
// last served, the inbox also looks for a repeat under that name. An event that it
// finds there counts only if it came from the same sender. It tries up to 32 names for
// each provider, and each costs a read.
//
// # Sources that this node lacks
//
// A node answers 503 for a source that only other nodes on its store have, so that the
// provider tries again. A gateway with no sources does that for every POST under
// /callbacks/, since its upstream's 200 would pass for an acknowledgement. That stops
// six weeks after any node last had a source.
//
// # Refusals
//
// The journal keeps a count and the last 10 refusals for each source and cause, without
// their bodies. They go 35 days after the source's last refusal. So that a flood costs
// little, a node saves a source's refusals at most once in 5 s, and a crash loses the
// latest. For each source and cause it logs 5 lines at once, and then one a minute.
// [Inbox.Refusals] and [Inbox.Untyped] read these records.
//
// # Passing notices on
//
// To deliver the original notice, set the destination's Original to [Judge], and have
// its Prepare call [Inbox.Prepare]. What follows the source's name in the notice's URL
// is then added to the destination's. A path that could lead out of that URL, as with
// "..", is left off. So is a parameter that it has already.
//
// # Free text
//
// Alipay and WeChat Pay v2 sign name=value pairs joined with "&", and escape nothing.
// So their packages look for every division of the signed text that the provider could
// have sent. Free text is body, subject, passback_params, extra_common_param,
// order_title, attach, biz_content, sub_order_list, and the lists of vouchers,
// discounts and promotions.
//
//   - If only one division is possible, the notice is delivered.
//   - If the notice hides a field inside an id, a code or an amount, or hides one that
//     is always sent, it is refused as malformed.
//   - Otherwise it is held. That happens if another division is possible too, if this
//     one cuts free text short, or if checking takes over 20,000 steps.
//
// One case cannot be told from the text. If free text ends in a pair that could be the
// provider's next field, such as "&plan_id=1" in passback_params, either reading
// passes. Someone who has the signed notice before the inbox does could then change
// where that text ends in the event's data and in the original format. The event's
// other fields stay the same.
//
// # Limits
//
//   - A notice's path and query have up to 4 KiB.
//   - A form or XML has up to 500 fields. XML is one flat list, with no DOCTYPE.
//   - An Adyen batch has up to 100 items.
//   - The provider's own headers, Content-Type and User-Agent are kept with a notice,
//     up to 16 KiB.
//   - An event's type, merchant, order, transaction and refund are cut at 255 bytes.
//     Its data has them whole.
//   - A key file has up to 256 KiB.
package inbox
