// The figures at the top.

import { find, percent, setText, whole } from "./dom.js";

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
}
