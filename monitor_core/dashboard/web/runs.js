// The record of a monitor: its runs and how each was made, its data-quality checks, and its settings.

import { h } from "./dom.js";
import { breachTable } from "./findings.js";
import { metricName, moment, number, percent, plural, sentence } from "./format.js";
import { boot, isReport, pane, root } from "./route.js";
import { badge, card, empty, facts, link, strip, table, tag } from "./widgets.js";

const ENGINES = {
  local: "Local: the rows were fetched and summarised",
  pushdown: "Pushdown: summarised in the warehouse",
};
const ORIGINS = {
  periods: "read from the source",
  sketches: "merged from the stored sketches of its periods",
  store: "from the copy kept in the store",
  table: "from another table",
};
const CHECKED = { rows: "All rows", sql: "All rows, in SQL", sample: "A sample" };
const STRIP_WINDOWS = 30;

export function runList(view) {
  const columns = [
    [
      "Window",
      (one) => [
        link(pane({ pane: "run", at: one.run }), one.label),
        one.provisional && tag("provisional", "Labels are still arriving"),
      ],
      ".name",
    ],
    ["Result", (one) => badge(one.status)],
    ["Rows", (one) => number(one.rows), ".number"],
    ["Stored", (one) => moment(one.stored_at), ".number.muted.optional"],
  ];
  return card(
    "Runs",
    { about: `The newest revision of each window. Times are in ${view.monitor.timezone}.` },
    table(columns, view.windows.toReversed(), { most: 30 }),
  );
}

/** Settings as YAML, to read rather than to load. */
function yaml(value, indent = "") {
  const isFlat = (one) =>
    typeof one !== "object" ||
    one === null ||
    Object.values(one).every((item) => typeof item !== "object" || item === null);
  const inline = (one) => {
    if (typeof one !== "object" || one === null)
      return /^[\w./$][\w ./${}@-]*$/.test(String(one)) ? String(one) : JSON.stringify(one);
    if (Array.isArray(one)) return `[${one.map(inline).join(", ")}]`;
    return `{${Object.entries(one)
      .map(([key, item]) => `${key}: ${inline(item)}`)
      .join(", ")}}`;
  };
  if (Array.isArray(value)) return value.map((item) => `${indent}- ${inline(item)}\n`);
  return Object.entries(value).map(([key, item]) => [
    indent,
    h("b", `${key}:`),
    isFlat(item) ? ` ${inline(item)}\n` : ["\n", yaml(item, `${indent}  `)],
  ]);
}

function rerun(view, run) {
  // The address comes from the store, so only a web address becomes a link.
  const own = /^https?:\/\//.test(run.run_url ?? "") && run.run_url;
  const dag = boot.airflow && new URL(`${root}../dags/driftline_${view.monitor.name}`, location.href).href;
  const command = `driftline backfill ${view.monitor.file ? `'${view.monitor.file.replaceAll("'", "'\\''")}'` : "FILE"}`;
  const first = view.monitor.window.endsWith("_to_date") ? run.label.slice(-10) : run.start.slice(0, 10);
  const how = own
    ? "Clear that run's tasks to compute this window again."
    : dag && "Trigger the DAG with a date to compute a window again.";
  return card(
    "Run it again",
    {
      about: how,
      controls: (own || dag) && h("a.button.primary", { href: own || dag, "data-outside": true }, "Rerun in Airflow"),
    },
    h("pre", `${command} --from ${first} --to ${first}`),
  );
}

export async function runPane(view) {
  const run = await view.run();
  const periods = run.baseline.periods.map(({ start, end }) => h("", `${moment(start)} to ${moment(end)}`));
  const skipped = [
    ["Policy", (one) => one.policy],
    ["Why", (one) => sentence(one.reason)],
    ["Checks", (one) => number(one.count), ".number"],
  ];
  const cards = await Promise.all([
    card("How it was computed", {}, [
      facts([
        ["Result", [badge(run.status), run.provisional && tag("provisional", "Labels are still arriving")]],
        ["Window", `${moment(run.start)} to ${moment(run.end)}, ${view.monitor.timezone}`],
        ["Rows", number(run.rows)],
        [
          "Baseline",
          [
            `${plural(run.baseline.rows, "row")}, ${ORIGINS[run.baseline.from]}`,
            periods.slice(0, 12),
            periods.length > 12 && h("", `and ${periods.length - 12} more`),
          ],
        ],
        run.versions.length > 0 && [
          "Model versions",
          run.versions.map((one) =>
            h("", `${one.model === null ? "" : `${one.model} `}${one.version}: ${plural(one.rows, "row")}`),
          ),
        ],
        ["Engine", ENGINES[run.engine] ?? run.engine],
        [
          "Stored",
          run.revisions
            .toReversed()
            .slice(0, 10)
            .map((one) => h("", `${moment(one.stored_at)}, revision ${one.revision}`)),
        ],
        ["Driftline", run.product_version],
      ]),
      run.notes.map((note) => h("p.muted", note)),
    ]),
    run.breaches.length > 0 && card("Breaches", {}, breachTable(view, run.breaches, 10)),
    run.unjudged.length > 0 && card("Not judged", {}, table(skipped, run.unjudged, { most: 10 })),
    !isReport || run.run_url ? rerun(view, run) : null,
    card("Settings at the time", {}, h("pre", yaml(run.settings))),
  ]);
  return { title: "Run", about: view.monitor.name, content: h(".column", cards) };
}

