// Chart.js, in the page's colours. It draws on a canvas, so names and values in a chart are only ever text.

import { cssValue, h, svg, whenShown } from "./dom.js";
import { has, number, shorten } from "./format.js";

const SERIES_COLOURS = 7;
const DASHES = { solid: [], dashed: [6, 4], dotted: [2, 4] };
export const SHAPES = ["circle", "triangle", "rect", "rectRot"];

export function colour(index) {
  return cssValue(`series-${index % SERIES_COLOURS}`);
}

export function faded(hex, opacity) {
  return (
    hex +
    Math.round(255 * opacity)
      .toString(16)
      .padStart(2, "0")
  );
}

/** Entries are `{label, colour, style}`, where a style is one of DASHES, `area` or `hollow`. */
export function legend(entries) {
  const sample = ({ colour: stroke, style = "solid" }) => {
    if (style === "area") return svg("rect", { x: 4, y: 0, width: 12, height: 10, rx: 2, fill: stroke });
    if (style === "hollow") return svg("circle", { cx: 10, cy: 5, r: 3.5, fill: "none", stroke, "stroke-width": 1.5 });
    return svg("path", { d: "M1 5h18", stroke, "stroke-width": 2, "stroke-dasharray": DASHES[style].join(" ") });
  };
  const once = new Map(entries.filter(Boolean).map((entry) => [entry.label, entry]));
  const items = [...once.values()].map((entry) =>
    h("li", svg("svg", { viewBox: "0 0 20 10" }, sample(entry)), entry.label),
  );
  return h("ul.legend", items);
}

export function axis({ title, format, ticks, grid = true, ...rest } = {}) {
  // Close ticks far from zero need more digits than a value on its own.
  const precise = (value, _, all) => {
    const step = Math.abs(all[1]?.value - all[0].value) || 1;
    return number(value, Math.min(15, Math.max(3, Math.ceil(Math.log10(Math.abs(value) / step || 1)) + 2)));
  };
  return {
    type: "linear",
    border: { display: false },
    grid: { display: grid, color: cssValue("grid"), drawTicks: false },
    title: { display: Boolean(title), text: title, color: cssValue("muted") },
    ticks: {
      color: cssValue("muted"),
      padding: 8,
      maxTicksLimit: 6,
      maxRotation: 0,
      callback: format && format !== number ? (value) => format(value) : precise,
      ...ticks,
    },
    ...rest,
  };
}

export function namesAxis(labels, ticks) {
  const callback = (at) => shorten(labels[at], innerWidth < 600 ? 14 : 22);
  return axis({ type: "category", grid: false, ticks: { maxTicksLimit: 100, callback, ...ticks } });
}

export function stroke({ colour: line, style = "solid", width = style === "solid" ? 2 : 1.5 }) {
  return { borderColor: line, backgroundColor: line, borderWidth: width, borderDash: DASHES[style], pointRadius: 0 };
}

/** `config` is Chart.js's own, with `tooltip` as its callbacks and filter. */
export function chart(label, { type, data, tooltip: { filter, ...callbacks } = {}, plugins, height, ...options }) {
  const canvas = h("canvas", { role: "img", "aria-label": label });
  const tooltip = {
    backgroundColor: cssValue("raised"),
    borderColor: cssValue("line"),
    titleColor: cssValue("text"),
    bodyColor: cssValue("text"),
    borderWidth: 1,
    padding: 10,
    boxPadding: 4,
    boxWidth: 8,
    boxHeight: 8,
    multiKeyBackground: "transparent",
    callbacks,
    ...(filter && { filter }),
  };
  return whenShown(h(".chart", height && { style: { height: `${height}px` } }, canvas), () => {
    Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
    const shared = { animation: false, maintainAspectRatio: false, plugins: { legend: { display: false }, tooltip } };
    const drawn = new Chart(canvas, { type, data, plugins, options: { ...shared, ...options } });
    return () => drawn.destroy();
  });
}

/** Groups of bars. Each set is `{label, colour, values}`. */
export function bars(label, names, sets, { format = number, sideways, overlaid, scale, height } = {}) {
  const datasets = sets.map((set) => ({
    label: set.label,
    data: set.values,
    backgroundColor: set.colour,
    borderRadius: 2,
    maxBarThickness: overlaid && set === sets.at(-1) ? 8 : sideways ? 18 : 56,
    grouped: !overlaid,
    barPercentage: 0.94,
    order: -sets.indexOf(set) * Boolean(overlaid),
  }));
  const values = axis({ format, ...scale });
  const categories = namesAxis(names, sideways ? { autoSkip: false } : { maxRotation: 50 });
  const rowHeight = overlaid ? 24 : 10 + 11 * sets.length;
  return [
    chart(label, {
      type: "bar",
      data: { labels: names, datasets },
      height: height ?? (sideways && 44 + names.length * rowHeight),
      indexAxis: sideways ? "y" : "x",
      interaction: { mode: "index", intersect: false, axis: sideways ? "y" : "x" },
      scales: sideways ? { x: values, y: categories } : { x: categories, y: values },
      tooltip: { label: ({ dataset, raw }) => `${dataset.label}: ${format(raw)}`, filter: ({ raw }) => has(raw) },
    }),
    sets.length > 1 && legend(sets.map((set) => ({ ...set, style: "area" }))),
  ];
}

/** Lines over a numeric axis. Each is `{label, colour, style, points: [{x, y, note}]}`; a `guide` has no legend. */
export function curves(label, lines, { x, y, dots }) {
  const datasets = lines.map((line) => ({
    ...stroke(line),
    label: line.label,
    data: line.points,
    showLine: true,
    pointRadius: dots && !line.guide ? 3 : 0,
    pointStyle: line.shape,
    clip: 6,
  }));
  const said = (scale, value) => `${scale.title} ${(scale.format ?? number)(value)}`;
  return [
    chart(label, {
      type: "scatter",
      data: { datasets },
      interaction: { mode: "nearest", intersect: false },
      scales: { x: axis(x), y: axis(y) },
      tooltip: {
        title: ([item]) => item?.dataset.label,
        label: ({ raw }) => [said(x, raw.x), said(y, raw.y), ...(raw.note ? [raw.note] : [])],
        filter: ({ datasetIndex }) => !lines[datasetIndex].guide,
      },
    }),
    legend(lines.filter((line) => !line.guide)),
  ];
}
