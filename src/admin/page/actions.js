// What an operator can do to an entity or a player. Each asks first.

import * as api from "./api.js";
import { ask } from "./dialog.js";
import { make } from "./dom.js";
import { refreshHistory } from "./history.js";
import { parse, stringify } from "./json.js";
import { CLASH, merge } from "./merge.js";
import * as stage from "./stage.js";

const EDITOR_ROWS = { least: 3, most: 16 };
const MOST_TRIES = 5;

/** @param {Entity} entity */
const nameOf = (entity) => `${entity.class} ${entity.id}`;

/**
 * @param {Entity} entity
 * @param {string} field
 */
export function askToEdit(entity, field) {
  const editor = Object.assign(make("textarea", ""), { spellcheck: false, autocapitalize: "off", required: true });
  /** @type {unknown} The value that the operator began with. */
  let seen;
  const load = (/** @type {Entity} */ { fields }) => {
    seen = fields[field];
    editor.value = stringify(seen, 2);
    editor.rows = Math.min(Math.max(editor.value.split("\n").length, EDITOR_ROWS.least), EDITOR_ROWS.most);
  };
  /** A try that got no clear answer may have been applied. */
  let isInDoubt = false;
  async function act() {
    const edited = read(editor.value);
    let [expected, value] = [seen, edited];
    for (let tries = 1; ; tries++) {
      const change = { fields: { [field]: value }, expect: { [field]: expected } };
      const refused = await api.edit(entity.id, change).then(() => undefined, api.refusal);
      if (!refused) break;
      isInDoubt ||= !(refused.status >= 400 && refused.status < 500);
      const now = refused.status === 409 && (await api.entity(entity.id));
      if (!now || stringify(now.fields[field]) === stringify(expected)) throw refused;
      expected = now.fields[field];
      if (stringify(expected) === stringify(value)) break;
      value = merge(seen, edited, expected);
      if (value !== CLASH && tries < MOST_TRIES) continue;
      load(now);
      const outcome = isInDoubt ? "and your earlier try may have been saved" : "so nothing was saved";
      throw new api.Refusal(409, `The field changed meanwhile, ${outcome}. This is its new value.`);
    }
    refreshHistory();
    return `Saved ${field} of ${nameOf(entity)}.`;
  }
  load(entity);
  const text = "Nothing that the game changes meanwhile is overwritten: your edit is merged with it, or refused.";
  ask({
    title: `Edit ${field} of ${nameOf(entity)}`,
    text,
    inputs: { "Value, as JSON": editor },
    confirm: "Save",
    act,
  });
}

/** @param {string} text */
function read(text) {
  try {
    return parse(text);
  } catch {
    throw new api.Refusal(400, 'That is not JSON. Write a text as "sword", and a list as [1, 2] with no last comma.');
  }
}

/** @param {Entity} entity */
export function askToMove(entity) {
  const [x, y, z, space] = [...(entity.position ?? []), entity.space].map((value) =>
    Object.assign(make("input", ""), { type: "number", step: "any", required: true, value: String(value) }),
  );
  Object.assign(space, { step: "1", min: "0" });
  async function act() {
    /** @type {Place} */
    const place = { position: [x.valueAsNumber, y.valueAsNumber, z.valueAsNumber], space: space.valueAsNumber };
    await api.edit(entity.id, place);
    stage.goTo(place);
    return `Moved ${nameOf(entity)}.`;
  }
  const text = "Space 0 is the world. The line under the map shows the coordinates of the pointer.";
  ask({ title: `Move ${nameOf(entity)}`, text, inputs: { x, y, z, Space: space }, confirm: "Move", act });
}

/** @param {Entity} entity */
export function askToDelete(entity) {
  const whose = entity.player === null ? "" : ` It is the avatar of ${entity.player}.`;
  ask({
    title: `Delete ${nameOf(entity)}?`,
    text: `This cannot be undone: the entity is destroyed with all that its fields hold.${whose}`,
    isWarning: true,
    confirm: "Delete",
    isFinal: true,
    act: () => api.destroy(entity.id).then(() => `Deleted ${nameOf(entity)}.`),
  });
}

/** @param {string} player */
export function askToKick(player) {
  const reason = Object.assign(make("input", ""), { autocomplete: "off" });
  ask({
    title: `Kick ${player}?`,
    text: "Their session ends, and their tokens are void. They can log in again unless your login service refuses them.",
    inputs: { "Reason, which the player is told": reason },
    confirm: "Kick",
    isFinal: true,
    async act() {
      const given = reason.value.trim();
      await api.kick(player, given);
      return given ? `Kicked ${player}: ${given}` : `Kicked ${player}.`;
    },
  });
}
