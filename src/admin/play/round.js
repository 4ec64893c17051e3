// The score. A round begins with its first trade, and trades in quick succession count for more.

const ROUND_SECONDS = 60;
/** A streak ends if no trade comes for this long. */
const FUSE_SECONDS = 3.5;
const MAX_STREAK = 10;

export class Round {
  score = 0;
  streak = 0;
  secondsLeft = ROUND_SECONDS;
  /** The share of the streak's time that is left. */
  fuse = 0;
  #isRunning = false;

  /** Returns the points. */
  trade() {
    if (!this.#isRunning) [this.score, this.secondsLeft, this.#isRunning] = [0, ROUND_SECONDS, true];
    this.streak = Math.min(this.streak + 1, MAX_STREAK);
    this.fuse = 1;
    this.score += 10 * this.streak;
    return 10 * this.streak;
  }

  breakStreak() {
    [this.streak, this.fuse] = [0, 0];
  }

  /**
   * Returns whether the round has just ended.
   * @param {number} elapsed In seconds.
   */
  advance(elapsed) {
    if (!this.#isRunning) return false;
    this.fuse -= elapsed / FUSE_SECONDS;
    this.secondsLeft = Math.max(this.secondsLeft - elapsed, 0);
    this.#isRunning = this.secondsLeft > 0;
    if (this.fuse <= 0 || !this.#isRunning) this.breakStreak();
    return !this.#isRunning;
  }
}
