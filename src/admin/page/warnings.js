// What is wrong just now. These come and go, so they lie over the map and move no control.

import { recentlyMissedTicks } from "./charts.js";
import { counted, make, Rows, setText } from "./dom.js";

const rows = new Rows(
  "warnings",
  (/** @type {{ key: string, text: string }} */ { key }) => key,
  () => {
    const element = make("li", "trouble");
    return { element, update: ({ text }) => setText(element, text) };
  },
);

/** @param {Picture} picture */
export function showWarnings({ status, nodes }) {
  const active = nodes.filter(({ state }) => state === "active").length;
  const missed = recentlyMissedTicks();
  const found = [
    status.paused && "The store cannot keep up or cannot write, so the world is paused.",
    status.damaged.length > 0 && `The store is damaged: ${status.damaged[0]}`,
    !nodes.length && "No node is attached, so the world stands still.",
    nodes.length > 0 && !active && "Every node is draining, so none can take the cells.",
    status.quarantine_halted && "Too many things make the game fail, so nothing more is put in quarantine.",
    active > 0 &&
      status.wanted_nodes > active &&
      `The load calls for ${status.wanted_nodes} nodes; ${active} can take it.`,
    status.unowned > 0 && `${counted(status.unowned, "entity waits", "entities wait")} for an owner.`,
    status.overloaded_cells > 0 && `${counted(status.overloaded_cells, "cell is", "cells are")} too crowded to share.`,
    missed > 0 && `The daemon missed ${counted(missed, "tick")} in the last minute.`,
  ];
  rows.show(found.flatMap((text, at) => (text ? [{ key: String(at), text }] : [])));
}
