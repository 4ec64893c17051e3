// Mouse, touch and keyboard on the map. Whatever a pointer can do, a key can.

/** @import { Camera } from "./camera.js" */
import { find } from "./dom.js";

/** A pointer that travels further has dragged, not clicked. */
const CLICK_PIXELS = 5;
const KEY_PIXELS = 60;
const KEY_ZOOM = 1.6;

/**
 * @typedef {object} Actions
 * @property {(pixel: Point) => void} pick
 * @property {(pixel: Point) => void} pickNearest
 * @property {(pixel: Point | undefined) => void} hover
 */

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Camera} camera
 * @param {Actions} actions
 */
export function attachControls(canvas, camera, actions) {
  attachPointers(canvas, camera, actions);
  attachKeys(canvas, camera, actions);
  const zoomByWheel = (/** @type {WheelEvent} */ event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? 1 : 30);
    camera.zoom(Math.exp(-pixels / 400), [event.offsetX, event.offsetY]);
  };
  canvas.addEventListener("wheel", zoomByWheel, { passive: false });
  find("zoom-in", HTMLButtonElement).addEventListener("click", () => camera.zoom(KEY_ZOOM));
  find("zoom-out", HTMLButtonElement).addEventListener("click", () => camera.zoom(1 / KEY_ZOOM));
  find("fit", HTMLButtonElement).addEventListener("click", () => camera.fit());
}

/** @type {typeof attachControls} */
function attachPointers(canvas, camera, actions) {
  /** @type {Map<number, Point>} */
  const held = new Map();
  let travelled = 0;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0) return;
    canvas.setPointerCapture(event.pointerId);
    travelled = held.size ? Infinity : 0;
    held.set(event.pointerId, [event.offsetX, event.offsetY]);
  });
  canvas.addEventListener("pointermove", (event) => {
    /** @type {Point} */
    const to = [event.offsetX, event.offsetY];
    actions.hover(to);
    const from = held.get(event.pointerId);
    if (!from) return;
    const other = [...held.values()].find((point) => point !== from);
    held.set(event.pointerId, to);
    travelled += distance(from, to);
    if (other) camera.zoom(distance(to, other) / Math.max(distance(from, other), 1), other);
    else if (travelled > CLICK_PIXELS) camera.pan(from[0] - to[0], from[1] - to[1]);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (held.delete(event.pointerId) && travelled <= CLICK_PIXELS) actions.pick([event.offsetX, event.offsetY]);
  });
  canvas.addEventListener("pointercancel", (event) => held.delete(event.pointerId));
  canvas.addEventListener("pointerleave", () => actions.hover(undefined));
}

/** @type {typeof attachControls} */
function attachKeys(canvas, camera, actions) {
  /** @type {Record<string, ((step: number) => void) | undefined>} */
  const keys = {
    ArrowLeft: (step) => camera.pan(-step, 0),
    ArrowRight: (step) => camera.pan(step, 0),
    ArrowUp: (step) => camera.pan(0, -step),
    ArrowDown: (step) => camera.pan(0, step),
    "+": () => camera.zoom(KEY_ZOOM),
    "=": () => camera.zoom(KEY_ZOOM),
    "-": () => camera.zoom(1 / KEY_ZOOM),
    0: () => camera.fit(),
    Enter: () => actions.pickNearest(camera.middle()),
  };
  canvas.addEventListener("keydown", (event) => {
    const act = keys[event.key];
    if (!act || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    act(event.shiftKey ? KEY_PIXELS / 10 : KEY_PIXELS);
    actions.hover(camera.middle());
  });
  canvas.addEventListener("focus", camera.moved);
  canvas.addEventListener("blur", camera.moved);
}

/**
 * @param {Point} a
 * @param {Point} b
 */
const distance = (a, b) => Math.hypot(a[0] - b[0], a[1] - b[1]);
