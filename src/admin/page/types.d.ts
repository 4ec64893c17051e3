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

interface Move extends Box {
  tick: number;
  from: string | null;
  to: string | null;
  load: number;
  reason: string;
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
  cells: Cell[];
  crowd: { entities?: Dot[]; density?: Density };
  sleepers: Density;
  moves: Move[];
  handoffs: { tick: number; entity: string; position: Point | null; to: string }[];
  status: {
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

interface Entity {
  id: string;
  class: string;
  key: string | null;
  space: number | null;
  position: [number, number, number] | null;
  node: string | null;
  epoch: number;
  tick: number;
  player: string | null;
  messages: number;
  parent: string | null;
  parked: boolean;
  sleeping: boolean;
  quarantined: boolean;
  fields: Record<string, unknown>;
}
