// Times all that the package does with what arrives: copying, decoding, acknowledging and events.

import { connect } from "../../../src/admin/play/built/quadmesh.js";

/** @import { Transport } from "../../../src/admin/play/built/quadmesh.js" */

const [WARM_UP_TICKS, TIMED_TICKS] = [60, 300];

let busy = 0;

/**
 * The package hands an arrival over at once, in `onmessage` or between two reads of a stream.
 */
function instrument() {
  const setter = Object.getOwnPropertyDescriptor(WebSocket.prototype, "onmessage")?.set;
  Object.defineProperty(WebSocket.prototype, "onmessage", {
    set(listener) {
      setter?.call(this, (/** @type {MessageEvent} */ event) => {
        busy -= performance.now();
        listener(event);
        busy += performance.now();
      });
    },
  });
  const { read } = ReadableStreamDefaultReader.prototype;
  /** @type {WeakMap<object, number>} */
  const handedOver = new WeakMap();
  ReadableStreamDefaultReader.prototype.read = async function () {
    busy += performance.now() - (handedOver.get(this) ?? performance.now());
    const chunk = await read.call(this);
    handedOver.set(this, performance.now());
    return chunk;
  };
}
instrument();

/** @param {() => boolean} isDone Called for each frame of the screen. */
async function drawUntil(isDone) {
  while (!isDone()) await new Promise(requestAnimationFrame);
}

/**
 * @param {string} token
 * @param {Transport} transport
 * @param {number} count
 */
export async function measure(token, transport, count) {
  const client = await connect(token, { transport });
  client.focusAround(200);
  const positions = () => {
    const then = client.time() - 3;
    return new Map(client.entities().map((entity) => [entity.id, entity.positionAt(then)]));
  };
  await drawUntil(() => client.entities().length > count);
  const warm = client.time() + WARM_UP_TICKS;
  await drawUntil(() => positions().size > 0 && client.time() > warm);

  const [began, before, first] = [client.time(), client.stats(), positions()];
  let [reading, reads] = [0, 0];
  busy = 0;
  await drawUntil(() => {
    reading -= performance.now();
    const then = client.time() - 3;
    for (const entity of client.entities()) entity.positionAt(then);
    reading += performance.now();
    reads++;
    return client.time() > began + TIMED_TICKS;
  });
  const ticks = client.time() - began;
  const figures = {
    moving: [...positions()].filter(([id, { x, y }]) => x !== first.get(id)?.x || y !== first.get(id)?.y).length,
    updatesPerFrame: Math.round((client.stats().entityUpdates - before.entityUpdates) / ticks),
    decodeMsPerFrame: (busy / ticks).toFixed(3),
    readAllMs: (reading / reads).toFixed(3),
  };
  client.leave();
  return figures;
}
