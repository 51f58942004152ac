// Starts the console: the sign-in screen, or the shell and the page that the address names.

import { session, signedIn } from "./lib/api.js";
import { fill, h } from "./lib/dom.js";
import { t } from "./lib/language.js";
import { refresh } from "./lib/poll.js";
import { currentRoute, href } from "./lib/route.js";
import { applyTheme } from "./lib/theme.js";
import { differencePage } from "./pages/differences.js";
import { eventPage } from "./pages/event.js";
import { eventsPage } from "./pages/events.js";
import { expectedPage } from "./pages/expected.js";
import { keyPage } from "./pages/key.js";
import { keysPage } from "./pages/keys.js";
import { loginPage } from "./pages/login.js";
import { orderPage } from "./pages/order.js";
import { overviewPage } from "./pages/overview.js";
import { refusalsPage } from "./pages/refusals.js";
import { searchPage } from "./pages/search.js";
import { serverPage } from "./pages/server.js";
import { statementPage } from "./pages/statement.js";
import { awaitedPage, differencesPage, statementsPage } from "./pages/statements.js";
import { uploadPage } from "./pages/upload.js";
import { uploadsPage } from "./pages/uploads.js";
import { createShell } from "./shell.js";
import { empty } from "./ui/layout.js";

// A page takes { id, query, signal } and returns its content. The signal aborts when the user leaves.
const PAGES = new Map([
  ["", overviewPage],
  ["events", eventsPage], ["events/id", eventPage],
  ["order", orderPage],
  ["expected", expectedPage],
  ["statements", statementsPage], ["statements/id", statementPage], ["awaited", awaitedPage],
  ["differences", differencesPage], ["differences/id", differencePage],
  ["refusals", refusalsPage],
  ["keys", keysPage], ["keys/id", keyPage],
  ["uploads", uploadsPage], ["uploads/id", uploadPage],
  ["search", searchPage],
  ["server", serverPage],
]);

const missingPage = () => h("div.card", empty({
  symbol: "search", title: t("No such page"), text: t("The address may be mistyped."), next: h("a.button", { href: href("") }, t("Go to the overview")),
}));

function showLogin(warning) {
  fill(document.body, loginPage(showConsole, warning));
  document.querySelector("input").focus();
}

function showConsole() {
  const visit = new AbortController();
  const shell = createShell(visit.signal);
  let page;
  function showPage() {
    page?.abort();
    refresh();
    page = new AbortController();
    const route = currentRoute();
    const render = PAGES.get(route.section + (route.id && "/id")) ?? missingPage;
    shell.show(route, render({ ...route, signal: page.signal }));
  }
  addEventListener("hashchange", showPage, { signal: visit.signal });
  session.addEventListener("end", ({ detail }) => {
    visit.abort();
    page.abort();
    showLogin(detail);
  }, { signal: visit.signal });
  fill(document.body, shell.element);
  showPage();
}

applyTheme();
if (signedIn()) showConsole();
else showLogin();
