// What the page can do if its link has the admin token: make players, see the cells, and use the demo's buttons.

import { distance } from "./rules.js";
import { nodeColour } from "./sprites.js";

/** @import { Spot } from "./rules.js" */

const TIMEOUT_MS = 20_000;
/** The world is divided into so many squares on a side, to find its crowds. */
const SQUARES = 32;
const IN_SIGHT = 130;

/** The whole world at one moment. */
export class Atlas {
  #names;

  /** @param {Picture} picture */
  constructor({ min, max, cells, nodes, crowd }) {
    this.min = min;
    this.max = max;
    this.cells = cells;
    this.#names = nodes.map(({ name }) => name);
    const { side = 0, squares = [] } = crowd.density ?? {};
    /** @type {(Spot & { count: number })[]} */
    this.people =
      crowd.entities?.map(({ x, y }) => ({ x, y, count: 1 })) ??
      squares.map(([x, y, count]) => ({ x: x + side / 2, y: y + side / 2, count }));
    this.crowds = this.#findCrowds();
  }

  /** The centres of the fullest squares, the very fullest first. */
  #findCrowds() {
    const side = (this.max[0] - this.min[0]) / SQUARES;
    const squares = Map.groupBy(this.people, ({ x, y }) => `${Math.floor(x / side)} ${Math.floor(y / side)}`);
    const crowds = [...squares.values()].map((people) => {
      /** @param {(person: Spot) => number} measure */
      const sum = (measure) => people.reduce((total, person) => total + measure(person) * person.count, 0);
      const count = sum(() => 1);
      return { x: sum(({ x }) => x) / count, y: sum(({ y }) => y) / count, count };
    });
    crowds.sort((a, b) => b.count - a.count);
    return crowds.filter(({ count }) => count > crowds[0].count / 2);
  }

  /** @param {Box} box */
  cellsIn({ min, max }) {
    return this.cells.filter((cell) =>
      [0, 1].every((axis) => cell.min[axis] < max[axis] && min[axis] < cell.max[axis]),
    );
  }

  /** A full place, and one with a border in sight if there is any. */
  bestStart() {
    /** @param {Spot} spot */
    const hasBorder = ({ x, y }) => {
      const near = this.cellsIn({ min: [x - IN_SIGHT, y - IN_SIGHT], max: [x + IN_SIGHT, y + IN_SIGHT] });
      return near.some(({ node }) => node !== near[0].node);
    };
    return this.crowds.find(hasBorder) ?? this.crowds.at(0);
  }

  /** @param {Spot} from */
  nearestCrowd(from) {
    return this.crowds.toSorted((a, b) => distance(from, a) - distance(from, b)).at(0);
  }

  /**
   * By the number in its name if it has one, so that no colour changes when another node dies.
   * @param {string | null} node
   */
  colourOf(node) {
    if (node === null) return "#ff5468";
    return nodeColour(Number(/\d{1,6}$/.exec(node)?.[0] ?? Math.max(this.#names.indexOf(node), 0)));
  }
}

export class Operator {
  #token;

  /** @param {string} token */
  constructor(token) {
    this.#token = token;
  }

  /**
   * @param {string} path Relative, so that a proxy can mount the page anywhere.
   * @param {object} [body]
   */
  async #call(path, body) {
    const response = await fetch(path, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${this.#token}` },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    const answer = await response.json();
    if (!response.ok) throw new Error(answer.error);
    return answer;
  }

  async atlas() {
    return new Atlas(await this.#call("v1/map"));
  }

  /**
   * @param {string} player
   * @param {Spot | undefined} start
   * @returns {Promise<string>}
   */
  async connectToken(player, start) {
    return (await this.#call("v1/tokens", { player, data: start && [start.x, start.y] })).token;
  }

  /**
   * @param {string} player
   * @returns {Promise<string | null>}
   */
  async nodeOf(player) {
    return (await this.#call(`v1/players/${player}`)).node;
  }

  isDemo() {
    return this.#call("v1/demo").then(
      () => true,
      () => false,
    );
  }

  /** @param {string | null} node */
  kill(node) {
    return this.#call("v1/demo/kill", { node: node ?? "" });
  }

  /** @param {Spot} at */
  callCrowd({ x, y }) {
    return this.#call("v1/demo/crowd", { at: [x, y] });
  }
}
