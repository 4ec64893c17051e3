// The browser's WebTransport, WebSocket and timer, behind one callback. It knows no protocol.

/** As in sockets.rs. */
const [OPENED, BYTES, DATAGRAM, ENDED, TIMER] = [0, 1, 2, 3, 4];
/** Unsent bytes on a WebSocket, and unsent datagrams on a WebTransport, past which datagrams are dropped. */
const [MAX_BUFFERED_BYTES, MAX_BUFFERED_DATAGRAMS] = [16_384, 16];
/** Snapshots come in bursts, and browsers by default keep very few unread datagrams. */
const MAX_UNREAD_DATAGRAMS = 256;
/** Closing a WebTransport discards what is unsent, so a last frame gets this long. */
const LINGER_MS = 1000;

/**
 * @typedef {(kind: number, bytes?: Uint8Array, why?: string) => void} Report
 * @typedef {{ write(bytes: Bytes): void, sendUnlessBusy(bytes: Bytes): void, close(): void }} Socket
 * @typedef {Uint8Array<ArrayBuffer>} Bytes
 */

/** A write fails only when its socket has ended, which is reported by itself. */
const ignore = () => {};

/** @param {unknown} error */
const describe = (error) => (error instanceof Error ? error.message : String(error));

/**
 * @param {string} url
 * @param {Report} report
 * @returns {Socket}
 */
function openWebSocket(url, report) {
  const socket = new WebSocket(url);
  let wasOpen = false;
  socket.binaryType = "arraybuffer";
  socket.onopen = () => {
    wasOpen = true;
    report(OPENED);
  };
  socket.onmessage = ({ data }) => data instanceof ArrayBuffer && report(BYTES, new Uint8Array(data));
  socket.onclose = () => report(ENDED, undefined, wasOpen ? "the WebSocket closed" : "refused, or not trusted");
  /** @param {Bytes} bytes */
  const write = (bytes) => socket.readyState === WebSocket.OPEN && socket.send(bytes);
  return {
    write,
    sendUnlessBusy: (bytes) => socket.bufferedAmount < MAX_BUFFERED_BYTES && write(bytes),
    close: () => socket.close(),
  };
}

/**
 * @param {ReadableStream<Uint8Array>} stream
 * @param {(chunk: Uint8Array) => void} take
 */
async function drain(stream, take) {
  const reader = stream.getReader();
  for (let read = await reader.read(); !read.done; read = await reader.read()) take(read.value);
}

/**
 * @param {string} url
 * @param {Bytes[]} hashes
 * @param {Report} report
 * @returns {Socket}
 */
function openWebTransport(url, hashes, report) {
  if (typeof WebTransport === "undefined") throw new Error("this browser lacks it, or the page is not on HTTPS");
  const serverCertificateHashes = hashes.map((value) => ({ algorithm: "sha-256", value }));
  const transport = new WebTransport(url, hashes.length ? { serverCertificateHashes } : {});
  /** @type {Record<"stream" | "datagrams", WritableStreamDefaultWriter> | undefined} */
  let writers;
  const run = async () => {
    await transport.ready;
    const stream = await transport.createBidirectionalStream();
    // The standard has renamed the limit and replaced `writable`, and browsers have either.
    /** @type {WebTransportDatagramDuplexStream & { createWritable?(): WritableStream }} */
    const datagrams = Object.assign(transport.datagrams, {
      incomingHighWaterMark: MAX_UNREAD_DATAGRAMS,
      incomingMaxBufferedDatagrams: MAX_UNREAD_DATAGRAMS,
    });
    const outgoing = datagrams.createWritable?.() ?? datagrams.writable;
    writers = { stream: stream.writable.getWriter(), datagrams: outgoing.getWriter() };
    report(OPENED);
    drain(datagrams.readable, (datagram) => report(DATAGRAM, datagram)).catch(ignore);
    await drain(stream.readable, (bytes) => report(BYTES, bytes));
    return "the WebTransport closed";
  };
  transport.closed.catch(ignore);
  run()
    .catch(describe)
    .then((why) => report(ENDED, undefined, why));
  const close = () => {
    try {
      transport.close();
    } catch {
      // Firefox throws if it has ended already.
    }
  };
  return {
    write: (bytes) => writers?.stream.write(bytes).catch(ignore),
    sendUnlessBusy(bytes) {
      const room = writers?.datagrams.desiredSize ?? 0;
      if (room > -MAX_BUFFERED_DATAGRAMS) writers?.datagrams.write(bytes).catch(ignore);
    },
    close: () => (writers ? setTimeout(close, LINGER_MS) : close()),
  };
}

export class Sockets {
  /** @type {Map<number, Socket | undefined>} */
  #open = new Map();
  #lastId = 0;
  /** @type {ReturnType<typeof setTimeout> | undefined} */
  #timer;
  #report;
  #hashes;

  /**
   * @param {(socket: number, kind: number, bytes?: Uint8Array, why?: string) => void} report
   * @param {Bytes[]} hashes Of the certificates to trust, or none to trust the usual authorities.
   */
  constructor(report, hashes) {
    this.#report = report;
    this.#hashes = hashes;
  }

  /** @param {string} url */
  open(url) {
    const id = ++this.#lastId;
    /** @type {Report} */
    const report = (kind, bytes, why) => {
      if (!this.#open.has(id)) return;
      if (kind === ENDED) this.close(id);
      this.#report(id, kind, bytes, why);
    };
    try {
      const isWebSocket = url.startsWith("ws");
      this.#open.set(id, isWebSocket ? openWebSocket(url, report) : openWebTransport(url, this.#hashes, report));
    } catch (error) {
      this.#open.set(id, undefined);
      queueMicrotask(() => report(ENDED, undefined, describe(error)));
    }
    return id;
  }

  /**
   * @param {number} id
   * @param {Bytes} bytes A view of the module's memory, as below.
   */
  write(id, bytes) {
    this.#open.get(id)?.write(bytes.slice());
  }

  /**
   * @param {number} id
   * @param {Bytes} bytes
   */
  sendUnlessBusy(id, bytes) {
    this.#open.get(id)?.sendUnlessBusy(bytes.slice());
  }

  /** @param {number} id */
  close(id) {
    this.#open.get(id)?.close();
    this.#open.delete(id);
  }

  /** @param {number | undefined} milliseconds Replaces the timer, or cancels it. */
  setTimer(milliseconds) {
    clearTimeout(this.#timer);
    if (milliseconds !== undefined) this.#timer = setTimeout(() => this.#report(0, TIMER), Math.ceil(milliseconds));
  }
}
