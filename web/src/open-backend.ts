// Opens the device that a caller chose, with the fallback from WebGPU to WebGL2.
import type { Backend, DeviceChoice } from "./backend.js";
import { messageOf, refuse, WeftError } from "./error.js";
import type { Listener } from "./listener.js";
import { classOf } from "./tensor.js";
import type { Wasm } from "./wasm.js";
import { openWebGl } from "./webgl.js";
import { openWebGpu } from "./webgpu/backend.js";
import { shareDevice } from "./webgpu/sharing.js";

/** A choice is made before the module is fetched, since WebGPU needs only the smaller one. */
export interface ChosenDevice {
  /** Absent for WebGL2. */
  gpu?: GPUDevice;
  /** Present unless `gpu` is the caller's own. */
  release?(): void;
  fallbackReason?: string;
}

export async function chooseDevice(choice: DeviceChoice): Promise<ChosenDevice> {
  if (classOf(choice) === "GPUDevice") return { gpu: choice as GPUDevice };
  if (choice === "webgl2") return {};
  if (choice !== "auto" && choice !== "webgpu") {
    refuse(`there is no device '${choice}'; choose auto, webgpu, webgl2 or a GPUDevice`);
  }
  try {
    return await shareDevice();
  } catch (cause) {
    const fallbackReason = `WebGPU is not available: ${messageOf(cause)}`;
    if (choice === "auto") return { fallbackReason };
    throw new WeftError("device", fallbackReason, { cause });
  }
}

export function openBackend(chosen: ChosenDevice, wasm: Wasm, listener: Listener): Backend {
  const { gpu, release, fallbackReason } = chosen;
  if (gpu) return openWebGpu(gpu, wasm, listener, release === undefined);
  try {
    const backend = openWebGl(wasm, listener);
    if (fallbackReason) backend.info.fallbackReason = fallbackReason;
    return backend;
  } catch (cause) {
    const reasons = [fallbackReason, `WebGL2 is not available: ${messageOf(cause)}`];
    throw new WeftError("device", reasons.filter(Boolean).join("; "), { cause });
  }
}
