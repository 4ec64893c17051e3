// Coins in flight, sparks, rings and floating words. They change nothing.

/** @import { Spot } from "./rules.js" */
/** @typedef {{ age: number, life: number, draw(pen: CanvasRenderingContext2D, share: number): void }} Effect */

/** Past it, the oldest go. */
const MAX_EFFECTS = 200;

/**
 * @param {CanvasRenderingContext2D} pen
 * @param {number} x
 * @param {number} y
 * @param {number} radius
 */
export function circle(pen, x, y, radius) {
  pen.beginPath();
  pen.arc(x, y, radius, 0, 2 * Math.PI);
}

export class Effects {
  /** From 1 down to 0. */
  shake = 0;
  /** @type {Effect[]} */
  #all = [];

  /**
   * @param {number} life In seconds, as is `delay`.
   * @param {Effect["draw"]} draw
   */
  #add(life, draw, delay = 0) {
    this.#all.push({ age: -delay, life, draw });
    if (this.#all.length > MAX_EFFECTS) this.#all.shift();
  }

  /** @param {number} elapsed */
  advance(elapsed) {
    this.shake = Math.max(this.shake - 3 * elapsed, 0);
    for (const effect of this.#all) effect.age += elapsed;
    this.#all = this.#all.filter(({ age, life }) => age < life);
  }

  /** @param {CanvasRenderingContext2D} pen In the world's units. */
  draw(pen) {
    for (const { age, life, draw } of this.#all) if (age >= 0) draw(pen, age / life);
    pen.globalAlpha = 1;
  }

  /**
   * @param {Spot} from
   * @param {() => Spot} goal It may move meanwhile.
   * @param {number} count
   */
  coins({ x, y }, goal, count) {
    for (let coin = 0; coin < count; coin++) {
      const swerve = 30 * (Math.random() - 0.5);
      /** @type {Effect["draw"]} */
      const draw = (pen, share) => {
        const [to, arc] = [goal(), Math.sin(Math.PI * share)];
        const at = [x + (to.x - x) * share + swerve * arc, y + (to.y - y) * share - 20 * arc];
        Object.assign(pen, { globalAlpha: 1, fillStyle: "#ffe08a", strokeStyle: "#c98a12", lineWidth: 0.6 });
        pen.beginPath();
        pen.ellipse(at[0], at[1], 0.5 + 1.8 * Math.abs(Math.cos(9 * share)), 2.3, 0, 0, 2 * Math.PI);
        pen.fill();
        pen.stroke();
      };
      this.#add(0.5, draw, 0.06 * coin);
    }
  }

  /**
   * @param {Spot} at
   * @param {string} colour
   */
  burst({ x, y }, colour) {
    const sparks = Array.from({ length: 14 }, () => [7 * Math.random(), 10 + 20 * Math.random()]);
    this.#add(0.55, (pen, share) => {
      Object.assign(pen, { globalAlpha: 1 - share, fillStyle: colour });
      for (const [angle, reach] of sparks) {
        const gone = reach * (1 - (1 - share) ** 3);
        circle(pen, x + gone * Math.cos(angle), y + gone * Math.sin(angle), 1.2 * (1 - share) + 0.3);
        pen.fill();
      }
    });
  }

  /**
   * @param {Spot} at
   * @param {string} colour
   * @param {number} radius
   */
  ring({ x, y }, colour, radius) {
    this.#add(0.8, (pen, share) => {
      Object.assign(pen, { globalAlpha: 1 - share, strokeStyle: colour, lineWidth: 2 });
      circle(pen, x, y, radius * (1 - (1 - share) ** 2));
      pen.stroke();
    });
  }

  /**
   * @param {Spot} at
   * @param {string} text
   * @param {string} colour
   */
  label({ x, y }, text, colour) {
    this.#add(1, (pen, share) => {
      Object.assign(pen, { globalAlpha: 1 - share ** 3, fillStyle: colour, font: "800 9px system-ui, sans-serif" });
      pen.fillText(text, x, y - 12 - 16 * Math.sqrt(share));
    });
  }
}
