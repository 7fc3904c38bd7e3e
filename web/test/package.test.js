import { deepEqual, doesNotMatch, equal, match, ok, rejects } from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, it } from "node:test";
import { gzipSync } from "node:zlib";
import * as vite from "vite";
import { inBrowser, PACKAGE } from "./harness/browser.js";
import { dense } from "./pages/onnx.js";

function gzippedSize(t, ...files) {
  const sizes = files.map((file) => gzipSync(readFileSync(PACKAGE + file)).length);
  const total = sizes.reduce((sum, size) => sum + size);
  t.diagnostic(`${files.join(" + ")}: ${total} bytes`);
  return total;
}

it("is at most 400 KB gzipped on WebGPU, and 520 KB with WebGL2 and every op", (t) => {
  deepEqual(
    readdirSync(`${PACKAGE}dist`).filter((name) => /\.(m?js|wasm)$/.test(name)),
    ["llm.js", "onnxruntime.js", "weft-core.wasm", "weft-llm.wasm", "weft.js", "weft.wasm"],
  );
  const scripts = ["dist/onnxruntime.js", "dist/weft.js"];
  ok(gzippedSize(t, ...scripts, "dist/weft-core.wasm") <= 400_000);
  ok(gzippedSize(t, ...scripts, "dist/weft.wasm") <= 520_000);
});

it("has language models as a download of their own, of at most 450 KB gzipped", (t) => {
  const own = ["dist/llm.js", "dist/weft.js", "dist/weft-llm.wasm"];
  const libraries = ["jinja/dist/index.js", "tokenizers/dist/tokenizers.mjs"];
  const paths = libraries.map((file) => `node_modules/@huggingface/${file}`);
  ok(gzippedSize(t, ...own, ...paths) <= 450_000);
  const read = (file) => readFileSync(PACKAGE + file, "utf8");
  doesNotMatch(read("dist/weft.js"), /huggingface|weft-llm/);
  doesNotMatch(read("build/weft.dist.symbols"), /weft::llm::/);
  doesNotMatch(read("build/weft-core.dist.symbols"), /weft::llm::/);
  doesNotMatch(read("build/weft-llm.dist.symbols"), /weft::onnx::/);
});

it("needs no shared memory, and suspends nothing", () => {
  const script = readFileSync(`${PACKAGE}dist/weft.js`, "utf8");
  doesNotMatch(script, /SharedArrayBuffer|Asyncify|Suspending/i);
});

it("can be imported under Node, where loading fails with a typed error", async () => {
  const { Model, WeftError } = await import("weft-gpu");
  await rejects(Model.load(dense()), WeftError);
  const { LanguageModel } = await import("weft-gpu/llm");
  await rejects(LanguageModel.load(new Uint8Array(8)), WeftError);
});

describe("the tarball, in a fresh Vite project", () => {
  const root = mkdtempSync(join(tmpdir(), "weft-vite-"));
  const run = (cwd, ...[program, ...rest]) =>
    execFileSync(program, rest, { cwd, encoding: "utf8" });
  const input = ["index.html", "llm.html"].map((page) => join(root, page));
  const config = {
    root,
    logLevel: "error",
    configFile: false,
    build: { rollupOptions: { input } },
  };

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

  it("has types that check, under TypeScript 5 and 6", () => {
    equal(run(root, `${PACKAGE}node_modules/.bin/tsc`), "");
    equal(run(root, `${root}/node_modules/.bin/tsc`), "");
  });

  inBrowser("runs", (t) => {
    const check = async (server) => {
      try {
        await t.page.goto(server.resolvedUrls.local[0]);
        const output = () => t.page.locator("output:not(:empty)").textContent({ timeout: 120_000 });
        equal(await output(), `page: ${t.backend} 19,0,45; worker: ${t.backend} 19,0,45`);
        await t.page.goto(`${server.resolvedUrls.local[0]}llm.html`);
        match(
          await output(),
          t.backend === "webgpu" ? /not a GGUF file/ : /WebGPU is not available/,
        );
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
