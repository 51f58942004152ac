import { get, mayOperate, post, record } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { href } from "../lib/route.js";
import { confirmAction } from "../ui/dialog.js";
import { card, facts, heading, notice } from "../ui/layout.js";
import { live } from "../ui/live.js";
import { badge, copyable, exactly, theirs } from "../ui/values.js";
import { isUnfinished, uploadProgress } from "./uploads.js";

export function uploadPage({ id, signal }) {
  return live(signal, () => get(record("uploads", id), {}, signal), (upload) => [
    heading({
      title: theirs(upload.name) ?? t("Unnamed file"), badge: badge(upload.state), back: [t("Uploads"), href("uploads")],
      actions: mayOperate() && isUnfinished(upload) && h("button.button", { onclick: () => cancel(upload) }, t("Cancel upload")),
    }),
    upload.cause && notice(upload.state === "failed" ? "bad" : "neutral", t("The file was not kept"), theirs(upload.cause)),
    h("div.columns.uneven",
      card(t("Details"), facts([
        [t("Progress"), isUnfinished(upload) && uploadProgress(upload)],
        [t("Upload id"), copyable(upload.id)],
        [t("Tenant"), upload.tenant && h("a", { href: href("uploads", { tenant: upload.tenant }) }, theirs(upload.tenant))],
        [t("Kind"), upload.partial && t("A part of a larger file")],
        [t("Size"), upload.size !== undefined && t("{0} byte|{0} bytes", upload.size)],
        ["SHA-256", copyable(upload.sha256)],
        [t("Event"), upload.event && h("a", { href: href(record("events", upload.event)) }, theirs("upload.completed"))],
        [t("Created"), exactly(upload.created)],
        [t("Last change"), exactly(upload.updated)],
        [t("Expires"), exactly(upload.expires)],
      ])),
      upload.metadata && card(t("Metadata"), facts(Object.entries(upload.metadata).map(([name, value]) => [theirs(name), theirs(value) ?? "–"])))),
  ]);
}

function cancel(upload) {
  confirmAction({
    title: t("Cancel this upload?"), button: t("Cancel upload"), danger: true,
    text: t("The bytes received so far are deleted, and the client will have to start again."),
    act: () => post(`${record("uploads", upload.id)}/cancel`).then(() => t("Upload cancelled")),
  });
}
