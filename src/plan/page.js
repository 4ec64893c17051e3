/** @param {string} id */
const byId = (id) => /** @type {HTMLElement} */ (document.getElementById(id));
const slider = /** @type {HTMLInputElement} */ (byId("seek"));
/** @type {Page} */
const { title, world, summary, film, node_movers: nodeMovers } = JSON.parse(byId("data").textContent);
const { frames } = film;
const last = frames.length - 1;
const size = [0, 1].map((axis) => world[1][axis] - world[0][axis]);
const FRAMES_A_SECOND = 8;
const BUTTON_ZOOM = 1.6;
const AXIS_WIDTH = 42;
const DIM = "#939db1";

/**
 * Hues a golden angle apart stay distinct for any number of nodes.
 * @param {number} node
 */
const colour = (node, alpha = 1) => `oklch(${[72, 66, 86][node % 3]}% 0.16 ${(250 + node * 137.508) % 360} / ${alpha})`;
/** @param {number} value */
const number = (value) =>
  value.toLocaleString("en", Math.abs(value) < 100 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
/** @param {number} t */
const clock = (t) =>
  summary.seconds < 120 ? `${number(t)} s` : `${Math.floor(t / 60)}:${String(Math.floor(t % 60)).padStart(2, "0")}`;

/**
 * @param {HTMLElement} parent
 * @param {string} tag
 */
function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

function describe() {
  document.title = byId("title").textContent = `${title} on ${summary.nodes} node${summary.nodes === 1 ? "" : "s"}`;
  byId("about").textContent =
    `${number(summary.movers)} movers, up to ${number(summary.peak_movers)} at once. ` +
    `Read from the columns ${Object.values(summary.columns).join(", ")}, ` +
    `with ${number(summary.skipped_rows)} rows skipped. ` +
    (summary.peak_movers > film.max_dots ? `About ${number(film.max_dots)} are drawn. ` : "") +
    "Scroll to zoom, drag to pan, double-click to see the whole world.";
  byId("assumption").textContent =
    `The count of nodes assumes that each carries ${number(nodeMovers)} movers. ` +
    "Set balancer.node_load to what yours carry, as in QUADMESH_BALANCER__NODE_LOAD=500.";
  const notes = summary.notes.map((note) => `Note: ${note}.`);
  const overloaded = summary.peak_overloaded_cells;
  if (overloaded) notes.unshift(`Overload: cells that held a crowd that no split can part: ${number(overloaded)}.`);
  byId("notes").textContent = notes.join("\n");
  const figures = [
    [
      "Imbalance at p95",
      summary.imbalance_p95?.toFixed(2) ?? "too few movers",
      `${number(summary.peak_node_movers)} movers on a node at most`,
    ],
    [
      "Handoffs a minute, each mover",
      number(summary.handoffs_per_mover_minute ?? 0),
      `${number(summary.handoffs)} in all`,
    ],
    [
      "Movers at a border",
      `${(100 * summary.border_share).toFixed(1)}%`,
      `within ${number(summary.radius)} of another node's`,
    ],
    [
      "Nodes that the load calls for",
      number(summary.wanted_nodes),
      `at its peak, if a node carries ${number(nodeMovers)} movers`,
    ],
  ];
  for (const [name, ...values] of figures) {
    const card = add(byId("figures"), "div");
    add(card, "dt", name);
    for (const value of values) add(card, "dd", value);
  }
  return frames[0].loads.map((_, node) => {
    const entry = add(byId("legend"), "span");
    add(entry, "i").style.background = colour(node);
    return add(entry, "span");
  });
}

/**
 * A cleared canvas, at the screen's resolution.
 * @param {string} id
 */
function surface(id) {
  const canvas = /** @type {HTMLCanvasElement} */ (byId(id));
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  return { pen, width, height };
}

/**
 * A frame's cells and borders, in a world that is 1 by 1.
 * @param {Frame} frame
 * @returns {Outline}
 */
function outline(frame) {
  /** @type {Leaf[]} */
  const cells = [];
  let next = 0;
  /** @type {(x: number, y: number, side: number) => Branch} */
  const build = (x, y, side) => {
    const node = frame.cells[next++];
    const half = side / 2;
    if (node < 0) return [0, 1, 2, 3].map((q) => build(x + (q % 2) * half, y + (q >> 1) * half, half));
    return cells[cells.push({ x, y, side, node }) - 1];
  };
  /** @type {number[][]} */
  const borders = [];
  /** @type {(tree: Branch, q: number) => Branch} */
  const quarter = (tree, q) => (Array.isArray(tree) ? tree[q] : tree);
  // `b` lies east of `a` if `step` is 1, and north of it if `step` is 2.
  /** @type {(a: Branch, b: Branch, step: number) => void} */
  const seam = (a, b, step) => {
    if (Array.isArray(a) || Array.isArray(b)) {
      for (const q of [0, 3 - step]) seam(quarter(a, q + step), quarter(b, q), step);
    } else if (a.node !== b.node) {
      const { x, y, side } = a.side < b.side ? a : b;
      borders.push(step === 1 ? [b.x, y, b.x, y + side] : [x, b.y, x + side, b.y]);
    }
  };
  /** @param {Branch} tree */
  const seams = (tree) => {
    if (!Array.isArray(tree)) return;
    for (const [q, step] of [
      [0, 1],
      [2, 1],
      [0, 2],
      [1, 2],
    ])
      seam(tree[q], tree[q + step], step);
    tree.forEach(seams);
  };
  seams(build(0, 0, 1));
  const dots = new Map();
  for (let at = 0; at < frame.dots.length; at += 4) {
    const [mover, x, y, node] = frame.dots.slice(at, at + 4);
    dots.set(mover, { x: x / film.dot_steps, y: y / film.dot_steps, node });
  }
  return { cells, borders, dots };
}
/** @param {number} index */
const outlined = (index) => (frames[index].outline ??= outline(frames[index]));

const WHOLE = { zoom: 1, x: 0.5, y: 0.5 };
// The view starts on where the movers are, which may be a small part of the world.
function busiestView() {
  /** @param {number} axis */
  const range = (axis) => {
    const all = Uint32Array.from(frames.flatMap((frame) => frame.dots.filter((_, at) => at % 4 === 1 + axis))).sort();
    return [0.005, 0.995].map((rank) => all[Math.floor(rank * all.length)] / film.dot_steps);
  };
  const [[west, east], [south, north]] = [range(0), range(1)];
  const zoom = Math.min(50, 0.85 / Math.max(east - west, north - south));
  return zoom > 1.2 ? { zoom, x: (west + east) / 2, y: (south + north) / 2 } : WHOLE;
}
let view = busiestView();

// The world's width and height on the screen.
function extent() {
  const { clientWidth, clientHeight } = byId("map");
  const scale = view.zoom * Math.min(clientWidth / size[0], clientHeight / size[1]);
  return size.map((side) => side * scale);
}

/** @param {number} position */
function drawMap(position) {
  const { pen, width, height } = surface("map");
  const [wide, high] = extent();
  const across = (/** @type {number} */ x) => width / 2 + (x - view.x) * wide;
  const down = (/** @type {number} */ y) => height / 2 - (y - view.y) * high;
  const index = Math.floor(position);
  const { cells, borders, dots } = outlined(index);
  pen.strokeStyle = "#ffffff12";
  for (const { x, y, side, node } of cells) {
    /** @type {[number, number, number, number]} */
    const box = [across(x), down(y + side), side * wide, side * high];
    pen.fillStyle = colour(node, 0.17);
    pen.fillRect(...box);
    pen.strokeRect(...box);
  }
  pen.beginPath();
  for (const [x0, y0, x1, y1] of borders) {
    pen.moveTo(across(x0), down(y0));
    pen.lineTo(across(x1), down(y1));
  }
  pen.strokeStyle = "#e6eaf2a0";
  pen.stroke();
  const later = outlined(Math.min(index + 1, last)).dots;
  const [part, radius] = [position - index, dots.size > 800 ? 1.6 : 2.8];
  for (const [mover, { x, y, node }] of dots) {
    const to = later.get(mover) ?? { x, y };
    pen.beginPath();
    pen.arc(across(x + (to.x - x) * part), down(y + (to.y - y) * part), radius, 0, 2 * Math.PI);
    pen.fillStyle = colour(node);
    pen.fill();
  }
  const bar = (summary.radius / size[0]) * wide;
  pen.fillStyle = DIM;
  pen.fillRect(8, height - 8, bar, 2);
  pen.fillText(`ghost radius: ${number(summary.radius)}`, 8, height - 14);
}

/** @param {number[]} values */
const total = (values) => values.reduce((sum, value) => sum + value, 0);
/** @type {Chart[]} */
const charts = [
  { id: "loads", floor: 0, colour, lines: frames[0].loads.map((_, node) => frames.map((frame) => frame.loads[node])) },
  {
    id: "imbalance",
    floor: 1,
    colour: () => "#f0c674",
    lines: [frames.map(({ loads }) => (Math.max(...loads) * loads.length) / total(loads))],
  },
  {
    id: "handoffs",
    floor: 0,
    colour: () => "#6ea8fe",
    lines: [
      frames.map((frame, at) => (at ? (frame.handoffs - frames[at - 1].handoffs) / (frame.t - frames[at - 1].t) : 0)),
    ],
  },
].map((chart) => {
  const span = Math.max(0.01, ...chart.lines.map((line) => Math.max(...line) - chart.floor));
  const decade = 10 ** Math.floor(Math.log10(span));
  const round = [1, 1.2, 1.6, 2, 3, 4, 6, 8].find((step) => step * decade >= span * 0.999) ?? 10;
  return { ...chart, span: decade * round };
});

/**
 * @param {Chart} chart
 * @param {number} now
 */
function drawChart({ id, floor, span, lines, colour }, now) {
  const { pen, width, height } = surface(id);
  const across = (/** @type {number} */ t) => AXIS_WIDTH + (t / (frames[last].t || 1)) * (width - AXIS_WIDTH - 1);
  const down = (/** @type {number} */ value) => height - 18 - ((value - floor) / span) * (height - 26);
  pen.textAlign = "right";
  for (const value of [floor, floor + span / 2, floor + span]) {
    pen.fillStyle = "#283042";
    pen.fillRect(AXIS_WIDTH, down(value), width, 1);
    pen.fillStyle = DIM;
    pen.fillText(number(value), AXIS_WIDTH - 6, down(value) + 4);
  }
  for (const [index, align] of /** @type {const} */ (["left", "center", "right"]).entries()) {
    const part = index / 2;
    pen.textAlign = align;
    pen.fillText(clock(part * frames[last].t), across(part * frames[last].t), height - 3);
  }
  pen.lineWidth = 1.3;
  lines.forEach((line, at) => {
    pen.beginPath();
    for (const [frame, value] of line.entries()) pen.lineTo(across(frames[frame].t), down(value));
    pen.strokeStyle = colour(at);
    pen.stroke();
  });
  pen.fillStyle = "#e6eaf2";
  pen.fillRect(across(now), 4, 1, height - 22);
}

const legend = describe();
let position = 0;
let playing = false;
/** @type {Frame | undefined} The legend may have thousands of entries, so it is written once a frame. */
let listed;

function draw() {
  const frame = frames[Math.floor(position)];
  drawMap(position);
  for (const chart of charts) drawChart(chart, frame.t);
  if (listed !== frame) {
    for (const [node, entry] of legend.entries()) entry.textContent = `node ${node}: ${number(frame.loads[node])}`;
  }
  listed = frame;
  slider.valueAsNumber = Math.floor(position);
  byId("clock").textContent = `${clock(frame.t)} / ${clock(summary.seconds)}`;
}

/** @param {boolean} on */
function play(on) {
  playing = on;
  byId("play").textContent = on ? "Pause" : "Play";
}

/** @param {number} index */
function seek(index) {
  play(false);
  position = index;
  draw();
}

/** @param {View} next */
function look(next) {
  view = next;
  draw();
}

let before = 0;
/** @param {number} now */
function animate(now) {
  if (playing) {
    position = (position + (Math.min(now - before, 100) / 1000) * FRAMES_A_SECOND) % frames.length;
    draw();
  }
  before = now;
  requestAnimationFrame(animate);
}

slider.max = String(last);
slider.oninput = () => seek(slider.valueAsNumber);
byId("play").onclick = () => play(!playing);
for (const { id } of charts) {
  const seekTo = (/** @type {MouseEvent} */ { offsetX }) => {
    const t = ((offsetX - AXIS_WIDTH) / (byId(id).clientWidth - AXIS_WIDTH)) * frames[last].t;
    const index = frames.findLastIndex((frame) => frame.t <= t);
    seek(Math.max(0, index));
  };
  // A finger that comes down on a chart may be about to scroll the page.
  byId(id).onclick = seekTo;
  byId(id).onpointermove = (event) => event.buttons && event.pointerType !== "touch" && seekTo(event);
}
/** @param {number} factor */
const zoomed = (factor) => Math.min(500, Math.max(1, view.zoom * factor));
byId("zoom-in").onclick = () => look({ ...view, zoom: zoomed(BUTTON_ZOOM) });
byId("zoom-out").onclick = () => look({ ...view, zoom: zoomed(1 / BUTTON_ZOOM) });
byId("map").ondblclick = () => look(WHOLE);
byId("map").onpointermove = ({ buttons, movementX, movementY }) => {
  const [wide, high] = extent();
  if (buttons) look({ ...view, x: view.x - movementX / wide, y: view.y + movementY / high });
};
byId("map").onwheel = (event) => {
  event.preventDefault();
  const [[wide, high], { clientWidth, clientHeight }] = [extent(), byId("map")];
  const zoom = zoomed(Math.exp(-event.deltaY / 400));
  // The point under the pointer stays where it is.
  const pull = 1 - view.zoom / zoom;
  const x = view.x + ((event.offsetX - clientWidth / 2) / wide) * pull;
  look({ zoom, x, y: view.y - ((event.offsetY - clientHeight / 2) / high) * pull });
};
addEventListener("resize", draw);
play(!matchMedia("(prefers-reduced-motion: reduce)").matches);
draw();
requestAnimationFrame(animate);
