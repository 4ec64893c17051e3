// The last minute of load, handoffs and tick time, from the differences between pictures.

import { blank, find, millis, setText, whole } from "./dom.js";
import { FONT, INK, label, look, QUIET } from "./palette.js";
import { tickMs } from "./scene.js";

const SPAN_MS = 60_000;
const MIN_SPAN_MS = 5000;
const SAMPLE_MS = 500;
const AXIS_PIXELS = 44;
const BLUE = "#56b4e9";
const COMPACT = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/**
 * @typedef {ReturnType<typeof measure>} Sample
 * @typedef {{ of: (sample: Sample) => number | undefined, colour: string, dashed?: boolean }} Line
 */

/** @type {Sample[]} */
let samples = [];
/** @type {{ time: number, picture: Picture } | undefined} */
let last;

/** @param {Picture} picture */
export function chart(picture) {
  const time = performance.now();
  if (last && time - last.time < SAMPLE_MS) return;
  // Each term counts from zero. Another world may have the same term.
  if (last && last.picture.status.term === picture.status.term && last.picture.totals.ticks <= picture.totals.ticks) {
    const sample = measure(last.picture, picture, time - last.time, time);
    samples = [...samples.filter((old) => old.time > time - SPAN_MS), sample];
    show(sample, picture);
  }
  last = { time, picture };
}

/** The charts fill their width while the first minute is gathered. */
const span = () => Math.max(samples[samples.length - 1].time - samples[0].time, MIN_SPAN_MS);

export const recentlyMissedTicks = () => samples.reduce((sum, sample) => sum + sample.missed, 0);

/**
 * @param {Picture} before
 * @param {Picture} after
 * @param {number} elapsedMs
 * @param {number} time
 */
function measure(before, after, elapsedMs, time) {
  const [old, { totals, nodes }] = [before.totals, after];
  const rate = (/** @type {string} */ reason) =>
    (((totals.handoffs[reason] ?? 0) - (old.handoffs[reason] ?? 0)) * 1000) / elapsedMs;
  const capacity = nodes.reduce((sum, node) => sum + (node.state === "active" ? node.capacity : 0), 0);
  return {
    time,
    loads: new Map(nodes.map((node) => [node.name, node.load / (node.capacity || 1)])),
    mean: capacity ? nodes.reduce((sum, node) => sum + node.load, 0) / capacity : 0,
    crossing: rate("crossing"),
    moved: rate("rebalance") + rate("drain") + rate("recovery"),
    daemon: (totals.tick_seconds - old.tick_seconds) / Math.max(totals.ticks - old.ticks, 1),
    slowest: Math.max(0, ...nodes.map((node) => node.tick_seconds)),
    missed: totals.missed_ticks - old.missed_ticks,
  };
}

/**
 * @param {Sample} now
 * @param {Picture} picture
 */
function show(now, picture) {
  setText("charts-title", `The last ${5 * Math.round(span() / 5000)} seconds`);
  const relative = (/** @type {MeshNode} */ { name }) => now.loads.get(name) ?? 0;
  const [busiest] = picture.nodes.toSorted((a, b) => relative(b) - relative(a));
  const named = busiest && `― busiest: ${label(busiest.name)}, ${whole(busiest.load)} ÷ ${busiest.capacity} · `;
  setText("load-now", `${named ?? ""}┄ mean ${whole(now.mean)}`);
  draw("load-chart", [
    ...picture.nodes.map(
      ({ name }) => /** @type {Line} */ ({ of: (s) => s.loads.get(name), colour: look(name).colour }),
    ),
    { of: (s) => s.mean, colour: INK, dashed: true },
  ]);
  setText("handoffs-now", `― crossing ${whole(now.crossing)} · ┄ moved by the mesh ${whole(now.moved)}`);
  draw("handoffs-chart", [
    { of: (s) => s.crossing, colour: BLUE },
    { of: (s) => s.moved, colour: INK, dashed: true },
  ]);
  const budget = `of ${whole(tickMs(picture))}`;
  setText("ticks-now", `― daemon ${millis(now.daemon)} · ┄ slowest node ${millis(now.slowest)}, ${budget}`);
  draw("ticks-chart", [
    { of: (s) => s.daemon * 1000, colour: BLUE },
    { of: (s) => s.slowest * 1000, colour: INK, dashed: true },
  ]);
}

/**
 * @param {string} id
 * @param {Line[]} lines
 */
function draw(id, lines) {
  const { pen, width, height } = blank(find(id, HTMLCanvasElement));
  const most = lines.reduce((sofar, { of }) => Math.max(sofar, ...samples.map((sample) => of(sample) ?? 0)), 1);
  const step = 10 ** Math.floor(Math.log10(most)) / 2;
  const ceiling = Math.ceil(most / step) * step;
  const top = (/** @type {number} */ value) => height - 6 - (value / ceiling) * (height - 14);
  Object.assign(pen, { font: `10px ${FONT}`, textAlign: "right", textBaseline: "middle" });
  for (const value of [0, ceiling]) {
    pen.fillStyle = "#2a3547";
    pen.fillRect(AXIS_PIXELS, top(value), width, 1);
    pen.fillStyle = QUIET;
    pen.fillText(COMPACT.format(value), AXIS_PIXELS - 6, top(value));
  }
  const end = samples[samples.length - 1].time;
  for (const { of, colour, dashed } of lines) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: dashed ? 1 : 1.6, lineJoin: "round" });
    pen.setLineDash(dashed ? [3, 3] : []);
    pen.beginPath();
    for (const sample of samples) {
      const value = of(sample);
      if (value !== undefined) pen.lineTo(width - ((end - sample.time) / span()) * (width - AXIS_PIXELS), top(value));
    }
    pen.stroke();
  }
}
