// What lasts until an operator deals with it, in a strip under the header.

import { button, counted, date, make, Rows, setText } from "./dom.js";
import { dismiss, losses } from "./losses.js";
import { goToTab } from "./tabs.js";

/** @typedef {{ key: string, text: string, isBad?: boolean, action: [label: string, act: () => void] }} Notice */

const rows = new Rows(
  "notices",
  (/** @type {Notice} */ { key }) => key,
  ({ action }) => {
    const text = make("span", "");
    const element = make("li", "", text, button("", action[1], action[0]));
    const update = (/** @type {Notice} */ notice) => {
      setText(text, notice.text);
      element.className = notice.isBad ? "bad" : "warning";
    };
    return { element, update };
  },
);

/** @param {Picture} picture */
export function showNotices(picture) {
  /** @type {Notice[]} */
  const notices = losses(picture).map((loss) => {
    const { key, node, seconds, reason, isBack } = loss;
    const text = `Node ${node} was lost at ${date(seconds)}: ${reason}.${isBack ? " It has joined again." : ""}`;
    return { key, text, isBad: !isBack, action: ["Dismiss", () => dismiss(loss)] };
  });
  const { quarantined } = picture.status;
  if (quarantined > 0) {
    const what = counted(quarantined, "entity or piece of mail is", "entities or pieces of mail are");
    const text = `${what} in quarantine for making the game fail.`;
    notices.unshift({ key: "quarantine", text, action: ["Show", () => goToTab("quarantine")] });
  }
  rows.show(notices);
}
