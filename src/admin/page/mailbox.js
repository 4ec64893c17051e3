// The mail and the timers that wait for the inspected entity.

import * as api from "./api.js";
import { counted, find, make, Rows, setText, whole } from "./dom.js";

const rows = new Rows(
  "mailbox",
  (/** @type {{ key: string, title: string, body: string }} */ { key }) => key,
  () => {
    const [title, body] = [make("p", ""), make("code", "why")];
    return {
      element: make("li", "", title, body),
      update(line) {
        setText(title, line.title);
        setText(body, line.body);
      },
    };
  },
);

/**
 * Mail holds the game's own bytes: text if they are printable UTF-8, or else hexadecimal.
 * @param {string | null} base64
 */
export function readable(base64) {
  const bytes = Uint8Array.from(atob(base64 ?? ""), (letter) => letter.charCodeAt(0));
  const text = new TextDecoder().decode(bytes);
  if (!/[^\P{Cc}\n\t]|\ufffd/u.test(text)) return text;
  return Array.from(bytes, (byte) => byte.toString(16).padStart(2, "0")).join(" ");
}

/** @param {Mailbox["mail"][number]} mail */
function describe({ kind, sender, deadline, delivered, quarantine_item: item }) {
  const parts = [
    sender === null ? kind : `${kind} from entity ${sender}`,
    deadline !== null && `due by tick ${whole(deadline)}`,
    delivered && "delivered, and not yet read",
    item !== null && `in quarantine as item ${item}`,
  ];
  return parts.filter(Boolean).join(" · ");
}

export function clearMailbox() {
  rows.show([]);
  setText("mailbox-state", "");
}

/**
 * @param {string} id
 * @param {() => boolean} isWanted Whether the entity is still inspected.
 */
export async function refreshMailbox(id, isWanted) {
  if (!find("mailbox-part", HTMLDetailsElement).open) return;
  const answer = await api.mailbox(id).catch(api.refusal);
  if (!isWanted()) return;
  if (answer instanceof api.Refusal) return setText("mailbox-state", answer.message);
  const { mail, waiting, timers } = answer;
  rows.show([
    ...mail.map((piece, at) => ({ key: `mail ${at}`, title: describe(piece), body: readable(piece.body_base64) })),
    ...timers.map(({ name, tick }) => ({ key: `timer ${name}`, title: `timer at tick ${whole(tick)}`, body: name })),
  ]);
  const rest = waiting > mail.length ? ` These are the oldest ${whole(mail.length)}.` : "";
  const count = waiting ? counted(waiting, "piece of mail waits", "pieces of mail wait") : "No mail waits";
  setText("mailbox-state", `${count}.${rest}`);
}
