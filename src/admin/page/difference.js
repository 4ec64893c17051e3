// How a value changed: what was added to a list or a map, and what was taken out.

import { bdi, make } from "./dom.js";
import { isRecord, stringify } from "./json.js";
import { surplus } from "./merge.js";

/** @param {unknown} value */
const code = (value) => make("code", "", stringify(value));

/** @param {unknown} value */
const added = (value) => make("ins", "", "+ ", code(value));

/** @param {unknown} value */
const removed = (value) => make("del", "", "− ", code(value));

/**
 * A vector or a rotation is an array too, but nothing is added to it, so it is shown whole.
 * @param {unknown} value
 */
const mayBeVector = (value) =>
  value === undefined ||
  (Array.isArray(value) && [3, 4].includes(value.length) && value.every((it) => typeof it === "number"));

/**
 * A line for each part that differs. `undefined` stands for a value that is not there.
 * @param {string} path
 * @param {unknown} before
 * @param {unknown} after
 * @returns {HTMLElement[]}
 */
export function difference(path, before, after) {
  if (before !== undefined && after !== undefined && stringify(before) === stringify(after)) return [];
  const line = (/** @type {(Node | string)[]} */ ...parts) => [make("p", "", bdi(path), " ", ...parts)];
  const [oldList, newList] = [before ?? [], after ?? []];
  if (Array.isArray(oldList) && Array.isArray(newList) && !(mayBeVector(before) && mayBeVector(after))) {
    const marks = [...surplus(oldList, newList).map(removed), ...surplus(newList, oldList).map(added)];
    if (marks.length) return line(...marks.flatMap((mark) => [mark, " "]));
    return newList.length ? line("was reordered") : [];
  }
  if (isRecord(before) && isRecord(after)) {
    const [old, now] = [before, after].map((record) => new Map(Object.entries(record)));
    const keys = new Set([...old.keys(), ...now.keys()]);
    return [...keys].flatMap((key) => difference(`${path}.${key}`, old.get(key), now.get(key)));
  }
  if (before === undefined) return line(added(after));
  return after === undefined ? line(removed(before)) : line(code(before), " → ", code(after));
}
