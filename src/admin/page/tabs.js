// The tabs beside the map.

import { find } from "./dom.js";
import { poll } from "./polling.js";

const NAMES = /** @type {const} */ (["overview", "entities", "quarantine", "events", "costs"]);
const POLL_MS = 1000;

/** @typedef {typeof NAMES[number]} Tab */

/** @type {Map<Tab, () => void>} */
const refreshers = new Map();

/** @param {Tab} name */
const tab = (name) => find(`${name}-tab`, HTMLButtonElement);

/** @param {Tab} name */
const isOpen = (name) => tab(name).ariaSelected === "true";

/** @param {Tab} wanted */
export function openTab(wanted) {
  const hadFocus = document.activeElement?.closest("[role=tabpanel]");
  for (const name of NAMES) {
    Object.assign(tab(name), { ariaSelected: String(name === wanted), tabIndex: name === wanted ? 0 : -1 });
    find(`${name}-panel`, HTMLElement).hidden = name !== wanted;
  }
  if (hadFocus?.hasAttribute("hidden")) tab(wanted).focus();
  refreshers.get(wanted)?.();
}

/**
 * Opens a tab from elsewhere on the page. On a phone, the tabs may be out of sight.
 * @param {Tab} name
 */
export function goToTab(name) {
  openTab(name);
  tab(name).focus();
  find("side", HTMLElement).scrollIntoView();
}

/**
 * Runs `work` when a tab opens, and every second while it is open.
 * @param {Tab} name
 * @param {() => unknown} work
 */
export function whileOpen(name, work) {
  const refresh = poll(POLL_MS, () => isOpen(name) && work());
  refreshers.set(name, refresh);
  return refresh;
}

for (const [at, name] of NAMES.entries()) {
  tab(name).addEventListener("click", () => openTab(name));
  tab(name).addEventListener("keydown", (event) => {
    const to = { ArrowLeft: at - 1, ArrowRight: (at + 1) % NAMES.length, Home: 0, End: -1 }[event.key];
    const next = to === undefined ? undefined : NAMES.at(to);
    if (!next) return;
    event.preventDefault();
    openTab(next);
    tab(next).focus();
  });
}
openTab("overview");
