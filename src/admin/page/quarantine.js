// What has been set aside for making the game fail: a list, and marks on the map.

import * as api from "./api.js";
import { ask } from "./dialog.js";
import { bdi, button, date, make, Rows, setText, whole } from "./dom.js";
import { entityLink } from "./inspector.js";
import { readable } from "./mailbox.js";
import { poll } from "./polling.js";
import * as stage from "./stage.js";

const POLL_MS = 2000;
/** Mail can hold kilobytes. `quadmesh quarantine show` gives all of it. */
const MAX_BODY_CHARS = 300;

/** @type {Record<string, string | undefined>} */
const DELETING = {
  entity: "The entity is destroyed, and its mail returns to the senders.",
  message: "Its sender gets a bounce.",
  letter: "The world's mailbox gets it as a dead letter.",
  bounce: "The world's mailbox gets it as a dead letter.",
  keyed: "The world's mailbox gets it back.",
  world_created: "The game will never set the world up, so release it instead.",
};

const rows = new Rows("quarantine", (/** @type {QuarantineItem} */ item) => `${item.id} ${item.tick}`, row);

let count = 0;

const refresh = poll(POLL_MS, async () => {
  const list = count ? await api.quarantine().catch(api.refusal) : { items: [] };
  if (list instanceof api.Refusal) return setText("quarantine-state", `Not up to date: ${list.message}`);
  rows.show(list.items);
  const advice = "Each of these made the game fail at least twice. Release it once every node has a fixed build.";
  setText("quarantine-state", list.items.length ? advice : "Nothing is in quarantine.");
  const quarantined = list.items.flatMap(({ kind, entity: id, space, position }) =>
    kind === "entity" && id && position ? [{ id, space, x: position[0], y: position[1] }] : [],
  );
  stage.mark({ quarantined });
});

/** @param {Picture} picture */
export function noteQuarantine({ status }) {
  if (count === status.quarantined) return;
  count = status.quarantined;
  setText("quarantined", count ? whole(count) : "");
  refresh();
}

/** @param {QuarantineItem} item */
function row(item) {
  const { id, kind, entity, player, node, reason } = item;
  const subject = entity === null ? "the world" : entityLink(entity, `${item.class ?? "entity"} ${entity}`);
  const what = make("span", "", make("b", "", `Item ${id}: `), kind === "entity" ? "" : `${kind} for `, subject);
  if (player !== null) what.append(" · ", bdi(player));
  const element = make(
    "li",
    "",
    make("p", "heading", what, make("span", "why", date(item.unix_seconds))),
    make("p", "why", "It last failed on ", bdi(node), ` at tick ${whole(item.tick)}: `, bdi(reason)),
  );
  const body = readable(item.body_base64);
  if (body) element.append(make("code", "", body.length > MAX_BODY_CHARS ? `${body.slice(0, MAX_BODY_CHARS)}…` : body));
  const release = button("", () => askToRelease(item), "Release");
  const discard = button("danger", () => askToDiscard(item), "Delete");
  [release.ariaLabel, discard.ariaLabel] = [`Release item ${id}`, `Delete item ${id}`];
  element.append(make("div", "buttons", release, discard));
  return { element, update() {} };
}

/** @param {QuarantineItem} item */
function askToRelease({ id }) {
  ask({
    title: `Release item ${id}?`,
    text: "The game tries it again. If the game still fails on it, it kills two more nodes and returns to quarantine.",
    confirm: "Release",
    act: () => api.release(id).then(() => `Released item ${id}.`),
  });
}

/** @param {QuarantineItem} item */
function askToDiscard({ id, kind }) {
  ask({
    title: `Delete item ${id}?`,
    text: `This cannot be undone. ${DELETING[kind] ?? "The game never gets it."}`,
    isWarning: true,
    confirm: "Delete",
    isFinal: true,
    act: () => api.discard(id).then(() => `Deleted item ${id}.`),
  });
}
