// W1 through Colyseus's own SchemaSerializer, no sockets. Usage: node inproc.js [ticks]
import { ClientState, SchemaSerializer } from "@colyseus/core";
import { Reflection, StateView } from "@colyseus/schema";
import { CLIENTS, cpuUs, decoded, round, World } from "./w1.js";

const WARMUP = 40,
  ticks = Number(process.argv[2] ?? 200);
const world = new World(),
  serializer = new SchemaSerializer();
serializer.reset(world.state);
serializer.applyPatches([]);

// Frames are copied to one arena and decoded after the run, outside the timing.
const arena = Buffer.alloc((WARMUP + ticks) * 400_000, 1);
let used = 0;
const clients = Array.from({ length: CLIENTS }, () => ({
  state: ClientState.JOINED,
  view: new StateView(),
  frames: [],
  raw(frame) {
    arena.set(frame, used);
    this.frames.push(used, used + frame.length);
    used += frame.length;
  },
}));
const views = clients.map((c) => c.view);
for (const c of clients) c.raw(serializer.getFullState(c));

let interestUs = 0,
  libraryUs = 0,
  usedBefore = 0;
for (let tick = 0; tick < WARMUP + ticks; tick++) {
  if (tick === WARMUP) {
    interestUs = libraryUs = world.updates = 0;
    usedBefore = used;
  }
  world.move();
  const t0 = cpuUs(),
    changes = world.interest(),
    t1 = cpuUs();
  world.apply(changes, views);
  serializer.applyPatches(clients);
  libraryUs += cpuUs() - t1;
  interestUs += t1 - t0;
}

const verified = clients.filter(({ frames }, c) => {
  const decoder = Reflection.decode(serializer.handshake());
  for (let f = 0; f < frames.length; f += 2) decoder.decode(arena.subarray(frames[f], frames[f + 1]), { offset: 1 });
  return decoded(decoder.state) === world.expected(c);
}).length;

const n = world.updates;
console.log(
  JSON.stringify({
    peer: "colyseus core 0.18.17, schema 5.0.34",
    mode: "in-process",
    node: process.version,
    ticks,
    updates: n,
    mean_in_view: round(n / ticks / CLIENTS, 1),
    cpu_us_per_update: round((libraryUs + interestUs) / n),
    library_us_per_update: round(libraryUs / n),
    interest_us_per_update: round(interestUs / n),
    cpu_ms_per_tick: round((libraryUs + interestUs) / ticks / 1e3, 2),
    bytes_per_update: round((used - usedBefore) / n, 2),
    clients_verified: verified,
  }),
);
process.exit(verified === CLIENTS ? 0 : 1);
