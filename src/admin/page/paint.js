// Draws one frame of the map. Borders, tags and shapes say all that colour says.

/** @import { Camera } from "./camera.js" */
/** @import { Scene } from "./scene.js" */
import { blank } from "./dom.js";
import { FONT, GROUND, heat, INK, label, look, QUIET, WARNING } from "./palette.js";
import { PULSE_MS } from "./scene.js";

/** A smaller cell gets no text. */
const LABELLED_PIXELS = 30;
/** At fewer pixels a unit, what moves between two pictures cannot be seen to move. */
const GLIDING_SCALE = 0.5;
/** Pixels from one line of the sleepers' hatching to the next. */
const HATCH_PIXELS = 6;
const calm = matchMedia("(prefers-reduced-motion: reduce)");

/**
 * @typedef {object} Marks
 * @property {string} [node] The selected node.
 * @property {Box[]} [moved] The cells of the selected move.
 * @property {Entity} [inspected]
 * @property {{ id: string, space: number | null, x: number, y: number }[]} quarantined
 *
 * @typedef {Marks & { byLoad: boolean, isPast: boolean }} Style
 * @typedef {Style & { pen: CanvasRenderingContext2D, camera: Camera, scene: Scene, now: number }} Frame
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Camera} camera
 * @param {Scene} scene
 * @param {Style} style
 * @returns {boolean} Whether the next frame would differ.
 */
export function paint(canvas, camera, scene, style) {
  const now = performance.now();
  const frame = { pen: blank(canvas).pen, camera, scene, now, ...style };
  const cells = scene.cells.filter((cell) => visible(camera, cell).every((side) => side > 0));
  const layers = [
    fillCells,
    hatchSleepers,
    drawCrowd,
    drawBorders,
    labelCells,
    nameRegions,
    drawPulses,
    dimOthers,
    markQuarantined,
    ringInspected,
  ];
  for (const layer of layers) {
    frame.pen.save();
    layer(frame, cells);
    frame.pen.restore();
  }
  if (canvas.matches(":focus-visible")) drawCross(frame);
  return progress(frame) < 1 || (!calm.matches && scene.pulses.some(({ start }) => now < start + PULSE_MS));
}

/**
 * The width and height of the part of `box` that is on the canvas.
 * @param {Camera} camera
 * @param {Box} box
 */
function visible(camera, box) {
  const [left, top, width, height] = camera.toPixels(box);
  return [
    Math.min(left + width, camera.width) - Math.max(left, 0),
    Math.min(top + height, camera.height) - Math.max(top, 0),
  ];
}

/** @typedef {(frame: Frame, cells: Cell[]) => void} Layer */

/** @type {Layer} */
function fillCells({ pen, camera, scene, byLoad, moved }, cells) {
  pen.strokeStyle = "#ffffff1c";
  pen.strokeRect(...camera.toPixels(scene.picture));
  for (const cell of cells) {
    const box = camera.toPixels(cell);
    pen.fillStyle = byLoad ? heat(scene.crowding(cell)) : `${look(cell.node).colour}42`;
    pen.fillRect(...box);
    pen.strokeRect(...box);
  }
  pen.fillStyle = "#ffffff40";
  for (const box of moved ?? []) pen.fillRect(...camera.toPixels(box));
}

/** @type {Layer} Hatching, unlike a haze, leaves a cell's colour to be seen, and is not taken for a crowd. */
function hatchSleepers({ pen, camera, scene }) {
  const { side, squares } = scene.picture.sleepers;
  if (!squares.length) return;
  pen.fillStyle = pen.createPattern(hatching(), "repeat") ?? QUIET;
  for (const [x, y, count] of squares) {
    // On whole pixels, neighbours meet with no seam.
    const [left, right] = [x, x + side].map((edge) => Math.round(camera.left(edge)));
    const [bottom, top] = [y, y + side].map((edge) => Math.round(camera.top(edge)));
    pen.globalAlpha = 0.2 + 0.5 * (count / scene.mostAsleep) ** 0.6;
    pen.fillRect(left, top, right - left, bottom - top);
  }
}

