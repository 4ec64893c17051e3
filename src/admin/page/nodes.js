// The table of nodes, with what ails each one in words.

import * as api from "./api.js";
import { ask } from "./dialog.js";
import { counted, make, millis, percent, Rows, setText, whole } from "./dom.js";
import { look } from "./palette.js";

/** The same thresholds as the alert rules. A node is slow against the full rate, even if it has slowed the clock. */
const SLOW_SHARE_OF_TICK = 0.8;
const LAGGING_TICKS = 5;
const LOSSY_SHARE = 0.05;

/** @typedef {{ node: MeshNode, heaviest: number, tickHz: number }} Item */

/** @param {(name: string) => void} showRegion */
export function nodeTable(showRegion) {
  const rows = new Rows(
    "nodes",
    (/** @type {Item} */ { node }) => node.name,
    ({ node }) => row(node.name, showRegion),
  );
  return (/** @type {Picture} */ { nodes, tick_hz: tickHz }) => {
    const heaviest = Math.max(1, ...nodes.map(({ load }) => load));
    rows.show(nodes.map((node) => ({ node, heaviest, tickHz })));
  };
}

/**
 * @param {string} name
 * @param {(name: string) => void} showRegion
 */
function row(name, showRegion) {
  const { tag, colour } = look(name);
  const title = make("button", "plain", make("span", "tag", tag), make("span", "name", name));
  title.addEventListener("click", () => showRegion(name));
  const [trouble, load, drain] = [make("p", "trouble"), make("span", "load"), make("button", "")];
  drain.addEventListener("click", () => drain.ariaDisabled === "true" || askToDrain(name));
  const numbers = ["optional", "optional", "", "optional"].map((kind) => make("td", kind));
  const head = Object.assign(make("th", "", title, trouble), { scope: "row" });
  const element = make("tr", "", head, make("td", "", load), ...numbers, make("td", "", drain));
  element.style.setProperty("--colour", colour);
  const update = (/** @type {Item} */ { node, heaviest, tickHz }) => {
    title.title = `${name}: capacity ${node.capacity}, ${counted(node.ghosts, "ghost")}`;
    setText(trouble, troubles(node, tickHz));
    setText(load, whole(node.load));
    load.style.setProperty("--share", `${(100 * node.load) / heaviest}%`);
    const texts = [whole(node.entities), whole(node.cells), millis(node.tick_seconds), millis(node.rtt_seconds)];
    for (const [column, text] of texts.entries()) setText(numbers[column], text);
    const active = node.state === "active";
    setText(drain, active ? "Drain" : node.state);
    drain.ariaLabel = active ? `Drain ${name}` : `${name} is ${node.state}`;
    drain.ariaDisabled = String(!active);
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

/** @param {string} name */
function askToDrain(name) {
  ask({
    title: `Drain ${name}?`,
    text: "Its cells and entities go to the other nodes. It gets none back until it joins again.",
    confirm: "Drain",
    act: () => api.drain(name),
  });
}
