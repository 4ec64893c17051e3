// Draws the world around the player.

import { drawCells } from "./cells.js";
import { STICK_RADIUS } from "./controls.js";
import { circle } from "./effects.js";
import { distance, nickname } from "./rules.js";
import { nodeColour, SIDE, sprite } from "./sprites.js";

/** @import { Controls } from "./controls.js" */
/** @import { Figure, Game } from "./game.js" */
/** @import { Atlas } from "./operator.js" */
/** @import { Spot } from "./rules.js" */

/** The side of a square of as much ground as any screen shows, and the most that it shows on one axis. */
const [SHOWN, WIDEST] = [400, 620];
const PAVING = 32;
const COATS = ["#7686b5", "#8d7fb8", "#6b9bb0", "#a58aa8"];
const isCalm = matchMedia("(prefers-reduced-motion: reduce)");

export class Painter {
  #canvas;
  #pen;
  /** What is on the screen, in the world's units. */
  #box = { left: 0, top: 0, width: 0, height: 0 };
  showsNodes = true;

  /** @param {HTMLCanvasElement} canvas */
  constructor(canvas) {
    this.#canvas = canvas;
    this.#pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d", { alpha: false }));
  }

  /** How far the player must see for nobody to appear on the screen out of nothing. */
  static FOCUS = WIDEST / 2 + 50;

  /**
   * @param {Game} game
   * @param {Atlas | undefined} atlas
   * @param {Controls["stick"]} stick
   */
  paint(game, atlas, stick) {
    const pen = this.#pen;
    const density = this.#aim(game);
    this.#ground();
    const { left, top, width, height } = this.#box;
    if (atlas && this.showsNodes) drawCells(pen, atlas, { min: [left, top], max: [left + width, top + height] });
    /** @param {Spot} spot */
    const isShown = ({ x, y }) =>
      x > left - SIDE && x < left + width + SIDE && y > top - SIDE && y < top + height + SIDE;
    const shown = game.figures.filter(isShown).sort((a, b) => a.y - b.y);
    this.#zones(game, shown);
    for (const figure of shown) this.#figure(figure, game, atlas);
    this.#self(game);
    game.effects.draw(pen);
    const isAlone = !shown.some(({ role, isSpent }) => role === "merchant" && !isSpent);
    if (isAlone && atlas) this.#signpost(game.runner.at, atlas.nearestCrowd(game.runner.at));
    pen.setTransform(density, 0, 0, density, 0, 0);
    if (stick) this.#stick(stick);
  }

