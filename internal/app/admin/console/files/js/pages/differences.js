import { get, mayOperate, post, record, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { money } from "../lib/format.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { zone } from "../lib/time.js";
import { confirmAction, downloadButton, field } from "../ui/dialog.js";
import { facts, heading, tabs } from "../ui/layout.js";
import { pagedList } from "../ui/list.js";
import { live } from "../ui/live.js";
import { badge, clipped, copyable, dotted, exactly, none, theirs, typeName, when } from "../ui/values.js";

const STATES = {
  open: ["warn", t("Needs a person")], confirming: ["info", t("Being confirmed")], pending: ["info", t("Awaiting another day")],
  resolved: ["good", t("Resolved")], explained: ["neutral", t("Explained")],
};

export const KINDS = { "missing-here": t("Only in the statement"), "missing-there": t("Not in the statement"), "amount-differs": t("Amounts differ") };

const layout = {
  link: (difference) => href(record("differences", difference.id)),
  columns: [
    { title: t("Order"), cell: (difference) => clipped(difference.order || difference.transaction) },
    { title: t("State"), kind: "end", cell: (difference) => badge(difference.state, STATES) },
    { title: t("Kind"), kind: "wide unbroken", cell: (difference) => KINDS[difference.kind] },
    { title: t("In the statement"), kind: "numeric wide labelled", cell: (difference) => money(difference.statement_amount_text) ?? none() },
    { title: t("In the event"), kind: "numeric wide labelled", cell: (difference) => money(difference.event_amount_text) ?? none() },
    { title: t("Happened"), kind: "numeric secondary muted", cell: (difference) => when(difference.time) },
  ],
};

export const exportButton = ({ cursor, ...selection }) =>
  downloadButton({ label: t("Export CSV"), path: withQuery("differences/export", { zone, ...selection }), name: "differences.csv" });

/** The tabs, any form, and the list of differences: of one statement, or of all. With no state, all's are the open ones. */
export function differenceList({ section, query, statement, form, signal }) {
  const { cursor, state = statement ? "" : "open", ...filters } = query;
  const views = [...(statement ? [["", t("All")]] : []), ...Object.entries(STATES).map(([value, [, label]]) => [value, label])];
  return [
    tabs(t("State"), views.map(([value, label]) => [label, href(section, { state: value, ...filters }), value === state])),
    form,
    pagedList({
      path: "differences", section, query, extra: { statement }, signal, layout,
      whenEmpty: () => ({ symbol: "check", title: state ? t("None is in this state") : t("No differences") }),
      count: (counts) => !statement && state === "open" && Object.keys(filters).length === 0 && counts.open_differences,
      bulk: state === "open" && mayOperate() && { button: t("Explain selected"), identify: ({ id }) => id, act: explainEach },
    }),
  ];
}

export function differencePage({ id, signal }) {
  return live(signal, () => get(record("differences", id), {}, signal), (difference) => [
    heading({
      title: t("A difference from a statement"), back: [t("Differences"), href("differences")],
      actions: difference.order && h("a.button", { href: href("order", { number: difference.order }) }, t("The whole order")),
    }),
    differenceCard(difference),
  ]);
}

export function differenceCard(difference) {
  const { id, state, statement, line, event, explanation } = difference;
  return h("section.card", { "data-key": id },
    h("header", h("div.row", h("h2", KINDS[difference.kind]), badge(state, STATES))),
    facts([
      [t("Statement"), h("a", { href: href(record("statements", statement)) }, line ? t("Line {0}", line) : t("View"))],
      [t("Type"), typeName(difference.type)],
      [t("Order"), copyable(difference.order)],
      [t("Transaction"), copyable(difference.transaction)],
      [t("Refund"), copyable(difference.refund)],
      [t("Amount in the statement"), money(difference.statement_amount_text)],
      [t("Amount in the event"), money(difference.event_amount_text)],
      [t("Event"), event && h("a", { href: href(record("events", event)) }, t("View"))],
      [t("Happened"), exactly(difference.time)],
      [t("Note"), difference.note],
      [t("Last error"), theirs(difference.last_error)],
      [t("Explanation"), explanation && [theirs(explanation.note), h("p.muted", dotted(theirs(explanation.by), when(explanation.at)))]],
    ]),
    mayOperate() && state === "open" && h("footer.pager.actions", h("button.button", { onclick: () => explainEach([difference]) }, t("Explain"))));
}

/** Asks for a note, and has apply(note) record it and return how many differences that was. */
export function explain(count, apply) {
  confirmAction({
    title: t("Explain {0} difference|Explain {0} differences", count), button: t("Explain"),
    text: t("Your note is kept with your token’s name. Nothing is delivered, and no more attention is asked for."),
    content: field(t("What you found, or did"), h("input", { name: "note", required: true, maxlength: 1000 })),
    act: async ({ note }) => t("{0} difference explained|{0} differences explained", await apply(note)),
  });
}

const explainEach = (differences) => explain(differences.length, async (note) => {
  for (const { id } of differences) await post(`${record("differences", id)}/explain`, { note });
  return differences.length;
});
