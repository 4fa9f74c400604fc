// The cards that follow a monitor over time.

import { colour, faded } from "./charts.js";
import { cssValue, h } from "./dom.js";
import { formatOf, has, metricName, percent } from "./format.js";
import { COUNTS, thresholds } from "./thresholds.js";
import { stack, timeline } from "./timeline.js";
import { card, chosen, empty, metricOptions, select } from "./widgets.js";

function lineOf(view, series, metric, values = series.value) {
  const { provisional, approximate, reason: reasons } = series;
  return { ...view.look(series.model, metricName(metric)), values, provisional, approximate, reasons };
}

/** Estimates are of the whole window, so a segment has none. */
async function estimatesOf(view, metric, convert = (value) => value) {
  if (view.segment || metric.family !== "performance") return { lines: [], bands: [] };
  const answer = await view.overTime("estimates");
  const found = answer.estimates.filter((one) => one.metric === metric.name && view.shows(one.model));
  const part = (one, name) => {
    const baselines = view.aligned(answer, one.baseline);
    return view.aligned(answer, one[name]).map((value, at) => (has(value) ? convert(value, baselines[at]) : null));
  };
  const named = (one, text) => (one.model === null ? text : `${one.model}: ${text.toLowerCase()}`);
  return {
    lines: found.map((one) => ({
      ...view.look(one.model),
      label: named(one, "Estimated"),
      values: part(one, "value"),
      style: "dashed",
      shape: "rectRot",
      dots: true,
    })),
    bands: found.map((one) => {
      const ends = [part(one, "low"), part(one, "high")];
      const [low, high] = [Math.min, Math.max].map((pick) =>
        ends[0].map((end, at) => (has(end) ? pick(end, ends[1][at]) : null)),
      );
      return {
        label: named(one, "90% interval"),
        colour: faded(view.look(one.model).colour, 0.16),
        low,
        high,
        unlisted: view.models.length > 1,
      };
    }),
  };
}

/** One metric of the model or of a column, with its baseline, thresholds and estimates. */
export async function metricChart(view, metric, column = null, options = {}) {
  const [series, estimated] = await Promise.all([view.series([metric.name], column), estimatesOf(view, metric)]);
  const baselines = (COUNTS.test(metric.name) ? [] : series).map((one) => ({
    label: series.length > 1 ? `${one.model}: baseline` : "Baseline",
    colour: series.length > 1 ? faded(view.look(one.model).colour, 0.45) : cssValue("faint"),
    values: one.baseline,
    style: "solid",
    width: 1.25,
    isLevel: true,
  }));
  const lines = [...series.map((one) => lineOf(view, one, metric)), ...estimated.lines, ...baselines];
  const isRare = metric.family === "profile" && metric.is_percent;
  const y = {
    beginAtZero: metric.family === "drift" || COUNTS.test(metric.name) || isRare,
    suggestedMax: isRare ? 0.01 : undefined,
  };
  const shared = { bands: estimated.bands, format: formatOf(metric), y, ...options };
  // Each model's own thresholds would crowd this chart; Model drift has them on one scale.
  const levels = thresholds(view, series).filter(({ isOwn }) => !isOwn);
  return timeline(view, `${metricName(metric)} over time`, [...lines, ...levels], shared);
}

export async function percentileChart(view, column, model, options = {}) {
  const series = (await view.series(["p05", "p25", "p50", "p75", "p95"], column)).filter((one) => one.model === model);
  const of = (metric) => series.find((one) => one.metric === metric) ?? { value: [], reason: [] };
  const tint = view.look(model).colour;
  const bands = [
    { label: "25th to 75th", colour: faded(tint, 0.28), low: of("p25").value, high: of("p75").value },
    { label: "5th to 95th", colour: faded(tint, 0.13), low: of("p05").value, high: of("p95").value },
  ];
  const median = { label: "Median", colour: tint, values: of("p50").value, reasons: of("p50").reason };
  return timeline(view, "Percentiles over time", [median], { bands, ...options });
}

export function modelDrift(view) {
  const options = metricOptions(view.metricsOf("performance"));
  if (!options.length) return null;
  const watched = view.monitor.policies.find((policy) => options.some(([name]) => name === policy.metric));
  const metric = view.metric(chosen("drift", options, watched?.metric ?? view.monitor.headline));
  const about = "How much worse than in the baseline. Below zero is better.";
  return card(
    "Model drift",
    { about, controls: select("drift", "Metric of model drift", options, metric.name) },
    async () => {
      const worse = (value, baseline) =>
        has(metric.best)
          ? Math.abs(value - metric.best) - Math.abs(baseline - metric.best)
          : ({ lower: value - baseline, higher: baseline - value }[metric.better] ?? Math.abs(value - baseline));
      const degradation = (value, baseline) =>
        baseline && !COUNTS.test(metric.name) ? worse(value, baseline) / Math.abs(baseline) : null;
      const [series, estimated] = await Promise.all([
        view.series([metric.name]),
        estimatesOf(view, metric, degradation),
      ]);
      const lines = series.map((one) => lineOf(view, one, metric, one.degradation));
      const all = [...lines, ...estimated.lines, ...thresholds(view, series, degradation)];
      const why = "No window in this range has labels in both itself and its baseline.";
      return timeline(view, "Model drift over time", all, {
        bands: estimated.bands,
        format: percent,
        y: { beginAtZero: true },
        why,
      });
    },
  );
}

