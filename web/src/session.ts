// An instance that holds an ONNX model: the JavaScript half of web/wasm/onnx/session.h.
import { refuse, type WeftError } from "./error.js";
import type { ModelFile } from "./files/file.js";
import type { Argument } from "./inputs.js";
import { Instance } from "./instance.js";
import { DeviceTensor } from "./kept.js";
import type { Precision } from "./loading.js";
import { type DType, type GpuTensor, type ModelInfo, makeTensor, type Tensor } from "./tensor.js";
import { type NativeError, toError, type Wasm } from "./wasm.js";
import type { DeviceOutput, Transfer } from "./webgpu/transfer.js";

/** One size, `[min, max]`, `[min, max, step]`, or a sum of other sizes such as "past + new". */
export type SizeRange = number | readonly [min: number, max: number, step?: number] | string;

type NativeOutput = { dtype: DType; shape: number[] } & (
  | { address: number; size: number }
  | { kept: number }
);
type Output = Tensor | DeviceTensor;

/** Where a run leaves its outputs: in the caller's GPUBuffers, or else on the host but for `kept`. */
export interface Placement {
  inBuffers: boolean;
  /** Positions among the model's outputs. */
  kept: number[];
}

/** An event that the module emits during a call. */
type Event =
  | { type: "output"; value: DeviceOutput & { job: number } }
  | { type: "finished"; value: { job: number; outputs: NativeOutput[] } }
  | { type: "failed"; value: { job: number; error: NativeError } };

interface Job {
  result: Promise<Output[]>;
  resolve(outputs: Output[]): void;
  reject(reason: unknown): void;
  transfer?: Transfer;
}

export class Session extends Instance<Event> {
  readonly #jobs = new Map<number, Job>();
  #inputTypes = new Map<string, DType | null>();
  #transfer?: Transfer;

  get longestPictureSide(): number {
    return this.backend?.webgpu?.device.gpu.limits.maxTextureDimension2D ?? 0;
  }

  /** Gives the next `load` external data: the start of a file, and its tensors that the module holds. */
  addFile(
    location: string,
    file: ModelFile,
    head: Uint8Array,
    parts: [offset: number, Uint8Array][],
  ): void {
    this.use((wasm) => {
      const number = this.backend?.webgpu?.device.weights.add(file) ?? 0;
      wasm.call("add_file", location, number, file.size, ...wasm.block([head]));
      for (const [offset, bytes] of parts)
        wasm.call("add_elements", location, offset, ...wasm.block([bytes]));
    });
  }

  /** `file` is a block of the module's memory, which the module takes over. */
  async load(name: string, file: [number, number], precision: Precision): Promise<ModelInfo> {
    const bits = precision === "f16" ? 16 : 32;
    const { job, info } = this.call<{ job: number; info: ModelInfo }>("load", name, ...file, bits);
    this.#inputTypes = new Map(info.inputs.map(({ name, dtype }) => [name, dtype]));
    // With size ranges there are further jobs, between which the page gets a turn.
    for (let next = job; next; next = this.call("compile_ahead")) await this.#resultOf(next);
    return info;
  }

  /** For the next `load`. */
  declareRanges(ranges: Record<string, SizeRange>): void {
    for (const [name, range] of Object.entries(ranges)) {
      if (typeof range === "string") {
        for (const term of range.split("+")) this.call("add_term", name, term.trim());
        continue;
      }
      const [min, max, step = 1] = Array.isArray(range) ? range : [range, range];
      // The module refuses a negative number, and so any that is not an int32.
      this.call("set_range", name, ...[min, max, step].map((n) => (n === (n | 0) ? n : -1)));
    }
  }

  /** Starts the run before it returns. The outputs are in the model's order. */
  async run(
    inputs: [string, Argument][],
    { inBuffers, kept }: Placement,
    signal?: AbortSignal,
  ): Promise<(Output | GpuTensor)[]> {
    if (inBuffers || inputs.some(([, input]) => "buffer" in input)) this.#requireCallersDevice();
    const transfer = this.backend?.webgpu?.beginTransfer();
    const start = (wasm: Wasm) => {
      for (const position of kept) wasm.call("keep_output", position);
      return wasm.call<number>("run", Number(inBuffers));
    };
    let outputs: Output[] = [];
    try {
      outputs = await this.#resultOf(this.#withInputs(inputs, start, transfer), signal, transfer);
      const buffers = await transfer?.finish();
      return inBuffers && buffers ? buffers : outputs;
    } catch (error) {
      transfer?.abandon();
      for (const output of outputs) if (output instanceof DeviceTensor) output.dispose();
      throw error;
    }
  }

