// Between world units, where y is north, and the canvas's pixels, where y is down.

const FIT_MARGIN = 14;
/** The narrowest view, as a share of the world. */
const CLOSEST = 1e-5;

export class Camera {
  /** @type {Point} */
  centre = [0, 0];
  /** Pixels in one world unit. */
  scale = 1;
  /** @type {Box | undefined} */
  #world;
  #showsAll = true;

  /**
   * @param {HTMLCanvasElement} canvas
   * @param {() => void} moved
   */
  constructor(canvas, moved) {
    this.moved = moved;
    this.width = canvas.clientWidth;
    this.height = canvas.clientHeight;
    new ResizeObserver(() => {
      [this.width, this.height] = [canvas.clientWidth, canvas.clientHeight];
      if (this.#showsAll) this.fit();
      moved();
    }).observe(canvas);
  }

  /** @param {Box} world */
  setWorld({ min, max }) {
    const known = this.#world;
    this.#world = { min, max };
    if (JSON.stringify(known) !== JSON.stringify(this.#world)) this.fit();
  }

  /** @param {number} x */
  left = (x) => this.width / 2 + (x - this.centre[0]) * this.scale;

  /** @param {number} y */
  top = (y) => this.height / 2 - (y - this.centre[1]) * this.scale;

  /** @returns {Point} The middle of the canvas. */
  middle = () => [this.width / 2, this.height / 2];

  /**
   * @param {Point} pixel
   * @returns {Point}
   */
  toWorld([left, top]) {
    const [x, y] = this.centre;
    return [x + (left - this.width / 2) / this.scale, y - (top - this.height / 2) / this.scale];
  }

  /**
   * @param {Box} box
   * @returns {[number, number, number, number]} Left, top, width and height.
   */
  toPixels({ min, max }) {
    return [this.left(min[0]), this.top(max[1]), (max[0] - min[0]) * this.scale, (max[1] - min[1]) * this.scale];
  }

  /** @returns {Box | undefined} What is in view, or nothing when that is the whole world. */
  area() {
    if (this.#showsAll || !this.width || !this.height) return undefined;
    return { min: this.toWorld([0, this.height]), max: this.toWorld([this.width, 0]) };
  }

  fit() {
    if (this.#world) this.frame(this.#world);
    this.#showsAll = true;
  }

  /**
   * @param {Box} box
   * @param {number} [share] How much of the view the box takes.
   */
  frame(box, share = 1) {
    const { min, max } = box;
    this.lookAt([(min[0] + max[0]) / 2, (min[1] + max[1]) / 2], this.#scaleFor(box) * share);
  }

  /**
   * @param {number} right
   * @param {number} down
   */
  pan(right, down) {
    this.lookAt([this.centre[0] + right / this.scale, this.centre[1] - down / this.scale], this.scale);
  }

  /**
   * @param {number} factor
   * @param {Point} pixel It keeps showing the same place.
   */
  zoom(factor, pixel = this.middle()) {
    const [x, y] = this.toWorld(pixel);
    const scale = this.#bounded(this.scale * factor);
    const kept = this.scale / scale;
    this.lookAt([x + (this.centre[0] - x) * kept, y + (this.centre[1] - y) * kept], scale);
  }

  /**
   * @param {Point} centre
   * @param {number} scale
   */
  lookAt([x, y], scale) {
    if (!this.#world || ![x, y, scale].every(Number.isFinite)) return;
    const { min, max } = this.#world;
    this.centre = [Math.min(Math.max(x, min[0]), max[0]), Math.min(Math.max(y, min[1]), max[1])];
    this.scale = this.#bounded(scale);
    this.#showsAll = false;
    this.moved();
  }

  /** @param {number} scale */
  #bounded(scale) {
    const fitting = this.#world ? this.#scaleFor(this.#world) : 1;
    return Math.min(Math.max(scale, fitting / 2), fitting / CLOSEST);
  }

  /** @param {Box} box */
  #scaleFor({ min, max }) {
    const room = (/** @type {number} */ side) => Math.max(side - 2 * FIT_MARGIN, 1);
    return Math.min(room(this.width) / (max[0] - min[0]), room(this.height) / (max[1] - min[1]));
  }
}
