// Nodes that were lost. They come from the stored events, so a tab that opens later has them too.

import * as api from "./api.js";
import { poll } from "./polling.js";

const POLL_MS = 1000;
const MAX_LOSSES = 100;
/** An older loss is left to the list of events. */
const NEWS_SECONDS = 24 * 3600;
const STORED_AS = "quadmesh-dismissed";

/** @typedef {{ key: string, node: string, seconds: number, reason: string, isBack: boolean }} Loss */

/** @type {MeshEvent[]} */
let events = [];
/** @type {string[]} */
let dismissed = JSON.parse(api.storage?.getItem(STORED_AS) ?? "[]");

poll(POLL_MS, async () => {
  const page = api.hasToken() && (await api.events({ kind: "node_lost", limit: MAX_LOSSES }).catch(api.refusal));
  if (page && !(page instanceof api.Refusal)) events = page.events;
});

/**
 * Each node's latest loss, unless it is old or dismissed. Newest first.
 * @param {Picture} picture
 * @returns {Loss[]}
 */
export function losses({ nodes }) {
  const latest = [...Map.groupBy(events, ({ node }) => node ?? "")];
  return latest
    .map(([node, [{ id, unix_seconds: seconds, detail }]]) => ({
      key: `${id} ${seconds}`,
      node,
      seconds,
      reason: detail ?? "its link ended",
      isBack: nodes.some(({ name }) => name === node),
    }))
    .filter(({ key, seconds }) => !dismissed.includes(key) && seconds > Date.now() / 1000 - NEWS_SECONDS);
}

/** @param {Loss} loss */
export function dismiss({ key }) {
  dismissed = [...dismissed, key].slice(-MAX_LOSSES);
  api.storage?.setItem(STORED_AS, JSON.stringify(dismissed));
}
