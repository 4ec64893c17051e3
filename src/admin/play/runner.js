// The player's own movement: momentum, the inputs that it makes, and where to draw the avatar.

import { distance, input } from "./rules.js";

/** @import { Client } from "./built/quadmesh.js" */
/** @import { Spot } from "./rules.js" */

/** How quickly, for each second, the speed follows the stick, and the picture the prediction. */
const [GRIP, SMOOTHING] = [5.5, 25];
const TRAIL_SECONDS = 0.35;

export class Runner {
  /** Where it is drawn. */
  at = { x: 0, y: 0 };
  velocity = { x: 0, y: 0 };
  /** @type {(Spot & { time: number })[]} */
  trail = [];
  #lastInput = 0;

  /**
   * @param {Client} client
   * @param {Spot} wanted The velocity that the player asks for.
   * @param {number} now In seconds, as is `elapsed`.
   * @param {number} elapsed
   */
  advance(client, wanted, now, elapsed) {
    const { velocity, at } = this;
    const grip = 1 - Math.exp(-GRIP * elapsed);
    velocity.x += (wanted.x - velocity.x) * grip;
    velocity.y += (wanted.y - velocity.y) * grip;
    const tick = 1 / (client.tickHz ?? 1);
    for (let due = client.inputsDue(); due > 0 && this.#send(client, tick); due--) this.#lastInput = now;

    const predicted = client.predictedPosition();
    if (!predicted) return;
    // The prediction moves once a tick, and a screen draws several frames in that time.
    const ahead = Math.min((now - this.#lastInput) * client.timeRate, tick);
    const goal = { x: predicted.x + velocity.x * ahead, y: predicted.y + velocity.y * ahead };
    const pull = distance(at, goal) > 100 ? 1 : 1 - Math.exp(-SMOOTHING * elapsed);
    this.at = { x: at.x + (goal.x - at.x) * pull, y: at.y + (goal.y - at.y) * pull };
    this.trail = [...this.trail.filter(({ time }) => now - time < TRAIL_SECONDS), { ...this.at, time: now }];
  }

  /**
   * @param {Client} client
   * @param {number} tick
   */
  #send(client, tick) {
    try {
      client.sendInput(input({ x: this.velocity.x * tick, y: this.velocity.y * tick }));
      return true;
    } catch {
      // No node has applied the earlier ones for seconds. The avatar waits for one.
      return false;
    }
  }

  /** @param {Spot} obstacle */
  bounceOff(obstacle) {
    const push = 130 / (distance(obstacle, this.at) || 1);
    this.velocity = { x: (this.at.x - obstacle.x) * push, y: (this.at.y - obstacle.y) * push };
  }
}
