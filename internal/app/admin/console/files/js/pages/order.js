import { get, record } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { money } from "../lib/format.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { card, emblem, empty, facts, heading, notice, unreadableNotice } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { sums } from "../ui/sums.js";
import { timeline } from "../ui/timeline.js";
import { badge, copyable, theirs, typeName } from "../ui/values.js";
import { differenceCard } from "./differences.js";
import { expectedCard } from "./expected.js";
import { daysOf } from "./statements.js";

export function orderPage({ query: { number }, signal }) {
  return live(signal, () => get("story", { number }, signal), ({ orders, more, unreadable }) => [
    unreadableNotice(unreadable),
    orders.length > 1 && notice("info", t("{0} orders have this number", orders.length), t("Check the merchant before you answer.")),
    more && notice("warn", t("This order has too many events to show them all"), t("The sums may be short.")),
    orders.length > 0 ? orders.map(story) : !unreadable && h("div.card", empty({ symbol: "search", title: t("No order has this number") })),
  ]);
}

const story = (order) => h("article.stack", { "data-key": `${order.merchant ?? order.source} ${order.order}` },
  heading({ title: t("Order {0}", order.order ?? order.transaction ?? ""), summary: t("All that is known of it.") }),
  h("div.columns.story",
    h("div.stack",
      card(t("Details"), facts([
        [t("Order"), copyable(order.order)],
        [t("Transaction"), copyable(order.transaction)],
        [t("Merchant"), theirs(order.merchant)],
        [t("Source"), theirs(order.source)],
      ])),
      order.sums.length > 0 && card(t("Money"), sums(order))),
    h("div.stack",
      order.expected?.map(expectedCard),
      order.events.length > 0 ? order.events.map(eventCard) : notice("neutral", t("No event yet"), t("Nothing has been delivered to the application for this order.")),
      order.differences?.map(differenceCard),
      order.statements?.map(statementCard))));

const statementCard = (report) => h("section.card.lead", { "data-key": report.id },
  emblem("ledger", "good"),
  h("div", h("h2", h("a", { href: href(record("statements", report.id)) }, t("Statement of {0}", daysOf(report)))), h("p", t("No difference was found in this order."))));

const eventCard = (event) => h("section.card", { "data-key": event.id },
  h("header",
    h("div.row", h("h2", h("a", { href: href(record("events", event.id)) }, typeName(event.type))), badge(event.state),
      (event.conflicts_with || event.held) && event.state !== "conflict" && h("span.muted", t("A conflict"))),
    h("span.strong.numeric", money(event.amount_text))),
  event.refund && facts([[t("Refund"), copyable(event.refund)]]),
  timeline(event));
