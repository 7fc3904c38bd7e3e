import { deepEqual, ok } from "node:assert/strict";
import { it } from "node:test";
import { setTimeout } from "node:timers/promises";
import { IS_FIREFOX, inBrowser, PACKAGE } from "./harness/browser.js";

// Of tests/models/zoo.py: one sentence of 7 tokens, and three of up to 33, padded.
const DATA_SETS = [2, 4];

function tests(t) {
  it("gives ONNX Runtime's CPU results", async () => {
    const results = await t.page.evaluate(async (dataSets) => {
      const model = await Model.load("minilm/model.onnx");
      const compare = async (set) => {
        const read = async (file) => {
          const response = await fetch(`minilm/test_data_set_${set}/${file}.pb`);
          return onnx.readTensor(new Uint8Array(await response.arrayBuffer()));
        };
        const inputs = await Promise.all(model.inputs.map((_, i) => read(`input_${i}`)));
        const outputs = await model.run(Object.fromEntries(inputs.map((x) => [x.name, x])));
        const expected = await read("output_0");
        const { shape, data } = outputs[expected.name];
        const norm = (values) => Math.sqrt(values.reduce((sum, x) => sum + x * x, 0));
        const error = norm(data.map((x, i) => x - expected.data[i])) / norm(expected.data);
        return { shapes: [shape, expected.shape], error };
      };
      return Promise.all(dataSets.map(compare));
    }, DATA_SETS);
    for (const { shapes, error } of results) {
      deepEqual(...shapes);
      ok(error < 1e-4, `the relative error is ${error}`);
    }
  });

  const settings = { timeout: 120_000, skip: IS_FIREFOX && "only Chromium collects on request" };
  it("loads while the page collects garbage", settings, async () => {
    let isLoading = true;
    const loading = t.page
      .evaluate(async () => {
        const outputs = [];
        for (const cache of [false, true]) {
          const model = await Model.load("minilm/model.onnx", { cache });
          outputs.push(model.outputs[0].name);
          model.dispose();
        }
        return outputs;
      })
      .finally(() => {
        isLoading = false;
      });
    while (isLoading) {
      await t.page.requestGC();
      await setTimeout(50);
    }
    deepEqual(await loading, ["last_hidden_state", "last_hidden_state"]);
  });
}

inBrowser("MiniLM", tests, { folders: { "/minilm/": `${PACKAGE}build/models/minilm` } });
