/** The WebAssembly module, gzipped and in base64. `../build` writes it. */
declare const base64: string;
export default base64;
