// The pane that compares one model over up to three periods.

import { bars, colour, curves } from "./charts.js";
import { cssValue, h } from "./dom.js";
import { estimates, featureImpact, hotspots, impactAgainstDrift } from "./explanations.js";
import { focusOn, shares } from "./features.js";
import { has, percent } from "./format.js";
import { byClass, confusion, errorCurves, metricTable, rankingCurves } from "./performance.js";
import { go } from "./route.js";
import { button, card, empty, select } from "./widgets.js";

const MOST_PERIODS = 3;
const PERCENTILES = [1, 5, 10, 25, 50, 75, 90, 95, 99];
const STYLES = ["solid", "dashed", "dotted"];

async function periodOf(view, window, at, model) {
  const [run, { models }] = await Promise.all([view.run(window), view.ofRun("models", {}, window)]);
  const found = models.find((one) => one.model === model);
  const unexplained = "This window has no explanation. A run makes one, and so does a backfill with --explain.";
  return {
    window,
    models,
    label: window.label,
    provisional: window.provisional,
    colour: colour(at),
    metrics: found?.metrics ?? {},
    outputs: found?.outputs ?? [],
    curves: found?.curves.current ?? {},
    baselineCurves: found?.curves.baseline ?? {},
    explained: view.segment ? null : run.explanation?.models.find((one) => one.model === model),
    unexplained: view.segment
      ? "Explanations cover all the traffic. Clear the segment to see them."
      : (run.explanation?.reason ?? (!run.explanation && unexplained)),
  };
}

function periodControls(view, others, withBaseline) {
  const runs = others.map(({ run }) => run);
  const rest = view.windows.filter((window) => window !== view.window && !others.includes(window)).toReversed();
  const options = [["", "Compare with…"], ...rest.map(({ run, label }) => [run, label])];
  const remove = (window) => ({ periods: runs.filter((run) => run !== window.run) });
  return [
    others.map((window, at) =>
      button(
        `period:${at}`,
        true,
        remove(window),
        h("i.dot", { style: { background: colour(at + 1) } }),
        window.label,
        " ×",
      ),
    ),
    others.length < MOST_PERIODS - 1 &&
      rest.length > 0 &&
      select("periods", "Compare with another period", options, "", (run) => go({ periods: [...runs, run] })),
    button(
      "baseline",
      withBaseline,
      { baseline: withBaseline ? "hidden" : null },
      h("i.dot", { style: { background: cssValue("baseline") } }),
      "Baseline",
    ),
  ];
}

/** Each period has bins of its own, so a number's periods are compared by their percentiles instead. */
async function percentileCurves(view, periods, output, model, withBaseline) {
  const names = PERCENTILES.map((point) => `p${String(point).padStart(2, "0")}`);
  const series = (await view.series(names, output.name)).filter((one) => one.model === model);
  const points = (window, part) =>
    names
      .map((name, at) => ({
        x: series.find((one) => one.metric === name)?.[part][view.windows.indexOf(window)],
        y: PERCENTILES[at] / 100,
      }))
      .filter(({ x }) => has(x));
  const lines = periods.map((period) => ({ ...period, points: points(period.window, "value") }));
  if (withBaseline)
    lines.push({
      label: "Baseline",
      colour: cssValue("faint"),
      style: "dashed",
      points: points(view.window, "baseline"),
    });
  return curves("Prediction distribution", lines, {
    x: { title: output.name },
    y: { title: "Share at or below", format: percent, min: 0, max: 1 },
    dots: true,
  });
}

function predictionDistribution(view, periods, model, { withBaseline, wide }) {
  const { outputs } = periods[0];
  const wanted =
    view.monitor.task === "binary" && outputs.some(({ role }) => role === "score") ? "score" : "prediction";
  const output = outputs.find(({ role }) => role === wanted);
  return card("Prediction distribution", { about: output && `Of the column ${output.name}.`, wide }, () => {
    if (!output?.histogram.length) return empty("The baseline has no rows, so there are no bins.");
    if (output.kind === "numeric" && periods.length > 1)
      return percentileCurves(view, periods, output, model, withBaseline);
    const binsOf = (period) => period.outputs.find(({ name }) => name === output.name)?.histogram ?? [];
    const names = [
      ...new Set(
        periods
          .flatMap(binsOf)
          .filter((bin) => bin.baseline || bin.current)
          .map(({ bin }) => bin),
      ),
    ];
    const values = (bins, side) => {
      const all = shares(bins, side);
      return names.map((name) => all[bins.findIndex(({ bin }) => bin === name)] ?? null);
    };
    const sets = periods.map((period) => ({ ...period, values: values(binsOf(period), "current") }));
    const baseline = { label: "Baseline", colour: cssValue("baseline"), values: values(output.histogram, "baseline") };
    return bars("Prediction distribution", names, withBaseline ? [baseline, ...sets] : sets, {
      format: percent,
      sideways: true,
      overlaid: periods.length === 1 && withBaseline,
    });
  });
}

/** With several models switched on, the errors are by model, and the periods differ by their dashes. */
function errorSides(view, periods, sides) {
  if (view.models.length < 2) return sides;
  return periods.flatMap((period, at) =>
    period.models
      .filter(({ model }) => view.shows(model))
      .map(({ model, curves: { current } }) => ({
        ...view.look(model),
        label: periods.length > 1 ? `${model}, ${period.label}` : model,
        style: STYLES[at],
        curves: current,
      })),
  );
}

export async function modelPane(view) {
  const { task } = view.monitor;
  const [model, picker] = focusOn(
    view,
    (await view.ofRun("models")).models.map((one) => one.model),
  );
  const others = view.params
    .getAll("periods")
    .map((run) => view.windows.find((window) => String(window.run) === run))
    .filter((window) => window && window !== view.window)
    .slice(0, MOST_PERIODS - 1);
  const periods = await Promise.all([view.window, ...others].map((window, at) => periodOf(view, window, at, model)));
  const withBaseline = !view.params.has("baseline");
  const baseline = { label: "Baseline", colour: cssValue("faint"), style: "dashed", curves: periods[0].baselineCurves };
  const sides = withBaseline ? [...periods, baseline] : periods;
  const isExplained = periods.some(({ explained }) => explained);
  const isJudged = view.metricsOf("performance").length > 0;
  const isClassifier = isJudged && task !== "regression";
  const cards = [
    isExplained && [hotspots(periods), featureImpact(periods, withBaseline), impactAgainstDrift(periods)],
    !isExplained && card("Explanation", { about: periods[0].unexplained || "This model has none.", wide: true }),
    task !== "data" && predictionDistribution(view, periods, model, { withBaseline, wide: !isExplained }),
    estimates(periods),
    metricTable(view, periods, withBaseline),
    isClassifier && view.metric("rocauc") && rankingCurves(sides),
    isClassifier && [confusion(sides), byClass(periods[0])],
    isJudged && task === "regression" && errorCurves(errorSides(view, periods, sides)),
  ];
  return {
    title: model ?? "Model detail",
    about: periods[0].explained?.notes.join(" "),
    controls: [picker, periodControls(view, others, withBaseline)],
    content: h(".grid", await Promise.all(cards.flat())),
  };
}
