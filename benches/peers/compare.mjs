// Prints the medians and ratios of the JSON lines in a file, and exits 1 on a missed target.
// Usage: node compare.mjs FILE
import { readFileSync } from "node:fs";

const lines = readFileSync(process.argv[2], "utf8").split("\n");
const runs = lines.filter((line) => line.startsWith("{")).map((line) => JSON.parse(line));

/** A figure's median over one program's runs. Without a run it is NaN, which meets no target. */
function medianOf(peer, mode, isW3 = false) {
  const own = runs.filter((run) => run.peer.startsWith(peer) && run.mode === mode && (run.case === "w3") === isW3);
  return (name) => {
    const values = own.map((run) => run[name] ?? Number.NaN).sort((a, b) => a - b);
    return (values[(values.length - 1) >> 1] + values[values.length >> 1]) / 2;
  };
}

const CPU = "cpu_us_per_update";
const BYTES = "bytes_per_update";
const ours = medianOf("quadmesh", "in-process");
const colyseus = medianOf("colyseus", "in-process");
const replicon = medianOf("bevy_replicon", "in-process");
const oursLive = medianOf("quadmesh", "live");
const colyseusLive = medianOf("colyseus", "websocket");
const floor = medianOf("bare sockets", "live");
const oursW3 = medianOf("quadmesh", "live", true);
const colyseusW3 = medianOf("colyseus", "websocket", true);

const row = (...cells) => console.log(`| ${cells.join(" | ")} |`);
const shown = (figure, digits) => (Number.isNaN(figure) ? "-" : figure.toFixed(digits));

function table(workload, rows) {
  console.log();
  row(workload, "CPU µs per update", "Times ours", "Payload bytes per update");
  console.log("|---|---|---|---|");
  for (const [name, figure, base] of rows) {
    row(name, shown(figure(CPU), 3), shown(figure(CPU) / base(CPU), 1), shown(figure(BYTES), 1));
  }
}

table("W1", [
  ["quadmesh, no sockets", ours, ours],
  ["Colyseus 0.18, no sockets", colyseus, ours],
  ["bevy_replicon 0.44, no sockets", replicon, ours],
  ["quadmesh, the whole daemon, encrypted and saving", oursLive, oursLive],
  ["Colyseus 0.18, its whole server over WebSocket", colyseusLive, oursLive],
  ["Bare UDP sockets, with no work at all", floor, oursLive],
]);
table("W3", [
  ["quadmesh, the whole daemon, encrypted and saving", oursW3, oursW3],
  ["Colyseus 0.18, its whole server over WebSocket", colyseusW3, oursW3],
]);

console.log();
row("Target", "Measured", "Limit", "Met");
console.log("|---|---|---|---|");
const fasterPeer = Math.min(colyseus(CPU), replicon(CPU));
for (const [name, figure, side, limit] of [
  ["No sockets: the faster peer's CPU over ours", fasterPeer / ours(CPU), "at least", 40],
  ["Live: the Colyseus server's CPU over the daemon's", colyseusLive(CPU) / oursLive(CPU), "at least", 8],
  ["No sockets: payload bytes per update", ours(BYTES), "at most", 3.5],
  ["Live: payload bytes per update", oursLive(BYTES), "at most", 4],
  ["Live: ticks from an input to its snapshot, at p99", oursLive("input_ticks_p99"), "at most", 2.5],
  ["Live: ticks from offer to ack, at the slowest", oursLive("handoff_ticks_max"), "at most", 4],
  ["W3 live: the Colyseus server's CPU over the daemon's", colyseusW3(CPU) / oursW3(CPU), "at least", 8],
  ["W3 live: the daemon's CPU per update over W1's", oursW3(CPU) / oursLive(CPU), "at most", 2.5],
  ["W3 live: payload bytes per update", oursW3(BYTES), "at most", 9],
]) {
  const isMet = side === "at least" ? figure >= limit : figure <= limit;
  row(name, shown(figure, 2), `${side} ${limit}`, isMet ? "yes" : "MISSED");
  if (!isMet) process.exitCode = 1;
}

console.log(`
Both peers send plain f32, which is finer than our 1/256 unit, and neither encrypts.
bevy_replicon visits every entity-client pair, which W1 is hard on.`);
