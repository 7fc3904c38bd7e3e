// Opens the device that a caller chose, with the fallback from WebGPU to WebGL2.
import type { Backend, DeviceChoice } from "./backend.js";
import { messageOf, refuse, WeftError } from "./error.js";
import type { Listener } from "./listener.js";
import { classOf } from "./tensor.js";
import type { Wasm } from "./wasm.js";
import { openWebGl } from "./webgl.js";
import { openWebGpu } from "./webgpu/backend.js";

async function openNamed(name: "webgpu" | "webgl2", wasm: Wasm, listener: Listener) {
  try {
    return name === "webgpu" ? await openWebGpu(wasm, listener) : openWebGl(wasm, listener);
  } catch (cause) {
    const api = name === "webgpu" ? "WebGPU" : "WebGL2";
    throw new WeftError("device", `${api} is not available: ${messageOf(cause)}`, { cause });
  }
}

export async function openBackend(
  choice: DeviceChoice,
  wasm: Wasm,
  listener: Listener,
): Promise<Backend> {
  if (classOf(choice) === "GPUDevice") return openWebGpu(wasm, listener, choice as GPUDevice);
  if (choice === "webgpu" || choice === "webgl2") return openNamed(choice, wasm, listener);
  if (choice !== "auto") {
    refuse(`there is no device '${choice}'; choose auto, webgpu, webgl2 or a GPUDevice`);
  }
  try {
    return await openNamed("webgpu", wasm, listener);
  } catch (error) {
    const fallbackReason = messageOf(error);
    const backend = await openNamed("webgl2", wasm, listener).catch((cause) => {
      throw new WeftError("device", `${fallbackReason}; ${messageOf(cause)}`, { cause });
    });
    backend.info.fallbackReason = fallbackReason;
    return backend;
  }
}
