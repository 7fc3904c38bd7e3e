import { deepEqual, equal, match, ok } from "node:assert/strict";
import { it } from "node:test";
import { inBrowser } from "./harness/browser.js";

inBrowser("running", (t) => {
  it("runs a model, and describes it", async () => {
    const seen = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.dense());
      const { y } = await model.run({ x: { data: floats(1, 2, 0, 5), shape: [2, 2] } });
      return { inputs: model.inputs, outputs: model.outputs, y: { ...y, data: [...y.data] } };
    });
    deepEqual(seen, {
      inputs: [{ name: "x", dtype: "float32", shape: ["rows", 2] }],
      outputs: [{ name: "y", dtype: "float32", shape: ["rows", 3] }],
      y: { dtype: "float32", shape: [2, 3], data: [19, 0, 45, 30, 5, 60] },
    });
  });

  it("runs in a worker", async () => {
    const seen = await t.page.evaluate(() => {
      const worker = new Worker("worker.js", { type: "module" });
      return new Promise((resolve) => {
        worker.onmessage = (event) => resolve(event.data);
        worker.onerror = (event) => resolve(event.message);
      });
    });
    deepEqual(seen, [t.backend, [19, 0, 45]]);
  });

  it("keeps overlapping runs apart, and finishes them in order", async () => {
    const lengths = [1, 7, 7, 300, 2, 0, 7, 64, 1, 7, 7, 7, 7, 7, 7, 7, 7, 7, 7, 5];
    const seen = await t.page.evaluate(async (lengths) => {
      const model = await Model.load(onnx.withItself("Add", "float32", ["n"]));
      const shared = new Float32Array(400);
      const results = [];
      const start = (length, i) => y(model, { x: shared.fill(i).subarray(1, 1 + length) });
      await Promise.all(lengths.map((n, i) => start(n, i).then((data) => results.push(data))));
      return results;
    }, lengths);
    const doubled = lengths.map((length, i) => Array(length).fill(2 * i));
    deepEqual(seen, doubled);
  });

  it("runs a model in stages, with overlapping runs of which one fails", async () => {
    const seen = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.atNonZero());
      const inputs = [floats(1, 0, 2), floats(0, 0, 0), floats(1, 0, 0, 1), floats(0, 3)];
      return Promise.all(inputs.map((x) => y(model, { x }).catch((error) => error.message)));
    });
    match(seen.splice(2, 1)[0], /Gather_values/);
    deepEqual(seen, [[5, 11], [], [7]]);
  });

  it("runs two models at once, and one outlives the other", async () => {
    const seen = await t.page.evaluate(async () => {
      const [a, b] = await Promise.all([Model.load(onnx.dense()), Model.load(onnx.lookUp())]);
      const both = await Promise.all([y(a, { x: floats(1, 2) }), y(b, { i: Int32Array.of(2) })]);
      const pending = y(a, { x: floats(0, 5) });
      b.dispose();
      return [...both, await pending];
    });
    deepEqual(seen, [[19, 0, 45], [11], [30, 5, 60]]);
  });

  for (const [dtype, op, type, input, expected, outputType = type] of [
    ["int8", "Add", "Int8Array", [-3, 100, 1], [-6, -56, 2]],
    ["uint8", "Add", "Uint8ClampedArray", [3, 200, 1], [6, 144, 2], "Uint8Array"],
    ["int16", "Add", "Int16Array", [-300, 2, 1], [-600, 4, 2]],
    ["uint16", "Add", "Uint16Array", [30000, 2, 1], [60000, 4, 2]],
    ["int32", "Add", "Int32Array", [-(2 ** 29) - 1, 2, 1], [-(2 ** 30) - 2, 4, 2]],
    ["uint32", "Add", "Uint32Array", [2 ** 30 + 1, 2, 1], [2 ** 31 + 2, 4, 2]],
    ["int64", "Add", "BigInt64Array", [2n ** 60n + 1n, -2n, 1n], [2n ** 61n + 2n, -4n, 2n]],
    ["uint64", "Add", "BigUint64Array", [2n ** 62n + 1n, 2n, 1n], [2n ** 63n + 2n, 4n, 2n]],
    ["bool", "And", "Uint8Array", [1, 0, 2], [1, 0, 1]],
    ["float16", "Add", "Uint16Array", [0x3c00, 0xc000, 0], [0x4000, 0xc400, 0]],
    ["float16", "Add", "Float16Array", [1, -2, 0], [0x4000, 0xc400, 0], "Uint16Array"],
    ["bfloat16", "Add", "Uint16Array", [0x3f80, 0xc000, 0], [0x4000, 0xc080, 0]],
    ["float64", "Add", "Float64Array", [0.1, 1.7e9 + 30, 1e300], [0.2, 3.4e9 + 60, 2e300]],
  ]) {
    it(`takes ${dtype} as ${type}`, async () => {
      const seen = await t.page.evaluate(
        async ([dtype, op, type, input]) => {
          const model = await Model.load(onnx.withItself(op, dtype, [3]));
          const { y } = await model.run({ x: globalThis[type].from(input) });
          return [y.dtype, y.data.constructor.name, [...y.data]];
        },
        [dtype, op, type, input],
      );
      deepEqual(seen, [dtype, outputType, expected]);
    });
  }

  it("spells a kernel's constants exactly", async () => {
    const constants = [0.1, -1 / 3, 1e-5, 1.5e-30, 16777216, 1e15, 1e16, -2.5e38];
    const seen = await t.page.evaluate(async (constants) => {
      const each = (make) => Object.fromEntries(constants.map(make));
      const file = onnx.model({
        inputs: { x: ["float32", [1]] },
        outputs: each((_, i) => [`y${i}`, ["float32", [1]]]),
        weights: each((value, i) => [`c${i}`, { shape: [], data: floats(value) }]),
        nodes: constants.map((_, i) => ["Mul", ["x", `c${i}`], `y${i}`]),
      });
      const outputs = await (await Model.load(file)).run({ x: floats(1) });
      return Object.values(outputs).map(({ data }) => data[0]);
    }, constants);
    deepEqual(seen, constants.map(Math.fround));
  });

  it("converts an array of another type, with a warning", async () => {
    const [warnings, result] = await t.page.evaluate(async () => {
      const warnings = [];
      const model = await Model.load(onnx.dense(), { onWarning: (text) => warnings.push(text) });
      return [warnings, await y(model, { x: Float64Array.of(1, 2) })];
    });
    deepEqual(result, [19, 0, 45]);
    deepEqual(
      warnings.filter((text) => text.includes("float64")),
      ["converted from float64 to float32 for input 'x'"],
    );
  });

  it("names what is wrong with an input, and goes on working", async () => {
    const [errors, result] = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.dense());
      const data = floats(1, 2);
      const wrong = [
        {},
        { z: data },
        data,
        { x: [1, 2] },
        { x: Int32Array.of(1, 2 ** 24 + 1) },
        { x: floats(1, 2, 3) },
        { x: { data, shape: [2, 1] } },
        { x: { data, shape: [2, 2] } },
        { x: { data, shape: [-1, 2] } },
        { x: { data, dtype: "int32" } },
      ];
      const errors = await Promise.all(wrong.map((inputs) => failure(model.run(inputs))));
      errors.push(await failure(model.run({ x: data }, { output: "gpu" })));
      return [errors, await y(model, { x: data })];
    });
    const causes = [
      "input 'x', float32[rows, 2], is missing",
      "the model has no input 'z'; it takes 'x'",
      "inputs are given by name, as { name: tensor }",
      "input 'x': it must be a typed array, { data, shape } or a picture, not Array",
      "input 'x' takes float32, which cannot hold the int32 value 16777217 at [0, 1]; " +
        "convert the array first",
      "input 'x': 3 elements cannot fill [rows,2]",
      "input 'x' must be float32[rows, 2], but is float32[2, 1]",
      "input 'x': shape [2, 2] takes 4 elements, not 2",
      "input 'x': [-1,2] is not a valid shape",
      "input 'x': a Float32Array cannot hold int32",
      "GPUBuffers need a model loaded on your own GPUDevice",
    ];
    deepEqual(
      errors,
      causes.map((cause) => `invalid-argument: ${cause}`),
    );
    deepEqual(result, [19, 0, 45]);
  });

  it("fails only the run whose index is out of range", async () => {
    const [before, error, after] = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.lookUp());
      const at = (index) => y(model, { i: Int32Array.of(index) });
      return Promise.all([at(0), failure(at(3)), at(1)]);
    });
    match(error, /^invalid-argument: .*out of range/);
    deepEqual([before, after], [[5], [7]]);
  });

  it("follows an input whose values decide a shape", async () => {
    const shapes = await t.page.evaluate(async () => {
      const inputs = { x: ["float32", [6]], shape: ["int64", [2]] };
      const nodes = [["Reshape", ["x", "shape"], "y"]];
      const model = await Model.load(onnx.model({ inputs, outputs: { y: ["float32"] }, nodes }));
      const to = (...shape) =>
        model.run({ x: new Float32Array(6), shape: BigInt64Array.from(shape) });
      return [(await to(2n, 3n)).y.shape, (await to(-1n, 1n)).y.shape];
    });
    deepEqual(shapes, [
      [2, 3],
      [6, 1],
    ]);
  });

  it("reports its memory, which warm runs do not grow", async () => {
    const [warm, later] = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.dense(1));
      const after = async (runs) => {
        for (let i = 0; i < runs; ++i) await model.run({ x: floats(1, 2) });
        return model.memory();
      };
      return [await after(3), await after(20)];
    });
    ok(warm.usage.find((row) => row.label === "weights").currentBytes >= 36);
    ok(warm.peakBytes >= warm.currentBytes);
    equal(later.currentBytes, warm.currentBytes);
  });

  it("times the kernels between start and stop, or says that it cannot", async () => {
    const seen = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.dense(1));
      if (!model.device.hasTimestamps) return failure(() => model.startProfiling());
      const run = () => y(model, { x: floats(1, 2) });
      await run();
      model.startProfiling();
      const results = [run(), run()];
      return { ...(await model.stopProfiling()), results: await Promise.all(results) };
    });
    if (t.backend === "webgl2" && typeof seen === "string") return match(seen, /^unsupported: /);
    deepEqual(seen.results[1], [19, 0, 45]);
    ok(seen.kernels.length > 0 && seen.kernels.every((kernel) => kernel.count === 2));
    ok(seen.history.some((run) => run.sources.includes("MatMul_product") && run.durationMs >= 0));
  });

  it("rejects pending runs, and all later use, once disposed", async () => {
    const errors = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.dense());
      const run = () => model.run({ x: floats(1, 2) });
      const pending = failure(run());
      model.dispose();
      model.dispose();
      return Promise.all([pending, failure(run), failure(() => model.memory())]);
    });
    deepEqual(errors, Array(3).fill("disposed: the model was disposed"));
  });

  it("rejects pending runs when the device is lost, and loads again", async () => {
    const [pending, later, again] = await t.page.evaluate(async () => {
      const lose = watchDevices();
      const model = await Model.load(onnx.dense(1));
      const run = () => model.run({ x: floats(1, 2) });
      const pending = failure(run());
      lose();
      const errors = [await pending, await failure(run)];
      return [...errors, await y(await Model.load(onnx.dense(1)), { x: floats(1, 2) })];
    });
    match(pending, /^device-lost: /);
    match(later, /^device-lost: /);
    deepEqual(again, [19, 0, 45]);
  });
});
