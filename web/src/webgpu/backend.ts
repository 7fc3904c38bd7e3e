// The WebGPU backend: hands a GPUDevice to the module.
import type { Backend } from "../backend.js";
import type { Listener } from "../listener.js";
import type { Wasm } from "../wasm.js";
import { Device } from "./device.js";
import { Pictures } from "./pictures.js";
import { numbersOf } from "./sharing.js";
import { Transfer } from "./transfer.js";

export function openWebGpu(
  gpu: GPUDevice,
  wasm: Wasm,
  listener: Listener,
  isCallers: boolean,
): Backend {
  const device = new Device(gpu, wasm, listener);
  const pictures = new Pictures(device);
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
    webgpu: { device, isCallers, beginTransfer: () => new Transfer(device, pictures) },
    close(reason) {
      device.close(reason);
      pictures.close();
    },
  };
}
