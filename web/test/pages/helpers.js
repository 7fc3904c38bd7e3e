import { WeftError } from "/dist/weft.js";

export const floats = (...values) => Float32Array.from(values);

/** The elements of the output `y`. */
export async function y(model, inputs) {
  return [...(await model.run(inputs)).y.data];
}

/** How a promise or a function fails, as "kind: message". */
export async function failure(action) {
  try {
    await (typeof action === "function" ? action() : action);
    return "no failure";
  } catch (error) {
    return `${error instanceof WeftError ? error.kind : error.name}: ${error.message}`;
  }
}

/** Calls `watch(object, parameters, result)` after each call of a method, if its type exists. */
export function spy(type, method, watch) {
  if (!type) return;
  const original = type.prototype[method];
  type.prototype[method] = function (...parameters) {
    const result = original.apply(this, parameters);
    watch(this, parameters, result);
    return result;
  };
}

/** Gives a function that loses the device or the context that was opened last. */
export function watchDevices() {
  let lose;
  spy(globalThis.GPUDevice, "createBuffer", (device) => {
    lose = () => device.destroy();
  });
  spy(WebGL2RenderingContext, "createTexture", (gl) => {
    lose = () => gl.getExtension("WEBGL_lose_context").loseContext();
  });
  return () => lose();
}

/** A device with WebGPU's default limits and no features. */
export async function defaultDevice() {
  return (await navigator.gpu.requestAdapter()).requestDevice();
}

export function toBuffer(device, array) {
  const usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
  const buffer = device.createBuffer({ size: array.byteLength, usage });
  device.queue.writeBuffer(buffer, 0, array);
  return buffer;
}

export async function readFloats(device, buffer) {
  const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
  const staging = device.createBuffer({ size: buffer.size, usage });
  const encoder = device.createCommandEncoder();
  encoder.copyBufferToBuffer(buffer, 0, staging, 0, buffer.size);
  device.queue.submit([encoder.finish()]);
  await staging.mapAsync(GPUMapMode.READ);
  return [...new Float32Array(staging.getMappedRange())];
}
