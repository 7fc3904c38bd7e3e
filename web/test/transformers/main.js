// A page that uses transformers.js, and knows nothing of Weft.
import { env, pipeline, RawImage } from "@huggingface/transformers";

Object.assign(env, {
  allowRemoteModels: false,
  allowLocalModels: true,
  localModelPath: "/hub/",
  useBrowserCache: false,
  useWasmCache: false,
});
// By default it names a CDN. Without that, onnxruntime-web takes the files that Vite bundled.
if (env.backends.onnx.wasm) env.backends.onnx.wasm.wasmPaths = undefined;

const wave = (length, step) => Array.from({ length }, (_, i) => Math.sin(i * step + i * i * 1e-6));

const TASKS = {
  async "feature-extraction"(open) {
    const extract = await open("minilm");
    const sentences = ["A loom weaves the weft through the warp.", "Hello!"];
    return [...(await extract(sentences, { pooling: "mean", normalize: true })).data];
  },

  async "image-classification"(open) {
    const classify = await open("classifier");
    const pixels = Uint8ClampedArray.from(wave(64 * 48 * 3, 0.1), (x) => 128 + 127 * x);
    const classes = await classify(new RawImage(pixels, 64, 48, 3));
    return classes.flatMap(({ label, score }) => [label, score]);
  },

  async "automatic-speech-recognition"(open) {
    const transcribe = await open("whisper");
    const options = { language: "en", max_new_tokens: 6 };
    const hear = async (step) =>
      (await transcribe(Float32Array.from(wave(16_000, step)), options)).text;
    return [await hear(0.1), await hear(1.3)];
  },

  async "text-generation"(open) {
    const externalData = [{ path: "model.onnx.data", data: "onnx/model.onnx.data" }];
    const generate = await open("generator", { session_options: { externalData } });
    const write = async (prompt) =>
      (await generate(prompt, { max_new_tokens: 12, do_sample: false }))[0].generated_text;
    return [await write("w5 w17 w300"), await write("w41 w8 w9 w77 w200")];
  },
};

globalThis.perform = (task, device) =>
  TASKS[task]((model, options) => pipeline(task, model, { device, dtype: "fp32", ...options }));
