import { deepEqual, equal, ok } from "node:assert/strict";
import { it } from "node:test";
import { IS_FIREFOX, inBrowser } from "./harness/browser.js";
import { chosenCount } from "./harness/selection.js";

/** How many models come and go. */
const CYCLES = chosenCount("WEFT_CYCLES", process.env.WEFT_CYCLES ?? "20");

inBrowser("an abort", (t) => {
  it("ends a long loop, and leaves the others and the model working", async () => {
    const seen = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.doubling());
      const inputs = (trips) => ({ x: floats(1), trips: BigInt64Array.of(trips) });
      const controller = new AbortController();
      const { signal } = controller;
      const endless = failure(model.run(inputs(100_000n), { signal }));
      const behind = y(model, inputs(3n));
      setTimeout(() => controller.abort(new RangeError("enough")), 100);
      const results = [await endless, await behind, await y(model, inputs(4n))];
      return [...results, await failure(model.run(inputs(1n), { signal }))];
    });
    deepEqual(seen, ["RangeError: enough", [8], [16], "RangeError: enough"]);
  });

  it("keeps a stream's run from counting, whether it has started or not", async () => {
    const seen = await t.page.evaluate(async () => {
      const stream = (await Model.load(onnx.decoder())).stream();
      const step = (i, signal) => stream.run({ i: Int32Array.of(i) }, { signal });
      await step(0, new AbortController().signal);
      const controller = new AbortController();
      const aborted = [1, 1].map((i) => failure(step(i, controller.signal)));
      const last = step(2);
      for (let i = 0; i < 10; ++i) await null; // The first starts, but no result can arrive.
      controller.abort(new RangeError("enough"));
      return [...(await Promise.all(aborted)), ...(await last).y.data];
    });
    deepEqual(seen, ["RangeError: enough", "RangeError: enough", 5 + 11]);
  });
});

inBrowser("memory", (t) => {
  it("is given back by every model that is disposed", async () => {
    const buffers = await t.page.evaluate(
      async ([cycles, backend]) => {
        globalThis.memories = [];
        const instantiate = WebAssembly.instantiate;
        WebAssembly.instantiate = async (...parameters) => {
          const instance = await instantiate(...parameters);
          const memory = Object.values(instance.exports).find((x) => x.buffer);
          memories.push(new WeakRef(memory));
          return instance;
        };
        // What is the caller's own outlives the models, and so could pile things up.
        globalThis.device = backend === "webgpu" ? await defaultDevice() : backend;
        globalThis.signal = new AbortController().signal;
        const live = new Set();
        spy(globalThis.GPUDevice, "createBuffer", (_, __, buffer) => live.add(buffer));
        spy(globalThis.GPUBuffer, "destroy", (buffer) => live.delete(buffer));
        spy(WebGL2RenderingContext, "createTexture", (gl) => live.add(gl));
        for (let i = 0; i < cycles; ++i) {
          const model = await Model.load(onnx.dense(), { device, signal });
          await model.run({ x: new Float32Array(2 + 2 * i) }, { signal });
          model.dispose();
        }
        return [...live].filter((object) => !object.isContextLost?.()).length;
      },
      [CYCLES, t.backend],
    );
    equal(buffers, 0);
    if (IS_FIREFOX) return; // It cannot be made to collect garbage.
    await t.page.requestGC();
    const [made, alive] = await t.page.evaluate(() => [
      memories.length,
      memories.filter((memory) => memory.deref()).length,
    ]);
    equal(made, CYCLES);
    ok(alive <= 1, `${alive} memories are alive`);
  });

  it("stays flat over runs of ever new sizes, and aborted ones", async () => {
    const [early, late] = await t.page.evaluate(async () => {
      let memory;
      const instantiate = WebAssembly.instantiate;
      WebAssembly.instantiate = async (...parameters) => {
        const instance = await instantiate(...parameters);
        memory = Object.values(instance.exports).find((x) => x.buffer);
        return instance;
      };
      const model = await Model.load(onnx.identity("float32", ["n"]));
      const sizes = [];
      for (let i = 0; i < 100; ++i) {
        const x = new Float32Array((1 << 17) - 4 * i);
        const controller = new AbortController();
        const aborted = failure(model.run({ x }, { signal: controller.signal }));
        controller.abort();
        await Promise.all([aborted, model.run({ x })]);
        sizes.push([memory.buffer.byteLength, model.memory().currentBytes]);
      }
      return [sizes[10], sizes.at(-1)];
    });
    deepEqual(late, early);
  });
});
