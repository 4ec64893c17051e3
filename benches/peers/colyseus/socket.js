// W1 or W3 on a real Colyseus room over loopback WebSockets. The 200 SDK clients run in a child
// process; only the server process's CPU (user + system) counts.
// Usage: node socket.js w1|w3 [ticks]
import { fork } from "node:child_process";
import { once } from "node:events";
import { createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { CLIENTS, cpuUs, round } from "./w1.js";

const [workload, ...rest] = process.argv.slice(2);
if (!["w1", "w3"].includes(workload)) {
  console.error("usage: node socket.js w1|w3 [ticks]");
  process.exit(2);
}
const { decoded, World } = await import(`./${workload}.js`);

const WARMUP = 40;
setTimeout(() => {
  console.error("timed out");
  process.exit(2);
}, 240_000);

if (rest[0] === "clients") {
  const { Client } = await import("@colyseus/sdk");
  const client = new Client(`ws://127.0.0.1:${rest[1]}`),
    rooms = [],
    notices = new Uint32Array(CLIENTS);
  for (let i = 0; i < CLIENTS; i++) {
    rooms.push(await client.joinOrCreate(workload, { i }));
    rooms[i].onMessage(0, () => notices[i]++);
  }
  process.on("disconnect", () => process.exit(0));
  process.on("message", () => process.send(rooms.map((r, i) => decoded(r.state, notices[i]))));
  process.send("joined");
} else {
  const { Server, Room } = await import("@colyseus/core");
  const { WebSocketTransport } = await import("@colyseus/ws-transport");
  const { StateView } = await import("@colyseus/schema");
  const ticks = Number(rest[0] ?? 200),
    world = new World(),
    views = [],
    clients = [];
  let room,
    bytes = 0;
  class Arena extends Room {
    onCreate() {
      room = this;
      this.state = world.state;
      this.patchRate = null;
    } // patched by hand below
    onJoin(client, { i }) {
      clients[i] = client;
      client.view = views[i] = new StateView();
      const raw = client.raw.bind(client);
      client.raw = (frame, ...options) => {
        bytes += frame.length;
        raw(frame, ...options);
      };
    }
  }
  const server = new Server({
    greet: false,
    gracefullyShutdown: false,
    transport: new WebSocketTransport({ pingInterval: 0 }),
  });
  server.define(workload, Arena);
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  await server.listen(port, "127.0.0.1");
  const child = fork(import.meta.filename, [workload, "clients", port], { stdio: ["ignore", 2, 2, "ipc"] });
  await once(child, "message");
  await sleep(1000);

  let start, wall;
  for (let tick = 0; tick < WARMUP + ticks; tick++) {
    if (tick === WARMUP) {
      bytes = world.updates = 0;
      start = cpuUs();
      wall = performance.now();
    }
    const due = performance.now() + 50;
    world.move();
    world.apply(world.interest(), views);
    room.broadcastPatch();
    world.notify(clients);
    await sleep(Math.max(0, due - performance.now()));
  }
  const us = cpuUs() - start,
    hz = (ticks / (performance.now() - wall)) * 1e3,
    n = world.updates;

  let verified = 0;
  for (let tries = 0; tries < 30 && verified < CLIENTS; tries++) {
    await sleep(500);
    child.send("state");
    const [states] = await once(child, "message");
    verified = states.filter((s, c) => s === world.expected(c)).length;
  }
  console.log(
    JSON.stringify({
      peer: "colyseus core 0.18.17, schema 5.0.34",
      case: workload,
      mode: "websocket",
      node: process.version,
      ticks,
      updates: n,
      mean_in_view: round(n / ticks / CLIENTS, 1),
      cpu_us_per_update: round(us / n),
      cpu_ms_per_tick: round(us / ticks / 1e3, 2),
      bytes_per_update: round(bytes / n, 2),
      achieved_hz: round(hz, 1),
      clients_verified: verified,
    }),
  );
  child.disconnect();
  await once(child, "exit");
  process.exit(verified === CLIENTS ? 0 : 1);
}
