// Lists of incidents, and the pane in which one is read and acted on.

import { get, post } from "./api.js";
import { h } from "./dom.js";
import { evidenceFor, judgedAs, scopeOf, subjectOf } from "./findings.js";
import { day, moment, number, sentence, words } from "./format.js";
import { href, isReport, pane } from "./route.js";
import { badge, card, chosen, empty, facts, switcher, table, tag } from "./widgets.js";

const SHOWN = [
  ["open", "Open"],
  ["all", "All"],
];
const MUTE_DAYS = 7;

function standing(incident) {
  return incident.state === "open"
    ? badge(incident.severity)
    : badge(incident.state === "recovered" ? "ok" : "closed", words(incident.state));
}

function marks({ acknowledged, muted_until: until, state }) {
  return [acknowledged && state === "open" && tag("acknowledged"), until && tag(`muted until ${day(until)}`)];
}

/** Of one monitor, given its path, or else of all. */
export async function incidentList(path) {
  const shown = chosen("show", SHOWN);
  const answer = await get(path ? `${path}/incidents` : "incidents", { closed: shown === "all" });
  const rows = answer.incidents.filter(({ state }) => shown === "all" || state === "open");
  const target = (one) => {
    const changes = pane({ pane: "incident", incident: one.id });
    return path ? href(changes) : href({ tab: "incidents", ...changes }, `monitors/${one.monitor}`);
  };
  const columns = [
    ["Status", standing, ".tight"],
    !path && ["Monitor", (one) => one.monitor, ".name"],
    ["What", (one) => [h("a", { href: target(one) }, subjectOf(one)), scopeOf(one), marks(one)], ".name"],
    ["Change", (one) => one.change, ".optional"],
    ["Policy", (one) => one.policy, ".muted.optional"],
    ["Since", (one) => day(one.since), ".number.optional"],
  ];
  const about =
    answer.total > answer.incidents.length
      ? `The first ${answer.incidents.length} of ${number(answer.total)}.`
      : "Breaches in a row make one incident, which is announced when it opens, worsens and ends.";
  const none = empty(shown === "open" ? "No incident is open." : "There has been no incident.");
  return card(
    "Incidents",
    { about, controls: switcher("show", "Incidents to show", SHOWN, shown) },
    rows.length ? table(columns, rows) : none,
  );
}

function deliveryTable(deliveries) {
  const states = { sent: ["ok", "Sent"], waiting: ["warning", "Waiting"], dropped: ["closed", "Dropped"] };
  const columns = [
    ["State", (one) => badge(...states[one.state]), ".tight"],
    ["Channel", (one) => [one.channel, one.error && h(".muted", sentence(one.error))], ".name"],
    ["Window", (one) => one.window, ".optional"],
    ["Attempts", (one) => number(one.attempts), ".number.optional"],
    ["Last tried", (one) => moment(one.at), ".number"],
  ];
  return deliveries.length ? table(columns, deliveries, { most: 10 }) : empty("No message has been sent.");
}

export async function incidentTab(view) {
  const messages = card("Messages", { about: "What each channel was sent." }, async () =>
    deliveryTable((await get(`${view.path}/deliveries`)).deliveries),
  );
  return h(".column", await Promise.all([incidentList(view.path), messages]));
}

function actions(view, incident) {
  const dateIn = (days) => new Date(Date.now() + days * 86_400_000).toISOString().slice(0, 10);
  const note = h("input", {
    type: "text",
    maxlength: 1000,
    placeholder: "A note for the history (optional)",
    "aria-label": "Note",
  });
  const until = h("input", {
    type: "date",
    min: dateIn(1),
    value: dateIn(MUTE_DAYS),
    required: true,
    "aria-label": "Mute until",
  });
  const problem = h("p.problem", { role: "alert" });
  const act = async (action, pressed) => {
    if (action === "mute" && !until.reportValidity()) return;
    pressed.disabled = true;
    const body = { note: note.value, until: action === "mute" ? until.value : null };
    await post(`${view.path}/incidents/${incident.id}/${action}`, body).catch((error) => {
      problem.textContent = error.message;
      pressed.disabled = false;
    });
  };
  const control = (action, text, kind = "") =>
    h(`button${kind}`, { type: "button", onclick: ({ currentTarget }) => act(action, currentTarget) }, text);
  // Airflow's frame allows no confirm(), so the button itself asks again.
  const accept = h(
    "button",
    { type: "button", onclick: () => accept.replaceWith(control("accept", "Yes, close it", ".danger")) },
    "Accept as normal",
  );
  const row = (text, ...controls) => h(".action", h("p.muted", text), h(".controls", controls));
  const isOpen = incident.state === "open";
  return [
    note,
    isOpen &&
      !incident.acknowledged &&
      row(
        "Stop the reminders. An escalation and the end are still announced.",
        control("acknowledge", "Acknowledge", ".primary"),
      ),
    incident.muted_until
      ? row(`Nothing is sent about this until ${day(incident.muted_until)}.`, control("unmute", "Unmute"))
      : row("Send nothing about this until a date, even if it closes and opens again.", until, control("mute", "Mute")),
    isOpen && row("Close the incident, and take the data as it is now for normal.", accept),
    problem,
  ];
}

function history(events) {
  const entry = (event) =>
    h(
      "li",
      h("strong", words(event.kind)),
      h(
        "span.muted",
        event.actor ? ` by ${event.actor}, ${moment(event.at)}` : ` in ${event.window}, ${event.severity}`,
      ),
      h("", event.detail),
    );
  return h("ol.history", events.toReversed().map(entry));
}

export async function incidentPane(view) {
  const incident = await get(`${view.path}/incidents/${Number(view.params.get("incident"))}`);
  const isInRange = view.windows.some(({ run }) => run === incident.run);
  const range = isInRange || isReport ? {} : { from: null, last: 90, to: incident.window.slice(0, 10) };
  const evidence =
    (isInRange || !isReport) &&
    h(
      "a.button",
      { href: href({ ...evidenceFor(view.monitor, incident, incident.run), ...range }) },
      "See the evidence",
    );
  const cards = await Promise.all([
    card(
      "What was found",
      { controls: evidence },
      facts([
        ["Change", incident.change],
        ["Status", [standing(incident), marks(incident)]],
        ["Model", incident.model],
        ["Segment", incident.segment && scopeOf({ segment: incident.segment })],
        ["Policy", incident.policy],
        ["Since", moment(incident.since)],
        ["Newest breach", incident.window],
        incident.threshold !== null && [
          "Judged",
          [incident.value, incident.threshold]
            .map((value) => judgedAs(view.monitor, incident)(value))
            .join(" against a threshold of "),
        ],
        ["Closed", incident.closed_at && moment(incident.closed_at)],
      ]),
    ),
    !isReport &&
      card(
        "Respond",
        {},
        view.monitor.may_edit
          ? actions(view, incident)
          : empty("To respond, you need permission to edit this monitor's DAG."),
      ),
    card("History", {}, history(incident.history)),
    card("Messages", {}, deliveryTable(incident.deliveries)),
  ]);
  return {
    title: subjectOf(incident),
    about: `Incident ${incident.id}`,
    content: h(".column", cards),
    isTimeless: true,
  };
}
