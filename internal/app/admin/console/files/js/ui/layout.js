// The pieces that pages are laid out with.

import { h } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { icon } from "./icon.js";
import { copyable } from "./values.js";

/** The top of a page. back is [label, address] of the list that it belongs to. */
export function heading({ title, badge, summary, back, actions }) {
  document.title = `${title.textContent ?? title} · Onceward`;
  return h("header.heading",
    h("div",
      back && h("a.back", { href: back[1] }, icon("back"), back[0]),
      h("div.row", h("h1", title), badge),
      summary && h("p", summary)),
    actions && h("div.row", actions));
}

export const card = (title, content, action) => h("section.card", { "data-key": title }, h("header", h("h2", title), action), content);

export const emblem = (name, tone) => h(`span.emblem.${tone}`, icon(name));

export const notice = (tone, title, text) => h(`div.notice.${tone}`, icon("alert"), h("div", h("span.strong", title), text && h("p", text)));

/** Says that so many events are missing from what the page shows, if any are. */
export const unreadableNotice = (count) => count > 0 && notice("bad", t("{0} event cannot be read|{0} events cannot be read", count),
  t("Lists, sums and exports may be incomplete. The server’s log has the ids and the cause."));

export const command = (text) => h("div.command", copyable(text));

/** Says why there is nothing to show, and what to do next. */
export const empty = ({ symbol, tone = "neutral", title, text, next }) =>
  h("div.empty", emblem(symbol, tone), h("h2", title), text && h("p", text), next);

/** Lists [label, value] pairs, leaving out those with no value. */
export const facts = (pairs) =>
  h("dl.facts", pairs.filter(([, value]) => value).map(([label, value]) => h("div", { "data-key": label.textContent ?? label }, h("dt", label), h("dd", value))));

/** Links between views of one page, from [label, address, isCurrent]. */
export const tabs = (name, views) =>
  h("nav.tabs", { "aria-label": name }, views.map(([label, href, current]) => h("a", { href, "aria-current": current && "page" }, label)));
