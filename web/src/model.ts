// Model, the entry point: loads an ONNX model onto a device and runs it.
import type { DeviceChoice, DeviceInfo } from "./backend.js";
import { refuse, WeftError } from "./error.js";
import type { ExternalData, Source } from "./files/source.js";
import { type Input, toArguments } from "./inputs.js";
import type { DeviceTensor } from "./kept.js";
import { loadInto } from "./load.js";
import { type LoadingOptions, type Precision, withSession } from "./loading.js";
import type { MemoryReport, Profile } from "./reports.js";
import { Session, type SizeRange } from "./session.js";
import { openStream, type Stream, type StreamOptions } from "./stream.js";
import type { GpuTensor, ModelInfo, Tensor, ValueInfo } from "./tensor.js";

export interface LoadOptions extends LoadingOptions {
  /** "auto" by default. A device that is named and missing is an error. */
  device?: DeviceChoice;
  /** "f32" by default. "f16" keeps weights and activations in 16 bits; sums stay float32. */
  precision?: Precision;
  /** By each dynamic axis's name, or as "image[2]". No run within these sizes has to compile. */
  sizeRanges?: Record<string, SizeRange>;
  /** Whatever is not given here is fetched from beside the model's URL. */
  externalData?: ExternalData;
  /** Where weft.wasm is, if not beside this script. The smaller weft-core.wasm is then not used. */
  wasmUrl?: string | URL;
}

export interface RunOptions {
  /** "gpu" gives GPUBuffers, and needs a model that was loaded on your own GPUDevice. */
  output?: "host" | "gpu";
  /** The outputs to leave on the device, for later runs. A KV cache that is kept grows in place. */
  keep?: readonly string[];
  /** Ends the run, which then rejects with the signal's reason. Kernels under way still finish. */
  signal?: AbortSignal;
}

/** An ONNX model on a device. */
export class Model {
  readonly device: DeviceInfo;
  /** In the file's order, as are the outputs. */
  readonly inputs: readonly ValueInfo[];
  /** Further inputs, which a run may leave out: each has an initializer as its default. */
  readonly overridableInputs: readonly ValueInfo[];
  readonly outputs: readonly ValueInfo[];
  readonly #session: Session;

  private constructor(session: Session, device: DeviceInfo, info: ModelInfo) {
    this.#session = session;
    this.device = device;
    this.inputs = info.inputs;
    this.overridableInputs = info.overridableInputs;
    this.outputs = info.outputs;
  }

  /** If all inputs are static, also compiles and uploads the weights; else the first run does. */
  static async load(source: Source, options: LoadOptions = {}): Promise<Model> {
    const { device = "auto", precision = "f32", sizeRanges = {} } = options;
    return withSession(Session, options, async (session, opener) => {
      const settings = { ...options, device, precision, sizeRanges, opener };
      return new Model(session, ...(await loadInto(session, source, settings)));
    });
  }

  /** Inputs are copied before this returns. Runs may overlap, and finish in order. */
  run(
    inputs: Record<string, Input>,
    options?: RunOptions & { output?: "host"; keep?: undefined },
  ): Promise<Record<string, Tensor>>;
  run(
    inputs: Record<string, Input>,
    options: RunOptions & { output: "gpu" },
  ): Promise<Record<string, GpuTensor>>;
  run(
    inputs: Record<string, Input>,
    options?: RunOptions & { keep?: undefined },
  ): Promise<Record<string, Tensor | GpuTensor>>;
  run(
    inputs: Record<string, Input>,
    options: RunOptions & { output?: "host" },
  ): Promise<Record<string, Tensor | DeviceTensor>>;
  async run(
    inputs: Record<string, Input>,
    { output = "host", keep = [], signal }: RunOptions = {},
  ) {
    this.#session.throwIfClosed();
    signal?.throwIfAborted();
    if (output !== "host" && output !== "gpu") {
      refuse(`\`output\` is "host" or "gpu", not '${output}'`);
    }
    if (!Array.isArray(keep)) refuse("`keep` is a list of outputs' names");
    if (output === "gpu" && keep.length > 0) refuse('`keep` does not go with `output: "gpu"`');
    const kept = keep.map((name) => this.outputs.findIndex((each) => each.name === name));
    if (kept.includes(-1)) refuse(`the model has no output '${keep[kept.indexOf(-1)]}' to keep`);
    const given = toArguments(inputs, this, this.#session);
    const results = await this.#session.run(given, { inBuffers: output === "gpu", kept }, signal);
    return Object.fromEntries(this.outputs.map(({ name }, i) => [name, results[i]]));
  }

  /** For a decoder: its KV cache stays on the device. Streams share the model's weights. */
  stream(options: StreamOptions = {}): Stream {
    return openStream(this.#session, this, options);
  }

  /** Times each kernel of the runs that follow, which slows them. Needs `device.hasTimestamps`. */
  startProfiling(): void {
    this.#session.throwIfClosed();
    if (!this.device.hasTimestamps) {
      throw new WeftError("unsupported", "this device has no timestamps to time its kernels with");
    }
    this.#session.call("set_profiling", 1);
  }

  /** Waits for the pending runs, and gives the times since `startProfiling`. */
  async stopProfiling(): Promise<Profile> {
    await this.#session.settled();
    this.#session.call("set_profiling", 0);
    return this.#session.call<Profile>("profile");
  }

  memory(): MemoryReport {
    return this.#session.call("memory");
  }

  /** Frees all that the model holds. Pending runs reject, as does any later use. */
  dispose(): void {
    this.#session.close(new WeftError("disposed", "the model was disposed"));
  }
}
