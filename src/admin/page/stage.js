// The map itself: which space and area it shows, live or from the past, and what is marked on it.

/** @import { Marks } from "./paint.js" */
import { Camera } from "./camera.js";
import { attachControls } from "./controls.js";
import { counted, find, onClick, setText, whole } from "./dom.js";
import { paint } from "./paint.js";
import { around, nearest, Scene } from "./scene.js";

const RULER_PIXELS = 100;
const PICK_PIXELS = 16;
/** Pixels a unit, for looking at one entity. */
const CLOSE_SCALE = 3;
/** Units around the crowd of a space that has just been picked. */
const CROWD_MARGIN = 40;

const canvas = find("map", HTMLCanvasElement);
const byLoad = find("by-load", HTMLInputElement);
const camera = new Camera(canvas, redraw);

/** @type {Scene | undefined} */
let live;
/** @type {Scene | undefined} Shown in place of the live scene. */
let past;
/** @type {Marks} */
let marks = { quarantined: [] };
/** @type {Point | undefined} */
let pointer;
let frameRequested = false;
let space = 0;
/** Whether to go to the crowd of the next picture: an instance fills little of its space. */
let seeksCrowd = false;

/** What to ask the daemon for. The area is undefined when it is the whole space. */
export const viewport = () => ({ space, area: camera.area() });

export const livePicture = () => live?.picture;

export const selectedNode = () => marks.node;

/** @param {Partial<Marks>} changed */
export function mark(changed) {
  marks = { ...marks, ...changed };
  redraw();
}

const deselect = () => mark({ node: undefined, moved: undefined });

/** @param {Picture} picture */
export function show(picture) {
  camera.setWorld(picture);
  live = new Scene(picture, live);
  if (seeksCrowd) frameCrowd(live);
  seeksCrowd = false;
  if (!picture.cells.some(({ node }) => node === marks.node)) marks.node = undefined;
  redraw();
}

/** @param {Picture | undefined} picture Nothing returns to the present. */
export function showPast(picture) {
  past = picture && new Scene(picture, past);
  redraw();
}

/** @param {number} id */
export function enter(id) {
  [space, seeksCrowd] = [id, id !== 0];
  deselect();
  camera.fit();
}

/** @param {Place} place */
export function goTo({ space: itsSpace, position }) {
  if (!position) return;
  [space, seeksCrowd] = [itsSpace ?? 0, false];
  camera.lookAt([position[0], position[1]], Math.max(camera.scale, CLOSE_SCALE));
}

/** On a phone, the map may be out of sight. */
export const reveal = () => find("stage", HTMLElement).scrollIntoView({ block: "nearest" });

/**
 * Goes to a node's region, or to cells that were moved.
 * @param {Pick<Marks, "node" | "moved">} selection
 */
export function select({ node, moved }) {
  mark({ node, moved });
  const boxes = moved ?? live?.cells.filter((cell) => cell.node === node) ?? [];
  if (!boxes.length) return;
  camera.frame(around(boxes), 0.8);
  reveal();
}

/** @param {Scene} shown */
function frameCrowd({ dots, density }) {
  const boxes = dots.map(
    ({ x, y }) =>
      /** @type {Box} */ ({ min: [x - CROWD_MARGIN, y - CROWD_MARGIN], max: [x + CROWD_MARGIN, y + CROWD_MARGIN] }),
  );
  if (density) boxes.push(density.box);
  if (boxes.length) camera.frame(around(boxes), 0.8);
}

function redraw() {
  if (frameRequested) return;
  frameRequested = true;
  requestAnimationFrame(() => {
    frameRequested = false;
    const scene = past ?? live;
    if (!scene) return;
    // What is marked is of the present, but for the ring that follows the inspected entity's dot.
    const shown = past ? { quarantined: [], inspected: marks.inspected } : marks;
    if (paint(canvas, camera, scene, { ...shown, byLoad: byLoad.checked && !past, isPast: Boolean(past) })) redraw();
    caption(scene);
    showRuler();
  });
}

function showRuler() {
  const most = RULER_PIXELS / camera.scale;
  const decade = 10 ** Math.floor(Math.log10(most));
  const units = ([5, 2].find((step) => step * decade <= most) ?? 1) * decade;
  setText("ruler", `${units.toLocaleString("en")} units`);
  find("ruler", HTMLElement).style.setProperty("--length", `${units * camera.scale}px`);
}

/** @param {Scene} shown */
function caption(shown) {
  const { density, mostAsleep } = shown;
  const keys = [
    density ? `haze: up to ${whole(density.most)} entities a square` : "▪ entity   ▲ player",
    past ? "coloured by the node at that time" : "○ handoff",
    !past && marks.quarantined.length > 0 && "◆ in quarantine",
    mostAsleep > 0 && `hatched: up to ${whole(mostAsleep)} asleep a square`,
    !past && byLoad.checked && "brighter: more load for the area",
  ];
  setText("legend", keys.filter(Boolean).join("   "));
  const cell = pointer && shown.cellAt(camera.toWorld(pointer));
  const facts = cell && [
    cell.node ?? "no node",
    counted(cell.entities, "entity", "entities"),
    `load ${whole(cell.load)}`,
  ];
  const place = pointer ? camera.toWorld(pointer).map(Math.round).join(", ") : "";
  setText("readout", facts ? `${place} · cell of ${facts.join(", ")}` : place);
}

/** @param {(id: string | undefined) => void} inspect */
export function attach(inspect) {
  /**
   * Inspects the entity at a pixel, or goes closer where there is only a haze.
   * @param {Point} pixel
   * @param {number} reach
   */
  function pick(pixel, reach) {
    deselect();
    const [scene, point] = [past ?? live, camera.toWorld(pixel)];
    const setAside = past ? [] : marks.quarantined.filter((item) => item.space === space);
    const found =
      nearest(setAside, point, PICK_PIXELS / camera.scale) ?? nearest(scene?.dots ?? [], point, reach / camera.scale);
    if (!found && scene?.density) camera.zoom(3, pixel);
    else inspect(found?.id);
  }
  attachControls(canvas, camera, {
    pick: (pixel) => pick(pixel, PICK_PIXELS),
    pickNearest: (pixel) => pick(pixel, Infinity),
    hover(pixel) {
      pointer = pixel;
      if (live) caption(past ?? live);
    },
  });
  find("colouring", HTMLElement).addEventListener("change", redraw);
  onClick("leave-space", () => enter(0));
  addEventListener("keydown", ({ key, target }) => {
    // There, Escape has a meaning of its own.
    if (key !== "Escape" || document.querySelector("dialog[open]") || target instanceof HTMLInputElement) return;
    deselect();
    inspect(undefined);
  });
}
