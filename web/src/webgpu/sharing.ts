// The GPUDevice that all of a page's models share, unless they are given one.
import { MATRIX_FEATURE } from "./subgroups.js";

const WANTED_FEATURES: GPUFeatureName[] = [
  "shader-f16",
  "subgroups",
  "timestamp-query",
  MATRIX_FEATURE,
];

export function numbersOf(limits: GPUSupportedLimits): Record<string, number> {
  const numbers: Record<string, number> = {};
  for (const name in limits) {
    const value = limits[name as keyof GPUSupportedLimits];
    if (typeof value === "number") numbers[name] = value;
  }
  return numbers;
}

/** Opens a device with all of its adapter's limits, and the features that Weft can use. */
export async function requestDevice(): Promise<GPUDevice> {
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

let current: { device: Promise<GPUDevice>; users: number } | undefined;

/** The last user to call `release` destroys the device. */
export async function shareDevice(): Promise<{ gpu: GPUDevice; release(): void }> {
  current ??= { device: requestDevice(), users: 0 };
  const shared = current;
  const forget = () => {
    if (current === shared) current = undefined;
  };
  if (shared.users++ === 0) void shared.device.then((gpu) => gpu.lost).then(forget, forget);
  const gpu = await shared.device;
  return {
    gpu,
    release() {
      if (--shared.users > 0) return;
      forget();
      gpu.destroy();
    },
  };
}
