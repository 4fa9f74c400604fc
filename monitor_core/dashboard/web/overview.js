// Every monitor at a glance, the worst first.

import { get } from "./api.js";
import { colour } from "./charts.js";
import { h, svg } from "./dom.js";
import { ago, has, metricName, moment, number, plural, sentence } from "./format.js";
import { href } from "./route.js";
import { badge, card, searchable, strip, table, tile } from "./widgets.js";

const [WIDTH, HEIGHT, MOST_LINES] = [120, 28, 4];

function sparkline({ metric, models }) {
  const lines = models.slice(0, MOST_LINES).map(({ value }) => value);
  const all = lines.flat().filter(has);
  if (!all.length) return h("span.muted", `No ${metricName(metric)} yet`);
  const [low, high] = [Math.min(...all), Math.max(...all)];
  const path = (values) =>
    values.map((value, at) => {
      if (!has(value)) return "";
      const y = high > low ? 2 + ((HEIGHT - 4) * (high - value)) / (high - low) : HEIGHT / 2;
      return `${has(values[at - 1]) ? "L" : "M"}${2 + ((WIDTH - 4) * at) / Math.max(values.length - 1, 1)} ${y}h0`;
    });
  const drawn = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, "aria-hidden": "true" },
    lines.map((values, at) => svg("path", { d: path(values).join(""), stroke: colour(at) })),
  );
  return h(
    ".spark",
    drawn,
    h(
      "",
      h("strong", number(lines.flatMap((values) => values.findLast(has) ?? [])[0])),
      h(".muted", metricName(metric)),
    ),
  );
}

function monitorTable(monitors) {
  const status = (one) => [
    badge(one.status),
    one.newest &&
      one.status !== one.result &&
      h(".muted.below", `last result: ${one.result === "ok" ? "healthy" : one.result.replace("_", " ")}`),
  ];
  const incidents = (one) => {
    const open = Object.entries(one.incidents).filter(([, count]) => count);
    return open.length
      ? open.map(([severity, count]) => h("span", { title: `${count} ${severity}` }, badge(severity, number(count))))
      : h("span.muted", "None");
  };
  const columns = [
    [
      "Monitor",
      (one) => [
        h("a", { href: href({}, `monitors/${one.name}`) }, one.name),
        h(".muted", `${sentence(one.task)} · ${one.window.replaceAll("_", " ")}`),
      ],
      ".name",
    ],
    ["Status", status],
    ["Incidents", incidents],
    ["Last windows", (one) => strip(one.trend.statuses), ".optional"],
    ["Trend", (one) => sparkline(one.trend), ".optional"],
    [
      "Last run",
      ({ newest }) =>
        newest && [h("", { title: moment(newest.stored_at) }, ago(newest.stored_at)), h(".muted", newest.label)],
      ".number.optional",
    ],
  ];
  return table(columns, monitors, { most: 100 });
}

export async function overview() {
  const { monitors } = await get("monitors");
  if (!monitors.length) {
    const advice = "A monitor appears here after its first run or backfill, to those who may see it.";
    return h(
      ".card.gate",
      h("h1", "No monitors yet"),
      h("p.muted", advice),
      h("pre", "driftline init\ndriftline run FILE"),
    );
  }
  const count = (...statuses) => monitors.filter(({ status }) => statuses.includes(status)).length;
  const open = (severity) => monitors.reduce((sum, { incidents }) => sum + incidents[severity], 0);
  const flagged = (label, value, remark, kind) => tile(label, number(value), remark, value ? `.${kind}` : "");
  const [search, results] = searchable("Find a monitor", monitors, ({ name }) => name, monitorTable);
  return [
    h(".heading", h("h1", "Overview")),
    h(
      ".tiles",
      flagged("Healthy", count("ok"), `of ${plural(monitors.length, "monitor")}`, "ok"),
      flagged(
        "Need attention",
        monitors.filter(({ result }) => result !== "ok").length,
        "breaching, or with no data",
        "warning",
      ),
      flagged("Not running", count("stale", "failed"), "stale, or the last run failed", "stale"),
      flagged(
        "Open incidents",
        open("critical") + open("warning"),
        `${number(open("critical"))} critical`,
        open("critical") ? "critical" : "warning",
      ),
    ),
    await card("Monitors", { controls: search }, results),
  ];
}
