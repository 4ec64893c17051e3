// Plays back the recent past of the area in view, from the journal.

import * as api from "./api.js";
import { find, onClick, setText, whole } from "./dom.js";
import * as stage from "./stage.js";

/** Frames that are further apart are played faster than they happened. */
const LONGEST_FRAME_MS = 400;
/** How much is shown of what followed a given moment. */
const AFTERMATH_MS = 10_000;

const bar = find("playback", HTMLElement);
const scrubber = find("scrubber", HTMLInputElement);
const span = find("replay-span", HTMLSelectElement);
const toggle = find("play", HTMLButtonElement);

/** @type {{ recording: Recording, base: Picture } | undefined} */
let loaded;
/** @type {number | undefined} In Unix milliseconds. Without one, the replay ends now. */
let moment;
/** @type {number | undefined} Set while it plays. */
let timer;
/** Rises with each request, and when the replay ends, so that a late answer is dropped. */
let request = 0;

/** @param {number} [at] The moment to pause at, in Unix milliseconds. */
export async function replay(at) {
  const { space, area } = stage.viewport();
  const present = stage.livePicture();
  if (!present) return;
  const own = ++request;
  pause();
  [loaded, moment, bar.hidden, scrubber.max] = [undefined, at, false, "0"];
  // The journal has no cells, so none are drawn.
  const base = { ...present, space, cells: [], crowd: {}, handoffs: [], sleepers: { side: 1, squares: [] } };
  stage.showPast(base);
  stage.reveal();
  toggle.focus();
  setText("moment", "Reading the journal…");
  const until = at && at + AFTERMATH_MS < Date.now() ? at + AFTERMATH_MS : undefined;
  const recording = await api.playback(space, area ?? present, Number(span.value), until).catch(api.refusal);
  if (own !== request) return;
  if (recording instanceof api.Refusal) return setText("moment", `Cannot replay: ${recording.message}`);
  if (!recording.frames.length) return setText("moment", "The history holds nothing of that time.");
  loaded = { recording, base };
  scrubber.max = String(recording.frames.length - 1);
  if (at) seek(recording.frames.findLastIndex((frame, index) => index === 0 || frame.unix_millis <= at));
  else play(0);
}

/** @param {number} index */
function seek(index) {
  if (!loaded) return;
  const { entities, nodes, frames, truncated } = loaded.recording;
  const { tick, unix_millis: millis, dots, omitted } = frames[index];
  const crowd = dots.map(([at, x, y, node]) => ({ id: entities[at].id, x, y, node, player: !!entities[at].player }));
  stage.showPast({ ...loaded.base, tick, nodeNames: nodes, crowd: { entities: crowd } });
  scrubber.valueAsNumber = index;
  scrubber.ariaValueText = `${new Date(millis).toLocaleTimeString()} · tick ${whole(tick)}`;
  const rest = omitted ? `, and ${whole(omitted)} not drawn: zoom in, and replay again` : "";
  const gap = truncated ? " · Part of the time is missing, as reading it took too long. Choose a shorter span." : "";
  setText("moment", `${scrubber.ariaValueText} · ${whole(dots.length)} here${rest}${gap}`);
}

/** @param {number} index */
function play(index) {
  seek(index);
  const [frame, next] = loaded?.recording.frames.slice(index, index + 2) ?? [];
  if (!next) return pause();
  setText(toggle, "Pause");
  timer = setTimeout(play, Math.min(next.unix_millis - frame.unix_millis, LONGEST_FRAME_MS), index + 1);
}

function pause() {
  clearTimeout(timer);
  timer = undefined;
  setText(toggle, "Play");
}

/** @param {Picture} picture A replay is of one space, and ends when the map leaves that space. */
export function noteSpace({ space }) {
  if (loaded && loaded.base.space !== space) end();
}

function end() {
  pause();
  request++;
  if (bar.contains(document.activeElement)) find("replay", HTMLElement).focus();
  [loaded, bar.hidden] = [undefined, true];
  stage.showPast(undefined);
}

onClick("replay", () => replay());
onClick("go-live", end);
onClick("play", () => {
  if (timer === undefined) play(scrubber.value === scrubber.max ? 0 : scrubber.valueAsNumber);
  else pause();
});
span.addEventListener("change", () => replay(moment));
scrubber.addEventListener("input", () => {
  pause();
  seek(scrubber.valueAsNumber);
});
