// The cells beneath the player: each in its node's colour, with a bright edge where two nodes meet.

/** @import { Atlas } from "./operator.js" */

/** How far a border's light reaches into a cell, in the world's units. */
const GLOW = 22;
/** A shorter border has no room for its nodes' names. */
const NAMED = 60;

/**
 * @param {CanvasRenderingContext2D} pen In the world's units.
 * @param {Atlas} atlas
 * @param {Box} screen
 */
export function drawCells(pen, atlas, screen) {
  const cells = atlas.cellsIn(screen);
  pen.lineWidth = 0.5;
  for (const { min, max, node } of cells) {
    const colour = atlas.colourOf(node);
    Object.assign(pen, { fillStyle: `${colour}1e`, strokeStyle: `${colour}48` });
    pen.fillRect(min[0], min[1], max[0] - min[0], max[1] - min[1]);
    pen.strokeRect(min[0], min[1], max[0] - min[0], max[1] - min[1]);
  }
  for (const cell of cells) {
    for (const other of cells) if (other.node !== cell.node) drawBorder(pen, cell, other, atlas.colourOf(cell.node));
  }
}

/**
 * The cell's side of the edge that it shares with the other, if they share one.
 * @param {CanvasRenderingContext2D} pen
 * @param {Cell} cell
 * @param {Cell} other
 * @param {string} colour
 */
function drawBorder(pen, cell, other, colour) {
  const from = [0, 1].map((axis) => Math.max(cell.min[axis], other.min[axis]));
  const [width, height] = [0, 1].map((axis) => Math.min(cell.max[axis], other.max[axis]) - from[axis]);
  if (Math.min(width, height) !== 0 || width === height) return;
  const [across, length] = width === 0 ? [0, height] : [1, width];
  const inward = cell.min[across] === from[across] ? 1 : -1;
  pen.save();
  pen.translate(from[0] + width / 2, from[1] + height / 2);
  if (across === 0) pen.rotate(-Math.PI / 2);
  const light = pen.createLinearGradient(0, 0, 0, inward * GLOW);
  light.addColorStop(0, `${colour}58`);
  light.addColorStop(1, `${colour}00`);
  pen.fillStyle = light;
  pen.fillRect(-length / 2, 0, length, inward * GLOW);
  Object.assign(pen, { fillStyle: colour, font: "700 7px system-ui, sans-serif", textBaseline: "middle" });
  pen.fillRect(-length / 2, 0, length, inward);
  if (length > NAMED) pen.fillText(cell.node ?? "no node", 0, inward * 8);
  pen.restore();
}
