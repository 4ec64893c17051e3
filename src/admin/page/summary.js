// The figures at the top, and the warnings that need an operator.

import { recentlyMissedTicks } from "./charts.js";
import { counted, find, make, percent, Rows, setText, whole } from "./dom.js";

const warnings = new Rows(
  "warnings",
  (/** @type {string} */ text) => text.replace(/[\d,]/g, ""),
  () => {
    const element = make("li", "");
    return { element, update: (text) => setText(element, text) };
  },
);

/** @param {Picture} picture */
export function summarise({ status, nodes, tick, time_rate: timeRate }) {
  setText("entities", whole(status.entities));
  setText("sleeping", whole(status.sleeping));
  find("asleep", HTMLElement).hidden = status.sleeping === 0;
  setText("clients", whole(status.clients));
  setText("node-count", whole(nodes.length));
  setText("cells", whole(status.cells));
  setText("imbalance", status.imbalance.toFixed(2));
  setText("tick", whole(tick));
  setText("time-rate", percent(timeRate));
  find("slowed", HTMLElement).hidden = timeRate === 1;
  setText("quarantined", whole(status.quarantined));
  find("set-aside", HTMLElement).hidden = status.quarantined === 0;
  const active = nodes.filter(({ state }) => state === "active").length;
  const missed = recentlyMissedTicks();
  const found = [
    status.paused && "The store cannot keep up or cannot write, so the world is paused.",
    status.damaged.length > 0 && `The store is damaged: ${status.damaged[0]}`,
    !nodes.length && "No node is attached, so the world stands still.",
    status.quarantine_halted && "Too many things make the game fail, so nothing more is put in quarantine.",
    active > 0 &&
      status.wanted_nodes > active &&
      `The load calls for ${status.wanted_nodes} nodes; ${active} can take it.`,
    status.unowned > 0 && `${counted(status.unowned, "entity waits", "entities wait")} for an owner.`,
    status.overloaded_cells > 0 && `${counted(status.overloaded_cells, "cell is", "cells are")} too crowded to share.`,
    missed > 0 && `The daemon missed ${counted(missed, "tick")} in the last minute.`,
  ];
  warnings.show(found.filter((text) => text !== false));
}
