// Asks the daemon again and again, one request at a time. A hidden tab costs the daemon nothing.

/** A daemon that answers slowly is left alone for at least this long. */
const LEAST_PAUSE_MS = 50;

/**
 * Runs `work` now and every `intervalMs`.
 * @param {number} intervalMs
 * @param {() => unknown} work
 * @returns {() => void} Has it run again as soon as it can.
 */
export function poll(intervalMs, work) {
  let [timer, isBusy, isWanted] = [0, false, false];
  async function run() {
    isWanted = isBusy;
    if (isBusy) return;
    clearTimeout(timer);
    isBusy = true;
    const started = performance.now();
    try {
      if (!document.hidden) await work();
    } finally {
      isBusy = false;
      timer = setTimeout(run, isWanted ? 0 : Math.max(started + intervalMs - performance.now(), LEAST_PAUSE_MS));
    }
  }
  timer = setTimeout(run);
  return run;
}
