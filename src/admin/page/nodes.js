// The table of nodes, with what ails each one in words.

/** @import { Loss } from "./losses.js" */
import * as api from "./api.js";
import { ask, tell } from "./dialog.js";
import { bdi, button, counted, date, make, millis, percent, Rows, setText, whole } from "./dom.js";
import { losses } from "./losses.js";
import { look } from "./palette.js";
import * as stage from "./stage.js";

/** The same thresholds as the alert rules. A node is slow against the full rate, even if it has slowed the clock. */
const SLOW_SHARE_OF_TICK = 0.8;
const LAGGING_TICKS = 5;
const LOSSY_SHARE = 0.05;

/** @typedef {{ node: MeshNode, fleet: MeshNode[], heaviest: number, tickHz: number }} Item */

const rows = new Rows("nodes", (/** @type {Item} */ { node }) => node.name, row);
const lostRows = new Rows(
  "lost-nodes",
  (/** @type {Loss} */ { key }) => key,
  ({ node, seconds }) => {
    const head = Object.assign(make("th", "", "✕ ", bdi(node), ` was lost at ${date(seconds)}`), { colSpan: 7 });
    return { element: make("tr", "", head), update() {} };
  },
);

/** @param {Picture} picture */
export function showNodes(picture) {
  const { nodes: fleet, tick_hz: tickHz } = picture;
  const heaviest = Math.max(1, ...fleet.map(({ load }) => load));
  rows.show(fleet.map((node) => ({ node, fleet, heaviest, tickHz })));
  lostRows.show(losses(picture).filter(({ isBack }) => !isBack));
}

/** @param {Item} item */
function row(item) {
  const { name } = item.node;
  let latest = item;
  const [tag, note, trouble] = [make("span", "tag"), make("p", "why"), make("p", "trouble")];
  const select = () => stage.select({ node: stage.selectedNode() === name ? undefined : name });
  const title = button("plain", select, tag, bdi(name));
  const drain = button("", () => (latest.node.state === "active" ? askToDrain(latest) : cancelDrain(name)));
  const load = make("span", "load");
  const numbers = ["optional", "optional", "", "optional"].map((kind) => make("td", kind));
  const head = Object.assign(make("th", "", title, note, trouble), { scope: "row" });
  const element = make("tr", "", head, make("td", "", load), ...numbers, make("td", "", drain));
  const update = (/** @type {Item} */ now) => {
    latest = now;
    const { node, fleet, heaviest, tickHz } = now;
    const active = node.state === "active";
    setText(tag, look(name).tag);
    element.style.setProperty("--colour", look(name).colour);
    title.title = `capacity ${node.capacity}, ${counted(node.ghosts, "ghost")}`;
    title.ariaPressed = String(stage.selectedNode() === name);
    const capacity = fleet.some((other) => other.capacity !== 1) && `capacity ${node.capacity}`;
    setText(note, [!active && node.state, capacity].filter(Boolean).join(", "));
    setText(trouble, troubles(node, tickHz));
    setText(load, whole(node.load));
    load.style.setProperty("--share", `${(100 * node.load) / heaviest}%`);
    const texts = [whole(node.entities), whole(node.cells), millis(node.tick_seconds), millis(node.rtt_seconds)];
    for (const [column, text] of texts.entries()) setText(numbers[column], text);
    setText(drain, active ? "Drain" : "Cancel");
    drain.ariaLabel = active ? `Drain ${name}` : `Cancel the drain of ${name}`;
  };
  return { element, update };
}

/**
 * @param {MeshNode} node
 * @param {number} tickHz
 */
function troubles(node, tickHz) {
  const found = [
    node.tick_seconds * tickHz > SLOW_SHARE_OF_TICK && "slow",
    node.lag_ticks > LAGGING_TICKS && `${whole(node.lag_ticks)} ticks behind`,
    node.state === "active" && node.share < 1 && `gets ${percent(node.share)} of its share`,
    node.loss > LOSSY_SHARE && `${whole(node.loss * 100)}% loss`,
  ];
  return found.filter(Boolean).join(", ");
}

/** @param {Item} item */
function askToDrain({ node: { name }, fleet }) {
  const isLast = !fleet.some((other) => other.name !== name && other.state === "active");
  const effect = isLast
    ? "No other node can take its cells. It keeps them, and the drain does not finish, until another node joins."
    : "Its cells and entities go to the other nodes.";
  ask({
    title: `Drain ${name}?`,
    text: `${effect} You can cancel the drain in the table of nodes.`,
    isWarning: isLast,
    confirm: isLast ? "Drain anyway" : "Drain",
    act: () => api.drain(name).then(() => `Draining ${name}.`),
  });
}

/** @param {string} name */
async function cancelDrain(name) {
  const answer = await api.cancelDrain(name).catch(api.refusal);
  tell(answer instanceof api.Refusal ? `Failed: ${answer.message}` : `${name} takes cells again.`);
}
