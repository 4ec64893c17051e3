// Keys, and a stick that appears wherever a finger or the mouse goes down.

/** @import { Spot } from "./rules.js" */

/** @type {Record<string, [number, number]>} */
const WAYS = {
  ArrowLeft: [-1, 0],
  ArrowRight: [1, 0],
  ArrowUp: [0, -1],
  ArrowDown: [0, 1],
  KeyA: [-1, 0],
  KeyD: [1, 0],
  KeyW: [0, -1],
  KeyS: [0, 1],
};
/** In pixels. */
export const STICK_RADIUS = 44;

export class Controls {
  /** @type {Set<string>} */
  #held = new Set();
  /** @type {{ pointer: number, base: Spot, tip: Spot } | undefined} */
  stick;

  /**
   * @param {HTMLElement} surface
   * @param {() => void} toss
   */
  constructor(surface, toss) {
    addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.code in WAYS) this.#held.add(event.code);
      else if (event.code !== "Space" || event.target !== document.body) return;
      else if (!event.repeat) toss();
      event.preventDefault();
    });
    addEventListener("keyup", (event) => this.#held.delete(event.code));
    // A key that is let go in another window is never reported.
    addEventListener("blur", () => this.#held.clear());

    surface.addEventListener("pointerdown", ({ pointerId, x, y }) => {
      this.stick ??= { pointer: pointerId, base: { x, y }, tip: { x, y } };
      surface.setPointerCapture(pointerId);
    });
    surface.addEventListener("pointermove", (event) => this.#drag(event));
    surface.addEventListener("lostpointercapture", ({ pointerId }) => {
      if (this.stick?.pointer === pointerId) this.stick = undefined;
    });
  }

  /**
   * The base follows a tip that goes too far, so that turning round is always a short way.
   * @param {PointerEvent} event
   */
  #drag({ pointerId, x, y }) {
    if (this.stick?.pointer !== pointerId) return;
    const { base } = this.stick;
    const share = Math.min(STICK_RADIUS / Math.hypot(base.x - x, base.y - y), 1);
    this.stick.base = { x: x + (base.x - x) * share, y: y + (base.y - y) * share };
    this.stick.tip = { x, y };
  }

  /** Where the player wants to go: at most 1 long. */
  way() {
    let [x, y] = [0, 0];
    if (this.stick) {
      const { base, tip } = this.stick;
      [x, y] = [(tip.x - base.x) / STICK_RADIUS, (tip.y - base.y) / STICK_RADIUS];
    }
    for (const key of this.#held) [x, y] = [x + WAYS[key][0], y + WAYS[key][1]];
    const length = Math.max(Math.hypot(x, y), 1);
    return { x: x / length, y: y / length };
  }
}
