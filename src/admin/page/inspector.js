// One entity's state, kept fresh while it is open.

import { askToDelete, askToEdit, askToKick, askToMove } from "./actions.js";
import * as api from "./api.js";
import { bdi, button, coordinates, find, make, onClick, Rows, setText, whole } from "./dom.js";
import { resetHistory } from "./history.js";
import { stringify } from "./json.js";
import { clearMailbox, refreshMailbox } from "./mailbox.js";
import { poll } from "./polling.js";
import * as stage from "./stage.js";
import { openTab } from "./tabs.js";

const POLL_MS = 250;

const panel = find("inspector", HTMLElement);
const facts = new Rows(
  "facts",
  (/** @type {string[]} */ [name]) => name,
  ([name]) => {
    const value = make("dd", "");
    return { element: make("div", "", make("dt", "", name), value), update: ([, text]) => setText(value, text) };
  },
);
const fields = new Rows(
  "fields",
  (/** @type {[string, unknown]} */ [name]) => name,
  ([name]) => {
    const value = make("code", "");
    const edit = button("", () => shown && askToEdit(shown, name), "Edit");
    edit.ariaLabel = `Edit ${name}`;
    return { element: make("li", "", bdi(name), value, edit), update: ([, now]) => setText(value, stringify(now)) };
  },
);

/** @typedef {{ goThere?: boolean, trace?: Trace }} Wishes */

/** @type {(Wishes & { id: string, isNew: boolean }) | undefined} */
let wanted;
/** @type {Entity | undefined} */
let shown;
/** @type {(id: string | undefined) => void} */
let listener = () => {};

/** @param {typeof listener} told Is told which entity is inspected. */
export function onInspect(told) {
  listener = told;
}

/**
 * @param {string | undefined} id Nothing closes the inspector.
 * @param {Wishes} wishes
 */
export function inspect(id, wishes = {}) {
  if (panel.contains(document.activeElement)) find("map", HTMLElement).focus({ preventScroll: true });
  [wanted, shown] = [id === undefined ? undefined : { ...wishes, id, isNew: true }, undefined];
  panel.hidden = true;
  stage.mark({ inspected: undefined });
  clearMailbox();
  listener(id);
  if (id === undefined) return;
  openTab("entities");
  refresh();
}

/**
 * A link to an entity.
 * @param {string} id
 */
export const entityLink = (id, text = `entity ${id}`) =>
  button("link", () => inspect(id, { goThere: true }), bdi(text));

const refresh = poll(POLL_MS, async () => {
  const asked = wanted;
  if (!asked) return;
  const answer = await api.entity(asked.id).catch(api.refusal);
  if (asked !== wanted) return;
  const refused = answer instanceof api.Refusal ? answer : undefined;
  // An outage leaves the last state to be read.
  if (!(answer instanceof api.Refusal)) shown = answer;
  else if (answer.status === 404) shown = undefined;
  const gone = "It is not in the world. If it was destroyed, its history says when.";
  setText("inspector-problem", refused ? (refused.status === 404 ? gone : `Not up to date: ${refused.message}`) : "");
  draw(asked.id);
  if (asked.isNew) {
    asked.isNew = false;
    resetHistory(asked.id, Object.keys(shown?.fields ?? {}), asked.trace);
    if (shown && asked.goThere) stage.goTo(shown);
    find("facts", HTMLElement).scrollIntoView({ block: "nearest" });
  }
  if (!refused) await refreshMailbox(asked.id, () => asked === wanted);
});

/** @param {string} id */
function draw(id) {
  if (!shown && document.activeElement?.closest("#actions, #fields-part, #mailbox-part")) {
    find("inspected", HTMLElement).focus();
  }
  setText("inspected", `${shown?.class ?? "entity"} ${id}`);
  facts.show(shown ? describe(shown) : []);
  fields.show(Object.entries(shown?.fields ?? {}));
  for (const part of ["actions", "fields-part", "mailbox-part"]) find(part, HTMLElement).hidden = !shown;
  for (const action of ["locate", "move"]) find(action, HTMLElement).hidden = !shown?.position;
  find("kick", HTMLElement).hidden = !shown?.player;
  panel.hidden = false;
  stage.mark({ inspected: shown });
}

/** @param {Entity} entity */
export function whereabouts({ node, quarantined, parked, sleeping }) {
  if (node !== null) return `on ${node}`;
  if (quarantined) return "in quarantine";
  if (parked) return "parked";
  return sleeping ? "asleep" : "waits for a node";
}

/** @param {Entity} entity */
function describe(entity) {
  const { key, parent, player, space, position, epoch, tick } = entity;
  const lines = [
    ["Player", player],
    ["Key", key],
    ["State", whereabouts(entity)],
    ["Attached to", parent],
    ["Space", space ? String(space) : null],
    ["Position", position ? coordinates(position) : "global"],
    ["Epoch", whole(epoch)],
    ["Tick", whole(tick)],
  ];
  return lines.flatMap(([name, text]) => (name && text ? [[name, text]] : []));
}

onClick("close-inspector", () => inspect(undefined));
onClick("move", () => shown && askToMove(shown));
onClick("kick", () => shown?.player && askToKick(shown.player));
onClick("delete", () => shown && askToDelete(shown));
onClick("locate", () => {
  if (shown) stage.goTo(shown);
  stage.reveal();
});
