import { deepEqual, equal, match, ok } from "node:assert/strict";
import { it } from "node:test";
import { inBrowser } from "./harness/browser.js";
import * as onnx from "./pages/onnx.js";

const WIDTH = 1024;

/** y is the first column of the rows i of a table. */
const firstColumn = (rows, stored) =>
  onnx.model({
    inputs: { i: ["int32", [2]] },
    outputs: { y: ["float32", [2]] },
    weights: {
      table: { shape: [rows, WIDTH], ...stored },
      zero: { dtype: "int32", shape: [], data: Int32Array.of(0) },
    },
    nodes: [
      ["Gather", ["table", "i"], "rows"],
      ["Gather", ["rows", "zero"], "y", { axis: 1 }],
    ],
  });

/** Each row starts with its own number, plus `first`. */
function table(rows, first = 0) {
  const data = new Float32Array(rows * WIDTH);
  for (let row = 0; row < rows; ++row) data[row * WIDTH] = first + row;
  return data;
}

/** A route that answers range requests, and whose `version` can change. */
function ranged(file) {
  return (response) => {
    const headers = { "Accept-Ranges": "bytes", ETag: `"${file.version}"` };
    const range = /(\d+)-(\d+)/.exec(response.req.headers.range ?? "");
    const bytes = Buffer.from(file.data.buffer ?? file.data);
    const part = range ? bytes.subarray(Number(range[1]), Number(range[2]) + 1) : bytes;
    file.requests.push(range ? "range" : response.req.method);
    response.writeHead(range ? 206 : 200, { ...headers, "Content-Length": part.length }).end(part);
  };
}

const lookUp = (t, rows, options) =>
  t.page.evaluate(
    async ([rows, options]) => y(await Model.load("m.onnx", options), { i: Int32Array.from(rows) }),
    [rows, options],
  );

inBrowser("weights", (t) => {
  it("are read from within the model's own file", async () => {
    t.server.routes.set("/m.onnx", firstColumn(20, { data: table(20) }));
    deepEqual(await lookUp(t, [19, 3]), [19, 3]);
  });

  it("are kept for the next visit, until the server has others", async () => {
    const file = { data: table(20), version: 1, requests: [] };
    t.server.routes.set("/m.onnx", firstColumn(20, { external: { location: "w" } }));
    t.server.routes.set("/w", ranged(file));
    const visit = async () => {
      await t.page.reload();
      return [await lookUp(t, [1, 2], { cache: true }), file.requests.splice(0)];
    };
    deepEqual(await visit(), [[1, 2], ["GET"]]);
    deepEqual(await visit(), [[1, 2], ["HEAD"]]);
    Object.assign(file, { data: table(20, 100), version: 2 });
    deepEqual(await visit(), [
      [101, 102],
      ["HEAD", "GET"],
    ]);
  });
});

function largeTests(t) {
  // Beyond both the largest buffer at default limits and the largest download.
  const ROWS = 70_000;
  const serve = () => {
    const file = { data: table(ROWS), version: 1, requests: [] };
    t.server.routes.set("/m.onnx", firstColumn(ROWS, { external: { location: "w" } }));
    t.server.routes.set("/w", ranged(file));
    return file;
  };

  it("stream past the module's memory, into several buffers", async () => {
    const file = serve();
    const { rows, moduleBytes } = await t.page.evaluate(async (last) => {
      let instance;
      const { instantiate } = WebAssembly;
      WebAssembly.instantiate = async (...parameters) => {
        instance = await instantiate(...parameters);
        return instance;
      };
      const model = await Model.load("m.onnx", { device: await defaultDevice() });
      const rows = await y(model, { i: Int32Array.of(last, 40_000) });
      const memory = Object.values(instance.exports).find((x) => x instanceof WebAssembly.Memory);
      return { rows, moduleBytes: memory.buffer.byteLength };
    }, ROWS - 1);
    deepEqual(rows, [ROWS - 1, 40_000]);
    ok(moduleBytes < file.data.byteLength / 4, `the module holds ${moduleBytes} bytes`);
    ok(file.requests.includes("range"));
  });

  it("are refused if they change on the server meanwhile", async () => {
    const file = serve();
    Object.defineProperty(file, "version", { get: () => Number(file.requests.length > 4) });
    const error = await t.page.evaluate(() => failure(Model.load("m.onnx")));
    match(error, /^invalid-file: cannot read .*\/w: it has changed on the server/);
  });
}

inBrowser("large weights", largeTests, { backends: ["webgpu"] });

function sharingTests(t) {
  it("share one device, and fetch the whole module only for a rare op", async () => {
    const modules = [];
    t.page.on("request", (request) => modules.push(...(/[\w-]+\.wasm/.exec(request.url()) ?? [])));
    await t.page.evaluate(async () => {
      globalThis.devices = 0;
      spy(GPUAdapter, "requestDevice", () => ++devices);
      const [first, second] = await Promise.all([1, 2].map((n) => Model.load(onnx.dense(n))));
      second.dispose();
      await y(first, { x: floats(1, 2) });
    });
    deepEqual(modules, ["weft-core.wasm"]);
    const values = await t.page.evaluate(async () =>
      y(await Model.load(onnx.atNonZero()), { x: floats(1, 0, 1) }),
    );
    deepEqual(values, [5, 11]);
    deepEqual(modules, ["weft-core.wasm", "weft.wasm"]);
    equal(await t.page.evaluate(() => devices), 1);
  });
}

inBrowser("models", sharingTests, { backends: ["webgpu"] });
