// Asks the server, or in a report looks up the answer that was put inside.

import { boot, isReport, query, root } from "./route.js";

const FRESH_MS = 30_000;
const asked = new Map();

async function request(address, options) {
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Check that it is running, then reload.");
  });
  if (response.status === 401) throw new Error("Your session has ended. Reload the page to sign in again.");
  const content = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(content.error ?? `The server answered with status ${response.status}.`);
  return content;
}

/** A report's answer may hold more metrics, columns and windows than were asked for. */
function embedded(path, { segment, column, metric }) {
  const tail = path.slice(`monitors/${boot.report}`.length);
  const choice = tail === "/drift" ? metric : tail.endsWith("/columns") ? "" : column;
  const answer = boot.answers[`${tail}|${segment ?? ""}|${choice ?? ""}`];
  if (!answer) throw new Error("This was left out to keep the report small. The command driftline serve shows it.");
  return answer;
}

export function address(path, params = {}) {
  return `${root}api/${path}?${query(params)}`;
}

export async function get(path, params = {}) {
  if (isReport) return embedded(path, params);
  const url = address(path, params);
  for (const [old, { at }] of asked) if (Date.now() - at > FRESH_MS) asked.delete(old);
  if (!asked.has(url)) {
    const answer = request(url);
    answer.catch(() => asked.delete(url));
    asked.set(url, { at: Date.now(), answer });
  }
  return asked.get(url).answer;
}

export async function post(path, body) {
  const headers = { "Content-Type": "application/json" };
  const answer = await request(address(path), { method: "POST", headers, body: JSON.stringify(body) });
  asked.clear();
  dispatchEvent(new Event("changed"));
  return answer;
}
