// One search for a player, an ID, a key, a class or a value. Each meaning of the text is tried at once.

import { askToKick } from "./actions.js";
import * as api from "./api.js";
import { bdi, button, counted, find, make, onClick, Rows, setText } from "./dom.js";
import { inspect, onInspect, whereabouts } from "./inspector.js";
import { occurrences } from "./json.js";
import { openTab } from "./tabs.js";

const PAGE = 20;

/**
 * @typedef {object} Match
 * @property {string | null} id Null for a player who has no avatar.
 * @property {string} title
 * @property {string} why
 * @property {string} [player]
 * @property {Trace} [trace] The value that the entity holds.
 *
 * @typedef {(after: Cursor) => Promise<{ matches: Match[], next: Cursor }>} Source
 * @typedef {{ source: Source, next: Cursor, matches: Match[], isDone: boolean }} Lookup
 */

const more = find("more-results", HTMLButtonElement);
const rows = new Rows("results", keyOf, row);

/** @type {Lookup[]} Those of the latest search, the most exact first. */
let lookups = [];
/** @type {string | undefined} */
let inspected;

/** @param {Match} match */
function keyOf({ id, player }) {
  return id ?? `player ${player}`;
}

/**
 * @param {Entity} entity
 * @param {string} why
 * @returns {Match}
 */
function matchOf(entity, why) {
  const title = [`${entity.class} ${entity.id}`, entity.player ?? entity.key].filter(Boolean).join(" · ");
  return { id: entity.id, title, why: `${why} · ${whereabouts(entity)}` };
}

/** @type {(id: string) => Source} It opens the inspector at once, as the search for a value may take long. */
const byId = (id) => async () => {
  const own = lookups;
  const entity = await api.entity(id);
  if (own === lookups) inspect(entity.id, { goThere: true });
  return { matches: [matchOf(entity, "ID")], next: null };
};

/** @type {(prefix: string) => Source} */
const byPlayer = (prefix) => async (after) => {
  const { players, next } = await api.players({ prefix, after, limit: PAGE });
  const matches = players.map(({ name, state, avatar }) => ({
    id: avatar,
    title: name,
    why: `player · ${state}${avatar ? "" : ", with no avatar"}`,
    player: name,
  }));
  return { matches, next };
};

/** @type {(query: api.Query, describe: (entity: Entity) => Match) => Source} */
const byQuery = (query, describe) => async (after) => {
  const { entities, next } = await api.entities({ ...query, after, limit: PAGE });
  return { matches: entities.map(describe), next };
};

/**
 * @param {Entity} entity
 * @param {Trace} trace
 */
function holderOf(entity, trace) {
  const places = Object.entries(entity.fields).flatMap(([name, value]) => {
    const times = trace.field && trace.field !== name ? 0 : occurrences(value, trace.value);
    return times ? [times > 1 ? `${name} ×${times}` : name] : [];
  });
  return { ...matchOf(entity, `holds it${places.length ? ` in ${places.join(", ")}` : ""}`), trace };
}

/**
 * @param {string} text
 * @param {EntityClass[]} classes
 */
function sourcesFor(text, classes) {
  const [, field, value] = /^(.+?)\s*=\s*(.+)$/.exec(text) ?? [];
  const isField = classes.some(({ fields }) => fields.some(({ name }) => name === field));
  const trace = isField ? { field, value } : { value: text };
  const sources = [
    /^\d+$/.test(text) && byId(text),
    byPlayer(text),
    byQuery({ key: text }, (entity) => matchOf(entity, "key")),
    classes.some(({ name }) => name === text) && byQuery({ class: text }, (entity) => matchOf(entity, "class")),
    byQuery(trace, (entity) => holderOf(entity, trace)),
  ];
  return sources.filter((source) => source !== false);
}

/** An entity that matches in several ways is listed once, for the most exact. */
function matches() {
  const all = lookups.flatMap((lookup) => lookup.matches);
  return [...Map.groupBy(all, keyOf).values()].map(([first]) => first);
}

const draw = () => rows.show(matches());

/** Reads on in each lookup, until it has another page of matches or there are no more. */
async function advance() {
  const own = lookups;
  setText("found", "Searching…");
  more.ariaDisabled = "true";
  const read = async (/** @type {Lookup} */ lookup) => {
    const enough = lookup.matches.length + PAGE;
    while (own === lookups && !lookup.isDone && lookup.matches.length < enough) {
      const page = await lookup.source(lookup.next).catch(api.refusal);
      // These two say that the text cannot be an ID, a key or a name, or is not one.
      if (page instanceof api.Refusal && ![400, 404].includes(page.status)) return page;
      const { matches: added, next } = page instanceof api.Refusal ? { matches: [], next: null } : page;
      Object.assign(lookup, { next, isDone: next === null, matches: [...lookup.matches, ...added] });
      draw();
    }
    return undefined;
  };
  const failure = (await Promise.all(own.map(read))).find(Boolean);
  if (own !== lookups) return;
  const isDone = own.every((lookup) => lookup.isDone);
  if (isDone && document.activeElement === more) find("query", HTMLElement).focus();
  Object.assign(more, { hidden: isDone, ariaDisabled: "false" });
  const count = matches().length;
  const found = `${counted(count, "match", "matches")}${isDone ? "" : " so far"}.`;
  const none = "Nothing matches. A key, a class or a value must be given whole; of a player's name, the start will do.";
  setText("found", failure ? `${found} The search failed: ${failure.message}` : count ? found : none);
}

/** @param {Match} match */
function row({ id, player }) {
  /** @type {Match} */
  let shown;
  const [title, why] = [bdi(""), make("span", "why")];
  const open = button("plain", () => id && inspect(id, { goThere: true, trace: shown.trace }), title, why);
  const element = make("li", "", open);
  if (!id && player) element.append(button("", () => askToKick(player), "Kick"));
  const update = (/** @type {Match} */ match) => {
    shown = match;
    setText(title, match.title);
    setText(why, match.why);
    Object.assign(open, { ariaCurrent: String(id === inspected), ariaDisabled: String(!id) });
  };
  return { element, update };
}

find("search", HTMLFormElement).addEventListener("submit", async (event) => {
  event.preventDefault();
  const text = find("query", HTMLInputElement).value.trim();
  if (!text) return;
  /** @type {Lookup[]} */
  const own = [];
  lookups = own;
  draw();
  inspect(undefined);
  openTab("entities");
  find("side", HTMLElement).scrollIntoView();
  setText("found", "Searching…");
  const known = await api.classes().catch(api.refusal);
  if (own !== lookups) return;
  if (known instanceof api.Refusal) return setText("found", `The search failed: ${known.message}`);
  own.push(...sourcesFor(text, known.classes).map((source) => ({ source, next: null, matches: [], isDone: false })));
  await advance();
  const [first, ...others] = matches();
  if (own !== lookups || others.length || inspected) return;
  if (first?.id) inspect(first.id, { goThere: true, trace: first.trace });
  // An entity that was destroyed still has its history.
  else if (!first && /^\d+$/.test(text)) inspect(text);
});
onClick("more-results", advance);
onInspect((id) => {
  inspected = id;
  draw();
});
