// Workload W1: the world, its schema, and one server tick. Shared by both benchmarks, and by W3.
import { Encoder, schema, t } from "@colyseus/schema";

export const WORLD = 2048,
  ENTITIES = 5000,
  CLIENTS = 200,
  HALF = 145,
  STEP = 5 / 20;
const CELL = 64,
  SIDE = 32;
Encoder.BUFFER_SIZE = 4 << 20; // large enough never to resize

export const Entity = schema({ x: t.float32(), y: t.float32(), kind: t.uint8() }, "Entity");
const State = schema({ entities: t.map(Entity).view() }, "State");

export const cpuUs = () => {
  const u = process.cpuUsage();
  return u.user + u.system;
};
export const round = (v, digits = 3) => +v.toFixed(digits);
const cell = (v) => Math.min(SIDE - 1, Math.max(0, v / CELL) | 0);

let seed = 1; // mulberry32, the same generator and seed as the replicon benchmark
export function random() {
  seed = (seed + 0x6d2b79f5) | 0;
  let v = Math.imul(seed ^ (seed >>> 15), seed | 1);
  v ^= v + Math.imul(v ^ (v >>> 7), v | 61);
  return ((v ^ (v >>> 14)) >>> 0) / 4294967296;
}

export class World {
  entities = [];
  x = new Float64Array(ENTITIES);
  y = new Float64Array(ENTITIES);
  heading = new Float64Array(ENTITIES);
  inView = Array.from({ length: CLIENTS }, () => []);
  grid = Array.from({ length: SIDE * SIDE }, () => []);
  mark = new Uint32Array(ENTITIES);
  stamp = 0;
  updates = 0; // (client, visible entity) pairs, summed over ticks

  constructor(state = new State()) {
    this.state = state;
    for (let i = 0; i < ENTITIES; i++) {
      this.x[i] = random() * WORLD;
      this.y[i] = random() * WORLD;
      this.heading[i] = random() * 2 * Math.PI;
      this.entities.push(this.spawn(i));
    }
  }

  spawn(i) {
    const entity = new Entity({ x: 0, y: 0, kind: i & 255 });
    this.state.entities.set(String(i), entity);
    return entity;
  }

  move(count = ENTITIES) {
    const { x, y, heading } = this;
    for (let i = 0; i < count; i++) {
      heading[i] += (random() - 0.5) * 0.5;
      x[i] += Math.cos(heading[i]) * STEP;
      y[i] += Math.sin(heading[i]) * STEP;
      if (x[i] < 0 || x[i] >= WORLD || y[i] < 0 || y[i] >= WORLD) heading[i] += Math.PI;
    }
  }

  // Harness: which entities entered and left each view (uniform grid).
  interest() {
    const { x, y, grid, mark } = this,
      changes = [];
    for (const g of grid) g.length = 0;
    for (let i = 0; i < ENTITIES; i++) grid[cell(y[i]) * SIDE + cell(x[i])].push(i);
    for (let c = 0; c < CLIENTS; c++) {
      this.stamp += 2;
      const old = this.inView[c],
        next = [],
        stamp = this.stamp;
      for (const i of old) mark[i] = stamp;
      for (let gy = cell(y[c] - HALF); gy <= cell(y[c] + HALF); gy++)
        for (let gx = cell(x[c] - HALF); gx <= cell(x[c] + HALF); gx++)
          for (const i of grid[gy * SIDE + gx]) {
            if (Math.abs(x[i] - x[c]) > HALF || Math.abs(y[i] - y[c]) > HALF) continue;
            if (mark[i] !== stamp) changes.push([c, i, true]);
            mark[i] = stamp + 1;
            next.push(i);
          }
      for (const i of old) if (mark[i] === stamp) changes.push([c, i, false]);
      this.inView[c] = next;
      this.updates += next.length;
    }
    return changes;
  }

  // Library: write the schema state and the StateViews.
  apply(changes, views) {
    for (let i = 0; i < ENTITIES; i++) {
      const e = this.entities[i];
      e.x = this.x[i];
      e.y = this.y[i];
    }
    for (const [c, i, visible] of changes) visible ? views[c].add(this.entities[i]) : views[c].remove(this.entities[i]);
  }

  // Library: send this tick's messages. W1 has none.
  notify(_clients) {}

  describe(i) {
    return `${i}:${Math.fround(this.x[i])}:${Math.fround(this.y[i])}:${i & 255}`;
  }

  expected(c) {
    return this.inView[c]
      .map((i) => this.describe(i))
      .sort()
      .join();
  }
}

export const described = (state) => [...state.entities.entries()].map(([k, e]) => `${k}:${e.x}:${e.y}:${e.kind}`);

export const decoded = (state) => described(state).sort().join();
