import { deepEqual, equal, ok } from "node:assert/strict";
import { cpSync, mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import * as vite from "vite";
import { inBrowser, PACKAGE } from "./harness/browser.js";

const TASKS = [
  "feature-extraction",
  "image-classification",
  "automatic-speech-recognition",
  "text-generation",
];

describe("transformers.js under Vite", () => {
  const root = `${PACKAGE}test/transformers`;
  const built = mkdtempSync(join(tmpdir(), "weft-transformers-"));
  const build = (name, alias) => {
    const settings = { root, base: "./", logLevel: "error", configFile: false, resolve: { alias } };
    return vite.build({ ...settings, build: { outDir: join(built, name), minify: false } });
  };

  before(async () => {
    // A copy, like an installed package, shares the project's onnxruntime-common.
    const installed = `${root}/node_modules/weft-gpu`;
    rmSync(installed, { recursive: true, force: true });
    for (const name of ["dist", "package.json"]) {
      cpSync(`${PACKAGE}${name}`, `${installed}/${name}`, { recursive: true });
    }
    await build("peer", {});
    await build("weft", { "onnxruntime-web/webgpu": "weft-gpu/onnxruntime" });
  });
  after(() => rmSync(built, { recursive: true }));

  function tests(t) {
    const perform = async (site, ...parameters) => {
      await t.page.goto(`${t.server.url}built/${site}/`);
      return t.page.evaluate((parameters) => perform(...parameters), parameters);
    };
    for (const task of TASKS) {
      it(`gives onnxruntime-web's answers for ${task}`, async () => {
        const expected = await perform("peer", task, "wasm");
        const requested = [];
        t.page.on("request", (request) => requested.push(request.url()));
        const actual = await perform("weft", task, t.backend === "webgpu" ? "webgpu" : "wasm");

        ok(expected.length > 0 && !expected.includes(""));
        equal(actual.length, expected.length);
        for (const [i, value] of expected.entries()) {
          if (typeof value === "string") equal(actual[i], value);
          else ok(Math.abs(actual[i] - value) < 1e-5, `${actual[i]} is not ${value}`);
        }
        const modules = requested.flatMap((url) => /([^/]*)-[\w-]{8}\.wasm$/.exec(url)?.[1] ?? []);
        deepEqual(modules, [t.backend === "webgpu" ? "weft-core" : "weft"]);
      });
    }
  }

  const folders = { "/built/": built, "/hub/": `${PACKAGE}build/models/hub` };
  inBrowser("a pipeline", tests, { folders });
});
