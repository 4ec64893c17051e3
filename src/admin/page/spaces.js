// The list of spaces. There may be thousands, so it shows the first that match a search.

import * as api from "./api.js";
import { button, counted, find, make, Rows, setText, whole } from "./dom.js";
import { enter } from "./stage.js";

const MAX_ROWS = 50;
const POLL_MS = 1000;

/** @param {{ id: number, label: string }} space */
const spaceName = ({ id, label }) => (id === 0 ? "The world" : `${id}: ${label}`);

/** @typedef {{ space: Space, isShown: boolean }} Item */

const search = find("find-space", HTMLInputElement);
const rows = new Rows("spaces", (/** @type {Item} */ { space }) => String(space.id), row);

/** @type {Space[]} */
let listed = [];
let [shown, asked] = [0, -Infinity];

const draw = () => rows.show(listed.map((space) => ({ space, isShown: space.id === shown })));

async function refresh() {
  asked = performance.now();
  const text = search.value.trim();
  const answer = await api.spaces(text, MAX_ROWS).catch(api.refusal);
  // The map says so when the daemon does not answer.
  if (answer instanceof api.Refusal || text !== search.value.trim()) return;
  listed = answer.spaces;
  const more = answer.matching - listed.length;
  setText("more-spaces", listed.length ? (more > 0 ? `${whole(more)} more; search to find one.` : "") : "None match.");
  draw();
}

search.addEventListener("input", refresh);

/** @param {Picture} picture */
export function showSpaces({ space, label, status }) {
  const isAlone = status.spaces <= 1;
  shown = space;
  find("spaces-section", HTMLElement).hidden = isAlone;
  find("where", HTMLElement).hidden = space === 0;
  setText("space-name", `Space ${spaceName({ id: space, label })}`);
  setText("spaces-title", counted(status.spaces, "space"));
  draw();
  if (!isAlone && performance.now() - asked > POLL_MS) refresh();
}

/** @param {Item} item */
function row({ space }) {
  const facts = make("span", "why");
  const open = button("plain", () => enter(space.id), make("bdi", "name", spaceName(space)), facts);
  const update = (/** @type {Item} */ { space: { entities, nodes }, isShown }) => {
    const where = nodes.length === 1 ? nodes[0] : counted(nodes.length, "node");
    setText(facts, `${counted(entities, "entity", "entities")} on ${where}`);
    open.ariaCurrent = String(isShown);
  };
  return { element: make("li", "", open), update };
}
