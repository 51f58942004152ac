import { signIn } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { t } from "../lib/language.js";
import { field } from "../ui/dialog.js";
import { command } from "../ui/layout.js";
import { languageButton } from "../ui/preferences.js";

export function loginPage(onSignedIn, warning) {
  document.title = `${t("Sign in")} · Onceward`;
  const token = h("input", { type: "password", name: "token", required: true, autocomplete: "current-password" });
  const error = h("p.error", { role: "alert" }, warning);
  async function onsubmit(event) {
    event.preventDefault();
    try {
      await signIn(token.value);
    } catch (failure) {
      fill(error, failure.status === 401 ? t("That is not one of this server’s tokens.") : failure.message);
      token.select();
      return;
    }
    onSignedIn();
  }
  return h("div.login", { role: "main" }, h("form.card.stack", { onsubmit },
    h("div.toolbar", h("img", { src: "console/logo.svg", alt: "" }), languageButton()),
    h("h1", t("Sign in to Onceward")),
    field(t("Token"), token),
    error,
    h("button.button.primary", { type: "submit" }, t("Sign in")),
    h("footer",
      t("Use your own token, or the admin token. Unless the configuration sets {0}, that is in the data folder:", h("code", "admin.token")),
      command("cat onceward-data/admin-token"))));
}
