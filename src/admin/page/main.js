// Polls the daemon for pictures, hands them to the map and the panels, and says when they are stale.

import * as api from "./api.js";
import { chart } from "./charts.js";
import { noteClock } from "./costs.js";
import { setText } from "./dom.js";
import "./events.js";
import { inspect } from "./inspector.js";
import { showMoves } from "./moves.js";
import { showNodes } from "./nodes.js";
import { showNotices } from "./notices.js";
import { enrol } from "./palette.js";
import { noteSpace } from "./playback.js";
import { poll } from "./polling.js";
import { noteQuarantine } from "./quarantine.js";
import "./search.js";
import { showSpaces } from "./spaces.js";
import * as stage from "./stage.js";
import { summarise } from "./summary.js";
import { setLocked } from "./unlock.js";
import { showWarnings } from "./warnings.js";

const POLL_MS = 250;
const RETRY_MS = 750;
/** A picture may wait 1 s for the journal. */
const STALE_MS = 2000;

/** @type {Date | undefined} */
let lastHeard;

/** @param {string | undefined} problem */
function showLink(problem) {
  document.body.classList.toggle("stale", problem !== undefined);
  const age = lastHeard ? ` Stale since ${lastHeard.toLocaleTimeString()}.` : "";
  setText("link", problem === undefined ? "Live" : `${problem}.${age}`);
}

/** @param {api.Refusal} refused */
async function explain({ status, message }) {
  if (status === 0) return "The daemon does not answer";
  if (status === 401) return "Locked";
  const known = status === 503 && (await api.status().catch(api.refusal));
  const isStandby = known && "role" in known && known.role === "standby";
  return isStandby ? "This daemon is the standby. The map is at the active daemon" : `Unavailable: ${message}`;
}

/** @param {Picture} picture */
function show(picture) {
  enrol(picture.nodes.map(({ name }) => name));
  const views = [
    stage.show,
    chart,
    showSpaces,
    summarise,
    showNotices,
    showWarnings,
    showNodes,
    showMoves,
    noteQuarantine,
    noteClock,
    noteSpace,
  ];
  for (const view of views) view(picture);
}

poll(POLL_MS, async () => {
  const { space, area } = stage.viewport();
  const watchdog = setTimeout(showLink, STALE_MS, "The daemon does not answer");
  const picture = await api.picture(space, area).catch(api.refusal);
  clearTimeout(watchdog);
  const isWanted = space === stage.viewport().space;
  if (!(picture instanceof api.Refusal)) {
    lastHeard = new Date();
    setLocked(false);
    showLink(undefined);
    if (isWanted) show(picture);
  } else if (picture.status === 404 && space !== 0) {
    // The space has been destroyed.
    if (isWanted) stage.enter(0);
  } else {
    setLocked(picture.status === 401 && !api.hasToken());
    showLink(await explain(picture));
    await new Promise((retry) => setTimeout(retry, RETRY_MS));
  }
});
stage.attach(inspect);
