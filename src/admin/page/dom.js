// Names come from nodes and players, so they enter the page as text nodes and never as markup.

/**
 * @template {HTMLElement} T
 * @param {string} id
 * @param {new () => T} kind
 */
export function find(id, kind) {
  const found = document.getElementById(id);
  if (found instanceof kind) return found;
  throw new Error(`the page has no #${id}`);
}

/**
 * @template {keyof HTMLElementTagNameMap} T
 * @param {T} tag
 * @param {string} className
 * @param {...(Node | string)} children
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/**
 * A user's text, which cannot reverse the text around it.
 * @param {string} text
 */
export const bdi = (text) => make("bdi", "", text);

/**
 * A button that is `aria-disabled` does nothing, and unlike a disabled one keeps the focus.
 * @param {HTMLElement | string} target An element, or its ID.
 * @param {() => unknown} act
 */
export function onClick(target, act) {
  const element = typeof target === "string" ? find(target, HTMLElement) : target;
  element.addEventListener("click", () => element.ariaDisabled === "true" || act());
}

/**
 * @param {string} className
 * @param {() => unknown} act
 * @param {...(Node | string)} children
 */
export function button(className, act, ...children) {
  const element = make("button", className, ...children);
  onClick(element, act);
  return element;
}

/**
 * Leaves unchanged text alone, so that it can be selected and is not read aloud again.
 * @param {Element | string} target An element, or its ID.
 * @param {string} text
 */
export function setText(target, text) {
  const element = typeof target === "string" ? find(target, HTMLElement) : target;
  if (element.textContent !== text) element.textContent = text;
}

/**
 * @template T
 * @typedef {{ element: HTMLElement, update: (item: T) => void }} Row
 */

/**
 * A list whose rows live as long as their keys, and so keep the keyboard's focus. When the row with
 * the focus goes, the row that takes its place gets the focus.
 * @template T
 */
export class Rows {
  /** @type {Map<string, Row<T>>} */
  #rows = new Map();

  /**
   * @param {string} id The parent element.
   * @param {(item: T) => string} keyOf
   * @param {(item: T) => Row<T>} create
   */
  constructor(id, keyOf, create) {
    this.parent = find(id, HTMLElement);
    this.keyOf = keyOf;
    this.create = create;
  }

  /** @param {T[]} items */
  show(items) {
    const focused = document.activeElement;
    const place = [...this.parent.children].findIndex((row) => row.contains(focused));
    const wanted = new Map(items.map((item) => [this.keyOf(item), item]));
    for (const [key, row] of this.#rows) {
      if (wanted.has(key)) continue;
      row.element.remove();
      this.#rows.delete(key);
    }
    let next = this.parent.firstElementChild;
    for (const [key, item] of wanted) {
      const row = this.#rows.get(key) ?? this.create(item);
      this.#rows.set(key, row);
      row.update(item);
      if (row.element === next) next = next.nextElementSibling;
      else this.parent.insertBefore(row.element, next);
    }
    if (place >= 0 && document.activeElement !== focused) this.#refocus(focused, place);
  }

  /**
   * @param {Element | null} focused
   * @param {number} place
   */
  #refocus(focused, place) {
    const row = this.parent.children[place] ?? this.parent.lastElementChild;
    const heir = focused?.isConnected ? focused : (row?.querySelector("button") ?? this.parent);
    if (heir === this.parent) this.parent.tabIndex = -1;
    if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
  }
}

/**
 * Clears a canvas, at the screen's resolution, for drawing in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function blank(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  const [across, down] = [Math.round(width * devicePixelRatio), Math.round(height * devicePixelRatio)];
  if (canvas.width !== across || canvas.height !== down) [canvas.width, canvas.height] = [across, down];
  const pen = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height };
}

const WHOLE = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });

/** @param {number | bigint} number */
export const whole = (number) => WHOLE.format(number);

/**
 * Rounds down, so that only the whole is 100%.
 * @param {number} share
 */
export const percent = (share) => `${Math.floor(Math.round(share * 1000) / 10)}%`;

/** @param {number} seconds */
export const millis = (seconds) => `${(seconds * 1000).toFixed(1)} ms`;

/**
 * @param {number} count
 * @param {string} one
 * @param {string} [many]
 */
export const counted = (count, one, many = `${one}s`) => `${whole(count)} ${count === 1 ? one : many}`;

/** @param {number[]} position */
export const coordinates = (position) => position.map((coordinate) => coordinate.toFixed(1)).join(", ");

/** @param {number} seconds */
export function ago(seconds) {
  if (seconds < 100) return `${whole(seconds)}s ago`;
  return seconds < 6000 ? `${whole(seconds / 60)}m ago` : `${whole(seconds / 3600)}h ago`;
}

/**
 * The local time, with the day unless that is today.
 * @param {number} unixSeconds
 */
export function date(unixSeconds) {
  const then = new Date(Number(unixSeconds) * 1000);
  return then.toDateString() === new Date().toDateString() ? then.toLocaleTimeString() : then.toLocaleString();
}
