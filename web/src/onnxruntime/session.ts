// A Weft model, in the form in which onnxruntime-common's InferenceSession calls a backend.
import type {
  SessionHandler as Handler,
  InferenceSession,
  InferenceSessionHandler,
  Tensor,
} from "onnxruntime-common";
import { DeviceTensor, type Model, type ValueInfo, WeftError } from "weft-gpu";
import { fromHost, fromKept, toInput } from "./tensors.js";

type Options = InferenceSession.SessionOptions;

function metadataOf(
  { name, dtype, shape }: ValueInfo,
  sizes: Options["freeDimensionOverrides"] = {},
): InferenceSession.ValueMetadata {
  if (!dtype) return { name, isTensor: false };
  const overridden = (axis: number | string) => (Object.hasOwn(sizes, axis) ? sizes[axis] : axis);
  return { name, isTensor: true, type: dtype as Tensor.Type, shape: shape?.map(overridden) ?? [] };
}

export class SessionHandler implements InferenceSessionHandler {
  readonly inputNames: readonly string[];
  readonly outputNames: readonly string[];
  readonly inputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly outputMetadata: readonly InferenceSession.ValueMetadata[];
  readonly #model: Model;
  /** The outputs that are wanted as "gpu-buffer". */
  readonly #keep: string[];

  constructor(model: Model, { freeDimensionOverrides, preferredOutputLocation: wanted }: Options) {
    this.#model = model;
    this.inputNames = model.inputs.map(({ name }) => name);
    this.outputNames = model.outputs.map(({ name }) => name);
    this.inputMetadata = model.inputs.map((value) => metadataOf(value, freeDimensionOverrides));
    this.outputMetadata = model.outputs.map((value) => metadataOf(value, freeDimensionOverrides));
    const locationOf = (name: string) => (typeof wanted === "object" ? wanted[name] : wanted);
    this.#keep = this.outputNames.filter((name) => locationOf(name) === "gpu-buffer");
  }

  async run(feeds: Handler.FeedsType, fetches: Handler.FetchesType): Promise<Handler.ReturnType> {
    const model = this.#model;
    const given = Object.keys(fetches).find((name) => fetches[name]);
    if (given !== undefined) {
      throw new WeftError(
        "unsupported",
        `output '${given}': Weft does not write into a tensor that you give`,
      );
    }
    const inputs = Object.entries(feeds).map(([name, tensor]) => [
      name,
      toInput(name, tensor, model),
    ]);
    // What nobody asked for is kept too, so that it is not read back.
    const unwanted = this.outputNames.filter((name) => !Object.hasOwn(fetches, name));
    const outputs = await model.run(Object.fromEntries(inputs), {
      keep: [...this.#keep, ...unwanted],
    });
    for (const name of unwanted) (outputs[name] as DeviceTensor).dispose();
    const converted = Object.keys(fetches).map((name) => {
      const output = outputs[name];
      return [name, output instanceof DeviceTensor ? fromKept(output, model) : fromHost(output)];
    });
    return Object.fromEntries(converted);
  }

  async dispose(): Promise<void> {
    this.#model.dispose();
  }

  startProfiling(): void {}
  endProfiling(): void {}
}
