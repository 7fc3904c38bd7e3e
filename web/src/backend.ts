// The interface between a session and its device, which is WebGPU or WebGL2.
import type { WeftError } from "./error.js";
import type { Device } from "./webgpu/device.js";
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
  webgpu?: {
    device: Device;
    /** Whether the caller supplied the GPUDevice, and so may give and take its buffers. */
    isCallers: boolean;
    beginTransfer(): Transfer;
  };
  /** Tells a backend without completion events that a job is pending, so that it polls. */
  expectResult?(): void;
  /** The error if the device is lost, even before the browser fires the event. */
  loss?(): WeftError | undefined;
  close(reason: WeftError): void;
}
