// Asks before acting, and says what came of it.

import * as api from "./api.js";
import { find, make, onClick, setText } from "./dom.js";

const OUTCOME_MS = 8000;

/**
 * @typedef {object} Question
 * @property {string} title
 * @property {string} text
 * @property {boolean} [isWarning] Whether the text is one.
 * @property {Record<string, HTMLInputElement | HTMLTextAreaElement>} [inputs] By label.
 * @property {string} confirm
 * @property {boolean} [isFinal] Whether it cannot be undone.
 * @property {() => Promise<string>} act Gives the outcome in words. A refusal leaves the dialog open.
 */

const dialog = find("ask", HTMLDialogElement);
const confirm = find("ask-confirm", HTMLButtonElement);

/** @type {Question} */
let asked;
let outcomeTimer = 0;

/** @param {Question} question */
export function ask(question) {
  asked = question;
  setText("ask-title", question.title);
  setText("ask-text", question.text);
  setText("ask-error", "");
  find("ask-text", HTMLElement).className = question.isWarning ? "trouble" : "";
  const labels = Object.entries(question.inputs ?? {}).map(([label, input]) => make("label", "", label, input));
  find("ask-inputs", HTMLElement).replaceChildren(...labels);
  setText(confirm, question.confirm);
  Object.assign(confirm, { className: question.isFinal ? "danger" : "primary", ariaDisabled: "false" });
  dialog.showModal();
}

/** @param {string} outcome */
export function tell(outcome) {
  setText("outcome", outcome);
  clearTimeout(outcomeTimer);
  outcomeTimer = setTimeout(() => setText("outcome", ""), OUTCOME_MS);
}

onClick("ask-cancel", () => dialog.close());
find("ask-form", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  if (confirm.ariaDisabled === "true") return;
  confirm.ariaDisabled = "true";
  const question = asked;
  const outcome = await question.act().catch(api.refusal);
  const isRefused = outcome instanceof api.Refusal;
  // The operator may have closed the dialog meanwhile, or opened another.
  const isStillAsked = dialog.open && asked === question;
  if (isStillAsked) confirm.ariaDisabled = "false";
  if (isStillAsked && isRefused) return setText("ask-error", outcome.message);
  if (isStillAsked) dialog.close();
  tell(isRefused ? `Failed: ${outcome.message}` : outcome);
});
