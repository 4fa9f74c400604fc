// The small parts that pages are made of.

import { h, icon } from "./dom.js";
import { has, metricName, number, sentence, words } from "./format.js";
import { current, go, href, visit } from "./route.js";

const LABELS = { ok: "Healthy", failed: "Run failed" };
const ROWS_AT_ONCE = 50;

export function badge(status, label = LABELS[status] ?? words(status)) {
  return h(`span.badge.${status}`, icon(status), label);
}

export function tag(text, title) {
  return h("span.tag", { title }, text);
}

export function empty(text) {
  return h("p.empty", sentence(text));
}

/** `body` may be a function that is awaited, so that one failure leaves the other cards standing. */
export async function card(title, { about, isBrief, controls, wide } = {}, body) {
  let content;
  try {
    content = typeof body === "function" ? await body() : body;
  } catch (error) {
    content = failure(error);
  }
  const heading = h(
    "header",
    h("", h("h2", title), about && h("p.muted", { title: isBrief && about, class: isBrief && "muted brief" }, about)),
    h(".controls", controls),
  );
  return h(`section.card${wide ? ".wide" : ""}`, { "aria-label": title }, heading, content);
}

export function failure(error) {
  if (error.constructor !== Error) console.error(error);
  return h("p.empty", { role: "alert" }, error.message);
}

/** The option that the address names, or else the first. Options are `[value, text, group, isItalic]`. */
export function chosen(name, options, usual) {
  const values = options.map(([value]) => value);
  return [current().params.get(name), usual].find((value) => values.includes(value)) ?? values[0];
}

export function select(name, label, options, value, change = (picked) => go({ [name]: picked || null })) {
  const element = h("select", { "aria-label": label, "data-key": name, onchange: () => change(element.value) });
  let group = element;
  for (const [option, text, heading, isItalic] of options) {
    if (heading && heading !== group.label) group = element.appendChild(h("optgroup", { label: heading }));
    group.append(h(isItalic ? "option.custom" : "option", { value: option }, text));
  }
  element.value = value;
  element.classList.toggle("custom", element.selectedOptions[0]?.className === "custom");
  return element;
}

export function metricOptions(metrics, group) {
  return metrics.map((metric) => [metric.name, metricName(metric), group, metric.custom]);
}

export function metricLabel(metric) {
  return h(metric.custom ? "span.custom" : "span", { title: metric.description }, metricName(metric));
}

export function button(key, isOn, changes, ...content) {
  const traits = { type: "button", "aria-pressed": String(isOn), "data-key": key, onclick: () => go(changes) };
  return h("button", traits, content);
}

export function switcher(name, label, options, value) {
  const buttons = options.map(([one, text]) => button(`${name}:${one}`, one === value, { [name]: one }, text));
  return h(".switcher", { role: "group", "aria-label": label }, buttons);
}

export function link(changes, ...content) {
  return h("a", { href: href(changes) }, content);
}

/** Columns are `[heading, cell, classes]`, and one that is falsy is left out. A row with a link opens it. */
export function table(columns, rows, { most = ROWS_AT_ONCE } = {}) {
  const used = columns.filter(Boolean);
  const open = (event) => {
    const target = event.currentTarget.querySelector("a");
    if (target && !event.target.closest("a, button") && getSelection().isCollapsed) visit(target.href);
  };
  const line = (row) =>
    h(
      "tr",
      { onclick: open },
      used.map(([, cell, kind = ""]) => h(`td${kind}`, cell(row))),
    );
  const body = h("tbody", rows.slice(0, most).map(line));
  const showAll = (event) => {
    body.append(...rows.slice(most).map(line));
    event.currentTarget.remove();
  };
  const head = h(
    "thead",
    h(
      "tr",
      used.map(([heading, , kind = ""]) => h(`th${kind}`, { scope: "col" }, heading)),
    ),
  );
  return [
    h(".scroller", h("table", head, body)),
    rows.length > most && h("button.more", { type: "button", onclick: showAll }, `Show all ${number(rows.length)}`),
  ];
}

export function fromTo(before, now, format = number) {
  const hasMoved = has(before) && format(before) !== format(now);
  return [hasMoved && h("span.muted", `${format(before)} → `), format(now)];
}

export function facts(pairs) {
  return h(
    "dl.facts",
    pairs.filter((pair) => pair && pair[1]).map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

export function tile(label, value, remark, kind = "") {
  return h(`.tile${kind}`, h(".muted", label), h("strong", value), h("small", remark || "\u00a0"));
}

/** A bar for each window. Worse is taller as well as darker, for those who cannot tell the colours apart. */
export function strip(statuses, titles = []) {
  const bad = statuses.filter((status) => status && status !== "ok").length;
  const bars = statuses.map((status, at) => h(`i.${status ?? "closed"}`, { title: titles[at] }));
  return h(".strip", { role: "img", "aria-label": `${bad} of the last ${statuses.length} windows had trouble` }, bars);
}

export function meter(share, kind = "") {
  return h(`span.meter${kind}`, h("i", { style: { width: `${100 * Math.min(Math.max(share ?? 0, 0), 1)}%` } }));
}

/** Filters rows as the viewer types, without touching the address. */
export function searchable(label, rows, text, draw) {
  const results = h("", draw(rows));
  const oninput = ({ target }) => {
    const found = rows.filter((row) => text(row).toLowerCase().includes(target.value.trim().toLowerCase()));
    results.replaceChildren(h("", found.length ? draw(found) : empty("Nothing matches.")));
  };
  return [h("input", { type: "search", placeholder: label, "aria-label": label, oninput }), results];
}
