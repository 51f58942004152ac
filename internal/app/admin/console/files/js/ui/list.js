// Lists that are read a page at a time.

import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bounded } from "../lib/format.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { dateAndClock } from "../lib/time.js";
import { empty, unreadableNotice } from "./layout.js";
import { live } from "./live.js";
import { table } from "./table.js";

const PAGE = 50;
// A page that takes more calls than this is not refreshed by itself.
const CHEAP_CALLS = 5;

// A cursor leads only forward, so this remembers how each page was reached.
const trail = {
  get: (address) => JSON.parse(sessionStorage.getItem(address)),
  set: (address, previous, start) => sessionStorage.setItem(address, JSON.stringify({ previous, start })),
};

/**
 * A live page of the API list at path. The page's own query holds the filters and the
 * cursor, and extra any other parameters. Rows are drawn by layout, or else by draw(items).
 * whenEmpty and count, which gives the list's length if it can, are given the overview.
 * bulk is { button, identify(item), act(items) }, for an action on the rows that are ticked.
 */
export function pagedList({ path, section = path, query, extra, signal, layout, draw, whenEmpty, count, bulk }) {
  const pageAt = (cursor) => href(section, { ...query, cursor });
  const { previous, start } = query.cursor ? trail.get(pageAt(query.cursor)) ?? {} : { start: 0 };
  const chosen = new Set();

  async function load(show) {
    const [page, overview] = await Promise.all([readPage(path, { ...query, ...extra }, signal, show), status().catch(() => undefined)]);
    if (page.next) trail.set(pageAt(page.next), pageAt(query.cursor), start + page.items.length);
    return { ...page, overview };
  }

  function pager({ items, next, total, overview, searching }) {
    const known = Number.isFinite(start) && items.length > 0;
    const end = start + items.length;
    const length = !next && !searching ? { value: end } : total ? { value: total } : overview && count?.(overview.counts);
    return h("footer.pager",
      h("span", !known ? t("{0} row|{0} rows", items.length)
        : length ? t("{0}–{1} of {2}", start + 1, end, bounded(length)) : t("{0}–{1}, and more", start + 1, end)),
      h("div.row",
        query.cursor && previous !== pageAt("") && h("a.button", { href: pageAt("") }, t("First page")),
        previous && h("a.button", { href: previous }, t("Previous page")),
        next && h("a.button", { href: pageAt(next), "data-key": "next" }, t("Next page"))));
  }

  function rows(items) {
    if (!bulk) return table(layout, items);
    const choice = {
      has: (item) => chosen.has(bulk.identify(item)),
      set(some, ticked) {
        for (const item of some) chosen[ticked ? "add" : "delete"](bulk.identify(item));
        region.redraw();
      },
    };
    const picked = items.filter(choice.has);
    return [
      h("header", h("span.muted", t("{0} selected", picked.length)),
        h("button.button", { disabled: picked.length === 0, onclick: () => bulk.act(picked) }, bulk.button)),
      table(layout, items, choice),
    ];
  }

  function content(page) {
    const { items, searching, reached, overview } = page;
    const progress = searching && h("div.searching", { role: "status" }, reached
      ? t("This filter has no index, so events are read one by one. Searched back to {0}, and going on…", dateAndClock(reached))
      : t("Still looking…"));
    if (items.length === 0 && searching) return progress;
    if (items.length === 0 && page.unreadable > 0) return query.cursor && h("div.card", pager(page));
    if (items.length === 0 && !query.cursor) return h("div.card", empty(whenEmpty(overview)));
    if (items.length === 0) return h("div.card", empty({ symbol: "check", title: t("Nothing is left on this page") }), pager(page));
    return [progress, draw ? [draw(items), (page.next || query.cursor) && h("div.card", pager(page))] : h("div.card", rows(items), pager(page))];
  }

  const region = live(signal, load, (page) => [unreadableNotice(page.unreadable), content(page)]);
  return region;
}

/**
 * The server bounds the work in each call, so it may take many to fill a page. This
 * then looks on for one item more, so that it never offers a next page that is empty.
 */
async function readPage(path, query, signal, show) {
  const items = [];
  let cursor = query.cursor;
  let next;
  let unreadable = 0;
  for (let calls = 1; ; calls++) {
    const full = items.length === PAGE;
    const page = await get(path, { ...query, cursor, limit: full ? 10 : PAGE - items.length }, signal);
    if (!full) items.push(...page.items);
    const hasNext = full ? page.items.length > 0 : items.length === PAGE && page.next && page.total;
    if (!full) next = page.next;
    // What the look ahead passes over is counted on the next page, if there is one.
    if (!full || !hasNext) unreadable += page.unreadable ?? 0;
    if (hasNext || !page.next) return { items, unreadable, next: hasNext && next, total: page.total, costly: calls > CHEAP_CALLS };
    cursor = page.next;
    if (calls >= CHEAP_CALLS) show({ items: [...items], searching: true, reached: page.reached });
  }
}

/** The tabs' entry for a state, from a list of [state, label, what it says when empty]. */
export const viewOf = (views, state = "") => views.find(([value]) => value === state) ?? views[0];

export const stateTabs = (section, views, { cursor, state = "", ...filters }) =>
  views.map(([value, label]) => [label, href(section, { state: value, ...filters }), value === state]);