export async function qualityTab(view) {
  const answer = await view.overTime("quality", { segment: null });
  const toneOf = (status, { severity }) =>
    status &&
    ({ passed: "ok", error: "failed", no_data: "no_data" }[status] ??
      (severity === "critical" ? "critical" : "warning"));
  const rows = answer.checks.map((check) => ({
    ...check,
    ...Object.fromEntries(["status", "detail", "ran_on"].map((part) => [part, view.aligned(answer, check[part])])),
  }));
  rows.sort((one, other) => (one.status[view.at] === "passed") - (other.status[view.at] === "passed"));
  const result = (check) => {
    const status = check.status[view.at];
    return status
      ? badge(toneOf(status, check), status === "no_data" ? "No data" : sentence(status))
      : badge("closed", "Not run");
  };
  const trend = (check) => {
    const titles = view.windows.map(({ label }, at) => `${label}: ${check.detail[at] ?? "not run"}`);
    return strip(
      check.status.map((status) => toneOf(status, check)).slice(-STRIP_WINDOWS),
      titles.slice(-STRIP_WINDOWS),
    );
  };
  const columns = [
    ["Result", result, ".tight"],
    [
      "Check",
      (check) => [
        h("strong", check.name),
        check.blocks && tag("blocks", "If it fails, drift and performance are not judged"),
        h(".muted", sentence(check.detail[view.at] ?? "")),
      ],
      ".name",
    ],
    ["Ran on", (check) => CHECKED[check.ran_on[view.at]], ".muted.optional"],
    ["Last windows", trend, ".optional"],
  ];
  const none = view.monitor.settings.expectations
    ? "No check has run in this range."
    : "This monitor has no checks. List them under expectations in its file.";
  return card(
    "Data quality",
    { about: `The checks of ${view.window.label}.` },
    rows.length ? table(columns, rows) : empty(none),
  );
}

export async function settingsTab({ monitor }) {
  const level = (policy, severity) =>
    (policy.compare === "relative" || policy.aggregate === "share" ? percent : number)(policy[severity]);
  const judges = { value: "its value", absolute: "its change", relative: "its relative change" };
  const columns = [
    ["Policy", (one) => [one.name, one.calibrate && tag("calibrated")], ".name"],
    ["Watches", (one) => `${metricName(one.metric)}, ${judges[one.compare]}`],
    ["Warning", (one) => level(one, "warning"), ".number"],
    ["Critical", (one) => level(one, "critical"), ".number"],
  ];
  const cards = await Promise.all([
    card(
      "Settings",
      { about: "To change them, edit the file. The next run takes them up." },
      facts([
        ["File", monitor.file && h("code", monitor.file)],
        ["Task", sentence(monitor.task)],
        ["Window", `${sentence(monitor.window.replaceAll("_", " "))}, in ${monitor.timezone}`],
        ["Schedule", monitor.schedule && h("code", monitor.schedule)],
        ["Stale from", monitor.stale_at && `${moment(monitor.stale_at)}, unless it runs`],
        ["Models", monitor.models.filter((model) => model !== null).join(", ")],
        ["Stored", plural(monitor.stored_windows, "window")],
      ]),
    ),
    monitor.policies.length > 0 &&
      card("Own policies", { about: "Beside the calibrated defaults." }, table(columns, monitor.policies)),
    card(
      "The file, as last run",
      { about: "Variables are not filled in, and secrets are masked." },
      h("pre", yaml(monitor.settings)),
    ),
  ]);
  return h(".column", cards);
}
