// What a session needs of a device, whether that is WebGPU or WebGL2.
import type { WeftError } from "./error.js";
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