  async readKept(id: number): Promise<Tensor> {
    return (await this.#resultOf(this.call("read_kept", id)))[0] as Tensor;
  }

  copyKept(id: number): GPUBuffer {
    const transfer = this.#requireCallersDevice().beginTransfer();
    return this.#withInputs([], (wasm) => transfer.copyOut(wasm.call("locate_kept", id)));
  }

  releaseKept(id: number): void {
    if (!this.closedBy) this.call("release_kept", id);
  }

  /** Gives the stream's number, and the names of the outputs that it does not carry. */
  openStream(carried: [string, string][], initial: [string, Argument][]) {
    return this.#withInputs(initial, (wasm) => {
      for (const pair of carried) wasm.call("carry", ...pair);
      return wasm.call<{ id: number; outputs: string[] }>("open_stream");
    });
  }

  /** The stream's last run must have ended. */
  runStream(id: number, inputs: [string, Argument][], signal?: AbortSignal): Promise<Tensor[]> {
    const job = this.#withInputs(inputs, (wasm) => wasm.call<number>("run_stream", id));
    return this.#resultOf(job, signal) as Promise<Tensor[]>;
  }

  closeStream(id: number): void {
    if (!this.closedBy) this.call("close_stream", id);
  }

  /** Resolves when the jobs that are pending now have ended, in whatever way. */
  async settled(): Promise<void> {
    await Promise.allSettled(Array.from(this.#jobs.values(), (job) => job.result));
  }

  #requireCallersDevice() {
    this.throwIfClosed();
    if (this.backend?.webgpu?.isCallers) return this.backend.webgpu;
    refuse("GPUBuffers need a model loaded on your own GPUDevice");
  }

  /** Sets the inputs in the module, calls `action`, and clears them again. */
  #withInputs<T>(inputs: [string, Argument][], action: (wasm: Wasm) => T, transfer?: Transfer): T {
    return this.use((wasm) => {
      this.#transfer = transfer;
      try {
        for (const [name, input] of inputs) this.#setInput(wasm, name, input, transfer);
        return action(wasm);
      } finally {
        this.#transfer = undefined;
        wasm.call("clear_arguments");
      }
    });
  }

  #setInput(wasm: Wasm, name: string, input: Argument, transfer?: Transfer): void {
    const { dtype, shape } = input;
    const reserve = () => wasm.call<number>("reserve_input", name, dtype, shape);
    if ("kept" in input) wasm.call("set_kept_input", name, input.kept.idIn(this));
    else if ("buffer" in input) transfer?.copyIn(name, input.buffer, reserve(), input.size);
    else if ("picture" in input) transfer?.drawIn(name, input.picture, reserve(), input.size);
    else if (transfer?.takes(input.bytes) && dtype === this.#inputTypes.get(name))
      transfer.writeIn(input.bytes, reserve());
    else wasm.call("set_input", name, dtype, shape, ...wasm.block([input.bytes]));
  }

  #resultOf(id: number, signal?: AbortSignal, transfer?: Transfer): Promise<Output[]> {
    this.throwIfClosed();
    const job = { transfer } as Job;
    job.result = new Promise((resolve, reject) => Object.assign(job, { resolve, reject }));
    this.#jobs.set(id, job);
    this.backend?.expectResult?.();
    if (!signal) return job.result;
    const cancel = () => {
      if (!this.#jobs.delete(id)) return;
      job.reject(signal.reason);
      this.call("cancel", id);
    };
    signal.addEventListener("abort", cancel);
    return job.result.finally(() => signal.removeEventListener("abort", cancel));
  }

  protected failPending(reason: WeftError): void {
    for (const job of this.#jobs.values()) job.reject(reason);
    this.#jobs.clear();
  }

  protected poll(): void {
    try {
      // A lost context reads as zeros, which must not be taken for results.
      const loss = this.backend?.loss?.();
      if (loss) throw loss;
      this.call("poll");
      if (this.#jobs.size > 0) this.backend?.expectResult?.();
    } catch (error) {
      this.close(error as WeftError);
    }
  }

  protected override handle({ type, value }: Event, wasm: Wasm): void {
    if (type === "output") {
      // A single-stage run emits its outputs before `#resultOf` has registered its job.
      (this.#jobs.get(value.job)?.transfer ?? this.#transfer)?.copyOut(value);
    } else {
      const job = this.#jobs.get(value.job);
      const copy = (output: NativeOutput) => {
        const { dtype, shape } = output;
        if ("kept" in output) return new DeviceTensor(this, output.kept, dtype, shape);
        return makeTensor(dtype, shape, wasm.bytes(output.address, output.size).slice().buffer);
      };
      const loss = this.backend?.loss?.();
      if (type === "failed") job?.reject(loss ?? toError(value.error));
      else if (loss) job?.reject(loss);
      else job?.resolve(value.outputs.map(copy));
      this.#jobs.delete(value.job);
    }
  }
}
