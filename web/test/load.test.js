import { deepEqual, equal, match, ok } from "node:assert/strict";
import { it } from "node:test";
import { inBrowser } from "./harness/browser.js";
import * as onnx from "./pages/onnx.js";

const bytesOf = (array) => new Uint8Array(array.buffer);
const withExternal = (location) =>
  onnx.dense(1, { w: { external: { location, offset: 4 } }, b: { external: { location: "b" } } });
const PADDED_W = bytesOf(Float32Array.of(0, ...onnx.DENSE.w));

inBrowser("loading", (t) => {
  it("tells which device it took, and why", async () => {
    const { device, warnings, named } = await t.page.evaluate(async () => {
      const warnings = [];
      const { device } = await Model.load(onnx.dense(), { onWarning: (w) => warnings.push(w) });
      const load = (device) => failure(Model.load(onnx.dense(1), { device }));
      return { device, warnings, named: await Promise.all(["webgpu", "webgl2", "cuda"].map(load)) };
    });
    equal(device.backend, t.backend);
    ok(device.name.length > 0);
    if (t.backend === "webgpu") {
      deepEqual([device.fallbackReason, warnings, named[0]], [undefined, [], "no failure"]);
    } else {
      match(device.fallbackReason, /^WebGPU is not available: ./);
      deepEqual(warnings, [`using WebGL2, as ${device.fallbackReason}`]);
      equal(named[0], `device: ${device.fallbackReason}`);
    }
    equal(named[1], "no failure");
    match(named[2], /^invalid-argument: there is no device 'cuda'/);
  });

  it("compiles ahead for ranges of sizes", async () => {
    const { last, later, refused } = await t.page.evaluate(async () => {
      const seen = [];
      const onProgress = (progress) => seen.push(progress);
      const model = await Model.load(onnx.dense(), { sizeRanges: { rows: [1, 40] }, onProgress });
      const last = seen.splice(0).findLast(({ stage }) => stage.includes("size ranges"));
      for (const rows of [1, 7, 16, 40]) {
        await model.run({ x: { data: new Float32Array(rows * 2), shape: [rows, 2] } });
      }
      const refused = await failure(Model.load(onnx.dense(), { sizeRanges: { rows: [1, 2.5] } }));
      return { last, later: seen, refused };
    });
    deepEqual([last.done, later], [last.total, []]);
    match(refused, /^invalid-argument: the range of 'rows'/);
  });

  it("takes a precision", async () => {
    const outcomes = await t.page.evaluate(() =>
      Promise.all(["f16", "f8"].map((p) => failure(Model.load(onnx.dense(1), { precision: p })))),
    );
    deepEqual(outcomes, ["no failure", 'invalid-argument: precision is "f32" or "f16", not "f8"']);
  });

  it("gives both reasons when there is no device at all", async () => {
    const error = await t.page.evaluate(() => {
      delete Navigator.prototype.gpu;
      OffscreenCanvas.prototype.getContext = HTMLCanvasElement.prototype.getContext = () => null;
      return failure(Model.load(onnx.dense()));
    });
    match(error, /^device: WebGPU is not available: .*navigator.gpu; WebGL2 is not available: ./);
  });

  it("does without OffscreenCanvas", async () => {
    const result = await t.page.evaluate(async () => {
      delete globalThis.OffscreenCanvas;
      return y(await Model.load(onnx.dense()), { x: floats(1, 2) });
    });
    deepEqual(result, [19, 0, 45]);
  });

  it("takes a URL, a buffer, a view or a file", async () => {
    t.server.routes.set("/dense.onnx", onnx.dense(1));
    const results = await t.page.evaluate(async () => {
      const bytes = onnx.dense(1);
      const view = Uint8Array.of(9, ...bytes, 9).subarray(1, -1);
      const url = new URL("dense.onnx", location);
      const results = [];
      for (const source of ["dense.onnx", url, bytes.buffer, view, new File([bytes], "a.onnx")]) {
        results.push(await y(await Model.load(source), { x: floats(1, 2) }));
      }
      return results;
    });
    deepEqual(results, Array(5).fill([19, 0, 45]));
  });

  it("reports each stage to its end", async () => {
    t.server.routes.set("/dense.onnx", onnx.dense(1));
    const last = await t.page.evaluate(async () => {
      const last = {};
      await Model.load("dense.onnx", { onProgress: (p) => Object.assign(last, { [p.stage]: p }) });
      return last;
    });
    for (const stage of ["downloading", "compiling shaders", "loading weights"]) {
      ok(last[stage].total > 0 && last[stage].done === last[stage].total, stage);
    }
  });

  it("fetches external data from beside the model, unless it is given", async () => {
    t.server.routes.set("/models/m.onnx", withExternal("data/w #1.bin"));
    t.server.routes.set("/models/data/w #1.bin", PADDED_W);
    t.server.routes.set("/models/b", bytesOf(onnx.DENSE.b));
    const [fetched, given, lacking] = await t.page.evaluate(async () => {
      const run = async (...how) => y(await Model.load(...how), { x: floats(1, 2) });
      return [
        await run("models/m.onnx?version=2"),
        await run("models/m.onnx", { externalData: { b: floats(1, 2, 4) } }),
        await failure(run(await (await fetch("models/m.onnx")).blob())),
      ];
    });
    deepEqual(fetched, [19, 0, 45]);
    deepEqual(given, [10, 14, 19]);
    match(lacking, /^invalid-file: model: its data is in '.*', which `externalData` must give/);
  });

  it("does without the core module, where a site serves only the whole one", async () => {
    t.server.routes.set("/dist/weft-core.wasm", (response) => response.writeHead(404).end());
    const result = await t.page
      .evaluate(async () => y(await Model.load(onnx.dense()), { x: floats(1, 2) }))
      .finally(() => t.server.routes.delete("/dist/weft-core.wasm"));
    deepEqual(result, [19, 0, 45]);
  });

  it("names what is wrong with a file", async () => {
    const types = { inputs: { x: ["float32", [1]] }, outputs: { y: ["float32", [1]] } };
    const cases = {
      "missing.onnx": [undefined, /^invalid-file: cannot read missing.onnx: .*404/],
      "page.onnx": [Buffer.from("<!doctype html>"), /^invalid-file: page.onnx: .*HTML page/],
      "empty.onnx": [new Uint8Array(), /^invalid-file: empty.onnx: .*empty/],
      "cut.onnx": [onnx.dense().subarray(0, 60), /^invalid-file: cut.onnx: /],
      "op.onnx": [
        onnx.model({ ...types, nodes: [['No"Op', ["x"], "y"]] }),
        /^unsupported: .*No"Op/,
      ],
      "up.onnx": [withExternal("../w"), /^invalid-file: .*not a path inside the model's folder/],
      "root.onnx": [withExternal("/b"), /^invalid-file: .*not a path inside the model's folder/],
      "back.onnx": [withExternal("..\\b"), /^invalid-file: .*not a path inside the model's/],
      "coded.onnx": [withExternal("%2e%2e/b"), /^invalid-file: cannot read .*%252e%252e\/b: .*404/],
      "lost.onnx": [withExternal("w"), /^invalid-file: cannot read .*\/w: .*404/],
      "short.onnx": [withExternal("b"), /^invalid-file: .*needs 24 bytes at offset 4 of 'b'/],
    };
    t.server.routes.set("/b", bytesOf(onnx.DENSE.b));
    for (const [name, [bytes, expected]] of Object.entries(cases)) {
      t.server.routes.set(`/${name}`, bytes);
      match(await t.page.evaluate((url) => failure(Model.load(url)), name), expected);
    }
    match(await t.page.evaluate(() => failure(Model.load(null))), /^invalid-argument: /);
  });

  it("loads the module from elsewhere, and tries again after a failure", async () => {
    const load = () => t.page.evaluate(() => failure(Model.load(onnx.dense(), { wasmUrl: "w" })));
    match(await load(), /^invalid-file: cannot load weft.wasm: .*404/);
    const module = await (await fetch(`${t.server.url}dist/weft.wasm`)).arrayBuffer();
    t.server.routes.set("/w", new Uint8Array(module)); // With no content type.
    equal(await load(), "no failure");
  });

  it("aborts before, during and after the download", async () => {
    const hungUp = new Promise((resolve) => {
      t.server.routes.set("/slow.onnx", (response) => response.on("close", resolve).write("x"));
    });
    const errors = await t.page.evaluate(async () => {
      const abortAt = (source, stage) => {
        const controller = new AbortController();
        const onProgress = (progress) => progress.stage === stage && controller.abort();
        return failure(Model.load(source, { signal: controller.signal, onProgress }));
      };
      return [
        await failure(Model.load(onnx.dense(1), { signal: AbortSignal.abort() })),
        await abortAt("slow.onnx", "downloading"),
        await abortAt(onnx.dense(1), "compiling shaders"),
      ];
    });
    for (const error of errors) match(error, /^AbortError: /);
    await hungUp;
  });

  it("can load and dispose more models than a page has contexts", async () => {
    const result = await t.page.evaluate(async () => {
      const first = await Model.load(onnx.dense(1));
      for (let i = 0; i < 20; ++i) (await Model.load(onnx.dense())).dispose();
      return y(first, { x: floats(1, 2) });
    });
    deepEqual(result, [19, 0, 45]);
  });
});
