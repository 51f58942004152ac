import { get } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { card, empty, heading, notice, unreadableNotice } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { table } from "../ui/table.js";
import { eventLayout } from "./events.js";
import { keyLayout } from "./keys.js";
import { uploadLayout } from "./uploads.js";

export function searchPage({ query: { q, scope }, signal }) {
  async function load() {
    const found = await get("search", { q, scope }, signal);
    if (found.number && !scope && found.keys.length + found.uploads.length === 0) location.replace(href("order", { number: found.number }));
    return found;
  }
  const text = h("bdi.strong", q);
  return [
    heading({
      title: t("Search"), actions: scopeForm(q, scope),
      summary: scope ? t("Exact matches for {0}, and keys only in the scope {1}", text, h("bdi.strong", scope)) : t("Exact matches for {0}", text),
    }),
    live(signal, load, (found) => {
      const results = [
        found.number && h("a.card.lead", { href: href("order", { number: found.number }) }, t("See the whole story of this order")),
        found.events.length > 0 && card(t("Events"), table(eventLayout, found.events)),
        found.keys.length > 0 && card(t("Keys"), table(keyLayout, found.keys)),
        found.uploads.length > 0 && card(t("Uploads"), table(uploadLayout, found.uploads)),
      ];
      return [
        unreadableNotice(found.unreadable),
        found.keys.length > 1 && notice("warn", t("{0} callers have used this key", found.keys.length), t("Each has a key of their own. Check the scope before you decide one.")),
        found.more_keys && notice("info", t("Only the latest keys were compared"), t("Give a scope to find any key.")),
        results.some(Boolean) ? results : nothingFound(),
      ];
    }),
  ];
}

function scopeForm(q, scope) {
  const input = h("input", { "name": "scope", "value": scope, "placeholder": t("Such as a user id"), "aria-label": t("Scope") });
  function onsubmit(event) {
    event.preventDefault();
    location.hash = href("search", { q, scope: input.value.trim() });
  }
  return h("form.inline", { onsubmit }, input, h("button.button", t("Search in scope")));
}

const nothingFound = () => h("div.card", empty({
  symbol: "search", title: t("Nothing matches"),
  text: t("If this is an order, no accepted callback names it. If it is an idempotency key and each user has their own keys, give its scope."),
  next: h("a.button", { href: href("refusals") }, t("See what was refused")),
}));
