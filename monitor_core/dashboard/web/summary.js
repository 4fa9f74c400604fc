// A monitor's first tab: what happened in the chosen window, and how it got there.

import { h, icon } from "./dom.js";
import { breachTable } from "./findings.js";
import { formatOf, has, number, percent, sentence, worsening } from "./format.js";
import { driftMap } from "./heatmap.js";
import { href, pane } from "./route.js";
import { anyMetric, modelDrift, predictionStatistics } from "./trends.js";
import { card, empty, metricLabel, tile } from "./widgets.js";

const KEY_METRICS = {
  binary: ["rocauc", "accuracy", "f1"],
  multiclass: ["accuracy", "macro[f1]", "rocauc"],
  regression: ["mae", "rmse", "r2_score"],
};

function metricTile(view, run, { model, metrics }, name) {
  const [metric, found] = [view.metric(name), metrics[name]];
  const [label, format] = [[metricLabel(metric), model !== null && ` · ${model}`], formatOf(metric)];
  const estimates = view.segment ? [] : (run.explanation?.models.find((one) => one.model === model)?.estimates ?? []);
  const estimate = estimates.find((one) => one.metric === `estimated_${name}`);
  if (!has(found.value) && estimate) {
    return tile(label, `≈ ${format(estimate.value)}`, `estimated, ${format(estimate.low)} to ${format(estimate.high)}`);
  }
  const change = found.degradation ? `${worsening(found.degradation)} than ${format(found.baseline)}` : found.reason;
  const remarks = [
    found.provisional && has(found.value) && "provisional",
    found.degradation === 0 ? "as in the baseline" : change,
  ];
  return tile(label, format(found.value), remarks.filter(Boolean).join(", "));
}

function tiles(view, models, run) {
  const total = (part) => models.reduce((sum, model) => sum + model[part], 0);
  const names = (KEY_METRICS[view.monitor.task] ?? [])
    .filter((name) => models[0].metrics[name])
    .slice(0, models.length > 1 ? 1 : 3);
  const performance = models
    .slice(0, 4)
    .flatMap((model) => names.filter((name) => model.metrics[name]).map((name) => metricTile(view, run, model, name)));
  const features = models.flatMap((model) => model.columns).filter((column) => column.role === "feature");
  const count = (some) => new Set(some.map(({ name }) => name)).size;
  const breaching = run.breaches.filter(
    (one) => view.shows(one.model) && JSON.stringify(one.segment) === String(view.segment),
  );
  const flagged = features.filter(({ name }) => breaching.some(({ column }) => column === name));
  const labelled = models.reduce((sum, { rows, metrics }) => sum + rows * (metrics.label_coverage?.value ?? 1), 0);
  return h(
    ".tiles",
    tile(
      "Rows",
      number(total("rows")),
      labelled < total("rows")
        ? `${percent(labelled / total("rows"))} labelled`
        : `${number(total("baseline_rows"))} in the baseline`,
    ),
    tile(
      "Features in breach",
      `${count(flagged)} of ${count(features)}`,
      `${count(features.filter((one) => one.metrics.psi?.value >= 0.2))} with PSI of 0.2 or more`,
    ),
    performance,
  );
}

function findings(view, run) {
  const breaches = run.breaches.filter((one) => one.model === null || view.shows(one.model));
  const hidden = view.monitor.models.filter((model) => !view.shows(model));
  const sentences = (run.explanation?.sentences ?? []).filter(
    (text) => !hidden.some((model) => text.startsWith(`${model}: `)),
  );
  const controls = [
    view.monitor.task !== "data" &&
      h("a.button", { href: href(pane({ pane: "model" })) }, icon("pane"), "Model detail"),
    view.monitor.task === "data" &&
      run.explanation &&
      h("a.button", { href: href(pane({ pane: "model" })) }, "Explanation"),
    h("a.button", { href: href(pane({ pane: "run" })) }, "How it was computed"),
  ];
  const unjudged = [...new Set(run.unjudged.map(({ reason }) => reason))];
  const title = breaches.length
    ? `${breaches.length === 1 ? "1 breach" : `${number(breaches.length)} breaches`} in this window`
    : "No breach in this window";
  const about = run.rows ? run.label : `${run.label} has no rows`;
  return card(title, { about, controls, wide: true }, [
    sentences.length > 0 &&
      h(
        "ul.insights",
        sentences.map((text) => h("li", text)),
      ),
    breaches.length > 0 && breachTable(view, breaches, 5),
    !breaches.length &&
      run.rows > 0 &&
      unjudged.length > 0 &&
      h("p.muted", `Not everything could be judged: ${unjudged.slice(0, 3).join("; ")}.`),
    run.notes.map((note) => h("p.muted", sentence(note))),
  ]);
}

export async function summary(view) {
  const cards = Promise.all([modelDrift(view), anyMetric(view), driftMap(view), predictionStatistics(view)]);
  const [run, detail] = await Promise.all(
    [view.run(), view.ofRun("models")].map((asked) => asked.catch((error) => ({ error }))),
  );
  const models = detail.models?.filter(({ model }) => view.shows(model)) ?? [];
  const [drift, metric, map, predictions] = await cards;
  return [
    models.length > 0 && !run.error && tiles(view, models, run),
    h(
      ".grid",
      run.error ? h(".card.wide", empty(run.error.message)) : await findings(view, run),
      drift,
      metric,
      drift ? [map, predictions] : [predictions, map],
    ),
  ];
}
