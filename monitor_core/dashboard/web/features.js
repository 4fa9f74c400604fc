// The list of a window's columns, and the pane for one of them.

import { bars, faded } from "./charts.js";
import { cssValue, h } from "./dom.js";
import { breachTable } from "./findings.js";
import { has, number, percent, sentence } from "./format.js";
import { pane } from "./route.js";
import { timeline } from "./timeline.js";
import { metricChart, percentileChart } from "./trends.js";
import {
  badge,
  card,
  chosen,
  empty,
  fromTo,
  link,
  meter,
  metricOptions,
  searchable,
  select,
  table,
  tag,
  tile,
} from "./widgets.js";

const SMALL = { height: 200 };
const MOST_BARS = 16;

export async function featureList(view) {
  const [{ models }, run] = await Promise.all([view.ofRun("models"), view.run()]);
  const rows = models
    .filter(({ model }) => view.shows(model))
    .flatMap(({ model, columns }) => {
      const weights = view.segment ? [] : (run.explanation?.models.find((one) => one.model === model)?.features ?? []);
      const impacts = new Map(weights.map((one) => [one.column, one]));
      const own = run.breaches.filter(
        (one) => one.model === model && JSON.stringify(one.segment) === String(view.segment),
      );
      return columns.map((column) => ({
        ...column,
        model,
        psi: column.metrics.psi?.provisional ? null : column.metrics.psi?.value,
        impact: impacts.get(column.name),
        severity: own.find((one) => one.column === column.name)?.severity,
      }));
    });
  const rank = (row) => ["warning", "critical"].indexOf(row.severity);
  rows.sort((one, other) => rank(other) - rank(one) || (other.psi ?? -1) - (one.psi ?? -1));
  const name = (row) => [
    link(pane({ pane: "feature", column: row.name, of: row.model }), row.name),
    row.model !== null && tag(row.model, "Model"),
    row.role !== "feature" && row.role !== row.name && tag(row.role),
    row.metrics.psi?.provisional && tag("provisional", "Labels are still arriving"),
    row.redacted && tag("redacted"),
  ];
  const columns = [
    ["Column", name, ".name"],
    rows.some((row) => row.severity) && ["Breach", (row) => row.severity && badge(row.severity)],
    [
      "PSI",
      (row) => h("span.gauge", number(row.psi), meter(row.psi, row.severity ? `.${row.severity}` : "")),
      ".number",
    ],
    ["Jensen-Shannon", (row) => number(row.metrics.js?.value), ".number.optional"],
    rows.some((row) => has(row.impact?.feature_impact)) && [
      "Impact",
      ({ impact }) => fromTo(impact?.baseline_impact, impact?.feature_impact, percent),
      ".number.optional",
    ],
    ["Mean", (row) => fromTo(row.metrics.mean?.baseline, row.metrics.mean?.value), ".number.optional"],
    [
      "Nulls",
      (row) => fromTo(row.metrics.null_rate?.baseline, row.metrics.null_rate?.value, percent),
      ".number.optional",
    ],
  ];
  const [search, results] = searchable(
    "Find a column",
    rows,
    (row) => row.name,
    (found) => table(columns, found),
  );
  const about = `${view.window.label} against its baseline: breaches first, then the most drifted.`;
  return card(
    "Features and outputs",
    { about, controls: search },
    rows.length ? results : empty("This window has no rows here."),
  );
}

export function shares(rows, side) {
  const total = rows.reduce((sum, row) => sum + row[side], 0);
  return rows.map((row) => (total ? row[side] / total : null));
}

function distributions(view, column) {
  const [before, now] = [shares(column.histogram, "baseline"), shares(column.histogram, "current")];
  const used = column.histogram
    .map((bin, at) => ({ ...bin, baseline: before[at], current: now[at] }))
    .filter((bin) => bin.baseline || bin.current);
  if (!used.length)
    return [
      card("Distribution", { wide: true }, empty(column.problem ?? "The baseline has no rows, so there are no bins.")),
    ];
  const isCut = column.kind === "categorical" && used.length > MOST_BARS;
  const bins = isCut ? used.toSorted((one, other) => other.psi - one.psi).slice(0, MOST_BARS) : used;
  const names = bins.map(({ bin }) => bin);
  const sides = [
    { label: "Baseline", colour: cssValue("baseline"), values: bins.map(({ baseline }) => baseline) },
    { label: view.window.label, colour: view.look(column.model).colour, values: bins.map(({ current }) => current) },
  ];
  const parts = [{ label: "Part of the PSI", colour: cssValue("heat-3"), values: bins.map(({ psi }) => psi) }];
  const layout = { sideways: true, height: 44 + 24 * bins.length };
  return [
    card(
      "Distribution",
      { about: "Share of the rows in each bin." },
      bars("Both distributions", names, sides, { ...layout, format: percent, overlaid: true }),
    ),
    card(
      "Each bin's part in the PSI",
      { about: isCut ? `The ${MOST_BARS} of ${used.length} bins that add most.` : "The parts add up to the score." },
      bars("Parts of the PSI", names, parts, layout),
    ),
  ];
}

