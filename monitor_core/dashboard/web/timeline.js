// Charts over a monitor's windows. They mark the chosen window and new model versions, and a click chooses a window.

import { axis, chart, faded, legend, stroke } from "./charts.js";
import { cssValue } from "./dom.js";
import { has, number, percent, shorten, ticksOf } from "./format.js";
import { empty } from "./widgets.js";

const PIXELS_PER_TICK = 105;

/** The positions of a few windows, evenly spread and ending with the newest. */
export function spread(count, width) {
  const step = Math.ceil(count / Math.max(2, Math.floor(width / PIXELS_PER_TICK)));
  return [...Array(count).keys()].filter((at) => (count - 1 - at) % step === 0);
}

function markers(view, times) {
  const rule = ({ ctx, chartArea, scales }, at, dash) => {
    const x = Math.round(scales.x.getPixelForValue(times[at])) + 0.5;
    ctx.setLineDash(dash);
    ctx.beginPath();
    ctx.moveTo(x, chartArea.top);
    ctx.lineTo(x, chartArea.bottom);
    ctx.stroke();
    return x;
  };
  return {
    id: "markers",
    beforeDatasetsDraw(drawn) {
      const { ctx, chartArea } = drawn;
      ctx.save();
      ctx.strokeStyle = ctx.fillStyle = cssValue("faint");
      if (view.at >= 0) rule(drawn, view.at, []);
      ctx.fillStyle = cssValue("muted");
      ctx.textAlign = "right";
      let taken = -Infinity;
      for (const [at, names] of view.releases) {
        const [x, text] = [rule(drawn, at, [3, 3]), shorten(names.join(", "), 20)];
        if (x - ctx.measureText(text).width - 8 > taken) ctx.fillText(text, x - 4, chartArea.top + 10);
        taken = x;
      }
      ctx.restore();
    },
  };
}

function frame(view, label, type, datasets, { y, tooltip, height }) {
  const times = view.windows.map((window) => Date.parse(window.end));
  const names = ticksOf(view.windows);
  const margin = times.length > 1 ? (times.at(-1) - times[0]) / (times.length - 1) / 2 : 1;
  const x = axis({
    grid: false,
    offset: false,
    stacked: y.stacked,
    min: times[0] - margin,
    max: times.at(-1) + margin,
    afterBuildTicks: (scale) => {
      scale.ticks = spread(times.length, scale.chart.width).map((at) => ({ value: times[at] }));
    },
    ticks: {
      autoSkip: false,

      callback: (time) => names[times.indexOf(time)],
    },
  });
  const title = ([item]) => {
    if (!item) return "";
    const released = view.releases.get(item.dataIndex);
    return [view.windows[item.dataIndex].label, ...(released ? [`New version: ${released.join(", ")}`] : [])];
  };
  return chart(label, {
    type,
    height,
    data: { datasets: datasets.map((set) => ({ ...set, data: set.data.map((y, at) => ({ x: times[at], y })) })) },
    // Room for half of the last tick's text.
    layout: { padding: { right: 3 * names.at(-1).length } },
    interaction: { mode: "index", intersect: false },
    scales: { x, y: axis(y) },
    plugins: type === "line" ? [markers(view, times)] : [],
    onClick: (_, [item]) => item && view.choose(view.windows[item.index]),
    tooltip: { title, ...tooltip },
  });
}

function lineSet(line, count) {
  const isProvisional = (at) => line.provisional?.[at];
  const isAlone = (at) => !has(line.values[at - 1]) && !has(line.values[at + 1]);
  const hasDots = line.dots || (!line.style && count <= 31);
  return {
    ...stroke(line),
    ...(count > 200 && { borderWidth: 1 }),
    line,
    data: line.values,
    clip: 6,
    spanGaps: line.isLevel,
    pointStyle: line.shape,
    pointRadius: ({ dataIndex: at }) => (isProvisional(at) ? 3.5 : !line.isLevel && (hasDots || isAlone(at)) ? 2.5 : 0),
    pointBackgroundColor: ({ dataIndex: at }) => (isProvisional(at) ? cssValue("surface") : line.colour),
    pointBorderWidth: 1.5,
    ...(line.provisional && {
      segment: { borderColor: (part) => (isProvisional(part.p1DataIndex) ? faded(line.colour, 0.4) : undefined) },
    }),
  };
}

function bandSets(band) {
  const edge = { borderWidth: 0, pointRadius: 0, pointHoverRadius: 0, order: 1, backgroundColor: band.colour };
  return [
    { ...edge, data: band.low },
    { ...edge, data: band.high, fill: "-1", band },
  ];
}

/** Lines are `{label, colour, style, values, provisional, reasons}`, and bands `{label, colour, low, high}`. */
export function timeline(view, label, lines, { bands = [], format = number, y, height, why } = {}) {
  const drawn = lines.filter((line) => line.values.some(has));
  const areas = bands.filter((band) => band.low.some(has));
  if (!drawn.some((line) => !line.isLevel)) {
    const reason = lines.flatMap((line) => line.reasons ?? []).findLast(Boolean);
    return empty(reason ? `No values in this range: ${reason}.` : (why ?? "No values in this range."));
  }
  const exact = (value) => (format === number ? number(value, 5) : format(value));
  const tooltip = {
    filter: ({ dataset, dataIndex: at, raw }) =>
      (dataset.line || dataset.band) && (has(raw.y) || dataset.line?.reasons?.[at]),
    label: ({ dataset: { line, band }, dataIndex: at }) => {
      if (band) return `${band.label}: ${exact(band.low[at])} to ${exact(band.high[at])}`;
      if (!has(line.values[at])) return `${line.label}: none, as ${line.reasons[at]}`;
      const marks = ["provisional", "approximate"].filter((mark) => line[mark]?.[at]);
      return `${line.label}: ${exact(line.values[at])}${marks.length ? ` (${marks.join(", ")})` : ""}`;
    },
  };
  const datasets = [...drawn.map((line) => lineSet(line, view.windows.length)), ...areas.flatMap(bandSets)];
  const hasProvisional = drawn.some((line) => line.provisional?.some((flag, at) => flag && has(line.values[at])));
  return [
    frame(view, label, "line", datasets, { y: { format, ...y }, tooltip, height }),
    legend([
      ...drawn.filter((line) => !line.unlisted),
      ...areas.filter((band) => !band.unlisted).map((band) => ({ ...band, style: "area" })),
      hasProvisional && { label: "Provisional: labels still arriving", colour: cssValue("muted"), style: "hollow" },
    ]),
  ];
}

/** Shares that add up to one. Layers are `{label, colour, values, names}`, with a name for each window or none. */
export function stack(view, label, layers, entries) {
  const datasets = layers.map((layer) => ({
    layer,
    data: layer.values,
    backgroundColor: layer.colour,
    categoryPercentage: 1,
    barPercentage: view.windows.length > 120 ? 1 : 0.88,
    maxBarThickness: 60,
  }));
  const tooltip = {
    filter: ({ raw }) => raw.y > 0,
    label: ({ dataset: { layer }, dataIndex: at, raw }) => `${layer.names?.[at] ?? layer.label}: ${percent(raw.y)}`,
  };
  const y = { stacked: true, min: 0, max: 1, format: percent };
  return [
    frame(view, label, "bar", datasets, { y, tooltip }),
    legend(entries.map((one) => ({ ...one, style: "area" }))),
  ];
}
