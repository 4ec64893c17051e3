// The browser's half of values.rs. Its annotations also have tsc check the fields' types.

import { connect, defineClass } from "../../../src/admin/play/built/quadmesh.js";
import { errors } from "./errors.js";

/** @import { Client, Fields, Simulated } from "../../../src/admin/play/built/quadmesh.js" */

const Specimen = defineClass("specimen", {
  flag: "bool",
  tiny: "i8",
  large: "i64",
  word: "u32",
  huge: "u64",
  ratio: "f32",
  precise: "f64",
  heat: "Quantised<4>",
  way: "Vector",
  turn: "Rotation",
  title: "String",
  raw: "Blob",
  friend: "EntityId",
  absent: "Option<u8>",
  bags: "BTreeMap<String, Vec<{name: String, count: u16}>>",
});
const Lift = defineClass("lift", { floor: "u32" }, { step: climb });

/** @type {Fields<typeof Specimen>} */
const SAMPLE = {
  flag: true,
  tiny: -128,
  large: -(2n ** 63n),
  word: 2 ** 32 - 1,
  huge: 2n ** 64n - 1n,
  ratio: 0.5,
  precise: 0.1,
  heat: -2.75,
  way: [1, -2.5, 0.25],
  turn: [0.5, -0.5, 0.5, 0.5],
  title: "žluť",
  raw: new Uint8Array([0, 255]),
  friend: 7n,
  absent: null,
  bags: new Map([["left", [{ name: "rope", count: 3 }]]]),
};

/** @type {string[]} */
const failures = [];

/**
 * @param {Simulated} lift
 * @returns {void}
 */
function climb(lift) {
  lift.set(Lift, "floor", (lift.get(Lift, "floor") ?? 0) + 1);
}

/** @param {unknown} value */
const spell = (value) =>
  JSON.stringify(value, (_, it) => (typeof it === "bigint" ? `${it}n` : it instanceof Map ? { map: [...it] } : it));

/**
 * @param {string} what
 * @param {unknown} actual
 * @param {unknown} expected
 */
function expectSame(what, actual, expected) {
  if (spell(actual) !== spell(expected)) failures.push(`${what}: ${spell(actual)} is not ${spell(expected)}`);
}

/**
 * @param {string} words
 * @param {() => unknown} mistake
 */
async function expectError(words, mistake) {
  try {
    await mistake();
    failures.push(`no error with "${words}"`);
  } catch (error) {
    if (!String(error).includes(words)) failures.push(`${error} lacks "${words}"`);
  }
}

/** @param {() => unknown} condition */
async function until(condition) {
  while (!condition()) await new Promise((wake) => setTimeout(wake, 10));
}

/**
 * @param {Client} client
 * @param {bigint} own
 */
async function checkProposals(client, own) {
  const { id, answer } = client.proposeSpawn(Specimen, SAMPLE, { x: 101, y: 100, z: 0 });
  expectSame("a proposed entity", client.entity(id)?.read(Specimen), SAMPLE);
  expectSame("its answer", (await answer).status, "accepted");
  expectSame("a change", (await client.propose(own, Specimen, { tiny: 5 })).status, "accepted");
  await until(() => client.predicted(Specimen, "tiny") === 5);
}

/**
 * @param {Client} client
 * @param {bigint} own
 */
async function checkMistakes(client, own) {
  await expectError("specimen.tiny", () => client.propose(own, Specimen, { tiny: 128 }));
  await expectError("specimen.tiny", () => client.propose(own, Specimen, { tiny: 1.5 }));
  // @ts-expect-error: a u64 is a bigint.
  await expectError("specimen.huge", () => client.propose(own, Specimen, { huge: 1 }));
  // @ts-expect-error: the record has another member.
  await expectError("specimen.bags", () => client.propose(own, Specimen, { bags: new Map([["a", [{ name: "b" }]]]) }));
  // @ts-expect-error: there is no such field.
  await expectError("no field tilte", () => client.predicted(Specimen, "tilte"));
  await expectError("not among", () => client.predicted(defineClass("other", { a: "u8" }), "a"));
  await expectError("at most 128 bytes", () => client.sendInput(new Uint8Array(129)));
  await expectError("at most 16384 bytes", () => client.sendCommand(new Uint8Array(16385)));
  await expectError("radius", () => client.focusAround(-1));
}

/**
 * @param {string} token
 * @param {string} another
 */
export async function check(token, another) {
  expectSame("planted", 1, 2);
  const client = await connect(token, {
    classes: [Specimen, Lift],
    predict(avatar, input) {
      const title = new TextDecoder().decode(input);
      avatar.set(Specimen, "title", title);
      if (title === "careless") client.avatar();
    },
  });
  client.focusAround(50);
  await client.ready();
  const own = client.avatar()?.id ?? 0n;
  expectSame("the avatar", client.avatar()?.read(Specimen), SAMPLE);
  expectSame("another class", client.avatar()?.read(Lift), undefined);
  await checkProposals(client, own);
  await checkMistakes(client, own);

  client.sendInput("careless");
  client.sendInput("captain");
  expectSame("a prediction", client.predicted(Specimen, "title"), "captain");
  await until(() => client.avatar()?.get(Specimen, "title") === "captain");
  expectSame("corrections", client.stats().corrections, 0);
  expectSame("a step's error", errors.length > 0 && errors.every((it) => it.includes("a step may use only")), true);

  const notice = new Promise((resolve) => client.on("notice", ({ body }) => resolve([...body])));
  const answer = await client.sendCommand(new Uint8Array([9, 1, 2]).subarray(1));
  expectSame("a rejection", answer.status === "rejected" && answer.reason, "not today");
  expectSame("a notice", await notice, [1, 2]);

  const floor = () => client.entities(Lift)[0]?.get(Lift, "floor") ?? 0;
  await until(floor);
  const first = floor();
  await until(() => floor() > first + 10);

  await expectError("lift.floor: there is no type", () =>
    connect(another, { classes: [defineClass("lift", { floor: "int" })] }),
  );
  const misfit = await connect(another, { classes: [defineClass("lift", { floor: "String" })] });
  await until(() => misfit.state === "closed");
  await expectError("lift.floor", () => misfit.ready());
  return failures;
}
