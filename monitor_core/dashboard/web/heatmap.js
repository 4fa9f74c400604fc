// Features by windows, drawn on a canvas since there may be a hundred thousand cells.

import { cssValue, h, whenShown } from "./dom.js";
import { has, metricName, number, ticksOf } from "./format.js";
import { go, pane } from "./route.js";
import { spread } from "./timeline.js";
import { button, card, chosen, empty, link, switcher } from "./widgets.js";

const ROW_PIXELS = 20;
const USUAL_ROWS = 20;
const STEPS = { psi: [0.05, 0.1, 0.2, 0.5, 1], js: [0.05, 0.1, 0.2, 0.3, 0.5] };

/** Each column's highest score among the models that are switched on. Breaches lead, then this window's drift. */
function rowsOf(view, answer) {
  const rows = new Map();
  for (const { columns } of answer.models.filter(({ model }) => view.shows(model))) {
    for (const { column, value, breached } of columns) {
      const [, other = [], marks = []] = rows.get(column) ?? [];
      const scores = view
        .aligned(answer, value)
        .map((score, at) => (has(score) ? Math.max(score, other[at] ?? 0) : other[at]));
      rows.set(column, [column, scores, new Set([...marks, ...breached])]);
    }
  }
  const weight = ([, scores, marks]) =>
    1000 * marks.has(view.window.run) + 100 * Boolean(marks.size) + (scores[view.at] ?? 0);
  return [...rows.values()].sort((one, other) => weight(other) - weight(one));
}

function paint(canvas, view, rows, steps) {
  const [width, ratio, count] = [canvas.clientWidth, Math.min(devicePixelRatio, 2), view.windows.length];
  // Browsers refuse a canvas much taller than this.
  const rowHeight = Math.min(ROW_PIXELS * ratio, 16_000 / rows.length);
  Object.assign(canvas, { width: width * ratio, height: rows.length * rowHeight });
  const context = canvas.getContext("2d");
  const shades = [...Array(steps.length + 1).keys()].map((step) => cssValue(`heat-${step}`));
  const gap = width / count > 5 ? Math.round(ratio) : 0;
  const left = (at) => Math.round((at * canvas.width) / count);
  // Where windows share a pixel, the worse is painted last, so none of the drift is hidden.
  shades.forEach((shade, step) => {
    context.fillStyle = shade;
    const [low, high] = [steps[step - 1] ?? -Infinity, steps[step] ?? Infinity];
    rows.forEach(([, scores], row) => {
      scores.forEach((score, at) => {
        if (!has(score) || score < low || score >= high) return;
        const x = Math.min(left(at), canvas.width - 1);
        context.fillRect(x, row * rowHeight, Math.max(left(at + 1) - x - gap, 1), rowHeight * 0.92);
      });
    });
  });
  const radius = Math.min(Math.max(canvas.width / count / 3.5, 2 * ratio), 3.2 * ratio);
  Object.assign(context, { fillStyle: "#ffffff", strokeStyle: "#171c26", lineWidth: radius / 2.5 });
  rows.forEach(([, , marks], row) => {
    view.windows.forEach(({ run }, at) => {
      if (!marks.has(run)) return;
      context.beginPath();
      context.arc((left(at) + left(at + 1) - gap) / 2, (row + 0.46) * rowHeight, radius, 0, 2 * Math.PI);
      context.fill();
      context.stroke();
    });
  });
}

function map(view, rows, metric) {
  const count = view.windows.length;
  const canvas = h("canvas", { role: "img", "aria-label": "Drift by feature and window" });
  canvas.style.height = `${rows.length * ROW_PIXELS}px`;
  const [tip, ticks] = [h(".tip", { hidden: true }), h(".ticks")];
  const cellAt = ({ offsetX, offsetY }) => {
    const within = (position, size) => Math.min(Math.max(Math.floor(position), 0), size - 1);
    return [rows[within(offsetY / ROW_PIXELS, rows.length)], within((offsetX / canvas.clientWidth) * count, count)];
  };
  canvas.addEventListener("pointermove", (event) => {
    const [[column, scores, marks], at] = cellAt(event);
    const score = `${metricName(metric)} ${number(scores[at])}${marks.has(view.windows[at].run) ? ", in breach" : ""}`;
    tip.replaceChildren(h("strong", column), h("", view.windows[at].label), h("", score));
    tip.hidden = false;
    const isRight = event.offsetX > canvas.clientWidth / 2;
    tip.style.left = `${event.offsetX + (isRight ? -tip.offsetWidth - 12 : 12)}px`;
    tip.style.top = `${event.offsetY - 24}px`;
  });
  canvas.addEventListener("pointerleave", () => (tip.hidden = true));
  canvas.addEventListener("click", (event) => {
    const [[column], at] = cellAt(event);
    go(pane({ pane: "feature", column, at: view.windows[at].run }));
  });
  const names = h(
    ".names",
    rows.map(([column]) => link(pane({ pane: "feature", column }), { title: column }, column)),
  );
  const place = (at) => ({ style: { left: `${(100 * (at + 0.5)) / count}%` } });
  const labels = ticksOf(view.windows);
  return whenShown(h(".heatmap", names, h(".cells", canvas, h("i.pointer", place(view.at)), tip, ticks)), () => {
    const watcher = new ResizeObserver(() => {
      paint(canvas, view, rows, STEPS[metric]);
      ticks.replaceChildren(...spread(count, canvas.clientWidth).map((at) => h("span", place(at), labels[at])));
    });
    watcher.observe(canvas);
    return () => watcher.disconnect();
  });
}

export function driftMap(view) {
  const options = [
    ["psi", "PSI"],
    ["js", "Jensen-Shannon"],
  ];
  const watched = view.monitor.policies.find((policy) => Object.hasOwn(STEPS, policy.metric));
  const metric = chosen("map", options, watched?.metric);
  const several = view.models.length > 1 ? " With several models, the highest score counts." : "";
  const about = `How far each column is from its baseline. Click a cell to look closer.${several}`;
  return card(
    "Feature drift",
    { about, wide: true, controls: switcher("map", "Drift metric", options, metric) },
    async () => {
      const rows = rowsOf(view, await view.overTime("drift", { metric }));
      if (!rows.length) return empty("No window in this range has both rows and a baseline.");
      const showsAll = view.params.has("rows");
      const scale = [0, ...STEPS[metric]].map((from, step) =>
        h("li", h(`i.heat-${step}`), step ? `≥ ${from}` : `< ${STEPS[metric][0]}`),
      );
      const more = button("rows", showsAll, { rows: showsAll ? null : "all" }, `Show all ${number(rows.length)}`);
      return [
        map(view, showsAll ? rows : rows.slice(0, USUAL_ROWS), metric),
        h(
          ".footer",
          h("ul.legend", scale, h("li", h("i.breach"), "A policy breached")),
          rows.length > USUAL_ROWS && more,
        ),
      ];
    },
  );
}
