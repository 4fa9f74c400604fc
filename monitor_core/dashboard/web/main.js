// Draws the page that the address names, and again whenever the address, the theme or the store changes.

import { h, icon, swap } from "./dom.js";
import { incidentList } from "./incidents.js";
import { monitorPage, monitorPane } from "./monitor.js";
import { overview } from "./overview.js";
import { boot, current, go, href, isReport, pane, visit } from "./route.js";
import { View } from "./view.js";
import { failure } from "./widgets.js";

const REFRESH_MS = 60_000;
const THEME = "driftline-theme";

// Airflow shows these pages in a frame of its own origin.
const host = boot.airflow && frameElement?.ownerDocument;
const prefersDark = matchMedia("(prefers-color-scheme: dark)");
const [bar, main] = [h("header.bar"), h("main.page")];
const side = h("dialog.pane", { "aria-labelledby": "pane-title" });
const shown = { page: null, path: null, pane: null, turn: 0 };
let theme = null;

function applyTheme() {
  const isDark = host
    ? host.documentElement.classList.contains("dark")
    : (theme ?? (prefersDark.matches ? "dark" : "light")) === "dark";
  const was = document.documentElement.dataset.theme;
  document.documentElement.dataset.theme = isDark ? "dark" : "light";
  if (was !== document.documentElement.dataset.theme) draw({ again: true });
}

/** Browsers may refuse storage, as some do on file://. The choice then lasts as long as the page. */
function remembered(choice) {
  try {
    if (choice) localStorage.setItem(THEME, choice);
    return localStorage.getItem(THEME);
  } catch {
    return choice ?? null;
  }
}

function topBar(path) {
  const item = (target, label, isHere) => h("a", { href: href({}, target), "aria-current": isHere && "page" }, label);
  const toggle = () => {
    theme = remembered(document.documentElement.dataset.theme === "dark" ? "light" : "dark");
    applyTheme();
  };
  return h(
    "",
    h("a.brand", { href: href({}, "") }, h("span.logo", icon("logo")), "Driftline"),
    isReport
      ? h("span.muted", "Report")
      : h(
          "nav",
          { "aria-label": "Main" },
          item("", "Monitors", path !== "incidents"),
          item("incidents", "Incidents", path === "incidents"),
        ),
    !host &&
      h(
        "button.square.quiet",
        { type: "button", "aria-label": "Switch between light and dark", "data-key": "theme", onclick: toggle },
        icon("theme"),
      ),
  );
}

async function contentOf(path, params, withPage) {
  if (path === "") return [await overview()];
  if (path === "incidents") return [[h(".heading", h("h1", "Incidents")), await incidentList()]];
  const view = await View.load(path.slice("monitors/".length), params);
  return Promise.all([withPage && monitorPage(view), monitorPane(view)]);
}

async function draw({ again = false } = {}) {
  const [{ path, params }, address, turn] = [current(), href(pane()), ++shown.turn];
  if (again) shown.page = null;
  const withPage = address !== shown.page;
  document.body.setAttribute("aria-busy", "true");
  const [page, detail] = await contentOf(path, params, withPage).catch((error) => [h(".card", failure(error))]);
  // A slow answer must not draw over a newer one.
  if (turn !== shown.turn) return;
  if (page) {
    swap(bar, topBar(path));
    swap(main, page);
    if (path !== shown.path) scrollTo(0, 0);
    if (!isReport) document.title = `${path.split("/").at(-1) || "Overview"} · Driftline`;
  }
  const subject = detail && ["pane", "column", "incident"].map((name) => params.get(name)).join();
  if (detail && !side.open) side.showModal();
  swap(side, detail);
  if (!detail) side.close();
  if (subject !== shown.pane) side.scrollTop = 0;
  Object.assign(shown, { page: address, path, pane: subject });
  document.body.removeAttribute("aria-busy");
}

function follow(event) {
  const target = event.target.closest("a[href]");
  if (!target || target.hasAttribute("download") || event.ctrlKey || event.metaKey || event.shiftKey) return;
  if (target.hasAttribute("data-outside") && !host) return;
  event.preventDefault();
  if (!target.hasAttribute("data-outside")) return visit(target.href);
  // Airflow's own router opens the run, as it would otherwise appear inside this frame.
  host.defaultView.history.pushState(null, "", new URL(target.href).pathname);
  host.defaultView.dispatchEvent(new PopStateEvent("popstate"));
}

// On a DAG's tab, Airflow's own headings take enough room already.
bar.hidden = Boolean(host) && host.location.pathname.includes("/dags/");
document.body.append(bar, main, side);
document.addEventListener("click", follow);
side.addEventListener("click", ({ target }) => target === side && go(pane()));
side.addEventListener("cancel", (event) => {
  event.preventDefault();
  go(pane());
});
addEventListener("popstate", () => draw());
addEventListener("changed", () => draw({ again: true }));
prefersDark.addEventListener("change", applyTheme);
if (host) new MutationObserver(applyTheme).observe(host.documentElement, { attributeFilter: ["class"] });
// The overview may stand on a wall for days.
setInterval(
  () =>
    !isReport && !current().path && !document.hidden && !main.querySelector("input")?.value && draw({ again: true }),
  REFRESH_MS,
);
theme = remembered();
applyTheme();
