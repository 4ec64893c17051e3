// JSON that keeps every digit. A field may hold a 64-bit integer, which a number would round, so a
// large integer is read as a bigint. It passes the built-in parser as a marked string.

/** No user's text begins with it. */
const MARK = `exact${crypto.getRandomValues(new Uint32Array(4)).join("x")}:`;
const MARKED = new RegExp(`"${MARK}([^"]*)"`, "g");
const STRING_OR_NUMBER = /"[^"\\]*(?:\\.[^"\\]*)*"|-?\d[\d.eE+-]*/g;
const LARGE_INTEGER = /^-?[1-9]\d{15,}$/;

/**
 * @param {string} text
 * @returns {unknown}
 */
export function parse(text) {
  const marked = text.replace(STRING_OR_NUMBER, (token) => (LARGE_INTEGER.test(token) ? `"${MARK}${token}"` : token));
  return JSON.parse(marked, (_, value) =>
    typeof value === "string" && value.startsWith(MARK) ? BigInt(value.slice(MARK.length)) : value,
  );
}

/**
 * @param {unknown} value
 * @param {number} [indent]
 */
export function stringify(value, indent) {
  /** @type {(key: string, part: unknown) => unknown} */
  const mark = (_, part) => {
    if (Object.is(part, -0)) return `${MARK}-0.0`;
    // The built-in writer would make it null, which unsets a field. The daemon refuses it so.
    if (part === Infinity || part === -Infinity) return `${MARK}${Math.sign(part)}e999`;
    return typeof part === "bigint" ? `${MARK}${part}` : part;
  };
  return JSON.stringify(value ?? null, mark, indent).replace(MARKED, "$1");
}

/**
 * @param {unknown} value
 * @returns {value is Record<string, unknown>}
 */
export const isRecord = (value) => typeof value === "object" && value !== null && !Array.isArray(value);

/**
 * How often `text` is a number, a text or a key inside `value`.
 * @param {unknown} value
 * @param {string} text
 * @returns {number}
 */
export function occurrences(value, text) {
  if (isRecord(value)) return occurrences(Object.entries(value), text);
  if (Array.isArray(value)) return value.reduce((sum, part) => sum + occurrences(part, text), 0);
  return Number(String(value) === text);
}
