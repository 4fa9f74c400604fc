// Which features matter, which have moved, and where in the traffic. A period is `{label, colour, explained}`.

import { SHAPES, axis, bars, chart, legend, namesAxis, stroke } from "./charts.js";
import { cssValue, h } from "./dom.js";
import { has, metricName, number, percent, sentence, shorten } from "./format.js";
import { pane } from "./route.js";
import { card, chosen, empty, fromTo, link, select, switcher, table, tag } from "./widgets.js";

const LOG_FLOOR = 1e-4;
const NAMED_POINTS = 8;

function absent(period, part) {
  const reason = period.explained?.missing[part] ?? period.unexplained;
  return empty(reason ? `${reason.replace(/\.$/, "")}.` : "There is nothing to show for this window.");
}

function impactSets(periods, withBaseline) {
  const setOf = ({ explained }, part) => new Map((explained?.features ?? []).map((one) => [one.column, one[part]]));
  const sets = periods.map((period) => ({ ...period, weights: setOf(period, "feature_impact") }));
  if (withBaseline)
    sets.push({ label: "Baseline", colour: cssValue("baseline"), weights: setOf(periods[0], "baseline_impact") });
  return sets.filter(({ weights }) => [...weights.values()].some(has));
}

function impactLines(names, sets, scale) {
  const datasets = sets.map((set, at) => ({
    ...stroke(set),
    label: set.label,
    data: set.values,
    pointRadius: 3.5,
    pointStyle: SHAPES[at],
  }));
  const drawn = chart("Feature impact", {
    type: "line",
    data: { labels: names, datasets },
    interaction: { mode: "index", intersect: false },
    scales: { x: namesAxis(names, { maxRotation: 50, autoSkip: false }), y: axis({ format: percent, ...scale }) },
    tooltip: { label: ({ dataset, raw }) => `${dataset.label}: ${percent(raw)}` },
  });
  return [drawn, legend(sets)];
}

export function featureImpact(periods, withBaseline) {
  const choices = {
    impact: [
      ["bars", "Bars"],
      ["lines", "Lines"],
      ["table", "Table"],
    ],
    scale: [
      ["linear", "Linear"],
      ["log", "Log"],
    ],
    top: [
      ["5", "Top 5"],
      ["10", "Top 10"],
      ["20", "Top 20"],
      ["50", "Top 50"],
      ["10000", "All"],
    ],
  };
  const [form, scaling, top] = [
    chosen("impact", choices.impact),
    chosen("scale", choices.scale),
    chosen("top", choices.top, "10"),
  ];
  const sets = impactSets(periods, withBaseline);
  if (!sets.length) return card("Feature impact", { wide: true }, absent(periods[0], "impact"));
  const greatest = (name) => Math.max(...sets.map(({ weights }) => weights.get(name) ?? 0));
  const names = [...sets[0].weights.keys()].sort((one, other) => greatest(other) - greatest(one)).slice(0, Number(top));
  for (const set of sets) set.values = names.map((name) => set.weights.get(name) ?? null);
  const decades = {
    callback: (value) => (Number.isInteger(Math.log10(value)) ? percent(value) : null),
    maxTicksLimit: 100,
  };
  const scale =
    scaling === "log" ? { type: "logarithmic", min: LOG_FLOOR, max: 1, ticks: decades } : { beginAtZero: true };
  const { impact_from: source, surrogate_fit: fit } =
    periods.find(({ explained }) => explained?.impact_from)?.explained ?? {};
  const origin =
    source === "surrogate" ? ` From a surrogate that reproduces ${percent(fit)} of the output's variance.` : "";
  const controls = [
    switcher("impact", "Form", choices.impact, form),
    form !== "table" && switcher("scale", "Scale", choices.scale, scaling),
    select("top", "Number of features", choices.top, top),
  ];
  const forms = {
    bars: () => bars("Feature impact", names, sets, { format: percent, sideways: true, scale }),
    lines: () => impactLines(names, sets, scale),
    table: () =>
      table(
        [
          ["Feature", (name) => link(pane({ pane: "feature", column: name }), name), ".name"],
          ...sets.map((set) => [set.label, (name) => percent(set.weights.get(name)), ".number"]),
        ],
        names,
      ),
  };
  return card(
    "Feature impact",
    { about: `How far the output moves when a feature is shuffled.${origin}`, controls, wide: true },
    forms[form],
  );
}

