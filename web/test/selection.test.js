import { deepEqual, throws } from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { it } from "node:test";
import { chosenBackends, chosenCases, unusedPatterns } from "./harness/selection.js";

it("refuses a misspelt or empty choice of backends", () => {
  const known = ["webgpu", "webgl2"];
  deepEqual(chosenBackends(undefined, known), known);
  deepEqual(chosenBackends("webgl2", known), ["webgl2"]);
  for (const names of ["webgl", "webgpu,gl", ""]) {
    throws(() => chosenBackends(names, known), /WEFT_BACKENDS has '\w*'/);
  }
});

it("refuses a folder without node cases, and a step that picks none", (t) => {
  const folder = mkdtempSync(join(tmpdir(), "weft-cases-"));
  t.after(() => rmSync(folder, { recursive: true }));
  throws(() => chosenCases(folder), /has no node cases/);
  for (const name of "abc") writeFileSync(join(folder, `${name}.json`), "{}");
  deepEqual(chosenCases(folder, "2"), ["a", "c"]);
  for (const step of ["0", "all", ""]) throws(() => chosenCases(folder, step), /WEFT_CASE_STEP/);
});

it("finds the patterns of a filter that name no test", () => {
  const names = ["ConvOps.Plain", "MatMulOps.Tiles"];
  deepEqual(unusedPatterns("Conv*:MatMulOps.Tile:*.Til?s-Gone.*", names), ["MatMulOps.Tile"]);
});

it("fails a run whose pattern names no test", () => {
  const { NODE_TEST_CONTEXT: _, ...env } = process.env;
  const options = { cwd: new URL("..", import.meta.url), env, encoding: "utf8" };
  const rest = ["--test-name-pattern=^$", "test/selection.test.js"];
  const { status, stderr } = spawnSync("npm", ["test", "--silent", "--", ...rest], options);
  deepEqual([status, stderr], [1, "no test was run\n"]);
});
