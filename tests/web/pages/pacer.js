// A player who paces across the border, keeps commands open, and notes all that should not happen.

import { connect, defineClass } from "../../../src/admin/play/built/quadmesh.js";
import { input, steer } from "../../../src/admin/play/rules.js";
import { errors } from "./errors.js";

/** @import { Client, Transport } from "../../../src/admin/play/built/quadmesh.js" */

const Counter = defineClass("counter", { count: "u32" });
const FOCUS = 200;
/** She turns round this far from her start, which is well past the handoff margin. */
const [SWING, PACE] = [60, 4];
const OPEN_COMMANDS = 4;

/** @type {Client} */
let client;
const seen = { handoffs: 0, flickers: 0, mostDue: 0, joinMilliseconds: 0, hiddenTicks: 0, hiddenSnapshots: 0 };
/** @type {string[][]} */
const [answers, losses] = [[], []];
let [offset, way, sent] = [0, 1, 0];
let [isBusy, isLinked, skew] = [true, false, 0];

function frame() {
  const due = client.inputsDue();
  seen.mostDue = Math.max(seen.mostDue, due);
  for (let left = due; left > 0 && isBusy; left--) {
    if (Math.abs(offset) >= SWING) way = -Math.sign(offset);
    client.sendInput(input({ x: way * PACE, y: 0 }));
    offset += way * PACE;
  }
  if (client.state !== "closed") requestAnimationFrame(frame);
}

async function keepCounting() {
  while (isBusy && client.state !== "closed") {
    sent++;
    const answer = await client.sendCommand("count");
    answers.push(answer.status === "accepted" ? new TextDecoder().decode(answer.reply) : answer.status);
  }
}

function watch() {
  client.on("ownerChanged", ({ id }) => id === client.avatar()?.id && seen.handoffs++);
  client.on("joined", () => (isLinked = true));
  client.on("disconnected", ({ reason }) => {
    isLinked = false;
    losses.push(reason);
  });
  client.on("left", ({ position }) => {
    const own = client.avatar()?.position ?? position;
    const away = Math.max(Math.abs(position.x - own.x), Math.abs(position.y - own.y));
    if (isLinked && away < FOCUS / 2) seen.flickers++;
  });
}

/** A browser under test does not slow a hidden tab's timers, so here they never fire. */
function stopTimersWhileHidden() {
  const usual = setTimeout;
  let before = [0, 0];
  document.addEventListener("visibilitychange", () => {
    Object.assign(window, { setTimeout: document.hidden ? () => 0 : usual });
    const now = [client.time(), client.stats().snapshots];
    if (!document.hidden) [seen.hiddenTicks, seen.hiddenSnapshots] = [now[0] - before[0], now[1] - before[1]];
    before = now;
  });
}

/**
 * @param {string} token
 * @param {Transport | null} transport
 */
export async function join(token, transport) {
  const began = performance.now();
  client = await connect(token, {
    classes: [Counter],
    transport: transport ?? undefined,
    predict(avatar, bytes) {
      steer(avatar, bytes);
      avatar.setPosition({ ...avatar.position, y: avatar.position.y + skew });
    },
  });
  client.focusAround(FOCUS);
  watch();
  stopTimersWhileHidden();
  await client.ready();
  seen.joinMilliseconds = performance.now() - began;
  frame();
  for (let open = 0; open < OPEN_COMMANDS; open++) keepCounting();
}

/**
 * Why a token is refused.
 * @param {string} token
 * @param {Transport} transport
 */
export async function refusal(token, transport) {
  try {
    await (await connect(token, { transport })).ready();
  } catch (error) {
    return String(error);
  }
}

export function rest() {
  isBusy = false;
}

export function leave() {
  client.leave();
}

/** Predicts wrongly, and looks away from all that is near. */
export function plantFaults() {
  skew = 1;
  client.focusAround(1);
}

export function report() {
  const { state, transport, roundTrip } = client;
  const avatar = client.avatar();
  const own = { x: avatar?.position.x, count: avatar?.get(Counter, "count") };
  const inView = { players: client.entities().filter((it) => it.className === "player").length };
  return {
    ...seen,
    ...client.stats(),
    ...own,
    ...inView,
    state,
    transport,
    roundTrip,
    offset,
    sent,
    answers,
    losses,
    errors,
  };
}
