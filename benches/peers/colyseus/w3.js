// Workload W3: W1 in which all but the avatars are soldiers, as in src/sandbox/soldier.rs.
import { schema, t } from "@colyseus/schema";
import { CLIENTS, described, ENTITIES, Entity, random, STEP, World as W1, WORLD } from "./w1.js";

const HZ = 20,
  ITEMS = 20,
  ITEM_TICKS = 5 * HZ,
  TURN = 2 / HZ,
  LEAST_TURN = 0.004,
  LEAST_CLIMB = 1 / 128,
  WEAVE = 0.25,
  WEAVE_TICKS = 4 * HZ,
  LEG_TICKS = 8 * HZ,
  TAU = 2 * Math.PI;
// The tag of the views that may see a soldier's items. No client has it.
const OWNER = 1;

// Flat numbers cost Colyseus less than a nested vector and quaternion would.
const FLOATS = ["x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz"];
const Item = schema({ kind: t.uint16(), uses: t.uint32() }, "Item");
const Soldier = schema(
  {
    ...Object.fromEntries(FLOATS.map((name) => [name, t.float32()])),
    health: t.uint8(),
    items: t.array(Item).view(OWNER),
  },
  "Soldier",
);
const State = schema({ entities: t.map(Entity).view(), soldiers: t.map(Soldier).view() }, "State");

const ground = (x, y) => 4 * Math.sin(x / 23) + 3 * Math.sin(y / 17);
const atLeast = (least, v) => (v < 0 ? Math.min(v, -least) : Math.max(v, least));
const rounded = (v) => Math.round(v * 256) / 256;
const line = (i, s, items) => `${i}:${FLOATS.map((name) => Math.fround(s[name])).join(":")}:${s.health}:${items}`;

export class World extends W1 {
  // Where each soldier is going. `heading` follows it.
  way = Float64Array.from(this.heading);
  // As the game has them, apart from the schema's copies.
  soldiers = Array.from({ length: ENTITIES }, (_, i) => ({
    ...Object.fromEntries(FLOATS.map((name) => [name, 0])),
    z: ground(this.x[i], this.y[i]),
    health: 100,
  }));
  // For each soldier: the slot that it used in this tick, or -1.
  used = new Int8Array(ENTITIES).fill(-1);
  notices = new Uint32Array(CLIENTS);
  tick = 0;

  constructor() {
    super(new State());
  }

  spawn(i) {
    if (i < CLIENTS) return super.spawn(i);
    const soldier = new Soldier({ qx: 0, qy: 0 });
    for (let kind = 0; kind < ITEMS; kind++) soldier.items.push(new Item({ kind, uses: 0 }));
    this.state.soldiers.set(String(i), soldier);
    return soldier;
  }

  move() {
    super.move(CLIENTS);
    this.tick++;
    for (let i = CLIENTS; i < ENTITIES; i++) this.march(i, this.soldiers[i], this.tick + i);
  }

  march(i, s, beat) {
    const { x, y, heading, way } = this;
    if (beat % LEG_TICKS === 0) way[i] = random() * TAU;
    if (x[i] < 0 || x[i] >= WORLD || y[i] < 0 || y[i] >= WORLD) way[i] = Math.atan2(WORLD / 2 - y[i], WORLD / 2 - x[i]);
    const off = way[i] + WEAVE * Math.sin((TAU * beat) / WEAVE_TICKS) - heading[i];
    heading[i] += Math.max(-TURN, Math.min(TURN, atLeast(LEAST_TURN, off - TAU * Math.round(off / TAU))));
    s.qz = Math.sin(heading[i] / 2);
    s.qw = Math.cos(heading[i] / 2);
    const dx = (s.qw * s.qw - s.qz * s.qz) * STEP,
      dy = 2 * s.qz * s.qw * STEP;
    s.x = x[i] += dx;
    s.y = y[i] += dy;
    const climb = atLeast(LEAST_CLIMB, ground(s.x, s.y) - s.z);
    s.z += climb;
    s.vx = rounded(dx * HZ);
    s.vy = rounded(dy * HZ);
    s.vz = rounded(climb * HZ);
    if (beat % HZ === 0) s.health = 1 + ((s.health + Math.floor(random() * 99)) % 100);
    this.used[i] = beat % ITEM_TICKS === 0 ? Math.floor(random() * ITEMS) : -1;
  }

  apply(changes, views) {
    for (let i = CLIENTS; i < ENTITIES; i++) {
      const e = this.entities[i],
        s = this.soldiers[i];
      e.z = s.z;
      e.qz = s.qz;
      e.qw = s.qw;
      e.vx = s.vx;
      e.vy = s.vy;
      e.vz = s.vz;
      e.health = s.health;
      if (this.used[i] >= 0) e.items[this.used[i]].uses++;
    }
    super.apply(changes, views);
  }

  // A message has no sender, so its body names the soldier as well as the item's kind.
  notify(clients) {
    for (let c = 0; c < CLIENTS; c++)
      for (const i of this.inView[c]) {
        if (this.used[i] < 0) continue;
        clients[c].sendBytes(0, Uint8Array.of(i & 255, i >> 8, this.used[i], 0));
        this.notices[c]++;
      }
  }

  describe(i) {
    return i < CLIENTS ? super.describe(i) : line(i, this.soldiers[i], 0);
  }

  expected(c) {
    return `${super.expected(c)};${this.notices[c]}`;
  }
}

export function decoded(state, notices) {
  const soldiers = [...state.soldiers.entries()].map(([k, s]) => line(k, s, s.items?.length ?? 0));
  return `${[...described(state), ...soldiers].sort().join()};${notices}`;
}
