// An operator types for seconds, while the game may change a field many times a second. So an edit
// is carried over to the field's new value, if the game has left alone what the edit touches.

import { isRecord, stringify } from "./json.js";

/** Stands for an edit that clashes with the game's changes. */
export const CLASH = Symbol("clash");

/** `undefined` stands for a value that is not there. */
const isSame = (/** @type {unknown} */ one, /** @type {unknown} */ other) =>
  (one === undefined) === (other === undefined) && stringify(one) === stringify(other);

/**
 * The items of `list` that `other` lacks. A second copy of an item counts.
 * @param {unknown[]} list
 * @param {unknown[]} other
 */
export function surplus(list, other) {
  const copies = Map.groupBy(other, (item) => stringify(item));
  return list.filter((item) => copies.get(stringify(item))?.pop() === undefined);
}

/**
 * A three-way merge. Of a list it carries over removals alone, since an item's place may matter.
 * @param {unknown} base What the operator saw.
 * @param {unknown} edited What they made of it.
 * @param {unknown} now What the game has made of it.
 * @returns {unknown} A value, or `CLASH`.
 */
export function merge(base, edited, now) {
  if (isSame(base, now)) return edited;
  if (isSame(base, edited)) return now;
  if (Array.isArray(base) && Array.isArray(edited) && Array.isArray(now)) {
    const removed = surplus(base, edited);
    const copies = (/** @type {unknown[]} */ list) => list.filter((item) => removed.some((it) => isSame(it, item)));
    const kept = base.reduce((count, item) => count + Number(isSame(item, edited[count])), 0);
    const isRemovalOnly = kept === edited.length;
    return isRemovalOnly && isSame(copies(base), copies(now)) ? surplus(now, removed) : CLASH;
  }
  if (!(isRecord(base) && isRecord(edited) && isRecord(now))) return CLASH;
  const [old, mine, theirs] = [base, edited, now].map((record) => new Map(Object.entries(record)));
  const keys = [...new Set([...theirs.keys(), ...mine.keys(), ...old.keys()])];
  const entries = keys.map((key) => [key, merge(old.get(key), mine.get(key), theirs.get(key))]);
  if (entries.some(([, value]) => value === CLASH)) return CLASH;
  return Object.fromEntries(entries.filter(([, value]) => value !== undefined));
}
