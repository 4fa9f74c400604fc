// The frame of a monitor's page: its heading, tabs and filters, and the side pane.

import { address } from "./api.js";
import { h, icon } from "./dom.js";
import { featureList, featurePane } from "./features.js";
import { ago, moment, number, segmentName, sentence } from "./format.js";
import { incidentPane, incidentTab } from "./incidents.js";
import { modelPane } from "./model.js";
import { boot, go, href, isReport, pane } from "./route.js";
import { qualityTab, runList, runPane, settingsTab } from "./runs.js";
import { summary } from "./summary.js";
import { badge, button, empty, failure, select } from "./widgets.js";

// Each tab with the filters that bear on it.
const TABS = new Map([
  ["summary", ["Summary", summary, ["window", "range", "traffic"]]],
  ["features", ["Features", featureList, ["window", "traffic"]]],
  ["incidents", ["Incidents", incidentTab, []]],
  ["quality", ["Data quality", qualityTab, ["window", "range"]]],
  ["runs", ["Runs", runList, ["range"]]],
  ["settings", ["Settings", settingsTab, []]],
]);
const PANES = new Map(Object.entries({ model: modelPane, feature: featurePane, incident: incidentPane, run: runPane }));
const RANGES = ["30", "90", "365", "1000"];

function windowPicker(view, name) {
  const step = (by, label) => {
    const next = view.windows[view.at + by];
    const traits = {
      type: "button",
      "aria-label": `${sentence(label)} window`,
      "data-key": `${name}:${label}`,
      disabled: !next,
    };
    return h("button.square", traits, { onclick: () => view.choose(next) }, icon(label));
  };
  const remark = ({ status }) => (status === "ok" ? "" : ` · ${status.replace("_", " ")}`);
  const options = view.windows.toReversed().map((window) => [window.run, window.label + remark(window)]);
  return h(".joined", step(-1, "earlier"), select(name, "Window", options, view.window.run), step(1, "later"));
}

function rangePicker({ span, windows, monitor }) {
  const ranges = RANGES.filter((last, at) => at < 2 || (!isReport && monitor.stored_windows > Number(RANGES[at - 1])));
  const options = [...ranges.map((last) => [last, `Last ${number(Number(last))} windows`]), ["dates", "Between dates"]];
  const dates = {
    from: span.from ?? windows[0]?.start.slice(0, 10),
    to: span.to ?? windows.at(-1)?.start.slice(0, 10),
  };
  const hasDates = Boolean(span.from || span.to);
  const pick = (last) => go(last === "dates" ? { ...dates, last: null } : { last, from: null, to: null });
  const field = (name) => {
    // A year that is still being typed is not yet a date to go to.
    const onchange = ({ target }) => target.checkValidity() && go({ [name]: target.value || null });
    return h("input", {
      type: "date",
      min: "1900-01-01",
      max: "2999-12-31",
      value: span[name],
      "aria-label": sentence(name),
      "data-key": name,
      onchange,
    });
  };
  return [
    select("last", "Range", options, hasDates ? "dates" : span.last, pick),
    hasDates && [field("from"), field("to")],
  ];
}

function trafficPickers(view) {
  const { models, segments } = view.monitor;
  const options = [["", "All traffic"], ...segments.map((segment) => [JSON.stringify(segment), segmentName(segment)])];
  const chip = (model) => {
    const hide = models.filter((other) => (other === model ? view.shows(other) : !view.shows(other)));
    return button(
      `model:${model}`,
      view.shows(model),
      { hide },
      h("i.dot", { style: { background: view.look(model).colour } }),
      model,
    );
  };
  return [
    (segments.length > 0 || view.segment) && select("segment", "Segment", options, view.segment ?? ""),
    view.hasModels &&
      h(".controls", { role: "group", "aria-label": "Models" }, models.filter((model) => model !== null).map(chip)),
  ];
}

function heading(view) {
  const { monitor } = view;
  const traits = [sentence(monitor.task), monitor.window.replaceAll("_", " "), monitor.timezone];
  if (monitor.newest)
    traits.push(isReport ? `report of ${moment(boot.made_at)}` : `last run ${ago(monitor.newest.stored_at)}`);
  const csv = address(`${view.path}/measurements.csv`, { ...view.span, segment: view.segment });
  const trouble = {
    failed: `The last run failed, so nothing newer is being watched: ${monitor.error}`,
    stale: `This monitor has missed its schedule: a run was due by ${moment(monitor.stale_at)}.`,
  }[monitor.status];
  // A report is read later, so it gives the result, and leaves the schedule to the live pages.
  const isLive = !isReport || monitor.status === "failed";
  return [
    h(
      ".heading",
      h(
        "",
        h(
          ".title",
          h("h1", monitor.name),
          isLive && trouble && badge(monitor.status),
          monitor.newest && !(isLive && trouble && monitor.result === "ok") && badge(monitor.result),
        ),
        h("p.muted", traits.join(" · ")),
      ),
      !isReport && h("a.button", { href: csv, download: true }, icon("download"), "CSV"),
    ),
    isLive && trouble && h(`p.banner.${monitor.status}`, { role: "status" }, trouble),
  ];
}

export async function monitorPage(view) {
  const name = TABS.has(view.params.get("tab")) ? view.params.get("tab") : "summary";
  const [, draw, filters] = TABS.get(name);
  const open = view.monitor.incidents.critical + view.monitor.incidents.warning;
  const tabs = [...TABS].map(([key, [label]]) =>
    h(
      "a",
      {
        href: href({ tab: key === "summary" ? null : key, ...pane() }),
        "aria-current": key === name && "page",
        "data-key": `tab:${key}`,
      },
      label,
      key === "incidents" && open > 0 && h("span.count", number(open)),
    ),
  );
  const lacking =
    filters.length && !view.window
      ? "No window is stored in this range."
      : filters.includes("traffic") && !view.models.length && "Every model is switched off.";
  const content = lacking
    ? h(".card", empty(lacking))
    : await Promise.resolve(draw(view)).catch((error) => h(".card", failure(error)));
  const toolbar = h(
    ".toolbar",
    filters.includes("window") && view.window && windowPicker(view, "run"),
    (filters.includes("range") || !view.window) && rangePicker(view),
    filters.includes("traffic") && trafficPickers(view),
  );
  return [
    heading(view),
    h("nav.tabs", { "aria-label": "Parts of the monitor" }, tabs),
    filters.length > 0 && toolbar,
    content,
  ];
}

/** What the side pane holds, or null if it is closed. */
export async function monitorPane(pageView) {
  const draw = PANES.get(pageView.params.get("pane"));
  if (!draw) return null;
  const view = pageView.forPane();
  const drawn =
    view.window || draw === incidentPane ? draw(view) : Promise.reject(new Error("No window is stored in this range."));
  const { title, about, controls, content, isTimeless } = await drawn.catch((error) => ({
    title: view.params.get("column") ?? "Detail",
    content: h(".card", failure(error)),
  }));
  const close = h(
    "button.square",
    { type: "button", "aria-label": "Close", "data-key": "close", onclick: () => go(pane()) },
    icon("failed"),
  );
  const remark = [about, !isTimeless && view.segment && draw !== runPane && segmentName(view.segmentValues)]
    .filter(Boolean)
    .join(" · ");
  return [
    h(
      "header",
      h(".heading", h("", h("h1", { id: "pane-title" }, title), h("p.muted", remark)), close),
      !isTimeless && view.window && h(".toolbar", windowPicker(view, "at"), controls),
    ),
    h(".content", content),
  ];
}
