// The daemon's routes. Their paths are relative, so that a proxy can mount the map anywhere.

import { parse, stringify } from "./json.js";

/** Longer than the daemon's own limit on a request, whose refusal says more. */
const TIMEOUT_MS = 20_000;

const STORED_AS = "quadmesh-token";

/** The tab's session storage, which outlasts a reload. A browser may forbid it. */
export const storage = (() => {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
})();

let token = storage?.getItem(STORED_AS) ?? "";

/** @param {string} value */
function keep(value) {
  token = value;
  storage?.setItem(STORED_AS, value);
}

/** A request that failed. Its status is 0 if no answer came. */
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

/**
 * For `catch`. Any other error is a bug, and is thrown on.
 * @param {unknown} error
 */
export function refusal(error) {
  if (error instanceof Refusal) return error;
  throw error;
}

/** @param {string} text */
const isToken = (text) => /^[!-~]+$/.test(text);

/**
 * Keeps a token only once the daemon has accepted it as the admin's.
 * @param {string} given
 */
export async function tryToken(given) {
  if (!isToken(given)) throw new Refusal(401, "that is not a token");
  await send("GET", "status", undefined, given);
  keep(given);
}

/**
 * Takes the token from a link's `#token=`, and removes it from the address bar. A browser sends no
 * fragment to a server, so no log holds it.
 */
export function takeTokenFromLink() {
  const given = new URLSearchParams(location.hash.slice(1)).get("token");
  if (given === null) return;
  history.replaceState(null, "", location.pathname);
  if (isToken(given)) keep(given);
}

export const hasToken = () => token !== "";

/**
 * @param {"GET" | "POST" | "PATCH" | "DELETE"} method
 * @param {string} path
 * @param {object} [json]
 * @returns {Promise<string>} The body of the answer.
 */
async function send(method, path, json, sent = token) {
  const headers = new Headers(sent ? { authorization: `Bearer ${sent}` } : {});
  if (json) headers.set("content-type", "application/json");
  const request = { method, headers, body: json && stringify(json), signal: AbortSignal.timeout(TIMEOUT_MS) };
  const silence = () => Promise.reject(new Refusal(0, "the daemon does not answer"));
  const response = await fetch(`v1/${path}`, request).catch(silence);
  if (response.ok) return response.text().catch(silence);
  // A late refusal of an earlier token says nothing of one that was given since.
  if ([401, 403].includes(response.status) && token === sent) keep("");
  const body = await response.json().catch(() => ({}));
  throw new Refusal(response.status, body.error ?? `HTTP status ${response.status}`);
}

/** @typedef {Record<string, string | number | null | undefined>} Query Empty parameters are left out. */

/** @param {Query} query */
function encode(query) {
  const given = Object.entries(query).filter(([, value]) => (value ?? "") !== "");
  return given.length ? `?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}` : "";
}

/**
 * @template T
 * @param {string} path
 * @param {Query} query
 */
const get = async (path, query = {}) => /** @type {T} */ (parse(await send("GET", path + encode(query))));

/** @param {Box | undefined} box */
const edges = (box) => box && [...box.min, ...box.max].join();

/** @param {string} id */
const entityPath = (id) => `entities/${encodeURIComponent(id)}`;

/** @param {string} node */
const drainPath = (node) => `nodes/${encodeURIComponent(node)}/drain`;

// These two are large and hold no field, so they take the faster parser.

/** @type {(space: number, area?: Box) => Promise<Picture>} */
export const picture = (space, area) => send("GET", `map${encode({ space, area: edges(area) })}`).then(JSON.parse);

/** @type {(space: number, area: Box, seconds: number, until?: number) => Promise<Recording>} */
export const playback = (space, area, seconds, until) =>
  send("GET", `playback${encode({ space, area: edges(area), seconds, until })}`).then(JSON.parse);

/** @type {() => Promise<Picture["status"]>} */
export const status = () => get("status");

/** @type {(find: string, limit: number) => Promise<{ spaces: Space[], matching: number }>} */
export const spaces = (find, limit) => get("spaces", { find, limit });

/** @type {() => Promise<{ classes: EntityClass[] }>} */
export const classes = () => get("classes");

/** @type {(query: Query) => Promise<{ entities: Entity[], next: Cursor }>} */
export const entities = (query) => get("entities", query);

/** @type {(id: string) => Promise<Entity>} */
export const entity = (id) => get(entityPath(id));

/** @type {(id: string) => Promise<Mailbox>} */
export const mailbox = (id) => get(`${entityPath(id)}/mailbox`);

/** @type {(id: string, query: Query) => Promise<{ changes: Change[], next: Cursor }>} */
export const changes = (id, query) => get(`${entityPath(id)}/history`, query);

/** @type {(query: Query) => Promise<{ players: Player[], next: Cursor }>} */
export const players = (query) => get("players", query);

/** @type {(query: Query) => Promise<{ events: MeshEvent[], next: Cursor }>} */
export const events = (query) => get("events", query);

/** @type {() => Promise<{ items: QuarantineItem[] }>} */
export const quarantine = () => get("quarantine");

/** @type {() => Promise<Costs>} */
export const costs = () => get("costs");

/** @type {(id: string, change: object) => Promise<unknown>} */
export const edit = (id, change) => send("PATCH", entityPath(id), change);

/** @param {string} id */
export const destroy = (id) => send("DELETE", entityPath(id));

/** @type {(player: string, reason: string) => Promise<unknown>} */
export const kick = (player, reason) =>
  send("POST", `players/${encodeURIComponent(player)}/kick`, reason ? { reason } : {});

/** @param {string} node */
export const drain = (node) => send("POST", drainPath(node));

/** @param {string} node */
export const cancelDrain = (node) => send("DELETE", drainPath(node));

/** @param {number} item */
export const release = (item) => send("POST", `quarantine/${item}/release`);

/** @param {number} item */
export const discard = (item) => send("DELETE", `quarantine/${item}`);
