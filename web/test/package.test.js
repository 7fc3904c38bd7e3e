import { deepEqual, doesNotMatch, equal, ok, rejects } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { gzipSync } from "node:zlib";
import * as vite from "vite";
import { inBrowser, PACKAGE } from "./harness/browser.js";
import { dense } from "./pages/onnx.js";

it("is at most 400 KB gzipped on WebGPU, and 520 KB with WebGL2 and every op", (t) => {
  const files = readdirSync(`${PACKAGE}dist`).filter((name) => /\.(m?js|wasm)$/.test(name));
  deepEqual(files, ["onnxruntime.js", "weft-core.wasm", "weft.js", "weft.wasm"]);
  const [adapter, core, script, full] = files.map((name) => {
    const { length } = gzipSync(readFileSync(`${PACKAGE}dist/${name}`));
    t.diagnostic(`${name}: ${length} bytes`);
    return length;
  });
  ok(adapter + script + core <= 400_000);
  ok(adapter + script + full <= 520_000);
});

it("needs no shared memory, and suspends nothing", () => {
  const script = readFileSync(`${PACKAGE}dist/weft.js`, "utf8");
  doesNotMatch(script, /SharedArrayBuffer|Asyncify|Suspending/i);
});

it("can be imported under Node, where loading fails with a typed error", async () => {
  const { Model, WeftError } = await import("weft-gpu");
  await rejects(Model.load(dense()), WeftError);
});

describe("the tarball, in a fresh Vite project", () => {
  const root = mkdtempSync(join(tmpdir(), "weft-vite-"));
  const run = (cwd, ...[program, ...rest]) =>
    execFileSync(program, rest, { cwd, encoding: "utf8" });
  const config = { root, logLevel: "error", configFile: false };

  before(async () => {
    cpSync(`${PACKAGE}test/vite-project`, root, { recursive: true });
    writeFileSync(join(root, "dense.onnx"), dense());
    const tarball = run(PACKAGE, "npm", "pack", "--silent", "--pack-destination", root).trim();
    run(root, "npm", "install", "--silent", "--prefer-offline", "--no-audit", `./${tarball}`);
    await vite.build(config);
  });
  after(() => rmSync(root, { recursive: true }));

  it("holds the build, the README and the licence", () => {
    const files = readdirSync(join(root, "node_modules/weft-gpu"));
    deepEqual(files, ["LICENSE", "README.md", "dist", "package.json"]);
  });

  it("has types that check", () => {
    equal(run(root, `${PACKAGE}node_modules/.bin/tsc`), "");
  });

  inBrowser("runs", (t) => {
    const check = async (server) => {
      try {
        await t.page.goto(server.resolvedUrls.local[0]);
        const text = await t.page.locator("output:not(:empty)").textContent({ timeout: 120_000 });
        equal(text, `page: ${t.backend} 19,0,45; worker: ${t.backend} 19,0,45`);
      } finally {
        await server.close();
      }
    };
    it("from the development server", async () => {
      await check(await (await vite.createServer(config)).listen());
    });
    it("from a build", async () => check(await vite.preview(config)));
  });
});
