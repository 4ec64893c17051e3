// A node is known by a letter as well as by a colour, and keeps both while it is attached.

const COLOURS = ["#56b4e9", "#e69f00", "#2fc79b", "#e08fc0", "#f0e442", "#f4764a", "#9d94ff", "#a5d66b"];
const UNOWNED = { tag: "–", colour: "#8591a3" };

/** It grows lighter with load, so it reads without telling hues apart. */
const HEAT = [
  [17, 22, 38],
  [62, 36, 102],
  [142, 48, 112],
  [214, 88, 76],
  [248, 164, 66],
];

export const GROUND = "#0b0f16";
export const INK = "#e8edf5";
export const QUIET = "#9aa8bd";
export const WARNING = "#ffc857";
export const FONT = getComputedStyle(document.body).fontFamily;

/** @type {Map<string, number>} */
const places = new Map();

/** @param {MeshNode[]} nodes */
export function enrol(nodes) {
  const names = new Set(nodes.map((node) => node.name));
  for (const name of places.keys()) if (!names.has(name)) places.delete(name);
  const taken = new Set(places.values());
  let free = 0;
  for (const name of names) {
    if (places.has(name)) continue;
    while (taken.has(free)) free++;
    places.set(name, free++);
  }
}

/** @param {string | null | undefined} name */
export function look(name) {
  const place = typeof name === "string" ? places.get(name) : undefined;
  if (place === undefined) return UNOWNED;
  return { tag: letters(place), colour: COLOURS[place % COLOURS.length] };
}

/**
 * A to Z, then AA. Numbers would be confused with names such as node-0.
 * @param {number} place
 * @returns {string}
 */
const letters = (place) =>
  place < 0 ? "" : letters(Math.floor(place / 26) - 1) + String.fromCharCode(65 + (place % 26));

/** @param {number} share From 0 to 1. */
export function heat(share) {
  const at = share * (HEAT.length - 1);
  const below = Math.min(Math.floor(at), HEAT.length - 2);
  const mixed = HEAT[below].map((low, channel) => low + (HEAT[below + 1][channel] - low) * (at - below));
  return `rgb(${mixed.join(" ")})`;
}
