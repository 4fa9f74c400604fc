// The levels at which a metric breaches, window by window, as dotted lines.

import { cssValue } from "./dom.js";
import { has, sentence } from "./format.js";

/** The baseline's count covers all its windows, so it can neither be drawn beside one window's nor place a threshold. */
export const COUNTS = /^(row_count|count|null_count|infinite_count|unique|tp|fp|tn|fn)$/;

/** Whether a policy's target, such as `origin, carrier=UA`, means the segment with these values. */
function selects(target, values) {
  const names = Object.keys(values);
  if (target === "all" || target === values.name) return true;
  // A comma may also be part of a single column's value.
  const parts = names.length === 1 ? [target] : target.split(",");
  const means = (part, name) => [name, `${name}=${values[name]}`].includes(part.trim().replace(/\s*=\s*/, "="));
  return parts.length === names.length && names.every((name) => parts.some((part) => means(part, name)));
}

function watches(view, policy, { model, column }) {
  const isWhole = !Object.keys(view.segmentValues).length;
  const inSegment = policy.segments.length ? policy.segments.some((one) => selects(one, view.segmentValues)) : isWhole;
  const isFeature = view.monitor.columns.some((one) => one.name === column && one.role === "feature");
  const ofColumn = column === null || (policy.columns ? policy.columns.includes(column) : isFeature);
  const ofModel = !policy.models.length || policy.models.includes(model);
  return inSegment && ofColumn && ofModel && !policy.aggregate && !policy.own_baseline;
}

/** A policy's level in the metric's own unit. */
function asValue({ compare, sign }, level, baseline) {
  if (compare === "value" || !has(level)) return level;
  if (!has(baseline) || !sign) return null;
  return baseline + sign * level * (compare === "relative" ? Math.abs(baseline) : 1);
}

function levelsOf(view, line) {
  const { policies } = view.monitor;
  const isCount = COUNTS.test(line.metric);
  const written = policies
    .filter((policy) => policy.metric === line.metric && watches(view, policy, line))
    .filter((policy) => policy.compare === "value" || !isCount)
    .flatMap((policy) =>
      ["warning", "critical"].map((severity) => ({
        severity,
        values: line.baseline.map((baseline) => asValue(policy, policy[severity], baseline)),
      })),
    );
  if (written.some(({ values }) => values.some(has)) || view.segment || line.column !== null) return written;
  const calibrated = view.windows.map(({ limits }, at) => {
    const limit = limits.find(({ model, metric }) => model === line.model && metric === line.metric);
    const policy = policies.find(({ name }) => name === limit?.policy) ?? { compare: "value" };
    return limit && !isCount && !policy.own_baseline ? asValue(policy, limit.threshold, line.baseline[at]) : null;
  });
  return [{ severity: "warning", values: calibrated }];
}

/** `convert` takes a level and its window's baseline to the chart's unit. Levels that models share are drawn once. */
export function thresholds(view, lines, convert = (level) => level) {
  const drawn = new Map();
  for (const line of lines) {
    for (const { severity, values: levels } of levelsOf(view, line)) {
      const values = levels.map((level, at) => (has(level) ? convert(level, line.baseline[at]) : null));
      if (!values.some(has)) continue;
      const key = [severity, ...new Set(values.filter(has).map((value) => value.toPrecision(6)))].join();
      const look =
        lines.length > 1 && !drawn.has(key)
          ? { label: `${line.model}: ${severity} threshold`, colour: view.look(line.model).colour, isOwn: true }
          : { label: `${sentence(severity)} threshold`, colour: cssValue(`${severity}-mark`) };
      drawn.set(key, { ...look, values, style: "dotted", width: 2, isLevel: true });
    }
  }
  return [...drawn.values()];
}
