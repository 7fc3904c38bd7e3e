import { deepEqual, equal, match } from "node:assert/strict";
import { it } from "node:test";
import { inBrowser } from "./harness/browser.js";

function tests(t) {
  it("takes the adapter's limits, or those of the caller's device", async () => {
    const [adapter, full, modest] = await t.page.evaluate(async () => [
      (await navigator.gpu.requestAdapter()).limits.maxStorageBufferBindingSize,
      (await Model.load(onnx.dense())).device,
      (await Model.load(onnx.dense(), { device: await defaultDevice() })).device,
    ]);
    equal(full.limits.maxStorageBufferBindingSize, adapter);
    equal(modest.limits.maxStorageBufferBindingSize, 128 << 20);
    deepEqual([full.hasTimestamps, modest.hasTimestamps], [true, false]);
  });

  it("passes GPUBuffers from one model to the next, and leaves them to the caller", async () => {
    const seen = await t.page.evaluate(async () => {
      const device = await defaultDevice();
      const dense = await Model.load(onnx.dense(1), { device });
      const twice = await Model.load(onnx.withItself("Add", "float32", ["n", 3]), { device });
      const start = (x) => dense.run({ x: toBuffer(device, x) }, { output: "gpu" });
      const [first, second] = await Promise.all([start(floats(1, 2)), start(floats(0, 5))]);
      dense.dispose();
      return [
        first.y.shape,
        await y(twice, { x: first.y }),
        await readFloats(device, second.y.data),
      ];
    });
    deepEqual(seen, [
      [1, 3],
      [38, 0, 90],
      [30, 5, 60],
    ]);
  });

  it("takes a GPUBuffer as it is at the call, while kernels still compile", async () => {
    const seen = await t.page.evaluate(async () => {
      const device = await defaultDevice();
      const model = await Model.load(onnx.withItself("Add", "float32", ["n"]), { device });
      const data = toBuffer(device, floats(0));
      const runs = [1, 2, 3].map((value) => {
        device.queue.writeBuffer(data, 0, floats(value));
        return y(model, { x: { data, shape: [1] } });
      });
      data.destroy();
      return Promise.all(runs);
    });
    deepEqual(seen, [[2], [4], [6]]);
  });

  it("fails a run whose activation overflows float16, wherever its outputs go", async () => {
    const [errors, result] = await t.page.evaluate(async () => {
      const type = ["float32", [16, 16]];
      const file = onnx.model({
        inputs: { x: type },
        outputs: { y: type },
        weights: { w: { shape: [16, 16], data: new Float32Array(256).fill(100) } },
        nodes: [
          ["MatMul", ["x", "w"], "hidden"],
          ["MatMul", ["hidden", "w"], "y"],
        ],
      });
      const model = await Model.load(file, { device: await defaultDevice(), precision: "f16" });
      const inputs = (value) => ({ x: new Float32Array(256).fill(value) });
      const errors = ["host", "gpu"].map((output) => failure(model.run(inputs(1000), { output })));
      return [await Promise.all(errors), await y(model, inputs(0.25))];
    });
    for (const error of errors) match(error, /^invalid-argument: .*MatMul_hidden.* overflows/);
    deepEqual(result, Array(256).fill(640000));
  });

  it("gives GPUBuffers from overlapping runs in stages", async () => {
    const seen = await t.page.evaluate(async () => {
      const device = await defaultDevice();
      const model = await Model.load(onnx.atNonZero(), { device });
      const start = async (x) => {
        const input = { data: toBuffer(device, x), shape: [3] };
        const { y } = await model.run({ x: input }, { output: "gpu" });
        return [y.shape, await readFloats(device, y.data)];
      };
      return Promise.all([start(floats(1, 0, 1)), start(floats(0, 1, 0))]);
    });
    deepEqual(seen, [
      [[2], [5, 11]],
      [[1], [7]],
    ]);
  });

  it("reads back a GPUBuffer whose values decide a shape", async () => {
    const seen = await t.page.evaluate(async () => {
      const device = await defaultDevice();
      const file = onnx.model({
        inputs: { limit: ["int32", []] },
        outputs: { y: ["int32", ["count"]] },
        weights: { one: { dtype: "int32", shape: [], data: Int32Array.of(1) } },
        nodes: [["Range", ["one", "limit", "one"], "y"]],
      });
      const model = await Model.load(file, { device });
      return y(model, { limit: toBuffer(device, Int32Array.of(4)) });
    });
    deepEqual(seen, [1, 2, 3]);
  });

  it("fails only the run that has a bad GPUBuffer or index", async () => {
    const [errors, result] = await t.page.evaluate(async () => {
      const device = await defaultDevice();
      const model = await Model.load(onnx.lookUp(), { device });
      const index = (value, on = device) => toBuffer(on, Int32Array.of(value));
      const destroyed = index(0);
      destroyed.destroy();
      const wrong = [
        device.createBuffer({ size: 4, usage: GPUBufferUsage.STORAGE }),
        device.createBuffer({ size: 0, usage: GPUBufferUsage.COPY_SRC }),
        destroyed,
        index(0, await defaultDevice()),
        index(3),
      ];
      const errors = wrong.map((i) => failure(model.run({ i }, { output: "gpu" })));
      return [await Promise.all(errors), await y(model, { i: index(1) })];
    });
    const causes = [/COPY_SRC/, /takes 4 bytes/, /'i'.*destroyed/, /'i'.*Device/, /out of range/];
    for (const [i, cause] of causes.entries()) {
      match(errors[i], /^invalid-argument: /);
      match(errors[i], cause);
    }
    deepEqual(result, [7]);
  });

  it("makes nothing in a warm run, and destroys all its buffers when disposed", async () => {
    const [made, left] = await t.page.evaluate(async () => {
      const alive = new Set();
      spy(GPUDevice, "createBuffer", (_device, _parameters, buffer) => alive.add(buffer));
      spy(GPUBuffer, "destroy", (buffer) => alive.delete(buffer));
      const model = await Model.load(onnx.dense(), { device: await defaultDevice() });
      const run = () => model.run({ x: floats(1, 2) });
      await run();
      await run();
      const made = [];
      for (const method of ["createBuffer", "createBindGroup", "createShaderModule"]) {
        spy(GPUDevice, method, () => made.push(method));
      }
      await run();
      const pending = failure(run());
      model.dispose();
      await pending;
      return [made, alive.size];
    });
    deepEqual([made, left], [[], 0]);
  });

  it("names the kernel that the browser cannot compile", async () => {
    const error = await t.page.evaluate(async () => {
      const device = await defaultDevice();
      const create = device.createShaderModule.bind(device);
      device.createShaderModule = ({ code }) => create({ code: `${code} nonsense` });
      return failure(Model.load(onnx.dense(1), { device }));
    });
    match(error, /^device: cannot compile kernel \w+: .*(nonsense|Parsing error)/);
  });

  it("reports a device that is out of memory", async () => {
    const error = await t.page.evaluate(async () => {
      const device = await defaultDevice();
      const [push, pop] = [device.pushErrorScope.bind(device), device.popErrorScope.bind(device)];
      const filters = [];
      device.pushErrorScope = (filter) => filters.push(filter) && push(filter);
      device.popErrorScope = () => {
        const isMemory = filters.pop() === "out-of-memory";
        return pop().then((found) => (isMemory ? new GPUOutOfMemoryError("full") : found));
      };
      return failure(Model.load(onnx.dense(), { device }));
    });
    match(error, /^out-of-memory: cannot allocate \d+ bytes on the device: full/);
  });
}

inBrowser("the WebGPU device", tests, { backends: ["webgpu"] });
