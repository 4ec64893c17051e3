// What the page shares with the nodes' side of the sample game, which is in src/sandbox.

import { defineClass } from "./built/quadmesh.js";

/** @import { Entity, Simulated } from "./built/quadmesh.js" */
/** @typedef {{ x: number, y: number }} Spot */
/** @typedef {"player" | "merchant" | "thief" | "walker" | "scenery"} Role */

export const Player = defineClass("player", { gold: "i64" });

const TOP_SPEED = 2000;
const PAY = 0x80;

/** @param {Spot} step How far to move in this tick. */
export function input({ x, y }) {
  const bytes = new DataView(new ArrayBuffer(8));
  bytes.setFloat32(0, x, true);
  bytes.setFloat32(4, y, true);
  return bytes;
}

/**
 * The predicted step.
 * @param {Simulated} avatar
 * @param {Uint8Array} input
 */
export function steer(avatar, input) {
  const bytes = new DataView(input.buffer, input.byteOffset);
  const [dx, dy] = [bytes.getFloat32(0, true), bytes.getFloat32(4, true)];
  const share = Math.min(TOP_SPEED / avatar.tickHz / Math.sqrt(dx * dx + dy * dy), 1);
  const { x, y, z } = avatar.position;
  avatar.setPosition({ x: x + dx * share, y: y + dy * share, z });
}

/** @param {bigint} to */
export function payment(to) {
  const bytes = new DataView(new ArrayBuffer(9));
  bytes.setUint8(0, PAY);
  bytes.setBigUint64(1, to, true);
  return bytes;
}

/**
 * Who was paid, by the notice that a paying player's viewers get.
 * @param {Uint8Array} body
 */
export const payee = (body) =>
  body.length === 8 ? new DataView(body.buffer, body.byteOffset).getBigUint64(0, true) : undefined;

/**
 * Nodes know the merchants. A thief is a walker to them, whom this page pays for coming too close.
 * @param {Entity} entity
 * @returns {Role}
 */
export function roleOf(entity) {
  if (entity.is(Player)) return "player";
  if (entity.className !== "wanderer" && entity.className !== "soldier") return "scenery";
  const lot = entity.id % 10n;
  return lot === 0n ? "merchant" : lot === 5n ? "thief" : "walker";
}

const MOODS = ["Brisk", "Calm", "Bold", "Sly", "Merry", "Keen", "Shy", "Swift", "Odd", "Wise", "Lucky"];
const BEASTS = ["Fox", "Owl", "Hare", "Newt", "Lynx", "Wren", "Moth", "Otter", "Crab", "Yak", "Toad", "Elk", "Bee"];

/**
 * A player has no public name, so every tab makes the same one of their ID.
 * @param {bigint} id
 */
export const nickname = (id) => `${MOODS[Number(id % 11n)]} ${BEASTS[Number(id % 13n)]}`;

/**
 * @param {Spot} from
 * @param {Spot} to
 */
export const distance = (from, to) => Math.hypot(to.x - from.x, to.y - from.y);
