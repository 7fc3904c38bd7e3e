// weft-gpu/onnxruntime: stands in for onnxruntime-web, as a backend of onnxruntime-common. So
// `InferenceSession`, `Tensor` and `env` are that package's own.
import { env, registerBackend } from "onnxruntime-common";
import { backend, sharedDevice } from "./backend.js";

export * from "onnxruntime-common";
export * as default from "onnxruntime-common";

/** Above onnxruntime-web's own, if a page has both. */
const PRIORITY = 100;

// Whichever provider a script names, Weft runs the model.
for (const name of ["webgpu", "wasm", "cpu", "webgl", "webnn"])
  registerBackend(name, backend, PRIORITY);

Object.defineProperty(env.webgpu, "device", {
  get: sharedDevice,
  configurable: true,
  enumerable: true,
});
