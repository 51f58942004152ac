import { get, mayOperate, post, record, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { money, number } from "../lib/format.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { zone } from "../lib/time.js";
import { confirmAction, downloadButton, field, toast } from "../ui/dialog.js";
import { dateInput, filterForm, hints, isFiltered, noMatch, sourceField, textInput } from "../ui/filters.js";
import { icon } from "../ui/icon.js";
import { command, heading, tabs } from "../ui/layout.js";
import { pagedList, stateTabs, viewOf } from "../ui/list.js";
import { live } from "../ui/live.js";
import { sums } from "../ui/sums.js";
import { badge, clipped, none, TYPES, typeName, when } from "../ui/values.js";

export const eventLayout = {
  link: (event) => href(record("events", event.id)),
  columns: [
    { title: t("Event"), kind: "unbroken", cell: (event) => h("span.clip", typeName(event.type)) },
    { title: t("State"), kind: "end", cell: (event) => badge(event.state) },
    { title: t("Order"), cell: (event) => clipped(event.order ?? event.transaction) },
    { title: t("Source"), kind: "secondary muted", cell: (event) => clipped(event.source) },
    { title: t("Amount"), kind: "numeric", cell: (event) => money(event.amount_text) ?? none() },
    { title: t("Attempts"), kind: "numeric secondary muted", cell: (event) => number(event.attempt_count) },
    { title: t("Received"), kind: "numeric wide muted", cell: (event) => when(event.received) },
  ],
};

// A list that goes by the provider's time shows that time.
const timestampLayout = {
  ...eventLayout,
  columns: eventLayout.columns.with(-1, { title: t("Happened"), kind: "numeric wide muted", cell: (event) => when(event.timestamp) }),
};

const fine = (title, text) => () => ({ symbol: "check", tone: "good", title, text });

function noEvents({ counts, node } = {}) {
  const blank = { symbol: "event", title: t("No events yet") };
  if (!counts || node.admin_only) return blank;
  if (counts.recent_refusals.value > 0) {
    return { ...blank, text: t("Notices have arrived, but were refused."), next: h("a.button", { href: href("refusals") }, t("See why")) };
  }
  return {
    ...blank, next: command("onceward trigger --help"),
    text: counts.sources > 0
      ? t("{0} source is waiting for its first callback. You can send it a signed sample.|{0} sources are waiting for their first callback. You can send one a signed sample.", counts.sources)
      : t("A verified callback or a finished upload becomes an event. Add a source to the configuration, then send it a signed sample."),
  };
}

// Each view is [state, label, what it says when empty, its count on the overview].
const VIEWS = [
  ["", t("All"), noEvents],
  ["pending", t("Pending"), fine(t("Nothing is waiting"), t("Events are here from when they are stored until your application accepts them.")), "pending_events"],
  ["delivered", t("Delivered"), (overview) => ({
    symbol: "event", title: t("Nothing delivered yet"),
    text: overview?.counts.pending_events.value > 0 && t("Events are pending. Open one to see what it waits for."),
  })],
  ["dead", t("Dead letters"), fine(t("No dead letters"), t("An event that keeps failing ends up here, and stays until it is redelivered.")), "dead_events"],
  ["conflict", t("Conflicts"), fine(t("No conflicts"), t("A notice that contradicts an earlier one with the same key waits here for a decision.")), "conflicts"],
  ["dismissed", t("Dismissed"), () => ({ symbol: "event", title: t("Nothing dismissed"), text: t("What an operator chose not to deliver stays on record here.") })],
  ["unmatched", t("Unmatched"), fine(t("Every event has a destination"), t("An event that passes no destination’s filters is kept here.")), "unmatched_events"],
];

export function eventsPage({ query, signal }) {
  const { cursor, ...filters } = query;
  const selection = { zone, ...filters };
  const [state, , whenEmpty, countName] = viewOf(VIEWS, query.state);
  const narrowed = isFiltered(query);
  return [
    heading({
      title: t("Events"), summary: t("Callbacks and finished uploads, on their way to your application."),
      actions: [
        mayOperate() && ["dead", "unmatched"].includes(state) &&
          h("button.button", { onclick: () => redeliverAll(selection, narrowed) }, icon("repeat"), narrowed ? t("Redeliver these") : t("Redeliver all")),
        downloadButton({ label: t("Export CSV"), path: withQuery("events/export", selection), name: `${["events", query.from, query.until].filter(Boolean).join("_")}.csv` }),
      ],
    }),
    tabs(t("State"), stateTabs("events", VIEWS, query)),
    filterForm({ section: "events", query, fields: filterFields(query, signal), check: checkFilter }),
    !cursor && state !== "conflict" && totals(selection, signal),
    pagedList({
      path: "events", query, extra: { zone: selection.zone }, signal, layout: query.by === "timestamp" ? timestampLayout : eventLayout,
      whenEmpty: narrowed ? () => noMatch : whenEmpty, count: (counts) => !narrowed && counts[countName],
      bulk: state === "conflict" && mayOperate() && { button: t("Dismiss selected"), identify: (event) => event.id, act: dismissConflicts },
    }),
  ];
}

const filterFields = (query, signal) => [
  sourceField(query.source, signal),
  field(t("Merchant"), textInput("merchant", query.merchant)),
  field(t("Type"), [textInput("type", query.type), hints("type", ["payment.*", "refund.*", ...Object.keys(TYPES)])]),
  field(t("Order"), textInput("order", query.order)),
  field(t("First day"), dateInput("from", query.from)),
  field(t("Last day"), dateInput("until", query.until)),
  field(t("Dates mean"), h("select", { name: "by" },
    h("option", { value: "" }, t("Time of receipt")),
    h("option", { value: "timestamp", selected: query.by === "timestamp" }, t("Provider’s time")))),
  field(t("Destination"), textInput("destination", query.destination)),
];

function checkFilter({ source, order, from, until, by }) {
  if (by && (!source || order)) return t("To go by the provider’s time, give a source and no order.");
  return from && until && until < from && t("The last day is before the first.");
}

/** The sums of part of a list would mislead, so a long one shows none until it has been read to its end. */
function totals(selection, signal) {
  let whole = Boolean(selection.from);
  async function load(show) {
    const quick = await get("events/totals", { ...selection, quick: true }, signal);
    if (!quick.count.more || !whole) return { ...quick, costly: quick.count.more };
    show({ ...quick, adding: true });
    return { ...(await get("events/totals", selection, signal, 0)), costly: true };
  }
  function addUp() {
    whole = true;
    region.again();
  }
  const region = live(signal, load, (found) => {
    if (found.adding) return h("div.searching", { role: "status" }, t("Adding up…"));
    if (found.count.more) {
      return h("div.card", h("div.lead", h("div", t("There are too many events to add up at a glance.")), h("button.button", { onclick: addUp }, t("Add them all up"))));
    }
    return found.count.value > 0 && h("section.card.totals",
      h("header", h("h2", t("{0} event|{0} events", found.count.value)),
        found.unreadable > 0 && h("span.error", t("{0} more cannot be read, so the sums may be short", found.unreadable)),
        found.left_out > 0 && h("span.muted", t("{0} conflict is not in the sums|{0} conflicts are not in the sums", found.left_out))),
      sums(found));
  });
  region.classList.add("aside");
  return region;
}

async function redeliverAll(selection, narrowed) {
  const found = await get("events/totals", selection, undefined, 0).catch((error) => toast(error.message, "bad"));
  if (!found) return;
  if (found.count.value === 0) return toast(t("There is nothing to redeliver"));
  // Events that arrive while the dialog is open were not counted, so they are left alone.
  const until = Date.parse(found.until) < Date.parse(found.as_of) ? found.until : found.as_of;
  confirmAction({
    title: t("Redeliver {0} event?|Redeliver {0} events?", found.count.value),
    text: [narrowed && [t("Only those that match the filter are sent."), " "], t("Each goes under the same id, with a fresh allowance of retries. Fix the receiver first, or they will fail again.")],
    button: t("Redeliver"),
    async act() {
      const { count } = await post("events/redeliver", { ...selection, until }, 0);
      return t("{0} event queued for delivery|{0} events queued for delivery", count);
    },
  });
}

function dismissConflicts(events) {
  confirmAction({
    title: t("Dismiss {0} conflict?|Dismiss {0} conflicts?", events.length), button: t("Dismiss"),
    text: t("What is dismissed stays on record and is not delivered. It can still be delivered later."),
    async act() {
      for (const event of events) await post(`${record("events", event.id)}/settle`, { verdict: "dismiss" });
      return t("{0} conflict dismissed|{0} conflicts dismissed", events.length);
    },
  });
}
