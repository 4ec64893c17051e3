// The daemon's routes. Their paths are relative, so that a proxy can mount the map anywhere.

const TIMEOUT_MS = 20_000;

/** It stays in this tab's memory alone. */
let token = "";

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export const hasToken = () => token !== "";

/** @param {string} given */
export function setToken(given) {
  if (!/^[!-~]+$/.test(given.trim())) throw new Refusal(401, "that is not a token");
  token = given.trim();
}

/**
 * @param {"GET" | "POST"} method
 * @param {string} path
 * @returns {Promise<unknown>}
 */
async function call(method, path) {
  const headers = new Headers(token ? { authorization: `Bearer ${token}` } : {});
  const response = await fetch(`v1/${path}`, { method, headers, signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.ok) return response.json();
  if (response.status === 401) token = "";
  const body = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, body.error);
}

/**
 * @param {number} space
 * @param {Box} [area]
 */
export function picture(space, area) {
  const within = area ? `&area=${encodeURIComponent([...area.min, ...area.max].join())}` : "";
  return /** @type {Promise<Picture>} */ (call("GET", `map?space=${space}${within}`));
}

/**
 * @param {string} text
 * @param {number} limit
 */
export function spaces(text, limit) {
  const query = new URLSearchParams({ find: text, limit: String(limit) });
  return /** @type {Promise<{ spaces: Space[], matching: number }>} */ (call("GET", `spaces?${query}`));
}

/** @param {string} id */
export const entity = (id) => /** @type {Promise<Entity>} */ (call("GET", `entities/${encodeURIComponent(id)}`));

/** @param {string} node */
export const drain = (node) => call("POST", `nodes/${encodeURIComponent(node)}/drain`);

export const status = () => call("GET", "status");
