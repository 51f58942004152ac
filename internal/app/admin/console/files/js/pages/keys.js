import { mayOperate, post, record } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { fullTime } from "../lib/time.js";
import { confirmAction, toast } from "../ui/dialog.js";
import { command, heading, notice, tabs } from "../ui/layout.js";
import { pagedList, stateTabs, viewOf } from "../ui/list.js";
import { badge, clipped, dotted, theirs, when } from "../ui/values.js";

export const requestOf = (key) => (key.method ? theirs(`${key.method} ${key.path ?? ""}`) : key.key && t("Go function"));

const reply = ({ status, not_kept }) => (not_kept ? t("Answered {0}, not kept", status) : t("Replays {0}", status));

export const keyLayout = {
  link: (key) => href(record("keys", key.id)),
  columns: [
    { title: t("Key"), cell: (key) => (key.key ? clipped(key.key) : h("code", clipped(key.id))) },
    { title: t("State"), kind: "end", cell: (key) => badge(key.state) },
    { title: t("Scope"), kind: "wide labelled", cell: (key) => clipped(key.scope) },
    { title: t("Request or reply"), kind: "wide", cell: (key) => h("span.clip", key.outcome ? reply(key.outcome) : requestOf(key)) },
    { title: t("Time"), kind: "numeric wide muted", cell: (key) => (key.expires ? t("Expires {0}", when(key.expires)) : key.started && t("Started {0}", when(key.started))) },
  ],
};

function noKeys(overview) {
  const blank = { symbol: "key", title: t("No keys yet") };
  if (!overview || overview.node.admin_only) return blank;
  if (overview.node.gateway) return { ...blank, text: t("The gateway is on, and holds no key. Clients must send an Idempotency-Key header.") };
  return {
    ...blank, next: command("onceward serve --upstream http://127.0.0.1:3000"),
    text: t("Put the gateway in front of your service. A request with an Idempotency-Key header then runs once, and its repeats get the same reply."),
  };
}

// Each view is [state, label, what it says when empty, its count on the overview].
const VIEWS = [
  ["", t("All"), noKeys],
  ["unknown", t("In doubt"), () => ({
    symbol: "check", tone: "good", title: t("No key is in doubt"),
    text: t("If a request is cut off after it may have taken effect, its key waits here to be resolved or released."),
  }), "unknown_keys"],
  ["running", t("Running"), () => ({ symbol: "key", title: t("Nothing is running"), text: t("Keys are here while their first request is in progress.") }), "running_keys"],
  ["done", t("Done"), () => ({ symbol: "key", title: t("No finished keys"), text: t("A key’s reply is kept here, and replayed, until its retention ends.") })],
];

export function keysPage({ query, signal }) {
  const [state, , whenEmpty, countName] = viewOf(VIEWS, query.state);
  return [
    heading({ title: t("Keys"), summary: t("Requests that came with an idempotency key. A finished key is listed by its id, but a search for its text still finds it.") }),
    tabs(t("State"), stateTabs("keys", VIEWS, query)),
    pagedList({
      path: "keys", query, signal, layout: keyLayout, whenEmpty, count: (counts) => counts[countName],
      // A later attempt at a ticked key is not ticked.
      bulk: state === "unknown" && mayOperate() && { button: t("Release selected"), identify: (key) => key.id + key.attempt, act: release },
    }),
  ];
}

/** Says in a dialog exactly whose keys it is about. */
export const whose = (keys) => h("ul.subjects", keys.map((key) =>
  h("li", h("bdi.strong", key.key ?? key.id), h("p", dotted(key.scope && t("Scope: {0}", theirs(key.scope)), requestOf(key))))));

export function release(keys, then) {
  const settles = Math.max(...keys.map((key) => Date.parse(key.settles) || 0));
  const left = [...keys];
  confirmAction({
    title: t("Release {0} key?|Release {0} keys?", keys.length), button: t("Release"), danger: true,
    text: t("The next repeat will run the effect. If it did happen the first time, it will then have happened twice."),
    content: [
      whose(keys),
      settles > Date.now() && notice("warn", t("The first attempt may still be on its way"), t("Finding no trace of it proves nothing until {0}.", fullTime(settles))),
      h("label.check", h("input", { type: "checkbox", required: true }), t("I have checked that the effect did not happen.")),
    ],
    async act() {
      let passed = 0;
      for (; left.length > 0; left.shift()) {
        await post(`${record("keys", left[0].id)}/release`, { attempt: left[0].attempt }).catch((error) => {
          if (keys.length === 1 || ![404, 409].includes(error.status)) throw error;
          passed++;
        });
      }
      if (passed > 0) toast(t("{0} key had changed, and was left alone|{0} keys had changed, and were left alone", passed), "bad");
      then?.();
      return t("{0} key released|{0} keys released", keys.length - passed);
    },
  });
}
