// The words and figures over the game. All of it is set as text.

/** @import { Client } from "./built/quadmesh.js" */
/** @import { Game } from "./game.js" */

const TRANSPORTS = { webtransport: "WebTransport", websocket: "WebSocket" };

/** @param {string} id */
export const element = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/**
 * @param {string} id
 * @param {string | number} value
 */
export function show(id, value) {
  const [shown, text] = [element(id), value.toLocaleString("en")];
  if (shown.textContent !== text) shown.textContent = text;
}

/**
 * @param {string} title
 * @param {string} message
 * @param {"help" | "ended"} [kind]
 */
export function showCard(title, message, kind) {
  show("title", title);
  show("message", message);
  element("help").hidden = kind !== "help";
  Object.assign(element("card"), { hidden: false, className: `panel ${kind ?? ""}` });
}

export function hideCard() {
  element("card").hidden = true;
}

/** @param {string} text */
export function toast(text) {
  show("toast", text);
  for (const earlier of element("toast").getAnimations()) earlier.cancel();
  element("toast").animate({ opacity: [1, 1, 1, 1, 0] }, 3500);
}

/**
 * @param {Game} game
 * @param {Client} client
 */
export function showFigures({ round, gold, figures }, client) {
  show("score", round.score);
  show("streak", round.streak > 1 ? `×${round.streak}` : "");
  element("fuse").style.scale = `${round.fuse} 1`;
  show("clock", `${Math.ceil(round.secondsLeft)} s`);
  show("gold", gold);
  show("corrections", client.stats().corrections);
  show("in-view", figures.length);
  const { transport, roundTrip } = client;
  show("transport", transport ? TRANSPORTS[transport] : "Latency");
  show("latency", roundTrip === undefined ? "–" : `${Math.round(roundTrip)} ms`);
}
