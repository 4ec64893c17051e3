import type { Position } from "./classes.js";

export interface Disconnect {
  /** For a person to read. */
  reason: string;
  /** Whether the client has given up. Otherwise it tries again by itself. */
  isFinal: boolean;
  /** If the server refused: the kind, such as `credential`, `kicked`, `replaced` or `game_version`. */
  refusal?: string;
  /** With a wrong game version: the right one, and where to get it. */
  gameVersion?: string;
  updateUrl?: string;
}

/** What became of a command or a proposal. */
export type Answer = { command: number } & (
  | { status: "accepted"; reply: Uint8Array }
  | { status: "rejected"; reason: string }
  /** The game read it and gave no answer. What the game changed has taken effect. */
  | { status: "unanswered" }
  /** The session ended first. It may or may not have run. */
  | { status: "unknown" }
);

/** Each event's name, and what its listeners are given. */
export interface Events {
  /** The daemon has taken the login, or resumed the session. */
  joined: object;
  /** The avatar is in view, and inputs can be sent. */
  embarked: { id: bigint };
  /** The game has left the player with no avatar. */
  spectating: object;
  disconnected: Disconnect;
  entered: { id: bigint };
  left: { id: bigint; position: Position };
  despawned: { id: bigint; position: Position };
  teleported: { id: bigint };
  /** Another node simulates the entity. Nothing else about it changes. */
  ownerChanged: { id: bigint };
  /** All that was in the first focus on this link has arrived. */
  viewComplete: object;
  /** Once each, in order. `about` is the entity whose viewers it is for. */
  notice: { about: bigint | undefined; body: Uint8Array };
  answer: Answer;
  /** No crash can undo the command now. */
  durable: { command: number };
  /** Too many entities came or went at once for each to have an event. Read the view afresh. */
  overflowed: object;
  /** The world has another version of a class, in which a declared field cannot be read. */
  outdated: { id: bigint; reason: string };
}

/** @internal */
export type AnyEvent = { [Type in keyof Events]: Events[Type] & { type: Type } }[keyof Events];

/** @internal */
export class Listeners {
  readonly #byType = new Map<string, Set<(event: never) => void>>();

  add(type: keyof Events, listener: (event: never) => void) {
    const listeners = this.#byType.get(type) ?? new Set();
    this.#byType.set(type, listeners.add(listener));
    return () => void listeners.delete(listener);
  }

  /** A listener that throws keeps no other from its event. */
  emit(event: AnyEvent) {
    for (const listener of this.#byType.get(event.type) ?? []) {
      try {
        listener(event as never);
      } catch (error) {
        reportError(error);
      }
    }
  }
}
