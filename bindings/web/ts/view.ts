import type { Class, ClassTable, Fields, Position } from "./classes.js";
import type { Session } from "./core.js";
import { checkNotInStep } from "./step.js";

/** An entity in view. Its members are as of the call that gave it, and its methods read the view as it is now. */
export class Entity {
  readonly id: bigint;
  readonly className: string;
  /** A number for the node that simulates it, to tint it by. */
  readonly node: number;
  /** As the world last committed it. Draw it with `positionAt`. */
  readonly position: Position;
  readonly #view: View;

  /** @internal */
  constructor(view: View, id: bigint, className: string, node: number, position: Position) {
    this.#view = view;
    this.id = id;
    this.className = className;
    this.node = node;
    this.position = position;
  }

  is(of: Class): boolean {
    return this.className === of.name;
  }

  /** Where it was at a time from `Client.time`, between the positions that arrived. */
  positionAt(time: number): Position {
    return this.#view.session.position_at(this.id, time) ?? this.position;
  }

  /** `undefined` if it is of another class, or has left. A field that the player may not see is zero or empty. */
  get<C extends Class, Name extends keyof Fields<C>>(of: C, field: Name): Fields<C>[Name] | undefined {
    return this.#view.session.field(this.id, ...this.#view.classes.locate(of, field));
  }

  /** All its declared fields, or `undefined` likewise. */
  read<C extends Class>(of: C): Fields<C> | undefined {
    const fields = Object.keys(of.fields).map((field) => [field, this.get(of, field)]);
    const isWhole = this.is(of) && fields.every(([, value]) => value !== undefined);
    return isWhole ? Object.fromEntries(fields) : undefined;
  }

  /** The space that it is in, unless it is a global. */
  space(): number | undefined {
    return this.#view.session.space(this.id);
  }

  /** What it is attached to. */
  parent(): bigint | undefined {
    return this.#view.session.parent(this.id);
  }
}

interface Collector {
  add(id: bigint, classId: number, node: number, x: number, y: number, z: number): void;
}

/**
 * The way to the module's session, and what makes entities of its numbers.
 * @internal
 */
export class View {
  readonly classes: ClassTable;
  readonly #session: Session;
  /** By the world's class IDs, which never change their meaning. */
  readonly #classNames: (string | undefined)[] = [];

  constructor(session: Session, classes: ClassTable) {
    this.#session = session;
    this.classes = classes;
  }

  get session(): Session {
    checkNotInStep();
    return this.#session;
  }

  collect(ask: (session: Session, into: Collector) => void): Entity[] {
    const rows: Parameters<Collector["add"]>[] = [];
    ask(this.session, { add: (...row) => rows.push(row) });
    return rows.map(([id, classId, node, x, y, z]) => {
      this.#classNames[classId] ??= this.#session.class_name(classId);
      return new Entity(this, id, this.#classNames[classId] ?? "", node, { x, y, z });
    });
  }
}
