// What is worked out once for each picture, so that drawing it many times is cheap.

/** The side of the largest density image. */
const MAX_DENSITY_PIXELS = 1024;
const MAX_PULSES = 150;
export const PULSE_MS = 1200;

/**
 * How long a tick lasts now, by the wall's clock.
 * @param {Picture} picture
 */
export const tickMs = (picture) => 1000 / (picture.tick_hz * picture.time_rate);

export class Scene {
  /** @type {Picture} */
  picture;

  /**
   * @param {Picture} picture
   * @param {Scene | undefined} before
   */
  constructor(picture, before) {
    const sameRun = before?.picture.status.term === picture.status.term && before.picture.tick <= picture.tick;
    const last = sameRun && before.picture.space === picture.space ? before : undefined;
    this.picture = picture;
    this.arrived = performance.now();
    /** @type {number} How long dots take to reach their new places: until the next picture that can move them. */
    this.glide = last ? Math.max(Math.min(this.arrived - last.arrived, 1000), tickMs(picture)) : 1;
    this.cells = picture.cells;
    this.nodeNames = picture.nodeNames ?? picture.nodes.map(({ name }) => name);
    this.meanDensity = this.cells.reduce((sum, cell) => sum + cell.load, 0) / area(picture);
    this.peakDensity = this.cells.reduce((most, cell) => Math.max(most, cell.load / area(cell)), 0);
    this.borders = [...borders(this.cells, 0), ...borders(this.cells, 1)];
    /** @type {Dot[]} */
    this.dots = picture.crowd.entities ?? [];
    /** @type {Map<string, Point>} Where each dot sets off. Under a slowed clock it was still on its way. */
    this.earlier = new Map(last?.dots.map((dot) => [dot.id, last.placeOf(dot, last.progress(this.arrived))]));
    this.density = picture.crowd.density && densityImage(picture.crowd.density);
    /** The most that sleep in one square. */
    this.mostAsleep = fullest(picture.sleepers);
    /** @type {{ position: Point, to: string, start: number }[]} */
    this.pulses = last ? [...last.pulses, ...this.#pulsesSince(last.picture.tick)] : [];
    this.pulses = this.pulses.filter(({ start }) => this.arrived < start + PULSE_MS).slice(-MAX_PULSES);
  }

  /**
   * How much of their way the dots have gone, from 0 to 1.
   * @param {number} now
   */
  progress(now) {
    return Math.min((now - this.arrived) / this.glide, 1);
  }

  /**
   * @param {Dot} dot
   * @param {number} share Of its way.
   * @returns {Point}
   */
  placeOf({ id, x, y }, share) {
    const from = share < 1 && this.earlier.get(id);
    return from ? [from[0] + (x - from[0]) * share, from[1] + (y - from[1]) * share] : [x, y];
  }

  /**
   * The new handoffs, spread over the time until the next picture as they were over this one's.
   * @param {number} since
   */
  #pulsesSince(since) {
    const pace = this.glide / Math.max(this.picture.tick - since, 1);
    return this.picture.handoffs.flatMap(({ tick, position, to }) =>
      tick > since && position ? [{ position, to, start: this.arrived + (tick - since - 1) * pace }] : [],
    );
  }

  /** @param {Point} point */
  cellAt([x, y]) {
    return this.cells.find(({ min, max }) => x >= min[0] && x < max[0] && y >= min[1] && y < max[1]);
  }

  /**
   * A cell's load for its area, from 0 to 1. The balancer splits cells until their loads are alike,
   * so load alone says little. The scale is logarithmic, or one dense cell would leave the rest dark.
   * @param {Cell} cell
   */
  crowding(cell) {
    const level = (/** @type {number} */ density) => Math.log1p(density / this.meanDensity);
    return cell.load > 0 ? level(cell.load / area(cell)) / level(this.peakDensity) : 0;
  }
}

/** @param {Box} box */
const area = ({ min, max }) => (max[0] - min[0]) * (max[1] - min[1]);

/**
 * @param {{ id: string, x: number, y: number }[]} dots
 * @param {Point} point
 * @param {number} reach
 */
export function nearest(dots, [x, y], reach) {
  let found;
  let least = reach;
  for (const dot of dots) {
    const distance = Math.hypot(dot.x - x, dot.y - y);
    if (distance <= least) [found, least] = [dot, distance];
  }
  return found;
}

/**
 * The smallest box that holds all of `boxes`, of which there is at least one.
 * @param {Box[]} boxes
 * @returns {Box}
 */
export function around(boxes) {
  return boxes.reduce((all, { min, max }) => ({
    min: [Math.min(all.min[0], min[0]), Math.min(all.min[1], min[1])],
    max: [Math.max(all.max[0], max[0]), Math.max(all.max[1], max[1])],
  }));
}

/**
 * The edges across `axis` that have a different node on each side.
 * @param {Cell[]} cells
 * @param {0 | 1} axis
 * @returns {Generator<Box>}
 */
function* borders(cells, axis) {
  const along = 1 - axis;
  const sorted = cells.toSorted((a, b) => a.min[along] - b.min[along]);
  const starting = Map.groupBy(sorted, (cell) => cell.min[axis]);
  for (const [line, lows] of Map.groupBy(sorted, (cell) => cell.max[axis])) {
    const highs = starting.get(line) ?? [];
    for (let low = 0, high = 0; low < lows.length && high < highs.length; ) {
      const [a, b] = [lows[low], highs[high]];
      const [from, to] = [Math.max(a.min[along], b.min[along]), Math.min(a.max[along], b.max[along])];
      if (from < to && a.node !== b.node) {
        yield axis === 0 ? { min: [line, from], max: [line, to] } : { min: [from, line], max: [to, line] };
      }
      if (a.max[along] <= b.max[along]) low++;
      else high++;
    }
  }
}

/** @param {Density} density */
const fullest = ({ squares }) => squares.reduce((most, [, , count]) => Math.max(most, count), 0);

/**
 * A pixel for each square, more opaque the more it holds.
 * @param {Density} density
 */
function densityImage({ side, squares }) {
  if (!squares.length) return undefined;
  const box = around(squares.map(([x, y]) => ({ min: [x, y], max: [x + side, y + side] })));
  const [across, down] = [0, 1].map((axis) =>
    Math.min(Math.round((box.max[axis] - box.min[axis]) / side), MAX_DENSITY_PIXELS),
  );
  const most = fullest({ side, squares });
  const pixels = new ImageData(across, down);
  for (const [x, y, count] of squares) {
    const column = Math.floor(((x + side / 2 - box.min[0]) / (box.max[0] - box.min[0])) * across);
    const row = Math.floor(((box.max[1] - y - side / 2) / (box.max[1] - box.min[1])) * down);
    pixels.data.set([255, 255, 255, 16 + 225 * (count / most) ** 0.6], 4 * (row * across + column));
  }
  const image = new OffscreenCanvas(across, down);
  image.getContext("2d")?.putImageData(pixels, 0, 0);
  return { image, box, most, side };
}
