import { messageOf, WeftError } from "./error.js";
import type { Progress } from "./reports.js";
import { classOf } from "./tensor.js";
import type { Wasm } from "./wasm.js";
import { openWebGl } from "./webgl.js";
import { adoptWebGpu, openWebGpu } from "./webgpu/backend.js";
import type { Transfer } from "./webgpu/transfer.js";

/** "auto" is WebGPU, else WebGL2. A `GPUDevice` stays the caller's, and is never destroyed. */
export type DeviceChoice = "auto" | "webgpu" | "webgl2" | GPUDevice;

export interface DeviceInfo {
  backend: "webgpu" | "webgl2";
  name: string;
  /** Whether its shaders run on the processor, as far as the browser tells. */
  isSoftware: boolean;
  limits: Record<string, number>;
  features: string[];
  /** Whether the profiler works. */
  hasTimestamps: boolean;
  /** Why "auto" did not take WebGPU. */
  fallbackReason?: string;
}

/** What a device tells its session. */
export interface Listener {
  /** The module has something to collect. */
  onFinished(): void;
  /** The device is of no more use. */
  onFailure(error: WeftError): void;
  onProgress(progress: Progress): void;
}

/** A device that the module has opened. */
export interface Backend {
  info: Omit<DeviceInfo, "hasTimestamps">;
  /** Only on the caller's own GPUDevice. */
  beginTransfer?(): Transfer;
  /** A job is unfinished, so `onFinished` must be called some time. */
  expectResult?(): void;
  /** Set if the device is lost, even before its event has come. */
  loss?(): WeftError | undefined;
  close(reason: WeftError): void;
}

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
  if (classOf(choice) === "GPUDevice") return adoptWebGpu(choice as GPUDevice, wasm, listener);
  if (choice === "webgpu" || choice === "webgl2") return openNamed(choice, wasm, listener);
  if (choice !== "auto") {
    const message = `there is no device '${choice}'; choose auto, webgpu, webgl2 or a GPUDevice`;
    throw new WeftError("invalid-argument", message);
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
