// Makes sessions for onnxruntime-common: turns its options into Weft's.
import { type Backend, env, type InferenceSession } from "onnxruntime-common";
import { type ExternalData, Model, requestDevice, type Source } from "weft-gpu";
import { SessionHandler } from "./session.js";

type Options = InferenceSession.SessionOptions;

let device: Promise<GPUDevice> | undefined;

/** All sessions share it, so that the buffers of one are inputs to another. */
export function sharedDevice(): Promise<GPUDevice> {
  const forget = () => {
    device = undefined;
  };
  if (!device) {
    device = requestDevice();
    void device.then((gpu) => gpu.lost).then(forget, forget);
  }
  return device;
}

/** Without WebGPU, Weft falls back to WebGL2 and says why. */
async function deviceFor({ executionProviders = [] }: Options): Promise<GPUDevice | "auto"> {
  const given = executionProviders.find((each) => typeof each === "object" && "device" in each);
  return (
    (given as { device?: GPUDevice } | undefined)?.device ??
    sharedDevice().catch(() => "auto" as const)
  );
}

function externalDataOf({ externalData = [] }: Options): ExternalData {
  const entries = externalData.map((file) =>
    typeof file === "object" && "path" in file ? [file.path, file.data] : [String(file), file],
  );
  return Object.fromEntries(entries);
}

export const backend: Backend = {
  async init() {},

  async createInferenceSessionHandler(source: Source, options: Options = {}) {
    const isQuiet = env.logLevel === "error" || env.logLevel === "fatal";
    const model = await Model.load(source, {
      device: await deviceFor(options),
      externalData: externalDataOf(options),
      onWarning: isQuiet ? () => {} : undefined,
    });
    return new SessionHandler(model, options);
  },
};
