// One monitor as the address asks for it: a range of windows, one chosen window, a segment and some models.

import { get } from "./api.js";
import { SHAPES, colour } from "./charts.js";
import { go } from "./route.js";

const USUAL_RANGE = "90";
// Lists of metrics start with these, then the monitor's own.
const LEADING = [
  "rocauc",
  "accuracy",
  "precision",
  "recall",
  "f1",
  "logloss",
  "macro[f1]",
  "mae",
  "rmse",
  "r2_score",
  "bias",
  "mape",
];

function segmentFrom(text) {
  try {
    return JSON.parse(text ?? "{}") ?? {};
  } catch {
    throw new Error("This address names no segment. Open the monitor again, and choose one from the list.");
  }
}

export class View {
  static async load(name, params) {
    const view = new View();
    const [from, to] = [params.get("from"), params.get("to")];
    const last = from || to ? null : (params.get("last") ?? USUAL_RANGE);
    Object.assign(view, { params, path: `monitors/${name}`, span: { from, to, last }, segment: params.get("segment") });
    const [monitor, { windows }] = await Promise.all([get(view.path), get(`${view.path}/windows`, view.span)]);
    Object.assign(view, { monitor, segmentValues: segmentFrom(view.segment) });
    // A report holds one range, which is narrowed here.
    view.windows = windows
      .filter(({ start }) => (!from || start.slice(0, 10) >= from) && (!to || start.slice(0, 10) <= to))
      .slice(-(last ?? 0));
    view.models = monitor.models.filter((model) => !params.getAll("hide").includes(model));
    view.pointAt(params.get("run"));
    view.releases = view.findReleases();
    return view;
  }

  pointAt(run) {
    const at = this.windows.findIndex((window) => String(window.run) === run);
    this.at = at < 0 ? this.windows.length - 1 : at;
    this.window = this.windows[this.at];
  }

  /** The same view for a side pane, which may look at a window of its own. */
  forPane() {
    const view = Object.assign(new View(), this, { choose: (window) => go({ at: window.run }) });
    view.pointAt(this.params.get("at") ?? this.params.get("run"));
    return view;
  }

  choose(window) {
    go({ run: window.run });
  }

  shows(model) {
    return this.models.includes(model);
  }

  get hasModels() {
    return this.monitor.models.some((model) => model !== null);
  }

  /** A model's name, colour and marker, which stay the same whichever others are switched on. */
  look(model, otherwise) {
    const at = Math.max(this.monitor.models.indexOf(model), 0);
    return { label: model ?? otherwise, colour: colour(at), shape: SHAPES[at % SHAPES.length] };
  }

  metric(name) {
    return this.monitor.metrics.find((metric) => metric.name === name);
  }

  metricsOf(...families) {
    const rank = ({ name, custom }) => (LEADING.includes(name) ? LEADING.indexOf(name) : LEADING.length + !custom);
    return this.monitor.metrics
      .filter(({ family }) => families.includes(family))
      .sort((one, other) => rank(one) - rank(other));
  }

  overTime(what, params = {}) {
    return get(`${this.path}/${what}`, { ...this.span, segment: this.segment, ...params });
  }

  run(window = this.window) {
    return get(`${this.path}/runs/${window.run}`);
  }

  ofRun(what, params = {}, window = this.window) {
    return get(`${this.path}/runs/${window.run}/${what}`, { segment: this.segment, ...params });
  }

  /** A list of an answer, with one item for each of this view's windows. */
  aligned(answer, values) {
    const positions = new Map(answer.runs.map((run, at) => [run, at]));
    return this.windows.map((window) => values?.[positions.get(window.run)] ?? null);
  }

  /** The series of the models that are switched on, each part aligned. */
  async series(metrics, column = null) {
    const answer = await this.overTime("series", { metric: metrics, column });
    const parts = ["value", "baseline", "degradation", "provisional", "approximate", "reason"];
    return answer.series
      .filter((line) => this.shows(line.model) && metrics.includes(line.metric))
      .map((line) => ({
        ...line,
        ...Object.fromEntries(parts.map((part) => [part, this.aligned(answer, line[part])])),
      }));
  }

  /** By position, the versions that first appear there. */
  findReleases() {
    const [seen, releases] = [new Set(), new Map()];
    this.windows.forEach(({ versions }, at) => {
      const key = ({ model, version }) => JSON.stringify([model, version]);
      const fresh = versions.filter((one) => this.shows(one.model) && !seen.has(key(one)));
      if (seen.size && fresh.length)
        releases.set(
          at,
          fresh.map(({ version }) => version),
        );
      for (const one of fresh) seen.add(key(one));
    });
    return releases;
  }
}
