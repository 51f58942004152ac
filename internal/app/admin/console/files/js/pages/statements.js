import { mayOperate, post, record, send, withQuery } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bounded, money, number } from "../lib/format.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { confirmAction, field } from "../ui/dialog.js";
import { dateInput, filterForm, isFiltered, noMatch, sourceField, textInput } from "../ui/filters.js";
import { icon } from "../ui/icon.js";
import { heading } from "../ui/layout.js";
import { pagedList } from "../ui/list.js";
import { clipped, none, theirs, when } from "../ui/values.js";
import { differenceList, exportButton } from "./differences.js";

export const daysOf = ({ date, last_date }) => [date ?? "–", last_date].filter(Boolean).join(" – ");

export function verdict({ open, missing_here, missing_there, amount_differs, pending }) {
  if (open.value > 0) return h("span.badge.warn", t("{0} to look at", bounded(open)));
  if (missing_here + missing_there + amount_differs + pending > 0) return h("span.badge.neutral", t("None needs a person"));
  return h("span.badge.good", t("No differences"));
}

const sumsOf = (report, name) => (report.totals.length > 0 ? report.totals.map((total) => h("span.line", money(total[name]))) : none());

const reportLayout = {
  link: (report) => href(record("statements", report.id)),
  columns: [
    { title: t("Statement date"), kind: "unbroken", cell: daysOf },
    { title: t("Result"), kind: "end", cell: verdict },
    { title: t("Source"), kind: "wide", cell: (report) => clipped(report.source) },
    { title: t("Rows"), kind: "numeric secondary muted", cell: (report) => number(report.rows) },
    { title: t("Payments"), kind: "numeric wide labelled", cell: (report) => sumsOf(report, "paid_text") },
    { title: t("Refunds"), kind: "numeric wide labelled", cell: (report) => sumsOf(report, "refunded_text") },
    { title: t("Checked"), kind: "numeric secondary muted", cell: (report) => when(report.checked) },
  ],
};

const awaitedLayout = {
  key: ({ id }) => id,
  columns: [
    { title: t("Statement date"), kind: "unbroken strong", cell: daysOf },
    { title: t("State"), kind: "end", cell: ({ late }) => (late ? h("span.badge.warn", t("Late")) : h("span.badge.info", t("Not fetched yet"))) },
    { title: t("Source"), kind: "wide", cell: ({ source }) => clipped(source) },
    { title: t("Last error"), kind: "wrap wide muted", cell: ({ last_error }) => theirs(last_error) ?? none() },
    { title: t("Next attempt"), kind: "numeric wide labelled muted", cell: ({ next_attempt }) => when(next_attempt) ?? none() },
    { title: t("Action"), kind: "numeric wide", cell: (awaited) => mayOperate() && h("button.button", { onclick: () => giveUp(awaited) }, t("Give up")) },
  ],
};

/** The three lists about statements share a heading. */
const top = (current, actions) => [
  heading({ title: t("Statements"), summary: t("Providers’ daily statements, checked against the events. Their dates are in China’s time."), actions }),
  h("nav.subpages", { "aria-label": t("Statements") }, [["statements", t("Checks")], ["differences", t("Differences")], ["awaited", t("To be fetched")]]
    .map(([section, label]) => h("a", { "href": href(section), "aria-current": section === current && "page" }, label))),
];

const noneYet = {
  symbol: "ledger", title: t("No statement has been checked"),
  text: t("A WeChat Pay or Alipay source that has private_key_file fetches its statement each day. An operator can also check a file."),
};

export const statementsPage = ({ query, signal }) => [
  top("statements", mayOperate() && [
    h("button.button", { onclick: () => fetchDay(signal) }, icon("download"), t("Fetch a day")),
    h("button.button", { onclick: () => checkFile(signal) }, icon("upload"), t("Check a file")),
  ]),
  filterForm({
    section: "statements", query,
    fields: [sourceField(query.source, signal), field(t("First day"), dateInput("from", query.from)), field(t("Last day"), dateInput("until", query.until))],
  }),
  pagedList({ path: "statements", query, signal, layout: reportLayout, whenEmpty: () => (isFiltered(query) ? noMatch : noneYet) }),
];

export const differencesPage = ({ query, signal }) => [
  top("differences", exportButton(query)),
  differenceList({
    section: "differences", query, signal,
    form: filterForm({ section: "differences", query, fields: [sourceField(query.source, signal), field(t("Order"), textInput("order", query.order))] }),
  }),
];

export const awaitedPage = ({ query, signal }) => [
  top("awaited"),
  pagedList({
    path: "statements/awaited", section: "awaited", query, signal, layout: awaitedLayout,
    whenEmpty: () => ({ symbol: "check", title: t("No statement is waiting to be fetched") }),
  }),
];

function requiredSource(signal) {
  const label = sourceField("", signal);
  label.querySelector("input").required = true;
  return label;
}

function open(report) {
  location.hash = href(record("statements", report.id));
  return t("{0} row checked|{0} rows checked", report.rows);
}

function checkFile(signal) {
  confirmAction({
    title: t("Check a file"), button: t("Check"),
    text: t("Choose a statement as the provider gave it. A payment that has no event is delivered only if the provider confirms it."),
    content: [requiredSource(signal), field(t("File"), h("input", { type: "file", name: "file", required: true }))],
    act: ({ source, file }) => send("POST", withQuery("statements", { source: source.trim(), limit: "0" }), { body: file, read: (response) => response.json() }).then(open),
  });
}

function fetchDay(signal) {
  confirmAction({
    title: t("Fetch a day"), button: t("Check"),
    text: t("The statement is downloaded from the provider and checked. Doing so again is harmless."),
    content: [requiredSource(signal), field(t("Statement date"), h("input", { type: "date", name: "date", required: true }))],
    act: ({ source, date }) => post("statements/fetch?limit=0", { source: source.trim(), date }, 0).then(open),
  });
}

function giveUp({ id, source, date }) {
  confirmAction({
    title: t("Give up the statement of {0} for {1}?", source, date), button: t("Give up"), danger: true,
    text: t("That day stays unchecked, unless you fetch it or check its file yourself."),
    act: () => post(`${record("statements/awaited", id)}/cancel`).then(() => t("Cancelled")),
  });
}
