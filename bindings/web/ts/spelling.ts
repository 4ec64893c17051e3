// Gives a field, whose type is spelled as in Rust, its type in TypeScript. Nothing here runs.

type Integer = `${"i" | "u"}${8 | 16 | 32}`;

interface Words extends Record<Integer | "f32" | "f64" | "SpaceId", number> {
  bool: boolean;
  i64: bigint;
  u64: bigint;
  EntityId: bigint;
  String: string;
  Blob: Uint8Array;
  Vector: [x: number, y: number, z: number];
  Rotation: [x: number, y: number, z: number, w: number];
}

type Squeezed<S> = S extends `${infer Before}${" " | "\n"}${infer After}` ? Squeezed<`${Before}${After}`> : S;

// Each of these reads the start of a spelling, and gives its type and the rest.
type Read<S> = S extends `Option<${infer Inner}`
  ? Read<Inner> extends [infer T, `>${infer Rest}`]
    ? [T | null, Rest]
    : unknown
  : S extends `Vec<${infer Inner}`
    ? Read<Inner> extends [infer T, `>${infer Rest}`]
      ? [T[], Rest]
      : unknown
    : S extends `BTreeMap<${infer Inner}`
      ? ReadMap<Inner>
      : S extends `Quantised<${string}>${infer Rest}`
        ? [number, Rest]
        : S extends `{${infer Members}`
          ? ReadRecord<Members, unknown>
          : ReadWord<S>;

type ReadMap<S> =
  Read<S> extends [infer K, `,${infer Item}`]
    ? Read<Item> extends [infer V, `>${infer Rest}`]
      ? [Map<K, V>, Rest]
      : unknown
    : unknown;

type ReadRecord<S, Known> = S extends `}${infer Rest}`
  ? [{ [Name in keyof Known]: Known[Name] }, Rest]
  : S extends `${infer Name}:${infer Type}`
    ? Read<Type> extends [infer T, infer Rest]
      ? ReadRecord<Rest extends `,${infer More}` ? More : Rest, Known & Record<Name, T>>
      : unknown
    : unknown;

type ReadWord<S> = {
  [Word in keyof Words]: S extends `${Word}${infer Rest}` ? [Words[Word], Rest] : never;
}[keyof Words];

/** The value of a field of that type: `Value<"Vec<u16>">` is `number[]`. */
export type Value<Spelling> = Read<Squeezed<Spelling>> extends [infer T, ""] ? T : unknown;
