// The parts of /v1/openapi.json that the map reads.

type Point = [number, number];

interface Box {
  min: Point;
  max: Point;
}

interface MeshNode {
  name: string;
  state: "active" | "draining" | "drained";
  capacity: number;
  share: number;
  load: number;
  entities: number;
  cells: number;
  ghosts: number;
  tick_seconds: number;
  lag_ticks: number;
  rtt_seconds: number;
  loss: number;
}

interface Cell extends Box {
  space: number;
  depth: number;
  node: string | null;
  entities: number;
  load: number;
  overloaded: boolean;
}

interface Move {
  id: number;
  tick: number;
  reason: string;
  cells: number;
  load: number;
  routes: { from: string | null; to: string | null; cells: number }[];
  boxes: [number, number, number, number][];
}

interface Dot {
  id: string;
  x: number;
  y: number;
  node: number | null;
  player: boolean;
}

interface Density {
  side: number;
  squares: [number, number, number][];
}

interface Space {
  id: number;
  label: string;
  entities: number;
  nodes: string[];
}

interface Picture extends Box {
  space: number;
  label: string;
  tick: number;
  tick_hz: number;
  time_rate: number;
  nodes: MeshNode[];
  /** The page's own, for a picture of the past: the nodes that its dots refer to. */
  nodeNames?: string[];
  cells: Cell[];
  crowd: { entities?: Dot[]; density?: Density };
  sleepers: Density;
  moves: Move[];
  handoffs: { tick: number; entity: string; position: Point | null; to: string }[];
  status: {
    role: "active" | "standby";
    term: number;
    entities: number;
    sleeping: number;
    damaged: string[];
    clients: number;
    spaces: number;
    cells: number;
    unowned: number;
    imbalance: number;
    wanted_nodes: number;
    overloaded_cells: number;
    paused: boolean;
    quarantined: number;
    quarantine_halted: boolean;
  };
  totals: {
    handoffs: Record<string, number>;
    ticks: number;
    missed_ticks: number;
    tick_seconds: number;
  };
}

interface Place {
  space: number | null;
  position: [number, number, number] | null;
}

interface Entity extends Place {
  id: string;
  class: string;
  key: string | null;
  node: string | null;
  epoch: number;
  tick: number;
  player: string | null;
  parent: string | null;
  parked: boolean;
  sleeping: boolean;
  quarantined: boolean;
  fields: Record<string, unknown>;
}

/** The `next` of a page. */
type Cursor = string | number | null;

/** A value that is looked for, in one field or in any. */
type Trace = { field?: string; value: string };

interface EntityClass {
  name: string;
  fields: { name: string }[];
}

interface Player {
  name: string;
  state: string;
  avatar: string | null;
}

interface Mailbox {
  mail: {
    kind: string;
    sender: string | null;
    body_base64: string | null;
    deadline: number | bigint | null;
    delivered: boolean;
    quarantine_item: number | null;
  }[];
  waiting: number;
  timers: { name: string; tick: number | bigint }[];
}

interface Change extends Place {
  tick: number;
  time: string;
  node: string | null;
  event: "spawned" | "changed" | "destroyed";
  parked: boolean;
  fields: Record<string, unknown>;
  previous: Record<string, unknown>;
}

interface MeshEvent {
  id: number;
  kind: string;
  tick: number;
  unix_seconds: number;
  node: string | null;
  entity: string | null;
  player: string | null;
  detail: string | null;
}

interface QuarantineItem extends Place {
  id: number;
  kind: string;
  entity: string | null;
  class: string | null;
  player: string | null;
  body_base64: string | null;
  node: string;
  reason: string;
  tick: number;
  unix_seconds: number;
}

interface Costs {
  traffic: { class: string; field: string; bytes: number }[];
  phases: { phase: string; seconds: number }[];
  ticks: number;
}

interface Recording {
  truncated: boolean;
  entities: { id: string; player: string | null }[];
  nodes: string[];
  frames: {
    tick: number;
    unix_millis: number;
    dots: [entity: number, x: number, y: number, node: number | null][];
    omitted: number;
  }[];
}
