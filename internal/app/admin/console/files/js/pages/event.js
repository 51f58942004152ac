import { get, mayOperate, post, record } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { money, number } from "../lib/format.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { confirmAction } from "../ui/dialog.js";
import { icon } from "../ui/icon.js";
import { card, facts, heading, notice, unreadableNotice } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { message } from "../ui/message.js";
import { table } from "../ui/table.js";
import { destinationName, timeline, waitingFor } from "../ui/timeline.js";
import { badge, copyButton, copyable, dotted, exactly, json, none, theirs, typeName } from "../ui/values.js";

export function eventPage({ id, signal }) {
  async function load() {
    const [event, overview] = await Promise.all([get(record("events", id), {}, signal), status().catch(() => undefined)]);
    const first = event.conflicts_with && (await get(record("events", event.conflicts_with), {}, signal));
    return { event, first, adminOnly: overview?.node.admin_only };
  }
  return live(signal, load, ({ event, first, adminOnly }) => [
    heading({
      title: typeName(event.type), badge: badge(event.state), back: [t("Events"), href("events")],
      summary: dotted(money(event.amount_text), theirs(event.order), theirs(event.source)),
      actions: [
        (event.order ?? event.transaction) && h("a.button", { href: href("order", { number: event.order ?? event.transaction }) }, t("The whole order")),
        mayOperate() && actions(event, adminOnly),
      ],
    }),
    notices(event),
    h("div.columns.record",
      h("div.stack", first && comparison(first, event), deliveries(event), card(t("Timeline"), timeline(event))),
      card(t("Details"), details(event)),
      h("div.stack", payloads(event))),
  ]);
}

const notices = (event) => [
  event.state === "dead" && notice("bad", t("Delivery was given up"), theirs(event.deliveries.find(({ state }) => state === "dead").last_error)),
  event.state === "unmatched" && notice("warn", t("No destination takes this event"), t("It is kept. Add a destination whose filters it passes, then redeliver it.")),
  event.state === "conflict" && (event.held
    ? notice("warn", t("Held for an operator’s decision"), theirs(event.held))
    : notice("warn", t("This notice contradicts an earlier one with the same key"), t("It was acknowledged but not delivered. Ask the provider which is right."))),
  event.conflicts?.some(({ state }) => state === "conflict") && notice("warn", t("A later notice contradicts this event"), t("It is in the timeline, and waits for a decision.")),
  unreadableNotice(event.unreadable),
  event.replaced_by && notice("neutral", t("This notice was let through"), h("a", { href: href(record("events", event.replaced_by)) }, t("Open the event that it became"))),
  event.weakly_authenticated && notice("warn", t("This notice has no proper signature"), t("Confirm it with the provider before moving money.")),
  event.pruned && notice("neutral", t("Retention has passed"), t("The data and attempts are gone. The key stays, so a repeat still makes no second event.")),
];

const details = (event) => facts([
  [t("Event id"), copyable(event.id)],
  [t("Type"), copyable(event.type)],
  [t("Business key"), copyable(event.key)],
  [t("Order"), copyable(event.order)],
  [t("Amount"), event.amount && [money(event.amount_text), " ", h("span.muted", t("(in minor units: {0})", JSON.stringify(event.amount.minor)))]],
  [t("Transaction"), copyable(event.transaction)],
  [t("Refund"), copyable(event.refund)],
  [t("Sub-orders"), event.sub_orders?.map((sub) => copyable(sub.order ?? sub.transaction))],
  [t("Merchant"), theirs(event.merchant)],
  [t("Source"), event.source && dotted(theirs(event.source), event.provider && h("bdi.muted", event.provider))],
  [t("Mode"), event.live ? t("Production") : t("Test")],
  [t("Happened"), exactly(event.timestamp)],
  [t("Received"), exactly(event.received)],
  [t("Repeats"), number(event.repeats)],
]);

const DELIVERY_COLUMNS = [
  { title: t("Destination"), kind: "unbroken", cell: (delivery) => destinationName(delivery.destination) },
  { title: t("State"), kind: "end", cell: (delivery) => badge(delivery.state) },
  { title: t("Why"), kind: "wrap wide muted", cell: (delivery) => (delivery.waiting_for ? waitingFor(delivery) : theirs(delivery.last_error) ?? none()) },
];

const deliveries = (event) => event.deliveries.length > 0 && card(t("Deliveries"), table({ columns: DELIVERY_COLUMNS }, event.deliveries));

function payloads(event) {
  const data = event.data && JSON.stringify(event.data, null, 2);
  return [data && card(t("Data"), json(data), copyButton(data)), event.notice && card(t("The provider’s request"), message(event.notice))];
}

function comparison(first, event) {
  const fields = [[t("Type"), "type"], [t("Order"), "order"], [t("Amount"), "amount_text"], [t("Transaction"), "transaction"], [t("Source"), "source"]];
  const differing = fields.filter(([, name]) => first[name] !== event[name]);
  const columns = [
    { title: t("Field"), kind: "muted wide", cell: ([label]) => label },
    { title: t("First notice"), kind: "wrap wide labelled", cell: ([, name]) => theirs(first[name]) ?? none() },
    { title: t("This notice"), kind: "wrap wide labelled", cell: ([, name]) => h("mark", theirs(event[name]) ?? "–") },
  ];
  return card(t("What differs"),
    differing.length > 0 ? table({ columns }, differing) : h("p.lead.muted", t("The difference is in the provider’s own data.")),
    h("a", { href: href(record("events", first.id)) }, t("Open the first")));
}

function actions(event, adminOnly) {
  if (event.pruned || event.replaced_by) return undefined;
  const action = (path, body, done, question) => () => confirmAction({
    ...question,
    act: () => post(`${record("events", event.id)}/${path}`, body).then(() => done),
  });
  if (event.deliveries.length > 0 || event.state === "unmatched") {
    const pending = event.deliveries.filter(({ state }) => state === "pending");
    // A node that is only a console leaves the attempt to others, which may have the destination.
    if (event.state === "pending" && !adminOnly && pending.every(({ waiting_for }) => waiting_for === "no-destination")) return undefined;
    const label = event.state === "pending" ? t("Try now") : t("Redeliver");
    const onclick = action("redeliver", {}, t("Queued for delivery"), {
      title: t("Deliver this event now?"), button: label,
      text: t("It is sent under the same id, so a receiver that has already recorded it can ignore it."),
      content: pending.some(({ behind }) => behind) && notice("info", t("An earlier event of this order must be delivered first")),
    });
    return h("button.button", { class: event.state === "dead" && "primary", onclick }, icon("repeat"), label);
  }
  const dismiss = action("settle", { verdict: "dismiss" }, t("Conflict dismissed"), {
    title: t("Dismiss this conflict?"), button: t("Dismiss"),
    text: t("What is dismissed stays on record and is not delivered. It can still be delivered later."),
  });
  const deliver = action("settle", { verdict: "deliver" }, t("Queued for delivery"), {
    button: t("Deliver"), danger: true,
    ...(event.held ? {
      title: t("Take this notice at its word?"),
      text: t("It becomes the event of its key. Confirm it with the provider first: this cannot be undone."),
    } : {
      title: t("Deliver this as well as the first?"),
      text: t("It has an id of its own, so your application will see a second event for the same key. This cannot be undone."),
    }),
  });
  return [
    event.state === "conflict" && h("button.button", { onclick: dismiss }, t("Dismiss")),
    h("button.button", { onclick: deliver }, t("Deliver anyway")),
  ];
}