export function anyMetric(view) {
  const options = [
    ...metricOptions(view.metricsOf("performance"), "Performance"),
    ...metricOptions(view.metricsOf("window"), "Window"),
  ];
  const metric = view.metric(chosen("metric", options, view.monitor.headline));
  const controls = select("metric", "Metric", options, metric.name);
  const wide = view.monitor.task === "data";
  return card("Metric over time", { about: metric.description, isBrief: true, controls, wide }, () =>
    metricChart(view, metric),
  );
}

function layersOf(counts, isNumeric) {
  const shareOf = (rows, count) =>
    rows && has(count) ? count / (rows.reduce((sum, [, one]) => sum + one, 0) || 1) : null;
  const layer = (label, tint) => ({
    label,
    colour: tint,
    values: counts.map((rows) => shareOf(rows, rows?.find(([name]) => name === label)?.[1])),
  });
  const rest = [layer("(other)", cssValue("faint")), layer("(missing)", cssValue("line"))].filter((one) =>
    one.values.some(Boolean),
  );
  if (!isNumeric) {
    const classes = new Set(counts.flatMap((rows) => (rows ?? []).slice(0, -2).map(([name]) => name)));
    const layers = [
      ...[...classes].sort().map((name, at) => layer(name, faded(colour(at), at < 7 ? 1 : 0.5))),
      ...rest,
    ];
    return [layers, layers];
  }
  const size = Math.max(...counts.map((rows) => (rows?.length ?? 1) - 1));
  const layers = [...Array(size).keys()].map((bin) => {
    const own = counts.map((rows) => (bin < rows?.length - 1 ? rows[bin] : []));
    const values = own.map(([, count], at) => shareOf(counts[at], count));
    return {
      colour: faded(colour(0), 0.12 + (0.88 * bin) / Math.max(size - 1, 1)),
      names: own.map(([name]) => name),
      values,
    };
  });
  const ends = [
    { ...layers[0], label: "The baseline's lowest bin" },
    { ...layers.at(-1), label: "Its highest" },
  ];
  return [
    [...layers, ...rest],
    [...ends, ...rest],
  ];
}

async function shareCharts(view, column) {
  const answer = await view.overTime("shares", { column: column.name });
  return answer.models
    .filter(({ model }) => view.shows(model))
    .map(({ model, counts }) => {
      const [layers, entries] = layersOf(view.aligned(answer, counts), column.kind === "numeric");
      return h(
        "",
        model !== null && h("h3", model),
        layers.length ? stack(view, "Shares over time", layers, entries) : empty("No values in this range."),
      );
    });
}

export function predictionStatistics(view) {
  const order = ["score", "prediction", "label"];
  const outputs = view.monitor.columns.filter(({ role }) => role !== "feature");
  if (!outputs.length) return null;
  if (view.monitor.task === "multiclass") order.unshift("prediction");
  outputs.sort((one, other) => order.indexOf(one.role) - order.indexOf(other.role));
  const names = outputs.map(({ name }) => [name, name]);
  const column = outputs.find(({ name }) => name === chosen("output", names));
  const suited = (family) => view.metricsOf(family).filter((metric) => metric.kinds.includes(column.kind));
  const shapes =
    column.kind === "numeric"
      ? [
          ["bands", "Percentile bands"],
          ["shares", "Rows by bin"],
        ]
      : [["shares", "Class distribution"]];
  const options = [
    ...shapes.map((option) => [...option, "Distribution"]),
    ...metricOptions(suited("drift"), "Drift"),
    ...metricOptions(suited("profile"), "Profile"),
  ];
  const statistic = chosen("statistic", options, view.models.length > 1 ? "mean" : null);
  const controls = [
    select("output", "Output", names, column.name),
    select("statistic", "Statistic", options, statistic),
  ];
  const wide = view.metricsOf("performance").length > 0;
  return card(
    "Prediction statistics",
    { about: "What the model puts out. This needs no labels.", controls, wide },
    async () => {
      if (statistic === "shares") return h(".multiples", await shareCharts(view, column));
      if (statistic !== "bands") return metricChart(view, view.metric(statistic), column.name);
      const each = async (model) =>
        h("", model !== null && h("h3", model), await percentileChart(view, column.name, model));
      return h(".multiples", await Promise.all(view.models.map(each)));
    },
  );
}