/** Names the points furthest from the origin, where there is room. */
function pointNames(points) {
  const furthest = points.toSorted((one, other) => other.x + other.y - one.x - one.y).slice(0, NAMED_POINTS);
  return {
    id: "names",
    afterDatasetsDraw({ ctx, scales, chartArea }) {
      const taken = [];
      ctx.save();
      ctx.fillStyle = cssValue("text");
      for (const point of furthest) {
        const text = shorten(point.name, 18);
        const [width, x, y] = [
          ctx.measureText(text).width,
          scales.x.getPixelForValue(point.x),
          scales.y.getPixelForValue(point.y) - 7,
        ];
        const left = x + 8 + width > chartArea.right ? x - 8 - width : x + 8;
        if (taken.some((box) => Math.abs(box.y - y) < 13 && left < box.right && box.left < left + width)) continue;
        taken.push({ y, left, right: left + width });
        ctx.fillText(text, left, y);
      }
      ctx.restore();
    },
  };
}

export function impactAgainstDrift(periods) {
  // A feature that is stuck or null moves nothing today, so its impact in the baseline counts too.
  const pointsOf = ({ explained }) =>
    (explained?.features ?? [])
      .filter((one) => has(one.feature_impact) && has(one.drift_importance))
      .map((one) => ({
        x: Math.max(one.feature_impact, one.baseline_impact ?? 0),
        y: one.drift_importance,
        name: one.column,
      }));
  const sets = periods
    .map((period, at) => ({ ...period, data: pointsOf(period), shape: SHAPES[at] }))
    .filter(({ data }) => data.length);
  const score = periods[0].explained?.drift_score;
  const about = `Up and to the right, a feature both matters and has moved.${has(score) ? ` Drift score ${number(score)}; 0.5 means alike.` : ""}`;
  return card("Impact against drift", { about }, () => {
    if (!sets.length) return absent(periods[0], "drift");
    const scale = (title) => axis({ title, format: percent, min: 0, suggestedMax: 0.1 });
    const drawn = chart("Impact against drift importance", {
      type: "scatter",
      data: {
        datasets: sets.map((set) => ({
          label: set.label,
          data: set.data,
          backgroundColor: set.colour,
          pointStyle: set.shape,
          pointRadius: 5,
          clip: 8,
        })),
      },
      scales: { x: scale("Impact, now or in the baseline"), y: scale("Drift importance") },
      layout: { padding: { top: 14 } },
      plugins: [pointNames(sets[0].data)],
      interaction: { mode: "nearest", intersect: false },
      tooltip: {
        title: ([item]) => item?.raw.name,
        label: ({ raw, dataset }) => `${dataset.label}: impact ${percent(raw.x)}, drift ${percent(raw.y)}`,
      },
    });
    return [drawn, sets.length > 1 && legend(sets.map((set) => ({ ...set, style: "area" })))];
  });
}

export function hotspots(periods) {
  const rows = periods.flatMap((period) => (period.explained?.hotspots ?? []).map((spot) => ({ ...spot, period })));
  const columns = [
    [
      "Slice",
      (spot) => [
        h("strong", spot.slice),
        periods.length > 1 && tag(spot.period.label),
        h(".muted", sentence(spot.measure)),
      ],
      ".name",
    ],
    ["In the slice", (spot) => fromTo(spot.baseline, spot.value, spot.is_percent ? percent : number), ".number"],
    ["Traffic", (spot) => fromTo(spot.baseline_share, spot.share, percent), ".number.optional"],
    ["Of the change", (spot) => percent(spot.contribution), ".number"],
    ["Due to mix", (spot) => percent(spot.mix), ".number.optional"],
  ];
  const [first] = periods;
  const none =
    first.explained && !first.explained.missing.hotspots
      ? empty("No slice stands out from the rest.")
      : absent(first, "hotspots");
  return card(
    "Hotspots",
    { about: "The slices of traffic that carry most of a change.", wide: true },
    rows.length ? table(columns, rows, { most: 6 }) : none,
  );
}

export function estimates([{ explained }]) {
  if (!explained?.estimates.length) return null;
  const columns = [
    ["Metric", (one) => metricName(one.metric.replace("estimated_", ""))],
    ["Estimate", (one) => `≈ ${number(one.value)}`, ".number"],
    ["90% interval", (one) => `${number(one.low)} to ${number(one.high)}`, ".number"],
    ["Baseline", (one) => number(one.baseline), ".number"],
  ];
  const about = "Expected once the labels are in. It cannot see a change in how labels depend on features.";
  return card("Estimated performance", { about, wide: true }, table(columns, explained.estimates, { most: 6 }));
}
