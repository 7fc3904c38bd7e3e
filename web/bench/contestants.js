// Who is timed. Each `load(url)` fetches its runtime and the model, and gives a function from
// the input's elements, on the host, to the output's.

const INPUT_SHAPE = [1, 3, 224, 224];
const CLASSES = 1000;

async function loadWeft(url, device) {
  const { Model } = await import("/dist/weft.js");
  const model = await Model.load(url, { device });
  return async (x) => (await model.run({ x })).y.data;
}

function runOnHost(ort, session) {
  return async (x) => (await session.run({ x: new ort.Tensor(x, INPUT_SHAPE) })).y.data;
}

async function loadOrtWebGl(url, pack) {
  const ort = await import("/ort/ort.webgl.min.mjs");
  ort.env.webgl.pack = pack;
  return runOnHost(ort, await ort.InferenceSession.create(url, { executionProviders: ["webgl"] }));
}

/** A captured graph takes only tensors that stay in the same buffers. */
async function runCaptured(ort, session) {
  const device = await ort.env.webgpu.device;
  const { STORAGE, COPY_SRC, COPY_DST, MAP_READ } = GPUBufferUsage;
  const tensor = (dims) => {
    const size = dims.reduce((bytes, extent) => bytes * extent, 4);
    const buffer = device.createBuffer({ size, usage: STORAGE | COPY_SRC | COPY_DST });
    return ort.Tensor.fromGpuBuffer(buffer, { dataType: "float32", dims });
  };
  const [x, y] = [tensor(INPUT_SHAPE), tensor([1, CLASSES])];
  const staging = device.createBuffer({ size: y.gpuBuffer.size, usage: MAP_READ | COPY_DST });
  return async (elements) => {
    device.queue.writeBuffer(x.gpuBuffer, 0, elements);
    await session.run({ x }, { y });
    const encoder = device.createCommandEncoder();
    encoder.copyBufferToBuffer(y.gpuBuffer, 0, staging, 0, staging.size);
    device.queue.submit([encoder.finish()]);
    await staging.mapAsync(GPUMapMode.READ);
    const result = new Float32Array(staging.getMappedRange().slice());
    staging.unmap();
    return result;
  };
}

async function loadOrtWebGpu(url, script, { capture = false, preferredLayout = "NHWC" } = {}) {
  const ort = await import(`/ort/${script}`);
  const session = await ort.InferenceSession.create(url, {
    executionProviders: [{ name: "webgpu", preferredLayout, validationMode: "disabled" }],
    ...(capture && { enableGraphCapture: true, preferredOutputLocation: "gpu-buffer" }),
  });
  return capture ? runCaptured(ort, session) : runOnHost(ort, session);
}

const weft = (api) => ({ api, runtime: "Weft", load: (url) => loadWeft(url, api) });
const ortWebGl = (setting, pack) => ({
  api: "webgl2",
  runtime: `onnxruntime-web/webgl, ${setting}`,
  load: (url) => loadOrtWebGl(url, pack),
});
const ortWebGpu = (setting, script, options) => ({
  api: "webgpu",
  runtime: `onnxruntime-web${setting}`,
  load: (url) => loadOrtWebGpu(url, script, options),
});

/** onnxruntime-web has two WebGPU providers: one in C++, and in its default script an older one. */
export const CONTESTANTS = [
  weft("webgpu"),
  ortWebGpu("/webgpu", "ort.webgpu.min.mjs"),
  ortWebGpu("/webgpu, graph capture", "ort.webgpu.min.mjs", { capture: true }),
  ortWebGpu("/webgpu, NCHW", "ort.webgpu.min.mjs", { preferredLayout: "NCHW" }),
  ortWebGpu("/jspi, graph capture", "ort.jspi.min.mjs", { capture: true }),
  ortWebGpu(" (JSEP), graph capture", "ort.min.mjs", { capture: true }),
  weft("webgl2"),
  ortWebGl("packed", true),
  ortWebGl("unpacked", false),
];
