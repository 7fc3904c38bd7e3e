// Who is timed. `network(job)` and `decoder(job)` fetch a runtime and the model. The first gives a
// function from host inputs to the host output, and the second one from new tokens, and the number
// before them, to the logits.

const MODEL = "/workload/static/model.onnx";

const mapValues = (object, change) =>
  Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));

function textInputs(tokens, past) {
  const total = past + tokens.length;
  return {
    input_ids: { dtype: "int64", shape: [1, tokens.length], data: tokens },
    attention_mask: { dtype: "int64", shape: [1, total], data: new BigInt64Array(total).fill(1n) },
  };
}

function weft(options) {
  const load = async () => (await import("/dist/weft.js")).Model.load(MODEL, options);
  return {
    async network() {
      const model = await load();
      return async (inputs) => (await model.run(inputs)).output.data;
    },
    async decoder() {
      const stream = (await load()).stream();
      return async (tokens, past) => {
        if (past === 0) stream.reset();
        return (await stream.run(textInputs(tokens, past))).logits.data;
      };
    },
  };
}

const toTensors = (ort, inputs) =>
  mapValues(inputs, ({ dtype, data, shape }) => new ort.Tensor(dtype, data, shape));

/** A captured graph takes only tensors that stay in the same buffers. */
async function runCaptured(ort, session, job) {
  const device = await ort.env.webgpu.device;
  const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const bytesOf = ({ dtype, shape }) => shape.reduce((a, b) => a * b, dtype === "int64" ? 8 : 4);
  const tensor = (type) => {
    const size = Math.ceil(bytesOf(type) / 16) * 16;
    const buffer = device.createBuffer({ size, usage: STORAGE | COPY_SRC | COPY_DST });
    return ort.Tensor.fromGpuBuffer(buffer, { dataType: type.dtype, dims: type.shape });
  };
  const outputType = { dtype: "float32", shape: job.outputShape };
  const [feeds, output] = [mapValues(job.inputs, tensor), tensor(outputType)];
  const staging = device.createBuffer({ size: bytesOf(outputType), usage: MAP_READ | COPY_DST });
  return async (inputs) => {
    for (const name in inputs)
      device.queue.writeBuffer(feeds[name].gpuBuffer, 0, inputs[name].data);
    await session.run(feeds, { output });
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(output.gpuBuffer, 0, staging, 0, staging.size);
    device.queue.submit([encoder.finish()]);
    await staging.mapAsync(GPUMapMode.READ);
    const result = new Float32Array(staging.getMappedRange().slice());
    staging.unmap();
    return result;
  };
}

/** The cache stays on the device, as transformers.js keeps it. */
function decodeWith(ort, session) {
  const pasts = session.inputMetadata.filter(({ name }) => name.startsWith("past_key_values"));
  const cache = {};
  const replace = (name, tensor) => {
    cache[name]?.dispose();
    cache[name] = tensor;
  };
  return async (tokens, past) => {
    for (const { name, type, shape } of past === 0 ? pasts : []) {
      replace(name, new ort.Tensor(type, [], [1, shape[1], 0, shape[3]]));
    }
    const outputs = await session.run({ ...toTensors(ort, textInputs(tokens, past)), ...cache });
    for (const { name } of pasts)
      replace(name, outputs[name.replace("past_key_values", "present")]);
    return outputs.logits.getData(true);
  };
}

function peer(script, { capture = false, preferredLayout = "NHWC" } = {}) {
  async function load({ dataFiles, isDecoder }) {
    const ort = await import(`/ort/${script}`);
    const session = await ort.InferenceSession.create(MODEL, {
      executionProviders: [{ name: "webgpu", preferredLayout, validationMode: "disabled" }],
      externalData: dataFiles.map((path) => ({ path, data: `/workload/static/${path}` })),
      enableGraphCapture: capture,
      preferredOutputLocation: capture || isDecoder ? "gpu-buffer" : "cpu",
    });
    return [ort, session];
  }
  return {
    async network(job) {
      const [ort, session] = await load(job);
      if (capture) return runCaptured(ort, session, job);
      return async (inputs) => (await session.run(toTensors(ort, inputs))).output.data;
    },
    decoder: async (job) => decodeWith(...(await load(job))),
  };
}

/** onnxruntime-web has two WebGPU providers: one in C++, and in its default script an older one. */
export const CONTESTANTS = {
  weft: weft({ device: "webgpu" }),
  "weft-f16": weft({ device: "webgpu", precision: "f16" }),
  "weft-webgl2": weft({ device: "webgl2" }),
  ort: peer("ort.webgpu.min.mjs"),
  "ort-capture": peer("ort.webgpu.min.mjs", { capture: true }),
  "ort-nchw": peer("ort.webgpu.min.mjs", { preferredLayout: "NCHW" }),
  "ort-jspi": peer("ort.jspi.min.mjs"),
  "ort-jspi-capture": peer("ort.jspi.min.mjs", { capture: true }),
  "ort-jsep-capture": peer("ort.min.mjs", { capture: true }),
};
