import { deepEqual, equal, match, notDeepEqual } from "node:assert/strict";
import { it } from "node:test";
import { inBrowser } from "./harness/browser.js";

inBrowser("a kept output", (t) => {
  it("feeds later runs, and stays as it is when they branch from it", async () => {
    const seen = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.decoder());
      const step = (i, past) => model.run({ i: Int32Array.of(i), past }, { keep: ["present"] });
      const { present: first } = await step(0, floats());
      const [left, right] = [await step(1, first), await step(2, first)];
      const read = async (kept) => [...(await kept.read()).data];
      const sums = [left.y.data[0], right.y.data[0]];
      return [
        first.shape,
        sums,
        ...(await Promise.all([first, left.present, right.present].map(read))),
      ];
    });
    deepEqual(seen, [[1], [12, 16], [5], [5, 7], [5, 11]]);
  });

  it("grows through many runs, and frees its memory when it is disposed", async () => {
    const { sum, before, after } = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.decoder());
      const generate = async () => {
        let outputs = {};
        for (let i = 0; i < 90; ++i) {
          const past = outputs.present ?? floats();
          outputs = await model.run({ i: Int32Array.of(i % 3), past }, { keep: ["present"] });
          past.dispose?.();
        }
        outputs.present.dispose();
        return outputs.y.data[0];
      };
      await generate();
      const before = model.memory().currentBytes;
      return { sum: await generate(), before, after: model.memory().currentBytes };
    });
    equal(sum, 30 * (5 + 7 + 11));
    equal(typeof before, "number");
    equal(after, before);
  });

  it("is refused once disposed, and by another model", async () => {
    const [foreign, disposed, unknown] = await t.page.evaluate(async () => {
      const load = () => Model.load(onnx.withItself("Add", "float32", [1]));
      const [model, other] = [await load(), await load()];
      const { y: x } = await model.run({ x: floats(1) }, { keep: ["y"] });
      const foreign = await failure(other.run({ x }));
      x.dispose();
      const unknown = await failure(model.run({ x: floats(1) }, { keep: ["z"] }));
      return [foreign, await failure(model.run({ x })), unknown];
    });
    match(foreign, /^invalid-argument: .*kept by another model/);
    match(disposed, /^disposed: .*the tensor was disposed/);
    match(unknown, /^invalid-argument: the model has no output 'z'/);
  });
});

function growthTests(t) {
  it("grows in place, by the kernels that a stream uses", async () => {
    const [kept, streamed, copied] = await t.page.evaluate(async () => {
      const model = await Model.load(onnx.decoder());
      const kernelsOf = async (step) => {
        for (let i = 0; i < 20; ++i) await step();
        model.startProfiling();
        await step();
        return (await model.stopProfiling()).history.map(({ name }) => name);
      };
      const i = Int32Array.of(1);
      const feedingBack =
        (keep, past = floats()) =>
        async () => {
          const { present } = await model.run({ i, past }, { keep });
          past.dispose?.();
          past = present;
        };
      const stream = model.stream();
      const steps = [feedingBack(["present"]), () => stream.run({ i }), feedingBack([])];
      return [await kernelsOf(steps[0]), await kernelsOf(steps[1]), await kernelsOf(steps[2])];
    });
    deepEqual(kept, streamed);
    notDeepEqual(kept, copied);
  });
}

inBrowser("a kept cache", growthTests, { backends: ["webgpu"] });