  /**
   * Returns how many pixels a CSS pixel has.
   * @param {Game} game
   */
  #aim({ runner, effects, now }) {
    const [canvas, density] = [this.#canvas, Math.min(devicePixelRatio, 2)];
    const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * density));
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    const zoom = Math.max(Math.sqrt(width * height) / SHOWN, Math.max(width, height) / WIDEST, 1.8 * density);
    const shake = isCalm.matches ? 0 : 4 * effects.shake;
    const left = runner.at.x - width / zoom / 2 + shake * Math.sin(70 * now);
    const top = runner.at.y - height / zoom / 2 + shake * Math.cos(53 * now);
    this.#box = { left, top, width: width / zoom, height: height / zoom };
    this.#pen.setTransform(zoom, 0, 0, zoom, -left * zoom, -top * zoom);
    this.#pen.textAlign = "center";
    return density;
  }

  /** Paving stones, by which a player in an empty place still sees that they move. */
  #ground() {
    const [pen, { left, top, width, height }] = [this.#pen, this.#box];
    pen.fillStyle = "#0c1020";
    pen.fillRect(left, top, width, height);
    for (let column = Math.floor(left / PAVING); column * PAVING < left + width; column++) {
      for (let row = Math.floor(top / PAVING); row * PAVING < top + height; row++) {
        const wear = Math.imul((column * 7919) ^ (row * 104729), 0x9e3779b1) >>> 30;
        pen.fillStyle = ["#10152a", "#11172d", "#131931", "#0f1427"][wear];
        pen.fillRect(column * PAVING + 0.6, row * PAVING + 0.6, PAVING - 1.2, PAVING - 1.2);
      }
    }
  }

  /**
   * Where thieves strike, and who a coin would be tossed to.
   * @param {Game} game
   * @param {Figure[]} shown
   */
  #zones({ thiefReach, target, now }, shown) {
    const pen = this.#pen;
    Object.assign(pen, { fillStyle: "#ff54681c", strokeStyle: "#ff546870", lineWidth: 0.5 });
    for (const { x, y, role, isSpent } of shown) {
      if (role !== "thief" || isSpent) continue;
      circle(pen, x, y, thiefReach);
      pen.fill();
      pen.stroke();
    }
    if (!target) return;
    Object.assign(pen, { strokeStyle: "#ffffffc0", lineWidth: 0.8, lineDashOffset: 10 * now });
    pen.setLineDash([3, 3.3]);
    circle(pen, target.x, target.y, 9);
    pen.stroke();
    pen.setLineDash([]);
  }

  /**
   * @param {Figure} figure
   * @param {Game} game
   * @param {Atlas | undefined} atlas
   */
  #figure({ id, x, y, role, node, isSpent }, { now }, atlas) {
    const pen = this.#pen;
    if (role === "scenery") {
      pen.fillStyle = "#1f5a48";
      pen.fill(new Path2D(`M${x} ${y - 9} l5 12 h-10Z`));
      return;
    }
    // Without the cells, only the walkers can show which node is where.
    const tint = this.showsNodes && !atlas ? nodeColour(node) : COATS[Number(id % 7n) % COATS.length];
    const image = role === "walker" ? sprite(role, tint) : sprite(role, isSpent ? "#59607a" : undefined);
    const hop = isCalm.matches ? 0 : Math.abs(Math.sin(5 * now + Number(id % 97n)));
    pen.drawImage(image, x - SIDE / 2, y - SIDE / 2 - hop, SIDE, SIDE);
    if (role === "player") this.#name(nickname(id), { x, y }, "#7fe7ff");
  }

  /** @param {Game} game */
  #self({ runner: { at, trail, velocity }, round }) {
    const pen = this.#pen;
    Object.assign(pen, { strokeStyle: round.streak > 2 ? "#ffcf4d" : "#bfe9ff", lineCap: "butt" });
    for (let index = 1; index < trail.length; index++) {
      const share = index / trail.length;
      Object.assign(pen, { globalAlpha: 0.5 * share, lineWidth: 8 * share });
      pen.beginPath();
      pen.moveTo(trail[index - 1].x, trail[index - 1].y);
      pen.lineTo(trail[index].x, trail[index].y);
      pen.stroke();
    }
    pen.globalAlpha = 1;
    pen.save();
    pen.translate(at.x, at.y);
    pen.rotate(velocity.x / 400);
    pen.drawImage(sprite("self"), -SIDE / 2, -SIDE / 2, SIDE, SIDE);
    pen.restore();
  }

  /**
   * @param {string} text
   * @param {Spot} at
   * @param {string} colour
   */
  #name(text, { x, y }, colour) {
    Object.assign(this.#pen, { fillStyle: colour, font: "600 5.5px system-ui, sans-serif" });
    this.#pen.fillText(text, x, y + 13);
  }

  /**
   * @param {Spot} from
   * @param {Spot | undefined} crowd
   */
  #signpost(from, crowd) {
    if (!crowd || distance(from, crowd) < 100) return;
    const [pen, angle] = [this.#pen, Math.atan2(crowd.y - from.y, crowd.x - from.x)];
    const at = { x: from.x + 45 * Math.cos(angle), y: from.y + 45 * Math.sin(angle) };
    this.#name("to the market", at, "#ffcf4d");
    pen.save();
    pen.translate(at.x, at.y);
    pen.rotate(angle);
    pen.fill(new Path2D("M6 0 L-4 -5 L-1 0 L-4 5Z"));
    pen.restore();
  }

  /** @param {{ base: Spot, tip: Spot }} stick */
  #stick({ base, tip }) {
    const pen = this.#pen;
    pen.fillStyle = "#ffffff20";
    circle(pen, base.x, base.y, STICK_RADIUS);
    pen.fill();
    pen.fillStyle = "#ffffff70";
    circle(pen, tip.x, tip.y, 18);
    pen.fill();
  }
}
