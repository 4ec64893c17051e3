// What has happened to nodes, and what operators have done, newest first.

import * as api from "./api.js";
import { bdi, date, find, make, onClick, Rows, setText, whole } from "./dom.js";
import { entityLink } from "./inspector.js";
import { whileOpen } from "./tabs.js";

const PAGE = 50;

/** @type {Record<string, [title: string, severity?: string]>} */
const KINDS = {
  node_lost: ["Node lost", "bad"],
  node_slow: ["Node slow", "warning"],
  node_joined: ["Node joined"],
  node_left: ["Node left"],
  drain_started: ["Drain started"],
  drain_cancelled: ["Drain cancelled"],
  quarantined: ["Put in quarantine", "warning"],
  quarantine_released: ["Released from quarantine"],
  quarantine_deleted: ["Deleted from quarantine"],
  entity_edited: ["Entity edited"],
  entity_deleted: ["Entity deleted"],
  player_kicked: ["Player kicked"],
  player_erased: ["Player erased"],
  daemon_started: ["Daemon started"],
};

const kind = find("event-kind", HTMLSelectElement);
const rows = new Rows("events", (/** @type {MeshEvent} */ event) => `${event.id} ${event.unix_seconds}`, row);

/** @type {Cursor} Where the page that is shown begins. */
let after = null;
/** @type {Cursor} */
let next = null;

/** @param {MeshEvent} event */
function row({ kind: name, tick, unix_seconds: seconds, node, entity, player, detail }) {
  const [title, severity = ""] = KINDS[name] ?? [name];
  const subjects = [player && bdi(player), entity && entityLink(entity), node && bdi(node)];
  const what = make("span", "", make("b", "", title), ...subjects.flatMap((it) => (it ? [" · ", it] : [])));
  const element = make("li", severity, make("p", "heading", what, make("span", "why", date(seconds))));
  element.append(make("p", "why", `tick ${whole(tick)}`, ...(detail ? [" · ", bdi(detail)] : [])));
  return { element, update() {} };
}

const refresh = whileOpen("events", async () => {
  const page = await api.events({ kind: kind.value, after, limit: PAGE }).catch(api.refusal);
  if (page instanceof api.Refusal) return setText("events-state", `Not up to date: ${page.message}`);
  next = page.next;
  rows.show(page.events);
  setText("events-state", page.events.length ? "" : "None.");
  find("newest-events", HTMLElement).ariaDisabled = String(after === null);
  find("older-events", HTMLElement).ariaDisabled = String(next === null);
});

/** @param {Cursor} start */
function turnTo(start) {
  after = start;
  refresh();
}

kind.append(...Object.entries(KINDS).map(([name, [title]]) => new Option(title, name)));
kind.addEventListener("change", () => turnTo(null));
onClick("newest-events", () => turnTo(null));
onClick("older-events", () => turnTo(next));
