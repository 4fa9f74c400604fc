// What breaches and incidents have in common.

import { formatOf, has, metricName, percent, segmentName } from "./format.js";
import { pane } from "./route.js";
import { badge, link, table, tag } from "./widgets.js";

const CHECK = "expectations/";

/** What a breach or an incident is about, in a few words. */
export function subjectOf({ column, metric, policy }) {
  return column ?? (policy.startsWith(CHECK) ? policy.slice(CHECK.length) : metricName(metric));
}

export function scopeOf({ model, segment }) {
  return [has(model) && tag(model, "Model"), segment && tag(segmentName(segment), "Segment")];
}

/** The pane that shows the evidence for a breach or an incident. */
export function evidenceFor(monitor, { column, model, segment, policy }, run) {
  if (policy.startsWith(CHECK)) return { ...pane(), tab: "quality", run };
  const isMeasured = monitor.columns.some(({ name }) => name === column);
  const kind = isMeasured ? "feature" : column === null && monitor.task !== "data" ? "model" : "run";
  const listed = monitor.segments.some((one) => JSON.stringify(one) === JSON.stringify(segment));
  return { ...pane({ pane: kind, column, of: model, at: run }), segment: listed ? JSON.stringify(segment) : null };
}

/** The format of a finding's value and threshold, which may be a change or a share rather than the metric itself. */
export function judgedAs(monitor, { policy: name, metric }) {
  const policy = monitor.policies.find((one) => one.name === name);
  const isShare = policy?.compare === "relative" || policy?.aggregate === "share" || /_(rate|share)$/.test(metric);
  return isShare ? percent : formatOf(monitor.metrics.find((one) => one.name === metric));
}

export function breachTable(view, breaches, most) {
  const columns = [
    ["Severity", (one) => badge(one.severity), ".tight"],
    ["What", (one) => [link(evidenceFor(view.monitor, one, view.window.run), subjectOf(one)), scopeOf(one)], ".name"],
    ["Change", (one) => one.change],
    ["Threshold", (one) => judgedAs(view.monitor, one)(one.threshold), ".number.optional"],
    ["Policy", (one) => one.policy, ".muted.optional"],
  ];
  return table(columns, breaches, { most });
}
