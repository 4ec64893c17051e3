// What page.js reads from the plan, and what it builds from that.

interface Page {
  title: string;
  world: number[][];
  summary: {
    nodes: number;
    movers: number;
    seconds: number;
    radius: number;
    peak_movers: number;
    peak_node_movers: number;
    imbalance_p95: number | null;
    handoffs: number;
    handoffs_per_mover_minute: number | null;
    border_share: number;
    wanted_nodes: number;
    peak_overloaded_cells: number;
    columns: { time: string; id: string; x: string; y: string };
    skipped_rows: number;
    notes: string[];
  };
  node_movers: number;
  film: { frames: Frame[]; dot_steps: number; max_dots: number };
}

interface Frame {
  t: number;
  cells: number[];
  dots: number[];
  loads: number[];
  handoffs: number;
  outline?: Outline;
}

interface Outline {
  cells: Leaf[];
  borders: number[][];
  dots: Map<number, { x: number; y: number; node: number }>;
}

type Leaf = { x: number; y: number; side: number; node: number };
type Branch = Leaf | Branch[];
type View = { zoom: number; x: number; y: number };
type Chart = { id: string; floor: number; colour: (line: number) => string; lines: number[][]; span: number };
