// The figures, each drawn once. Copying them is what lets a phone draw a crowd.

import { circle } from "./effects.js";

/** A sprite's side in the world's units, and in pixels. */
export const [SIDE, PIXELS] = [32, 160];

const NODE_COLOURS = ["#56b4e9", "#2fc79b", "#9d94ff", "#e08fc0", "#a5d66b", "#4fd8de", "#7b9cff", "#c9a37a"];

/** @param {number} index */
export const nodeColour = (index) => NODE_COLOURS[index % NODE_COLOURS.length];

/** @typedef {{ colour: string, size: number, glow?: boolean, wears?: (pen: CanvasRenderingContext2D) => void }} Look */

/** @satisfies {Record<string, Look>} */
const LOOKS = {
  walker: { colour: "#6d7ba3", size: 3.4 },
  merchant: { colour: "#ffcf4d", size: 4.6, glow: true, wears: hat },
  thief: { colour: "#ff5468", size: 4.2, wears: mask },
  player: { colour: "#7fe7ff", size: 4.8, glow: true, wears: antenna },
  self: { colour: "#ffffff", size: 5.2, glow: true, wears: antenna },
};

/** @param {CanvasRenderingContext2D} pen */
function hat(pen) {
  pen.fillStyle = "#e07f1f";
  pen.fill(new Path2D("M-1.35 -.55 Q0 -.25 1.35 -.55 L0 -1.55Z"));
}

/** @param {CanvasRenderingContext2D} pen */
function mask(pen) {
  pen.fill(new Path2D("M-.9 -.4 L-.85 -1.35 L-.2 -.9Z M.9 -.4 L.85 -1.35 L.2 -.9Z"));
  pen.fillStyle = "#2a0d1a";
  pen.fill(new Path2D("M-.95 -.35 L0 -.2 L.95 -.35 L1 .25 L0 .35 L-1 .25Z"));
  pen.fillStyle = "#fff";
  pen.fill(new Path2D("M-.65 -.15 L-.18 0 L-.25 .18 L-.62 .14Z M.65 -.15 L.18 0 L.25 .18 L.62 .14Z"));
}

/** @param {CanvasRenderingContext2D} pen */
function antenna(pen) {
  pen.fillRect(-0.05, -1.4, 0.1, 0.5);
  circle(pen, 0, -1.5, 0.2);
  pen.fill();
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Look} look
 */
function draw(canvas, { colour, size, glow, wears }) {
  canvas.width = canvas.height = PIXELS;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.translate(PIXELS / 2, PIXELS / 2);
  pen.scale((size * PIXELS) / SIDE, (size * PIXELS) / SIDE);
  if (glow) {
    const light = pen.createRadialGradient(0, 0, 0.5, 0, 0, 3);
    light.addColorStop(0, `${colour}70`);
    light.addColorStop(0.45, `${colour}20`);
    light.addColorStop(1, `${colour}00`);
    pen.fillStyle = light;
    pen.fillRect(-3, -3, 6, 6);
  }
  pen.fillStyle = "#00000050";
  pen.ellipse(0, 1, 0.95, 0.3, 0, 0, 2 * Math.PI);
  pen.fill();
  const body = new Path2D("M-1 .1 C-1 -1.35 1 -1.35 1 .1 C1 1.25 -1 1.25 -1 .1Z");
  const shade = pen.createLinearGradient(0, -0.4, 0, 1);
  shade.addColorStop(0, "#10143000");
  shade.addColorStop(1, "#10143060");
  for (const fill of [colour, shade]) {
    pen.fillStyle = fill;
    pen.fill(body);
  }
  pen.fillStyle = "#141830";
  for (const x of [-0.36, 0.36]) {
    circle(pen, x, 0.04, 0.16);
    pen.fill();
  }
  pen.fillStyle = colour;
  wears?.(pen);
  return canvas;
}

/** @type {Map<string, HTMLCanvasElement>} */
const drawn = new Map();

/**
 * @param {keyof typeof LOOKS} kind
 * @param {string} [colour] In place of its own.
 */
export function sprite(kind, colour = LOOKS[kind].colour) {
  const canvas = drawn.get(kind + colour) ?? draw(document.createElement("canvas"), { ...LOOKS[kind], colour });
  drawn.set(kind + colour, canvas);
  return canvas;
}

/** Fills each canvas of the page that names a sprite. */
export function illustrate() {
  for (const kind of /** @type {const} */ (["merchant", "thief"])) {
    const canvas = document.querySelector(`[data-sprite=${kind}]`);
    if (canvas instanceof HTMLCanvasElement) draw(canvas, { ...LOOKS[kind], size: 9, glow: false });
  }
}
