// Polls the daemon for pictures and hands them to the map and the panels.

import * as api from "./api.js";
import { Camera } from "./camera.js";
import { chart } from "./charts.js";
import { attachControls } from "./controls.js";
import { ask, closeDialog } from "./dialog.js";
import { counted, find, setText, whole } from "./dom.js";
import { inspect, inspected, refresh } from "./inspector.js";
import { moveList } from "./moves.js";
import { nodeTable } from "./nodes.js";
import { paint } from "./paint.js";
import { enrol } from "./palette.js";
import { around, Scene } from "./scene.js";
import { spaceList } from "./spaces.js";
import { summarise } from "./summary.js";

const POLL_MS = 250;
const RETRY_MS = 1000;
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
let scene;
/** @type {Box[]} */
let outlined = [];
/** @type {Point | undefined} */
let pointer;
let frameRequested = false;
/** The space to ask for. */
let space = 0;
/** Whether to go to the crowd of the next picture: an instance fills little of its space. */
let seeksCrowd = false;

const showNodes = nodeTable((name) => showCells(scene?.cells.filter((cell) => cell.node === name) ?? []));
const showMoves = moveList(showCells);
const showSpaces = spaceList(enter);

/** @param {number} id */
function enter(id) {
  [space, seeksCrowd, outlined] = [id, id !== 0, []];
  camera.fit();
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
    if (!scene) return;
    if (paint(canvas, camera, scene, { byLoad: byLoad.checked, outlined, inspected: inspected() })) redraw();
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
  const { density, heaviest, mostAsleep } = shown;
  const crowd = density ? `haze: up to ${whole(density.most)} entities a square` : "▪ entity   ▲ player";
  const asleep = mostAsleep ? `   hatched: up to ${whole(mostAsleep)} asleep a square` : "";
  const load = byLoad.checked ? `   brightest cell: load ${whole(heaviest)}` : "";
  setText("legend", `${crowd}   ○ handoff${asleep}${load}`);
  const cell = pointer && shown.cellAt(camera.toWorld(pointer));
  const facts = cell && [
    cell.node ?? "no node",
    counted(cell.entities, "entity", "entities"),
    `load ${whole(cell.load)}`,
  ];
  setText("readout", facts ? `Cell at depth ${cell.depth}: ${facts.join(", ")}` : "");
}

/** @param {Box[]} cells */
function showCells(cells) {
  outlined = cells;
  if (cells.length) camera.frame(around(cells), 0.6);
  canvas.scrollIntoView({ block: "nearest" });
}

/**
 * Inspects the entity at a pixel, or goes closer where there is only a haze.
 * @param {Point} pixel
 * @param {number} reach
 */
async function pick(pixel, reach) {
  outlined = [];
  if (scene?.density) camera.zoom(3, pixel);
  else await inspect(scene?.nearest(camera.toWorld(pixel), reach / camera.scale)?.id);
  redraw();
}

async function dismiss() {
  outlined = [];
  if (find("inspector", HTMLElement).contains(document.activeElement)) canvas.focus();
  await inspect(undefined);
  redraw();
}

/** @param {SubmitEvent} event */
async function search(event) {
  event.preventDefault();
  await inspect(find("find-id", HTMLInputElement).value.trim());
  const { position, space: itsSpace } = inspected() ?? {};
  if (!position) return;
  [space, seeksCrowd] = [itsSpace ?? 0, false];
  camera.lookAt([position[0], position[1]], Math.max(camera.scale, CLOSE_SCALE));
}

/** @param {Picture} picture */
function show(picture) {
  enrol(picture.nodes);
  camera.setWorld(picture);
  scene = new Scene(picture, scene);
  if (seeksCrowd) frameCrowd(scene);
  seeksCrowd = false;
  chart(picture);
  showSpaces(picture);
  summarise(picture);
  showNodes(picture);
  showMoves(picture);
  redraw();
}

/** @param {string | undefined} problem */
function showLink(problem) {
  document.body.classList.toggle("stale", problem !== undefined);
  setText("link", problem ?? "Live");
}

/** Gives nothing, and goes back to the world, if the space has been destroyed. */
async function nextPicture() {
  const asked = space;
  try {
    return await api.picture(asked, camera.area());
  } catch (error) {
    if (asked === 0 || !(error instanceof api.Refusal) || error.status !== 404) throw error;
    if (space === asked) enter(0);
    return undefined;
  }
}

async function poll() {
  const started = performance.now();
  let pause = POLL_MS;
  try {
    // A hidden tab costs the daemon nothing.
    if (!document.hidden) {
      const [picture] = await Promise.all([nextPicture(), refresh()]);
      showLink(undefined);
      if (picture?.space === space) show(picture);
    }
  } catch (error) {
    pause = RETRY_MS;
    const locked = error instanceof api.Refusal && error.status === 401;
    const unready = error instanceof api.Refusal && error.status === 503 && `Unavailable: ${error.message}`;
    showLink(locked ? "Locked" : unready || "The daemon does not answer");
    const text = "Give the admin token, or open the link that quadmesh status --map prints.";
    if (locked && !api.hasToken()) ask({ title: "Unlock the map", text, confirm: "Unlock", act: api.status });
  }
  setTimeout(poll, Math.max(pause - (performance.now() - started), POLL_MS / 5));
}

attachControls(canvas, camera, {
  pick: (pixel) => pick(pixel, PICK_PIXELS),
  pickNearest: (pixel) => pick(pixel, Infinity),
  hover(pixel) {
    pointer = pixel;
    if (scene) caption(scene);
  },
});
find("tools", HTMLElement).addEventListener("change", redraw);
find("find", HTMLFormElement).addEventListener("submit", search);
find("leave-space", HTMLButtonElement).addEventListener("click", () => enter(0));
find("close-inspector", HTMLButtonElement).addEventListener("click", dismiss);
addEventListener("keydown", (event) => event.key === "Escape" && dismiss());
// A link that is pasted into an open map changes the fragment, and does not load the page again.
addEventListener("hashchange", () => api.takeTokenFromLink() && closeDialog());
api.takeTokenFromLink();
await poll();