function hatching() {
  const tile = new OffscreenCanvas(HATCH_PIXELS, HATCH_PIXELS);
  const pen = tile.getContext("2d");
  if (pen) pen.fillStyle = QUIET;
  for (let along = 0; along < HATCH_PIXELS; along++) pen?.fillRect(along, HATCH_PIXELS - 1 - along, 1, 1);
  return tile;
}

/**
 * How far dots are on their way from the last picture to this one.
 * @param {Frame} frame
 */
function progress({ camera, scene, now }) {
  if (camera.scale < GLIDING_SCALE || calm.matches) return 1;
  return scene.progress(now);
}

/**
 * @param {Frame} frame
 * @param {Dot} dot
 * @param {number} share
 */
function pixelOf({ camera, scene }, dot, share) {
  const [x, y] = scene.placeOf(dot, share);
  return [camera.left(x), camera.top(y)];
}

/** @type {Layer} */
function drawCrowd(frame) {
  const { pen, camera, scene, byLoad } = frame;
  if (scene.density) pen.drawImage(scene.density.image, ...camera.toPixels(scene.density.box));
  const side = Math.min(Math.max(camera.scale * 3, scene.dots.length > 1000 ? 1.6 : 2.5), 6);
  const share = progress(frame);
  for (const [node, dots] of Map.groupBy(scene.dots, (dot) => (dot.player ? "players" : dot.node))) {
    if (node === "players") continue;
    pen.fillStyle = byLoad ? INK : look(scene.nodeNames[node ?? -1]).colour;
    for (const dot of dots) {
      const [left, top] = pixelOf(frame, dot, share);
      pen.fillRect(left - side / 2, top - side / 2, side, side);
    }
  }
  pen.fillStyle = "#fff";
  for (const dot of scene.dots.filter(({ player }) => player)) {
    const [left, top] = pixelOf(frame, dot, share);
    const reach = side + 1;
    pen.beginPath();
    pen.moveTo(left, top - reach);
    pen.lineTo(left + reach, top + reach * 0.8);
    pen.lineTo(left - reach, top + reach * 0.8);
    pen.fill();
  }
}

/** @type {Layer} */
function drawBorders({ pen, camera, scene }, cells) {
  pen.beginPath();
  for (const { min, max } of scene.borders) {
    pen.moveTo(camera.left(min[0]), camera.top(min[1]));
    pen.lineTo(camera.left(max[0]), camera.top(max[1]));
  }
  Object.assign(pen, { strokeStyle: "#dfe7f3", lineWidth: 1.5, lineCap: "square" });
  pen.stroke();
  Object.assign(pen, { strokeStyle: WARNING, fillStyle: WARNING, lineWidth: 2, font: `700 14px ${FONT}` });
  for (const cell of cells.filter(({ overloaded }) => overloaded)) {
    // Such a cell is often far smaller than a pixel.
    const [left, top, width, height] = camera.toPixels(cell);
    pen.strokeRect(left - 5, top - 5, width + 10, height + 10);
    pen.fillText("⚠ overloaded", left + width + 9, top + 5);
  }
}

/** @type {Layer} */
function labelCells({ pen, camera, byLoad }, cells) {
  if (byLoad) return;
  pen.font = `600 10px ${FONT}`;
  for (const cell of cells) {
    const { tag, colour } = look(cell.node);
    if (Math.min(...visible(camera, cell)) < LABELLED_PIXELS + 6 * tag.length) continue;
    pen.fillStyle = colour;
    const [left, top] = [camera.left(cell.min[0]), camera.top(cell.max[1])];
    pen.fillText(tag, Math.max(left, 0) + 4, Math.max(top, 0) + 12);
  }
}

