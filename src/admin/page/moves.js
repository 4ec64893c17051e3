// The balancer's recent moves, newest first. Cells that went together are one line.

import { counted, make, Rows, setText, whole } from "./dom.js";
import { tickMs } from "./scene.js";

const MAX_LINES = 30;

/** @type {Record<string, string | undefined>} */
const MEANINGS = {
  unassigned: "had no node",
  recovery: "the giver died",
  drain: "the giver is draining",
  area: "in the taker's area",
  pack: "fewer nodes will do",
  overload: "the giver had too much",
  underload: "the taker had too little",
  border: "for a quieter border",
  merge: "so that cells can merge",
};

/** @typedef {{ key: string, moves: Move[], ageMs: number }} Item */

/** @param {(cells: Box[]) => void} showCells */
export function moveList(showCells) {
  const rows = new Rows(
    "moves",
    (/** @type {Item} */ { key }) => key,
    (item) => row(item, showCells),
  );
  return (/** @type {Picture} */ picture) => {
    const groups = Map.groupBy(picture.moves, ({ tick, from, to, reason }) => JSON.stringify([tick, from, to, reason]));
    const items = [...groups].map(([key, moves]) => ({
      key,
      moves,
      ageMs: Math.max(picture.tick - moves[0].tick, 0) * tickMs(picture),
    }));
    rows.show(items.slice(-MAX_LINES).toReversed());
  };
}

/**
 * @param {Item} item
 * @param {(cells: Box[]) => void} showCells
 */
function row({ moves, ageMs }, showCells) {
  // Ticks date it only once, since their length changes with the time rate.
  const made = performance.now() - ageMs;
  const [{ from, to, reason }] = moves;
  const load = moves.reduce((sum, move) => sum + move.load, 0);
  const why = make(
    "span",
    "why",
    ` · ${counted(moves.length, "cell")}, load ${whole(load)} · ${MEANINGS[reason] ?? reason}`,
  );
  const route = [make("bdi", "", from ?? "no node"), " → ", make("bdi", "", to ?? "no node")];
  const age = make("span", "age");
  const button = make("button", "plain", age, make("span", "", ...route, why));
  button.addEventListener("click", () => showCells(moves));
  return { element: make("li", "", button), update: () => setText(age, ago((performance.now() - made) / 1000)) };
}

/** @param {number} seconds */
function ago(seconds) {
  if (seconds < 100) return `${whole(seconds)}s ago`;
  return seconds < 6000 ? `${whole(seconds / 60)}m ago` : `${whole(seconds / 3600)}h ago`;
}
