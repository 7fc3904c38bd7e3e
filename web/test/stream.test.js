import { deepEqual, equal, match, ok } from "node:assert/strict";
import { it } from "node:test";
import { inBrowser } from "./harness/browser.js";

inBrowser("a stream", (t) => {
  it("grows a cache, in memory that is flat between doublings", async () => {
    const { names, sums, memory, disposed } = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.decoder());
      const stream = model.stream();
      const names = Object.keys(await stream.run({ i: new Int32Array(240) }));
      const sums = [];
      const memory = [];
      for (let length = 241; length <= 320; ++length) {
        sums.push(...(await y(stream, { i: Int32Array.of(1) })));
        memory[length] = model.memory().currentBytes;
      }
      stream.dispose();
      return { names, sums, memory, disposed: await failure(stream.run({})) };
    });
    deepEqual(names, ["y"]);
    const expected = Array.from({ length: 80 }, (_, i) => 240 * 5 + (i + 1) * 7);
    deepEqual(sums, expected);
    ok(memory[270] > 0);
    equal(memory[320], memory[270]);
    equal(disposed, "disposed: the stream was disposed");
  });

  it("keeps the order of runs and resets, and does not count a run that fails", async () => {
    const seen = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.decoder());
      const stream = model.stream({ initial: { past: floats(100, 200) } });
      const other = model.stream({ carried: { present: "past" } });
      const i = new Int32Array(1);
      const step = (on, index) => y(on, { i: i.fill(index) }).catch((error) => error.message);
      const runs = [step(stream, 0), step(stream, 9), step(other, 1), step(stream, 2)];
      stream.reset();
      return Promise.all([...runs, step(stream, 1), step(other, 1)]);
    });
    match(seen.splice(1, 1)[0], /Gather_entry/);
    deepEqual(seen, [[305], [7], [316], [307], [14]]);
  });

  it("takes a shape as it is when the run is called", async () => {
    const sums = await t.page.evaluate(async () => {
      const stream = (await Model.load(onnx.decoder())).stream();
      const shape = [0];
      const step = (length) =>
        y(stream, { i: { data: new Int32Array(length), shape: shape.fill(length) } });
      return Promise.all([step(2), step(1)]);
    });
    deepEqual(sums, [[10], [15]]);
  });

  it("reads back a carried value that decides a shape", async () => {
    const seen = await t.page.evaluate(async () => {
      const size = ["int64", [1]];
      const file = onnx.model({
        inputs: { x: ["float32", [1]], size },
        outputs: { next: size, y: ["float32", ["n"]] },
        nodes: [
          ["Expand", ["x", "size"], "y"],
          ["Add", ["size", "size"], "next"],
        ],
      });
      const options = { carried: { next: "size" }, initial: { size: BigInt64Array.of(1n) } };
      const stream = (await Model.load(file)).stream(options);
      return Promise.all([1, 2, 3].map((x) => y(stream, { x: floats(x) })));
    });
    deepEqual(seen, [[1], [2, 2], [3, 3, 3, 3]]);
  });

  it("refuses what it cannot carry, and ends with its model", async () => {
    const seen = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.decoder());
      const stream = model.stream();
      const i = Int32Array.of(0);
      const failures = [
        await failure(() => model.stream({ carried: { future: "past" } })),
        await failure(() => model.stream({ carried: ["present"] })),
        await failure(stream.run({ i, past: floats(1) })),
      ];
      const pending = failure(stream.run({ i }));
      model.dispose();
      stream.dispose();
      return [...failures, await pending, await failure(() => model.stream())];
    });
    deepEqual(seen, [
      "invalid-argument: the model has no output 'future' to carry",
      'invalid-argument: `carried` is given by names, as { output: "input" }',
      "invalid-argument: the stream holds input 'past' itself",
      "disposed: the stream was disposed",
      "disposed: the model was disposed",
    ]);
  });
});
