import init from "./core.js";

let loading: Promise<unknown> | undefined;

/**
 * The module is a script, because no bundler or web server needs to be told what to do with that.
 * It is gzipped first, since base64 of the plain bytes would compress a third worse.
 */
async function instantiate() {
  const text = atob((await import("./quadmesh.wasm.js")).default);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < bytes.length; at++) bytes[at] = text.charCodeAt(at);
  const unpacked = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  await init({ module_or_path: await new Response(unpacked).arrayBuffer() });
}

/** Loads the WebAssembly module, once. */
export function load(): Promise<unknown> {
  loading ??= instantiate().catch((error) => {
    loading = undefined;
    throw error;
  });
  return loading;
}
