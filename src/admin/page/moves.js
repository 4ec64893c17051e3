// The balancer's recent moves, newest first: a line for each round and reason.

import { ago, bdi, button, counted, make, Rows, setText, whole } from "./dom.js";
import { label } from "./palette.js";
import { tickMs } from "./scene.js";
import * as stage from "./stage.js";

const MAX_LINES = 30;
const MAX_ROUTES = 3;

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

/** @typedef {{ key: string, move: Move, ageMs: number }} Item */

const rows = new Rows("moves", (/** @type {Item} */ { key }) => key, row);

/** @param {Picture} picture */
export function showMoves(picture) {
  const items = picture.moves.map((move) => ({
    key: `${picture.status.term} ${move.id}`,
    move,
    ageMs: Math.max(picture.tick - move.tick, 0) * tickMs(picture),
  }));
  rows.show(items.slice(-MAX_LINES).toReversed());
}

/** @param {string | null} name */
const nodeName = (name) => Object.assign(bdi(label(name)), { title: name ?? "" });

/** @param {Item} item */
function row({ move, ageMs }) {
  // Ticks date it only once, since their length changes with the time rate.
  const made = performance.now() - ageMs;
  const { cells, load, reason, routes, boxes } = move;
  const totals = `${counted(cells, "cell")}, load ${whole(load)}`;
  const named = routes
    .slice(0, MAX_ROUTES)
    .flatMap(({ from, to }, at) => [at ? ", " : "", nodeName(from), " → ", nodeName(to)]);
  const why = `${routes.length > MAX_ROUTES ? " and others" : ""} · ${totals} · ${MEANINGS[reason] ?? reason}`;
  // The daemon gives a move's cells only while it is new. For an older one, the taker's region will do.
  const moved = boxes.map(([x0, y0, x1, y1]) => /** @type {Box} */ ({ min: [x0, y0], max: [x1, y1] }));
  const show = () => stage.select(moved.length ? { moved } : { node: routes[0]?.to ?? undefined });
  const age = make("span", "why");
  const element = make("li", "", button("plain", show, age, make("span", "", ...named, make("span", "why", why))));
  return { element, update: () => setText(age, ago((performance.now() - made) / 1000)) };
}
