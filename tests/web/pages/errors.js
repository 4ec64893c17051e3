/** @type {string[]} All that nothing caught. */
export const errors = [];

addEventListener("error", ({ message }) => errors.push(message));
addEventListener("unhandledrejection", ({ reason }) => errors.push(String(reason)));