/** @type {Layer} Each node's name, in the largest of its cells on the canvas. */
function nameRegions({ pen, camera }, cells) {
  Object.assign(pen, { font: `600 12px ${FONT}`, textAlign: "center", textBaseline: "middle" });
  const room = (/** @type {Cell} */ cell) => Math.min(...visible(camera, cell));
  for (const [node, own] of Map.groupBy(cells, (cell) => cell.node)) {
    const cell = own.reduce((best, next) => (room(next) > room(best) ? next : best));
    if (room(cell) < LABELLED_PIXELS) continue;
    const [width, height] = visible(camera, cell);
    const left = Math.max(camera.left(cell.min[0]), 0) + width / 2;
    // Not in the middle of the canvas, which is where an entity that was searched for is.
    const top = Math.max(camera.top(cell.max[1]), 0) + Math.min(height / 2, LABELLED_PIXELS);
    const text = label(node);
    const across = pen.measureText(text).width + 14;
    pen.fillStyle = `${GROUND}d0`;
    pen.beginPath();
    pen.roundRect(left - across / 2, top - 10, across, 20, 10);
    pen.fill();
    pen.fillStyle = look(node).colour;
    pen.fillText(text, left, top + 0.5);
  }
}

/** @type {Layer} A ring spreads from each handoff, in the colour of the new owner. */
function drawPulses({ pen, camera, scene, now }) {
  pen.lineWidth = 1.5;
  for (const { position, to, start } of scene.pulses) {
    const age = calm.matches ? 0.3 : (now - start) / PULSE_MS;
    if (age < 0 || age > 1) continue;
    Object.assign(pen, { globalAlpha: 1 - age, strokeStyle: look(to).colour });
    pen.beginPath();
    pen.arc(camera.left(position[0]), camera.top(position[1]), 2 + 10 * age, 0, 2 * Math.PI);
    pen.stroke();
  }
}

/** @type {Layer} A selected node stands out because the rest is dimmed, so nothing covers its crowd. */
function dimOthers({ pen, camera, node }, cells) {
  if (node === undefined) return;
  pen.beginPath();
  for (const cell of cells) if (cell.node !== node) pen.rect(...camera.toPixels(cell));
  pen.fillStyle = `${GROUND}b8`;
  pen.fill();
}

/** @type {Layer} */
function markQuarantined({ pen, camera, scene, quarantined }) {
  Object.assign(pen, { fillStyle: WARNING, strokeStyle: GROUND, lineWidth: 4, lineJoin: "round" });
  Object.assign(pen, { font: `700 12px ${FONT}`, textBaseline: "middle" });
  for (const { x, y } of quarantined.filter(({ space }) => space === scene.picture.space)) {
    const [left, top] = [camera.left(x), camera.top(y)];
    const diamond = new Path2D(`M${left} ${top - 8}l8 8-8 8-8-8z`);
    pen.stroke(diamond);
    pen.fill(diamond);
    pen.strokeText("in quarantine", left + 15, top);
    pen.fillText("in quarantine", left + 15, top);
  }
}

/** @type {Layer} */
function ringInspected(frame) {
  const { pen, camera, scene, inspected, isPast } = frame;
  if (!inspected) return;
  const dot = scene.dots.find(({ id }) => id === inspected.id);
  const place = !isPast && inspected.space === scene.picture.space && inspected.position;
  const pixel = dot ? pixelOf(frame, dot, progress(frame)) : place && [camera.left(place[0]), camera.top(place[1])];
  if (!pixel) return;
  Object.assign(pen, { strokeStyle: "#fff", lineWidth: 2 });
  pen.beginPath();
  pen.arc(pixel[0], pixel[1], 11, 0, 2 * Math.PI);
  pen.stroke();
}

/** @param {Frame} frame */
function drawCross({ pen, camera }) {
  const [left, top] = camera.middle();
  pen.fillStyle = INK;
  pen.fillRect(left - 9, top - 0.5, 18, 1);
  pen.fillRect(left - 0.5, top - 9, 1, 18);
}
