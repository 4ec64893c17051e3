// A node is known by a tag as well as by a colour. Both follow from the names of the attached nodes
// and from nothing else, so they are the same in every tab and after a restart.

const COLOURS = ["#56b4e9", "#e69f00", "#2fc79b", "#e08fc0", "#f0e442", "#f4764a", "#9d94ff", "#a5d66b"];
/** The random end of a pod's name has this many characters. */
const TAG_CHARS = 5;
const MAX_LABEL_CHARS = 20;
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

/** @type {Map<string, { tag: string, colour: string }>} */
const looks = new Map();

/** @param {string} name */
const hash = (name) =>
  [...name].reduce((sum, it) => Math.imul(sum ^ (it.codePointAt(0) ?? 0), 16777619) >>> 0, 2166136261);

/**
 * Numbered nodes take the colours in turn, so that up to eight of them never want the same one.
 * @param {string} name
 */
const favourite = (name) => Number(/(?:^|\D)(\d{1,4})$/.exec(name)?.[1] ?? hash(name) >>> 8) % COLOURS.length;

/**
 * The tags that a node may have, the plainest first: the end of its name, that with its initial
 * as in `e3` for `eu-3`, and a hash. A bare number in a cell would be taken for a count.
 * @param {string} name
 */
function tags(name) {
  const words = name.match(/[\p{L}\p{N}]+/gu) ?? ["?"];
  const last = [...words[words.length - 1]];
  const end = last.length > TAG_CHARS ? (/\d{1,5}$/.exec(name)?.[0] ?? last.slice(0, 3).join("")) : last.join("");
  const all = [end, [...words[0]][0] + end, hash(name).toString(36).slice(-TAG_CHARS)];
  return /^\d+$/.test(end) && end !== name ? all.slice(1) : all;
}

/** @param {string[]} names */
export function enrol(names) {
  if (names.length === looks.size && names.every((name) => looks.has(name))) return;
  looks.clear();
  const sorted = names.toSorted();
  const claims = Map.groupBy(sorted.flatMap(tags), (tag) => tag);
  // Of those that want one colour, the first has it. Only the others can be displaced by a newcomer.
  const rivals = Map.groupBy(sorted, favourite);
  const free = COLOURS.filter((_, at) => !rivals.has(at));
  for (const name of sorted) {
    const wanted = favourite(name);
    const colour = (rivals.get(wanted)?.[0] !== name && free.shift()) || COLOURS[wanted];
    looks.set(name, { tag: tags(name).find((tag) => claims.get(tag)?.length === 1) ?? name, colour });
  }
}

/** @param {string | null | undefined} name It need not be attached. */
export function look(name) {
  if (typeof name !== "string") return UNOWNED;
  return looks.get(name) ?? { tag: tags(name)[0], colour: COLOURS[favourite(name)] };
}

/**
 * A node's name, or its tag if the name is long. Cutting the names of pods would make them alike.
 * @param {string | null} name
 */
export function label(name) {
  if (name === null) return "no node";
  return name.length > MAX_LABEL_CHARS ? look(name).tag : name;
}

/** @param {number} share From 0 to 1. */
export function heat(share) {
  const at = share * (HEAT.length - 1);
  const below = Math.min(Math.floor(at), HEAT.length - 2);
  const mixed = HEAT[below].map((low, channel) => low + (HEAT[below + 1][channel] - low) * (at - below));
  return `rgb(${mixed.join(" ")})`;
}
