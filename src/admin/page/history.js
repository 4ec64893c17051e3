// The inspected entity's past changes. A search replays the journal, so it runs only on demand.

import * as api from "./api.js";
import { difference } from "./difference.js";
import { bdi, button, coordinates, find, make, onClick, setText, whole } from "./dom.js";
import { replay } from "./playback.js";
import * as stage from "./stage.js";

const PAGE = 30;

const part = find("history-part", HTMLDetailsElement);
const list = find("history", HTMLElement);
const field = find("history-field", HTMLSelectElement);
const value = find("history-value", HTMLInputElement);
const older = find("older-changes", HTMLButtonElement);

let entity = "";
/** @type {{ field: string, value: string, after: Cursor } | undefined} */
let search;

/**
 * @param {string} id
 * @param {string[]} fields
 * @param {Trace | undefined} trace A value to look for at once.
 */
export async function resetHistory(id, fields, trace) {
  [entity, search] = [id, undefined];
  field.replaceChildren(new Option("Any change", ""), ...fields.map((name) => new Option(name, name)));
  [field.value, value.value] = [trace?.field ?? "", trace?.value ?? ""];
  part.open = trace !== undefined;
  if (!trace) return;
  await start();
  if (entity === id) part.scrollIntoView({ block: "nearest" });
}

export const refreshHistory = () => search && start();

function start() {
  search = { field: field.value, value: value.value.trim(), after: null };
  list.replaceChildren();
  older.hidden = true;
  return readOn();
}

async function readOn() {
  const own = search;
  if (!own) return;
  setText("history-state", "Reading the journal…");
  older.ariaDisabled = "true";
  let page;
  // A page may be empty although more follows.
  do {
    page = await api.changes(entity, { ...own, limit: PAGE }).catch(api.refusal);
    if (own !== search) return;
    if (page instanceof api.Refusal) break;
    own.after = page.next;
    list.append(...page.changes.map(row));
  } while (!page.changes.length && page.next !== null);
  if (own.after === null && document.activeElement === older) value.focus({ preventScroll: true });
  Object.assign(older, { hidden: own.after === null, ariaDisabled: "false" });
  const end = `No ${list.childElementCount ? "earlier" : "such"} change, as far back as the history goes.`;
  setText("history-state", page instanceof api.Refusal ? page.message : own.after === null ? end : "");
}

/** @param {Change} change */
function row(change) {
  const { tick, time, node, event, position } = change;
  const who = node === null ? ["by the daemon or an operator"] : ["on ", bdi(node)];
  const when = make("span", "why", ` · ${new Date(time).toLocaleTimeString()}`);
  const title = make("span", "", make("b", "", `tick ${whole(tick)} `, ...who), when);
  const heading = make("p", "heading", title);
  const watch = () => {
    stage.goTo(change);
    replay(Date.parse(time));
  };
  if (position) heading.append(button("link", watch, "Replay"));
  const lines = Object.entries(change.fields).flatMap(([name, now]) => {
    if (event === "changed") return difference(name, change.previous[name], now);
    return event === "spawned" ? difference(name, undefined, now) : difference(name, now, undefined);
  });
  const state = [event !== "changed" && event, position && `at ${coordinates(position)}`, change.parked && "parked"];
  if (event !== "changed" || !lines.length) lines.unshift(make("p", "why", state.filter(Boolean).join(" ")));
  return make("li", "", heading, ...lines);
}

part.addEventListener("toggle", () => part.open && !search && start());
field.addEventListener("change", start);
find("history-form", HTMLFormElement).addEventListener("submit", (event) => {
  event.preventDefault();
  start();
});
onClick("older-changes", readOn);
