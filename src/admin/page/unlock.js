// Asks for the admin token, over whatever else is open.

import * as api from "./api.js";
import { find, setText } from "./dom.js";

const dialog = find("unlock", HTMLDialogElement);
const token = find("token", HTMLInputElement);

/** @param {boolean} isLocked */
export function setLocked(isLocked) {
  if (!isLocked) dialog.close();
  else if (!dialog.open) dialog.showModal();
}

find("unlock-form", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  const given = token.value.trim();
  token.value = "";
  const refused = await api.tryToken(given).catch(api.refusal);
  setText("unlock-error", refused?.message ?? "");
  if (!refused) dialog.close();
});

// A link that is pasted into an open map changes the fragment, and does not load the page again.
addEventListener("hashchange", api.takeTokenFromLink);
api.takeTokenFromLink();
