// One frame of play: who is where, and what comes of running into them.

import { Effects } from "./effects.js";
import { Round } from "./round.js";
import { distance, Player, payee, payment, roleOf } from "./rules.js";
import { Runner } from "./runner.js";

/** @import { Client } from "./built/quadmesh.js" */
/** @import { Role, Spot } from "./rules.js" */
/** @typedef {Spot & { id: bigint, role: Role, node: number, isSpent: boolean }} Figure */

/** Others are drawn this many ticks ago, which covers a lost snapshot. */
const DELAY_TICKS = 3;
const [TRADE_REACH, TOSS_REACH] = [13, 48];
/** How long a merchant or a thief has had enough of the player. */
const SPENT_SECONDS = 15;
const THEFT_COINS = 3;
/** The break after a round, in which nothing counts. */
const BREAK_SECONDS = 3;

export class Game {
  runner = new Runner();
  round = new Round();
  effects = new Effects();
  /** @type {Figure[]} Everyone in view but the player. */
  figures = [];
  /** @type {Figure | undefined} Who a tossed coin would go to. */
  target;
  /** In seconds. It stands still while the tab is hidden. */
  now = 0;
  #client;
  /** @type {Map<bigint, number>} */
  #spentUntil = new Map();
  #breakUntil = 0;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    client.on("notice", ({ about, body }) => this.#showPayment(about, payee(body)));
  }

  get gold() {
    return Number(this.#client.predicted(Player, "gold") ?? 0);
  }

  /** A streak makes the player faster, and the thieves keener. */
  get thiefReach() {
    return 12 + this.round.streak;
  }

  get isOnBreak() {
    return this.now < this.#breakUntil;
  }

  /**
   * Returns whether a round has just ended.
   * @param {Spot} way
   * @param {number} elapsed In seconds.
   */
  advance(way, elapsed) {
    this.now += elapsed;
    const speed = 85 + 7 * this.round.streak;
    this.runner.advance(this.#client, { x: way.x * speed, y: way.y * speed }, this.now, elapsed);
    this.#look();
    this.#meet();
    this.effects.advance(elapsed);
    const hasEnded = this.round.advance(elapsed);
    if (hasEnded) this.#breakUntil = this.now + BREAK_SECONDS;
    return hasEnded;
  }

  /** A gift for a player, or a bribe for a thief. */
  toss() {
    const { target } = this;
    if (!target || !this.#pay(target, 1)) return;
    if (target.role === "thief") this.#spend(target);
    this.effects.label(target, target.role === "thief" ? "bribed" : "+1", "#f1f4fa");
  }

  #look() {
    for (const [id, until] of this.#spentUntil) if (until < this.now) this.#spentUntil.delete(id);
    const [own, then] = [this.#client.avatar()?.id, this.#client.time() - DELAY_TICKS];
    const others = this.#client.entities().filter(({ id }) => id !== own);
    this.figures = others.map((entity) => {
      const { id, node } = entity;
      const { x, y } = entity.positionAt(then);
      return { id, node, x, y, role: roleOf(entity), isSpent: this.#spentUntil.has(id) };
    });
  }

  #meet() {
    let nearest = TOSS_REACH;
    this.target = undefined;
    if (this.isOnBreak || this.#client.state !== "embarked") return;
    const isMoving = Math.hypot(this.runner.velocity.x, this.runner.velocity.y) > 5;
    for (const figure of this.figures) {
      const { role, isSpent } = figure;
      if (isSpent || role === "walker" || role === "scenery") continue;
      const away = distance(figure, this.runner.at);
      if (role === "merchant") {
        if (isMoving && away < TRADE_REACH) this.#trade(figure);
      } else if (isMoving && role === "thief" && away < this.thiefReach) {
        this.#beRobbed(figure);
      } else if (away < nearest) {
        [nearest, this.target] = [away, figure];
      }
    }
  }

  /** @param {Figure} merchant */
  #trade(merchant) {
    this.#spend(merchant);
    if (!this.#pay(merchant, 1)) return;
    this.effects.coins(merchant, () => this.runner.at, 4);
    this.effects.burst(merchant, "#ffcf4d");
    this.effects.label(merchant, `+${this.round.trade()}`, "#ffcf4d");
  }

  /** @param {Figure} thief */
  #beRobbed(thief) {
    this.#spend(thief);
    this.#pay(thief, THEFT_COINS);
    this.round.breakStreak();
    this.runner.bounceOff(thief);
    this.effects.burst(this.runner.at, "#ff6b7a");
    this.effects.label(thief, "robbed!", "#ff6b7a");
    this.effects.shake = 1;
  }

  /** @param {Figure} figure */
  #spend({ id }) {
    this.#spentUntil.set(id, this.now + SPENT_SECONDS);
  }

  /**
   * Returns whether the player had any gold.
   * @param {Figure} to
   * @param {number} coins
   */
  #pay(to, coins) {
    const paid = Math.min(coins, this.gold);
    for (let coin = 0; coin < paid; coin++) this.#client.sendCommand(payment(to.id));
    this.effects.coins(this.runner.at, () => to, paid);
    if (paid === 0) this.effects.label(this.runner.at, "no gold", "#a5b1c7");
    return paid > 0;
  }

  /**
   * Another player's coin. The player's own were shown as they were sent.
   * @param {bigint | undefined} payer
   * @param {bigint | undefined} paid
   */
  #showPayment(payer, paid) {
    if (paid === undefined || document.hidden) return;
    const [from, to] = [payer, paid].map((id) => this.figures.find((figure) => figure.id === id));
    const isOwn = paid === this.#client.avatar()?.id;
    if (!from || !(to || isOwn)) return;
    this.effects.coins(from, () => to ?? this.runner.at, 1);
    if (isOwn) this.effects.label(this.runner.at, "a gift!", "#ffcf4d");
  }
}
