// Package event keeps events durably and delivers each at least once, always
// under the same id, to any number of URLs and Go functions. The events of one
// order reach each destination in the order in which they were stored.
//
// A [Queue] is the sending side. [NewReceiver] is the receiving side, and
// package eventsql makes the receiver's effect happen exactly once.
//
// # How it works
//
// The store holds two kinds of record.
//
// An event (record.go) is stored under its id, which is what makes a second
// notice a repeat. It holds the payload, and one delivery for each destination
// that it matched. A delivery is pending until it is settled as delivered, dead
// or dismissed.
//
// A sequence (sequence.go) lists the pending deliveries of one order to one
// destination. It is the only thing that falls due, and only its first item is
// ever attempted. It holds that item's attempts and backoff, and no payload.
//
// An event takes these steps, each of which is one compare-and-swap:
//
//  1. Accept creates the event (publish.go).
//  2. It appends the event to its sequence at each destination. Only then does it
//     return, so that the notice is acknowledged.
//  3. A node claims a sequence that is due, by moving its due time one lease ahead
//     (dispatch.go). Step 2 does that itself if the destination has room.
//  4. The node sends the first item (attempt.go). After a failure it records the
//     attempt in the sequence, which falls due again after a backoff.
//  5. After a success, or on giving up, it settles the event's delivery.
//  6. It removes the item. The sequence is deleted, or is due at once.
//
// The invariants are:
//
//  1. An acknowledged event with a pending delivery is in that delivery's
//     sequence. After a crash between steps 1 and 2 nothing was acknowledged. The
//     sender's repeat finishes step 2, and so does the repair in maintain.go.
//  2. An item leaves its sequence only after its delivery is settled. So the next
//     item is not attempted until then, on any node.
//  3. The event alone says what is owed. An item whose delivery is not pending is
//     removed unsent, which makes a crash between steps 5 and 6 harmless.
//  4. A lease only saves work. If two nodes send one item, the destination gets a
//     repeat under the same id, and a success counts whoever had it.
//
// Due sequences are in one lane, which every node polls, so an idle node's cost
// does not depend on its sources or destinations. Each sequence is also in the
// lane of its backlog, which is one source's share of one destination. A node
// drains each backlog separately, so none waits behind another, and the
// destination's gate (gate.go) shares the workers among them.
//
// # Which events are one order's
//
// Two events belong to one order if they have the same merchant and order. There are
// some special cases:
//
//   - With no merchant, the source is used. With no order, the transaction is used. An
//     event with neither number waits for nothing.
//   - A refund belongs to the order of the payment that has its transaction, whatever
//     order number it carries. So does an event with no order.
//   - A combined order comes before the later events of its sub-orders.
//
// # Failures
//
// A destination is down after five attempts in a row that could not connect, or got
// 429, 502, 503 or 504. The node then sends only two events a second, one from the
// backlog and one new one. The first success releases the rest. An event that fails
// meanwhile waits no more than 10 s, or the shortest backoff if that is longer.
//
// Any other failure is the event's own, and that event backs off alone. After five such
// failures in a row, the destination is reported as refusing its events.
//
// # Many nodes
//
// A node notices within a second the events that another has stored. If a node dies,
// the others take over its events after 5 s. A server whose lease is set below that
// shortens the wait, down to 1 s. On a stop, attempts in progress get 5 s to finish.
//
// An event for the default destination goes wherever its source points at the time of
// the attempt. While a change rolls out, some nodes may lack a source's own
// destination. They leave its events to the nodes that have it, until no node has tried
// one for 5 minutes.
//
// # Limits
//
//   - An event and its notice have up to 64 MiB. A list shows one over 32 KiB without
//     its data.
//   - Its key, type, provider, merchant and each number have up to 16 KiB.
//   - There can be 1,000 named destinations, and 1,000 sub-orders in an event.
//   - A source's name has up to 128 bytes. The number of sources is not limited, and
//     10,000 are tested.
//   - An event's history has the first and the latest 9 receipts. For each destination
//     it has the first and the latest 19 attempts, each with 300 bytes of its error.
//   - A reply can have 64 KiB of headers, and 64 KiB of its body are read.
//   - Counts stop at 100,000.
package event
