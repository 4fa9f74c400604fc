// Where the viewer is. Every choice on a page is in its address, so that a link shows what its sender saw.

export const boot = JSON.parse(document.getElementById("boot").textContent);
export const isReport = "report" in boot;
export const root = isReport ? "#" : new URL(boot.root, location.href).pathname;

/** The parameters that belong to the side pane. */
export const PANE = [
  "pane",
  "at",
  "column",
  "incident",
  "periods",
  "baseline",
  "impact",
  "scale",
  "top",
  "class",
  "measure",
  "of",
];

export function current() {
  if (!isReport) return { path: location.pathname.slice(root.length), params: new URLSearchParams(location.search) };
  return { path: `monitors/${boot.report}`, params: new URLSearchParams(location.hash.slice(1)) };
}

export function query(changes, params = new URLSearchParams()) {
  for (const [name, value] of Object.entries(changes)) {
    params.delete(name);
    for (const one of [value ?? []].flat()) params.append(name, one);
  }
  return params.toString();
}

/** This page with some parameters changed, where null removes one; or, given a path, another page. */
export function href(changes = {}, path = null) {
  const here = current();
  const text = query(changes, path === null ? here.params : undefined);
  return isReport ? `#${text}` : `${root}${path ?? here.path}${text && "?"}${text}`;
}

/** The changes that close the pane, or open another in its place. */
export function pane(changes = {}) {
  return { ...Object.fromEntries(PANE.map((name) => [name, null])), ...changes };
}

export function visit(address) {
  history.pushState(null, "", address);
  dispatchEvent(new PopStateEvent("popstate"));
}

export function go(changes) {
  visit(href(changes));
}
