// A model's curves and tables. A side is `{label, colour, style, curves, metrics}`: one period, or the baseline.

import { curves, faded } from "./charts.js";
import { cssValue, h } from "./dom.js";
import { formatOf, has, number, percent, worsening } from "./format.js";
import { card, chosen, empty, metricLabel, select, table } from "./widgets.js";

const MOST_CLASSES = 20;
const NO_LABELS = "This needs labels, and there are none yet.";
const UNIT = { min: 0, max: 1 };

function diagonal() {
  return {
    guide: true,
    colour: cssValue("line"),
    style: "solid",
    width: 1,
    points: [
      { x: 0, y: 0 },
      { x: 1, y: 1 },
    ],
  };
}

function curveCard(title, options, sides, name, points, axes) {
  const lines = sides
    .map((side) => ({ ...side, points: points(side.curves[name] ?? []) }))
    .filter((line) => line.points.length);
  return card(
    title,
    options,
    lines.length ? curves(title, axes.guide ? [...lines, diagonal()] : lines, axes) : empty(NO_LABELS),
  );
}

export function rankingCurves(sides) {
  const classes = [...new Set(sides.flatMap((side) => side.curves.auc_score ?? []).map((point) => point.class))];
  const options = classes.map((name) => [name, `Class ${name}`]);
  const picked = chosen("class", options);
  const own = (rows) => rows.filter((row) => row.class === picked);
  const grade = (area) => "ABCD"[[0.9, 0.8, 0.7, 0.6].findIndex((floor) => area >= floor)] ?? "F";
  const graded = sides.map((side) => {
    const area = own(side.curves.per_class ?? [])[0]?.rocauc;
    return has(area) ? { ...side, label: `${side.label}: ${number(area)}, grade ${grade(area)}` } : side;
  });
  const controls = classes.length > 1 && select("class", "Class", options, picked);
  const roc = (rows) =>
    own(rows).map((row) => ({
      x: row.fpr,
      y: row.tpr,
      note: has(row.threshold) && `Threshold ${number(row.threshold)}`,
    }));
  const calibration = (rows) =>
    own(rows).map((row) => ({ x: row.mean_score, y: row.positive_share, note: `${number(row.count)} rows` }));
  return [
    curveCard(
      "ROC curve",
      { about: "The nearer the top left corner, the better.", controls },
      graded,
      "auc_score",
      roc,
      { x: { title: "False positive rate", ...UNIT }, y: { title: "True positive rate", ...UNIT }, guide: true },
    ),
    curveCard(
      "Calibration",
      { about: "On the diagonal, scores are true probabilities." },
      sides,
      "prob_calib",
      calibration,
      { x: { title: "Mean score", ...UNIT }, y: { title: "Share of positives", ...UNIT }, guide: true, dots: true },
    ),
  ];
}

export function errorCurves(sides) {
  // The outer steps reach to the very worst errors, and would squeeze all the others into a spike.
  const steps = (rows) =>
    rows.flatMap(({ low, high, density }, at) => {
      const reach = rows.length > 2 ? (rows.at(-1).low - rows[0].high) / 3 : Infinity;
      const ends = [at ? low : Math.max(low, high - reach), at < rows.length - 1 ? high : Math.min(high, low + reach)];
      return ends.map((x) => ({ x, y: density }));
    });
  const rising = (rows) => rows.map((row) => ({ x: row.absolute_error, y: row.share }));
  return [
    curveCard(
      "Error distribution",
      { about: "Prediction less label, with the far tails cut off." },
      sides,
      "error_density",
      steps,
      { x: { title: "Error" }, y: { title: "Density", min: 0 } },
    ),
    curveCard("Absolute error", { about: "The share of rows within each error." }, sides, "error_cdf", rising, {
      x: { title: "Absolute error", min: 0 },
      y: { title: "Share of rows", format: percent, ...UNIT },
    }),
  ];
}

function matrix({ label, curves: { confusion_matrix: cells }, explained }, tint) {
  const expected = explained?.expected_confusion.flatMap((row, at) =>
    row.map((count, other) => ({
      label: explained.classes[at],
      prediction: explained.classes[other],
      count: Math.round(count),
    })),
  );
  const rows = cells ?? expected ?? [];
  if (!rows.length) return null;
  const [counts, totals] = [new Map(), new Map()];
  for (const { label: truth, prediction, count } of rows) {
    counts.set(JSON.stringify([truth, prediction]), count);
    totals.set(truth, (totals.get(truth) ?? 0) + count).set(prediction, totals.get(prediction) ?? 0);
  }
  const classes = [...totals.keys()]
    .sort((one, other) => totals.get(other) - totals.get(one))
    .slice(0, MOST_CLASSES)
    .sort();
  const cell = (truth, prediction) => {
    const count = counts.get(JSON.stringify([truth, prediction])) ?? 0;
    const share = count / (totals.get(truth) || 1);
    return h(
      "td",
      {
        title: `${percent(share)} of the rows labelled ${truth}`,
        style: { background: faded(tint, 0.04 + 0.5 * share) },
      },
      number(count),
    );
  };
  const head = h(
    "tr",
    h("th.muted", "Label ↓ Predicted →"),
    classes.map((name) => h("th", { scope: "col", title: name }, name)),
  );
  const body = classes.map((truth) =>
    h(
      "tr",
      h("th", { scope: "row", title: truth }, truth),
      classes.map((one) => cell(truth, one)),
    ),
  );
  const remark = `${cells ? "" : ", estimated"}${totals.size > MOST_CLASSES ? `, the ${MOST_CLASSES} commonest classes` : ""}`;
  return h(classes.length > 3 ? ".whole" : "", h("h3", label + remark), h(".scroller", h("table.matrix", head, body)));
}

export function confusion(sides) {
  const drawn = sides.map((side) => matrix(side, side.colour)).filter(Boolean);
  return card("Confusion matrix", { wide: true }, drawn.length ? h(".multiples", drawn) : empty(NO_LABELS));
}

export function byClass({ label, curves: { per_class: rows } }) {
  if (!rows) return null;
  const parts = Object.entries({ precision: "Precision", recall: "Recall", f1: "F1", support: "Rows" });
  const columns = [
    ["Class", (row) => row.class, ".name"],
    ...parts.map(([part, name]) => [name, (row) => number(row[part]), ".number"]),
  ];
  return card("By class", { about: label, wide: true }, table(columns, rows, { most: 10 }));
}

export function metricTable(view, periods, withBaseline) {
  const [first] = periods;
  const metrics = view.metricsOf("performance").filter(({ name }) => first.metrics[name]);
  if (!metrics.length) return null;
  const value = (period, metric) => {
    const found = period.metrics[metric.name];
    return h(
      "span",
      { title: found?.reason ?? found?.note },
      found?.approximate && "~",
      formatOf(metric)(found?.value),
    );
  };
  const columns = [
    ["Metric", metricLabel],
    ...periods.map((period) => [
      period.label + (period.provisional ? " (provisional)" : ""),
      (metric) => value(period, metric),
      ".number",
    ]),
    withBaseline && ["Baseline", (metric) => formatOf(metric)(first.metrics[metric.name].baseline), ".number.muted"],
    withBaseline && [
      "Change",
      (metric) => (metric.better || has(metric.best)) && worsening(first.metrics[metric.name].degradation),
      ".number.optional",
    ],
  ];
  return card("Performance", { wide: true }, table(columns, metrics, { most: 8 }));
}
