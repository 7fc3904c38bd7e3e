// The WebGPU backend: requests a GPUDevice or takes the caller's, and hands it to the module.
import type { Backend } from "../backend.js";
import type { Listener } from "../listener.js";
import type { Wasm } from "../wasm.js";
import { Device } from "./device.js";
import { Transfer } from "./transfer.js";

const WANTED_FEATURES: GPUFeatureName[] = ["shader-f16", "subgroups", "timestamp-query"];

function numbersOf(limits: GPUSupportedLimits): Record<string, number> {
  const numbers: Record<string, number> = {};
  for (const name in limits) {
    const value = limits[name as keyof GPUSupportedLimits];
    if (typeof value === "number") numbers[name] = value;
  }
  return numbers;
}

/** Opens a device with all of its adapter's limits. */
async function requestDevice(): Promise<GPUDevice> {
  const api = globalThis.navigator?.gpu;
  if (!api) {
    throw new Error(
      globalThis.isSecureContext === false
        ? "it needs a page from https or localhost"
        : "there is no navigator.gpu",
    );
  }
  const adapter = await api.requestAdapter({ powerPreference: "high-performance" });
  if (!adapter) throw new Error("the browser offers no adapter");
  return adapter.requestDevice({
    requiredFeatures: WANTED_FEATURES.filter((feature) => adapter.features.has(feature)),
    requiredLimits: numbersOf(adapter.limits),
  });
}

/** Without `borrowed`, the caller's own device, this requests a device and later destroys it. */
export async function openWebGpu(
  wasm: Wasm,
  listener: Listener,
  borrowed?: GPUDevice,
): Promise<Backend> {
  const gpu = borrowed ?? (await requestDevice());
  const device = new Device(gpu, wasm, listener);
  wasm.exports.gpu = device;
  const { vendor = "", isFallbackAdapter = false } = gpu.adapterInfo ?? {};
  const adapter = [device.name, vendor, Number(isFallbackAdapter)];
  const { isSoftware } = wasm.call<{ isSoftware: boolean }>("open_webgpu", ...adapter);
  return {
    info: {
      backend: "webgpu",
      name: device.name,
      isSoftware,
      limits: numbersOf(gpu.limits),
      features: [...gpu.features].sort(),
    },
    beginTransfer: borrowed && (() => new Transfer(device)),
    close(reason) {
      device.close(reason);
      if (!borrowed) gpu.destroy();
    },
  };
}
