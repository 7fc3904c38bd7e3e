// Runs a case that tests/models/node_cases_for_web.py wrote, by the rules of `weft check`.
import { Model } from "/dist/weft.js";

const RELATIVE = 1e-3;
const ABSOLUTE = 1e-7;

// biome-ignore format: a plain table
const ARRAYS = {
  bool: Uint8Array, int8: Int8Array, uint8: Uint8Array, int16: Int16Array, uint16: Uint16Array,
  int32: Int32Array, uint32: Uint32Array, int64: BigInt64Array, uint64: BigUint64Array,
  float16: Uint16Array, bfloat16: Uint16Array, float32: Float32Array, float64: Float64Array,
};

function toTensor({ dtype, shape, bytes }) {
  return { dtype, shape, data: new ARRAYS[dtype](Uint8Array.fromBase64(bytes).buffer) };
}

function valuesOf({ dtype, data }) {
  if (dtype === "float16") return new Float16Array(data.buffer);
  if (dtype !== "bfloat16") return data;
  return new Float32Array(Uint32Array.from(data, (bits) => bits << 16).buffer);
}

function compare(actual, expected) {
  const [got, wanted] = [actual, expected].map(({ dtype, shape }) => `${dtype} [${shape}]`);
  if (got !== wanted) throw new Error(`an output is ${got}, not ${wanted}`);
  const isFloat = expected.dtype.includes("float");
  const isClose = (a, b) =>
    isFloat && Number.isFinite(b)
      ? Math.abs(a - b) <= ABSOLUTE + RELATIVE * Math.abs(b)
      : Object.is(a, b);
  const [a, b] = [actual, expected].map(valuesOf);
  const at = b.findIndex((value, i) => !isClose(a[i], value));
  if (at >= 0) throw new Error(`element ${at} is ${a[at]}, not ${b[at]}`);
}

/** Throws unless the case passes. */
export async function check(url, device) {
  const { model: file, dataSets } = await (await fetch(url)).json();
  const model = await Model.load(Uint8Array.fromBase64(file), { device, onWarning() {} });
  try {
    if (dataSets.length === 0) throw new Error("the case has no data");
    for (const { inputs, outputs } of dataSets) {
      const named = inputs.map((input, i) => [model.inputs[i].name, toTensor(input)]);
      const results = await model.run(Object.fromEntries(named));
      for (const [i, { name }] of model.outputs.entries()) {
        compare(results[name], toTensor(outputs[i]));
      }
    }
  } finally {
    model.dispose();
  }
}
