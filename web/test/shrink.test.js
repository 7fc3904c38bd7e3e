// The other tests run the rewritten module. These are of the rewriting itself.
import { deepEqual, equal, ok, throws } from "node:assert/strict";
import { readFileSync } from "node:fs";
import { it } from "node:test";
import { readModule, writeModule } from "../shrink/binary.js";

const LINKED = readFileSync(new URL("../build/weft.wasm", import.meta.url));

it("writes an unchanged module as it read it", () => {
  ok(writeModule(readModule(LINKED)).equals(LINKED));
});

it("keeps exports and the table on their functions, in any order", () => {
  const targets = ({ exports, elements, functions, importCount }) => {
    const exported = exports.filter(({ kind }) => kind === 0).map(({ index }) => index);
    const indices = [...exported, ...elements.flatMap(({ indices }) => indices)];
    return indices.map((index) => functions[index - importCount]?.code.length);
  };
  const module = readModule(LINKED);
  const before = targets(module);
  module.functions.reverse();
  const reversed = writeModule(module);
  equal(WebAssembly.validate(reversed), true);
  deepEqual(targets(readModule(reversed)), before);
});

it("refuses a section whose functions it would not renumber", () => {
  const start = Buffer.of(8, 1, 0);
  throws(() => readModule(Buffer.concat([LINKED, start])), /unknown section 8/);
});
