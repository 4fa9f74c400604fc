// Builds elements. Text only ever becomes a text node, so nothing from a warehouse is taken for markup.

const mounts = new WeakMap();

function fill(element, given) {
  for (const part of given.flat(Infinity)) {
    if (part === null || part === undefined || part === false || part === "") continue;
    if (part instanceof Node || typeof part !== "object") {
      element.append(part);
      continue;
    }
    for (const [name, value] of Object.entries(part)) {
      if (value === null || value === undefined || value === false) continue;
      if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
      else if (name === "style") Object.assign(element.style, value);
      else element.setAttribute(name, value === true ? "" : value);
    }
  }
  return element;
}

/** `h("a.button", {href}, "Text")`: a tag with its classes, then attributes and children in any order. */
export function h(kind, ...given) {
  const [tag, ...classes] = kind.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  return fill(element, given);
}

export function svg(tag, ...given) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), given);
}

/** Draws once the element is in the page and has a size. `draw` may return what undoes it. */
export function whenShown(element, draw) {
  element.dataset.drawn = "";
  mounts.set(element, { draw });
  return element;
}

/** Replaces what a part of the page holds, and keeps the keyboard's place in it. */
export function swap(parent, ...content) {
  const focused = parent.contains(document.activeElement) && document.activeElement.dataset.key;
  for (const element of parent.querySelectorAll("[data-drawn]")) mounts.get(element).undo?.();
  parent.replaceChildren(...content.flat(Infinity).filter(Boolean));
  for (const element of parent.querySelectorAll("[data-drawn]")) {
    const mount = mounts.get(element);
    mount.undo = mount.draw();
  }
  const again = [...parent.querySelectorAll("[data-key]")].find((element) => element.dataset.key === focused);
  again?.focus({ preventScroll: true });
}

const ICONS = {
  ok: "M3.5 8.5l3 3 6-7",
  warning: "M8 2.2l6.3 11.3H1.7zM8 6.6v3M8 11.5v.1",
  critical: "M5.4 1.8h5.2l3.6 3.6v5.2l-3.6 3.6H5.4l-3.6-3.6V5.4zM8 4.8v3.8M8 11v.1",
  no_data: "M8 2a6 6 0 100 12A6 6 0 008 2zM3.8 12.2l8.4-8.4",
  stale: "M8 2a6 6 0 100 12A6 6 0 008 2zM8 4.8V8l2.2 1.4",
  failed: "M4 4l8 8M12 4l-8 8",
  closed: "M4 8h8",
  download: "M8 2.5v8M4.8 7.5L8 10.7l3.2-3.2M3 13.5h10",
  theme: "M13.5 9.5A5.8 5.8 0 016.5 2.5a5.8 5.8 0 107 7z",
  pane: "M2 3h12v10H2zM10 3v10",
  earlier: "M10 3.5L5.5 8l4.5 4.5",
  later: "M6 3.5L10.5 8 6 12.5",
  logo: "M1.5 10.5h3.5l2-6 2.5 7 1.5-3h3.5",
};

export function icon(name) {
  return svg("svg", { class: "icon", viewBox: "0 0 16 16", "aria-hidden": "true" }, svg("path", { d: ICONS[name] }));
}

export function cssValue(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}
