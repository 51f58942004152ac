import { isAdmin, mayOperate, post } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { bytes } from "../lib/format.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { status } from "../lib/status.js";
import { confirmAction, downloadButton, toast } from "../ui/dialog.js";
import { icon } from "../ui/icon.js";
import { card, facts, heading, notice } from "../ui/layout.js";
import { pagedList } from "../ui/list.js";
import { live } from "../ui/live.js";
import { exactly, none, theirs, when } from "../ui/values.js";

const DAY = 86400_000;

/** notice is how long before its end a certificate needs attention, as on the overview. */
function expiry(time, notice) {
  const left = Date.parse(time) - Date.now();
  return h("span.expiry", when(time), left <= 0 ? h("span.badge.bad", t("Expired")) : left <= notice && h("span.badge.warn", t("Expires soon")));
}

const SOURCE_COLUMNS = [
  { title: t("Source"), kind: "strong", cell: (source) => h("a", { href: href("events", { source: source.name }) }, theirs(source.name)) },
  { title: t("Provider"), kind: "end", cell: (source) => theirs(source.provider) },
  { title: t("Path"), kind: "wide wrap muted", cell: (source) => h("code", `/callbacks/${source.name}`) },
  { title: t("Certificate expires"), kind: "numeric wide labelled muted", cell: (source) => (source.certificate_expires ? expiry(source.certificate_expires, 30 * DAY) : none()) },
];

// Each is [title, text, file, query, seconds that it takes].
const PROFILES = [
  ["CPU", t("Where the time goes, over 30 seconds."), "cpu.pprof", "profile?seconds=30", 30],
  [t("Heap"), t("What holds memory."), "heap.pprof", "heap"],
  [t("Goroutines"), t("Every stack, grouped. A count that only grows is a leak."), "goroutines.txt", "goroutine?debug=1"],
  [t("Locks"), t("Who makes others wait, over 30 seconds."), "mutex.pprof", "mutex?seconds=30", 30],
  [t("Execution trace"), t("Five seconds of scheduling, for go tool trace."), "trace.out", "trace?seconds=5", 5],
];

export function serverPage({ query, signal }) {
  return [
    heading({
      title: t("Server"), summary: t("The node that answered, and how it is set up."),
      actions: [
        mayOperate() && h("button.button", { onclick: testAlerts }, t("Send a test alert")),
        isAdmin() && h("button.button", { onclick: reload }, icon("repeat"), t("Reload the configuration")),
      ],
    }),
    h("div", { class: isAdmin() && "columns halves" },
      live(signal, status, ({ node }) => [
        node.reload_error && notice("bad", t("The latest reload failed, and changed nothing"), theirs(node.reload_error)),
        card(t("This node"), nodeFacts(node)),
      ]),
      isAdmin() && card(t("Profiles"), PROFILES.map(profile))),
    h("div.toolbar.section-head", h("h2", t("Sources")), sourceSearch(query.q)),
    pagedList({
      path: "sources", section: "server", query, signal, layout: { columns: SOURCE_COLUMNS },
      whenEmpty: () => (query.q ? { symbol: "search", title: t("Nothing matches") } : {
        symbol: "event", title: t("No sources"), text: t("To receive a provider’s callbacks, add a [sources.NAME] section to the configuration."),
      }),
    }),
  ];
}

function sourceSearch(q) {
  const input = h("input", { "name": "name", "value": q, "placeholder": t("Part of a name"), "aria-label": t("Part of a name") });
  function onsubmit(event) {
    event.preventDefault();
    location.hash = href("server", { q: input.value.trim() });
  }
  return h("form.inline", { onsubmit }, input, h("button.button", t("Search")));
}

const nodeFacts = (node) => facts([
  [t("Version"), theirs(node.version)],
  [t("Up since"), exactly(node.started)],
  [t("Role"), node.admin_only ? t("Console only") : t("Serving")],
  [t("Store"), node.store === "embedded" ? t("Embedded") : theirs(node.store)],
  [t("Gateway"), node.gateway ? t("On") : t("Off")],
  [t("Uploads"), node.takes_uploads ? t("On") : t("Off")],
  [t("Free disk"), node.free_disk !== undefined && bytes(node.free_disk)],
  ...(node.certificates ?? []).map(({ setting, expires }) => [setting === "tls" ? t("Public TLS until") : t("Admin TLS until"), expiry(expires, 14 * DAY)]),
  [t("Metrics"), h("a", { href: "metrics" }, theirs("/metrics"))],
]);

const profile = ([title, text, name, path, seconds]) => h("div.lead",
  h("div", h("h3", title), h("p", text)),
  downloadButton({ label: t("Download"), busy: seconds && t("Recording {0} s…", seconds), path: `../../debug/pprof/${path}`, name }));

function reload() {
  confirmAction({
    title: t("Reload the configuration?"), button: t("Reload"),
    text: t("Only the node that answers reads its files again. If anything in them is wrong, nothing changes."),
    async act() {
      const { sources, needs_restart } = await post("reload");
      if (needs_restart?.length > 0) toast(t("These need a restart: {0}", needs_restart.join(", ")), "bad");
      return t("Reloaded, with {0} source|Reloaded, with {0} sources", sources);
    },
  });
}

function testAlerts() {
  confirmAction({
    title: t("Send a test alert"), button: t("Send"),
    text: t("Everyone in the chats of [[alerts]] will see a message that is marked as a test."),
    async act() {
      const { items } = await post("alerts/test");
      const failed = items.filter(({ error }) => error);
      if (failed.length > 0) throw new Error(failed.map(({ number, format, error }) => t("Alert {0} ({1}) failed: {2}", number, format, error)).join("; "));
      return t("The test alert was accepted");
    },
  });
}
