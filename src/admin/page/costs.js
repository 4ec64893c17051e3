// Where bandwidth and tick time go, from the differences between running totals.

import * as api from "./api.js";
import { bdi, make, percent, Rows, setText, whole } from "./dom.js";
import { tickMs } from "./scene.js";
import { whileOpen } from "./tabs.js";

const WINDOW_MS = 10_000;

/** @type {Record<string, string | undefined>} */
const MEANINGS = {
  "(position)": "position",
  "(arrival)": "coming into view",
  "(headers)": "Packet headers",
  "(notices)": "Notices",
  "(other)": "Other",
};

/** @typedef {{ name: string, amount: string, share: number }} Bar */

const [traffic, phases] = ["traffic", "phases"].map((id) => new Rows(id, (/** @type {Bar} */ { name }) => name, row));

/** @type {{ time: number, costs: Costs }[]} */
let samples = [];
let clock = "";

/** @param {Picture} picture */
export function noteClock(picture) {
  clock = `A tick lasts ${whole(tickMs(picture))} ms, with the clock at ${percent(picture.time_rate)} of full speed.`;
}

/** @param {Bar} bar */
function row({ name }) {
  const [amount, share] = [make("span", ""), make("span", "why")];
  const element = make("li", "", bdi(name), amount, share);
  const update = (/** @type {Bar} */ bar) => {
    setText(amount, bar.amount);
    setText(share, percent(bar.share));
    element.style.setProperty("--share", `${100 * bar.share}%`);
  };
  return { element, update };
}

/**
 * Shows what each total has gained, the largest first.
 * @param {Rows<Bar>} rows
 * @param {[string, number][][]} totals Earlier ones and later ones, by name.
 * @param {(gain: number) => string} format
 * @returns {string | undefined} The sum of the gains, if there are any.
 */
function showGains(rows, [before, after], format) {
  const old = new Map(before);
  const gains = after
    .map(([name, total]) => ({ name, gain: total - (old.get(name) ?? 0) }))
    .filter((it) => it.gain > 0);
  const sum = gains.reduce((sofar, { gain }) => sofar + gain, 0);
  gains.sort((a, b) => b.gain - a.gain);
  rows.show(gains.map(({ name, gain }) => ({ name, amount: format(gain), share: gain / sum })));
  return sum ? format(sum) : undefined;
}

/** @param {number} bytes */
function size(bytes) {
  if (bytes < 1000) return `${whole(bytes)} B`;
  return bytes < 1e6 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** @param {Costs["traffic"][number]} part */
function nameOf({ class: kind, field }) {
  const meaning = field.startsWith("(") && MEANINGS[field];
  if (!kind) return meaning || field;
  return meaning ? `${kind}: ${meaning}` : `${kind}.${field}`;
}

whileOpen("costs", async () => {
  const costs = await api.costs().catch(api.refusal);
  if (costs instanceof api.Refusal) return setText("traffic-state", `Not up to date: ${costs.message}`);
  const time = performance.now();
  // A daemon that has restarted counts from zero.
  samples = samples.filter((old) => old.time > time - WINDOW_MS && old.costs.ticks <= costs.ticks);
  const [first] = samples;
  samples.push({ time, costs });
  if (!first) return;
  const [seconds, ticks] = [(time - first.time) / 1000, Math.max(costs.ticks - first.costs.ticks, 1)];
  const both = [first.costs, costs];
  const sent = showGains(
    traffic,
    both.map((it) => it.traffic.map((part) => [nameOf(part), part.bytes])),
    (bytes) => `${size(bytes / seconds)}/s`,
  );
  const spent = showGains(
    phases,
    both.map((it) => it.phases.map((part) => [part.phase, part.seconds])),
    (busy) => `${((1000 * busy) / ticks).toFixed(2)} ms`,
  );
  const span = `in the last ${whole(seconds)} s`;
  setText("traffic-state", sent ? `${sent} ${span}, estimated from a sample.` : `Nothing was sent ${span}.`);
  setText("phases-state", `${spent ?? "0 ms"} of work a tick ${span}. ${clock}`);
});
