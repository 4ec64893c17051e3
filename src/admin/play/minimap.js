// The whole world in a corner: its cells, its crowds and the player.

import { circle } from "./effects.js";

/** @import { Atlas } from "./operator.js" */
/** @import { Spot } from "./rules.js" */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Atlas} atlas
 * @param {Spot} own
 */
export function drawMinimap(canvas, atlas, own) {
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  const [left, top] = atlas.min;
  const pixel = Math.max(atlas.max[0] - left, atlas.max[1] - top) / canvas.width;
  pen.reset();
  pen.setTransform(1 / pixel, 0, 0, 1 / pixel, -left / pixel, -top / pixel);
  pen.globalAlpha = 0.36;
  for (const { min, max, node } of atlas.cells) {
    pen.fillStyle = atlas.colourOf(node);
    pen.fillRect(min[0] + pixel / 2, min[1] + pixel / 2, max[0] - min[0] - pixel, max[1] - min[1] - pixel);
  }
  pen.fillStyle = "#ffe9b0";
  for (const { x, y, count } of atlas.people) {
    pen.globalAlpha = Math.min(0.13 * count, 1);
    pen.fillRect(x - pixel, y - pixel, 2.5 * pixel, 2.5 * pixel);
  }
  Object.assign(pen, { globalAlpha: 1, fillStyle: "#fff", strokeStyle: "#0c1020", lineWidth: 4 * pixel });
  circle(pen, own.x, own.y, 8 * pixel);
  pen.fill();
  pen.stroke();
  canvas.hidden = false;
}