async function meanChart(view, column) {
  const series = await view.series(["mean", "mean_minus_std", "mean_plus_std"], column.name);
  const of = (metric) => series.find((one) => one.metric === metric) ?? { value: [], baseline: [] };
  const tint = view.look(column.model).colour;
  const lines = [
    { label: "Mean", colour: tint, values: of("mean").value, reasons: of("mean").reason },
    {
      label: "Baseline mean",
      colour: cssValue("faint"),
      values: of("mean").baseline,
      style: "solid",
      width: 1.25,
      isLevel: true,
    },
  ];
  const band = {
    label: "± 1 standard deviation",
    colour: faded(tint, 0.16),
    low: of("mean_minus_std").value,
    high: of("mean_plus_std").value,
  };
  return timeline(view, "Mean over time", lines, { bands: [band], ...SMALL });
}

function valueCounts({ values }) {
  const [before, now] = [shares(values, "baseline"), shares(values, "current")];
  const counted = (count, share) => (has(count) ? [number(count), h("span.muted.share", percent(share))] : "–");
  const columns = [
    ["Value", ([row]) => row.value, ".name"],
    ["Baseline", ([row, at]) => counted(row.baseline, before[at]), ".number"],
    ["Current", ([row, at]) => counted(row.current, now[at]), ".number"],
  ];
  return values.length
    ? table(
        columns,
        values.map((row, at) => [row, at]),
        { most: 10 },
      )
    : empty("The column has no values.");
}

/** Narrows a pane's view to one model, and gives the control that picks it. */
export function focusOn(view, models) {
  const options = view.models.filter((model) => models.includes(model)).map((model) => [model, model]);
  if (!options.length) throw new Error("No model that is switched on has rows in this window.");
  const model = chosen("of", options);
  return [model, view.hasModels && select("of", "Model", options, model)];
}

export async function featurePane(view) {
  const name = view.params.get("column");
  const [answer, run] = await Promise.all([view.ofRun("columns", { column: name }), view.run()]);
  const found = answer.columns.filter((one) => one.name === name);
  const [model, picker] = focusOn(
    view,
    found.map((one) => one.model),
  );
  const column = found.find((one) => one.model === model);
  view.models = [model];
  const { psi, mean, unique, null_rate: nulls } = column.metrics;
  const breaches = run.breaches.filter((one) => one.column === name && one.model === model);
  const suited = view.metricsOf("drift", "profile").filter((metric) => metric.kinds.includes(column.kind));
  const metric = view.metric(
    chosen("measure", metricOptions(suited), breaches.find((one) => view.metric(one.metric))?.metric ?? "psi"),
  );
  const was = (one, format = number) => (has(one?.baseline) ? `baseline ${format(one.baseline)}` : one?.reason);
  const isOpen = !column.redacted;
  const cards = await Promise.all([
    breaches.length > 0 && card("Breaches", { wide: true }, breachTable(view, breaches)),
    ...distributions(view, column),
    card(
      "Over time",
      {
        about: metric.description,
        isBrief: true,
        wide: true,
        controls: select("measure", "Metric of the column", metricOptions(suited), metric.name),
      },
      () => metricChart(view, metric, name, SMALL),
    ),
    isOpen && column.kind === "numeric" && card("Percentiles", {}, () => percentileChart(view, name, model, SMALL)),
    isOpen && column.kind === "numeric" && card("Mean and standard deviation", {}, () => meanChart(view, column)),
    isOpen &&
      column.kind === "categorical" &&
      card("Value counts", { about: "Rare values are counted under (other).", wide: true }, valueCounts(column)),
    card("Nulls", { wide: true }, () => metricChart(view, view.metric("null_rate"), name, { height: 150 })),
  ]);
  return {
    title: name,
    about: `${sentence(column.kind)} ${column.role}${isOpen ? "" : ", redacted: its values are never shown"}`,
    controls: picker,
    content: [
      h(
        ".tiles",
        tile("PSI", number(psi?.value), psi?.note ?? psi?.reason),
        column.kind === "numeric"
          ? tile(
              "Mean",
              number(mean?.value, 4),
              was(mean, (value) => number(value, 4)),
            )
          : tile("Distinct values", number(unique?.value), was(unique)),
        tile("Nulls", percent(nulls?.value), was(nulls, percent)),
      ),
      h(".grid", cards),
    ],
  };
}
