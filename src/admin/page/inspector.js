// One entity's state, kept fresh while it is open.

import * as api from "./api.js";
import { find, make, Rows, setText, whole } from "./dom.js";

/** A field can hold kilobytes. */
const MAX_VALUE_CHARS = 400;

const panel = find("inspector", HTMLElement);
const facts = new Rows(
  "facts",
  (/** @type {string[]} */ [key]) => key,
  ([, name]) => {
    const value = make("dd", "");
    const element = make("div", "", make("dt", "", name), value);
    return { element, update: ([, , text]) => setText(value, text) };
  },
);

/** @type {string | undefined} */
let wanted;
/** @type {Entity | undefined} */
let shown;

export const inspected = () => shown;

/** @param {string | undefined} id Nothing closes the inspector. */
export function inspect(id) {
  [wanted, shown] = [id, undefined];
  panel.hidden = true;
  return refresh();
}

export async function refresh() {
  const id = wanted;
  if (id === undefined) return;
  const answer = await api.entity(id).catch((/** @type {Error} */ error) => error);
  if (id !== wanted) return;
  shown = answer instanceof Error ? undefined : answer;
  setText("inspected", answer instanceof Error ? answer.message : `${answer.class} ${answer.id}`);
  facts.show(shown ? describe(shown) : []);
  panel.hidden = false;
}

/** @param {Entity} entity */
function whyUnowned({ quarantined, parked, sleeping }) {
  if (quarantined) return "none: in quarantine";
  if (parked) return "none: parked";
  return sleeping ? "none: asleep" : "none";
}

/**
 * A key, a name and a value for each line. A field may share its name with a line of ours.
 * @param {Entity} entity
 */
function describe(entity) {
  const { key, node, parent, player, space, position, epoch, tick, messages, fields } = entity;
  const own = [
    ["node", node ?? whyUnowned(entity)],
    ...(key === null ? [] : [["key", key]]),
    ...(parent === null ? [] : [["parent", parent]]),
    ...(player === null ? [] : [["player", player]]),
    ...(space ? [["space", String(space)]] : []),
    ["position", position?.map((coordinate) => coordinate.toFixed(1)).join(", ") ?? "global"],
    ["epoch", whole(epoch)],
    ["tick", whole(tick)],
    ["messages", whole(messages)],
  ];
  const shortened = (/** @type {string} */ text) =>
    text.length > MAX_VALUE_CHARS ? `${text.slice(0, MAX_VALUE_CHARS)}…` : text;
  return [
    ...own.map(([name, text]) => [name, name, text]),
    ...Object.entries(fields).map(([name, value]) => [`.${name}`, `.${name}`, shortened(JSON.stringify(value))]),
  ];
}
