// What happened to an event, in order: receipts, attempts, conflicts and what operators did.

import { record } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { money } from "../lib/format.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { dateAndClock } from "../lib/time.js";
import { emblem } from "./layout.js";
import { dotted, theirs, when } from "./values.js";

/** Draws moments, each { at, symbol, tone, title, text }. Those with no time come last. */
export function moments(all) {
  const order = ({ at }) => (at ? Date.parse(at) : Number.MAX_VALUE);
  return h("ol.timeline", all.toSorted((a, b) => order(a) - order(b)).map(({ at, symbol, tone, title, text, timeless }) =>
    h("li", emblem(symbol, tone), h("span.strong", title), !timeless && when(at), text && h("p", text))));
}

export function timeline(event) {
  const { receipts = [], attempts = [], actions = [], conflicts = [], deliveries } = event;
  // An attempt and the end of its delivery are timed by different clocks, and the end must not come first.
  const death = (at, destination, redelivered) => {
    const until = redelivered ? Date.parse(redelivered) : Infinity;
    const last = attempts.findLast((made) => made.destination === destination && Date.parse(made.at) < until);
    return { at: Date.parse(last?.at) > Date.parse(at) ? last.at : at, symbol: "blocked", tone: "bad", title: t("Became a dead letter"), text: destinationName(destination) };
  };
  return moments([
    ...(event.pruned ? [arrival(event, { at: event.received, source: event.source }, 1)]
      : withGap(receipts, event.repeats + 1, (receipt, ordinal) => arrival(event, receipt, ordinal))),
    ...deliveries.flatMap(({ destination, attempt_count }) => withGap(attempts.filter((made) => made.destination === destination), attempt_count, attempt)),
    ...actions.flatMap((action) => [...(action.was === "dead" ? [death(action.since, action.destination, action.at)] : []), acted(action)]),
    ...conflicts.flatMap((conflict) => [contradiction(conflict), ...(conflict.actions ?? []).filter((action) => !action.destination).map(acted)]),
    ...deliveries.flatMap((delivery) => (delivery.state === "dead" ? death(delivery.settled, delivery.destination) : standing(event, delivery))),
    ...(event.state === "conflict" ? [{ symbol: "fork", tone: "warn", title: t("Held for an operator’s decision") }] : []),
  ]);
}

/** The server keeps the first of a kind and the latest few. This numbers them, and marks what is missing between. */
function withGap(kept, total, describe) {
  const missing = total - kept.length;
  const all = kept.map((item, i) => describe(item, i === 0 ? 1 : i + 1 + missing));
  if (missing > 0 && kept.length > 1) {
    all.splice(1, 0, { at: kept[1].at, timeless: true, symbol: "clock", tone: "neutral", title: t("{0} more not shown", missing) });
  }
  return all;
}

const ORIGINS = { query: t("Found by asking the provider"), statement: t("Found in a statement") };

function arrival({ origin }, { at, source, remote }, ordinal) {
  const text = dotted(source && t("Through {0}", theirs(source)), remote && t("From {0}", theirs(remote)));
  return ordinal === 1
    ? { at, text, symbol: "download", tone: "info", title: ORIGINS[origin] ?? t("Received and stored") }
    : { at, text, symbol: "repeat", tone: "neutral", title: t("Received again, and recognised") };
}

export const destinationName = (name) => (name === "default" ? t("Default destination") : theirs(name));

function attempt({ at, destination, status, error, duration_ms }, ordinal) {
  const text = dotted(destinationName(destination), t("{0} ms", duration_ms), error ? theirs(error) : status && `HTTP ${status}`);
  return error
    ? { at, text, symbol: "cross", tone: "bad", title: t("Attempt {0} failed", ordinal) }
    : { at, text, symbol: "check", tone: "good", title: t("Delivered on attempt {0}", ordinal) };
}

function acted({ at, kind, by, destination, was }) {
  const who = by ? theirs(by) : t("a program");
  const titles = {
    redeliver: was === "pending" ? t("{0} asked for an attempt", who) : t("Redelivered by {0}", who),
    dismiss: destination ? t("Dismissed by {0}", who) : t("Conflict dismissed by {0}", who),
    deliver: t("Conflict let through by {0}", who),
  };
  return { at, symbol: "person", tone: "info", title: titles[kind] ?? kind, text: destination && destinationName(destination) };
}

const contradiction = ({ id, received, amount_text }) => ({
  at: received, symbol: "fork", tone: "warn", title: t("Another notice contradicted it"),
  text: dotted(money(amount_text), h("a", { href: href(record("events", id)) }, t("Open the conflict"))),
});

function standing(event, delivery) {
  const { destination, state, settled } = delivery;
  if (state === "pending") return [{ symbol: "clock", tone: "info", title: t("Waiting for delivery"), text: dotted(destinationName(destination), waitingFor(delivery)) }];
  if (state === "delivered" && event.pruned) return [{ at: settled, symbol: "check", tone: "good", title: t("Delivered"), text: destinationName(destination) }];
  return [];
}

export function waitingFor({ waiting_for, behind, next_attempt }) {
  switch (waiting_for) {
    case "earlier-event":
      return h("a", { href: href(record("events", behind)) }, t("Waits for an earlier event of this order"));
    case "destination-down":
      return t("Waits for the destination to answer");
    case "no-destination":
      return t("This node has no such destination. Set its url under [delivery], then reload.");
    default:
      return next_attempt && t("Due at {0}", dateAndClock(next_attempt));
  }
}
