// A WebAssembly instance with a device: the JavaScript half of web/wasm/session.h. Each model has
// its own, since dropping an instance is the only way to give WebAssembly's memory back.
import type { Backend, DeviceChoice, DeviceInfo } from "./backend.js";
import { messageOf, refuse, WeftError } from "./error.js";
import type { Argument } from "./inputs.js";
import { openBackend } from "./open-backend.js";
import type { Progress } from "./reports.js";
import { type DType, type GpuTensor, type ModelInfo, makeTensor, type Tensor } from "./tensor.js";
import { type NativeError, toError, Wasm } from "./wasm.js";
import type { DeviceOutput, Transfer } from "./webgpu/transfer.js";

export type Precision = "f32" | "f16";

/** One size, `[min, max]`, `[min, max, step]`, or a sum of other sizes such as "past + new". */
export type SizeRange = number | readonly [min: number, max: number, step?: number] | string;

interface HostOutput {
  dtype: DType;
  shape: number[];
  address: number;
  size: number;
}

/** An event that the module emits during a call. */
type Event =
  | { type: "progress"; value: Progress }
  | { type: "warning"; value: string }
  | { type: "output"; value: DeviceOutput & { job: number } }
  | { type: "finished"; value: { job: number; outputs: HostOutput[] } }
  | { type: "failed"; value: { job: number; error: NativeError } };

export interface Observers {
  onProgress(progress: Progress): void;
  onWarning(message: string): void;
}

interface Job {
  result: Promise<Tensor[]>;
  resolve(outputs: Tensor[]): void;
  reject(reason: unknown): void;
  transfer?: Transfer;
}

export class Session {
  readonly #observers: Observers;
  readonly #jobs = new Map<number, Job>();
  readonly #warnings = new Set<string>();
  #wasm?: Wasm;
  #backend?: Backend;
  #closedBy?: WeftError;
  #transfer?: Transfer;

  /** The observers are called from within the module, and must not throw or use the session. */
  constructor(observers: Observers) {
    this.#observers = observers;
  }

  async open(choice: DeviceChoice, wasmUrl?: string | URL): Promise<DeviceInfo> {
    const wasm = await Wasm.create(wasmUrl);
    wasm.exports.onEvent = (json) => this.#handle(wasm.json(json), wasm);
    const backend = await openBackend(choice, wasm, {
      onFinished: () => this.#poll(),
      onFailure: (error) => this.close(error),
      onProgress: this.#observers.onProgress,
    });
    if (this.#closedBy) {
      backend.close(this.#closedBy);
      throw this.#closedBy;
    }
    this.#wasm = wasm;
    this.#backend = backend;
    return { ...backend.info, hasTimestamps: this.call("has_timestamps") };
  }

  /** Frees everything. Pending jobs and all later calls fail with the first `reason`. */
  close(reason: WeftError): void {
    if (this.#closedBy) return;
    this.#closedBy = reason;
    this.#backend?.close(reason);
    this.#wasm = this.#backend = undefined;
    for (const job of this.#jobs.values()) job.reject(reason);
    this.#jobs.clear();
  }

  throwIfClosed(): void {
    if (this.#closedBy) throw this.#closedBy;
  }

  /** Passes on each distinct warning once. */
  readonly warn = (message: string): void => {
    if (!this.#warnings.has(message)) this.#observers.onWarning(message);
    this.#warnings.add(message);
  };

  call<T = void>(name: string, ...parameters: (number | string)[]): T {
    return this.#use((wasm) => wasm.call(name, ...parameters));
  }

  /** `readExternal` gives the file of external data at a location. */
  async load(
    name: string,
    pieces: Uint8Array[],
    precision: Precision,
    readExternal: (location: string) => Promise<Uint8Array[]>,
  ): Promise<ModelInfo> {
    const file = this.#use((wasm) => wasm.block(pieces.splice(0)));
    const addFile = async (location: string) => {
      const external = await readExternal(location);
      this.#use((wasm) => wasm.call("add_file", location, ...wasm.block(external)));
    };
    await Promise.all(this.call<string[]>("external_locations", name, ...file).map(addFile));
    const bits = precision === "f16" ? 16 : 32;
    const { job, info } = this.call<{ job: number; info: ModelInfo }>("load", name, ...file, bits);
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
    onDevice: boolean,
    signal?: AbortSignal,
  ): Promise<Tensor[] | GpuTensor[]> {
    const usesBuffers = onDevice || inputs.some(([, input]) => "buffer" in input);
    const transfer = usesBuffers ? this.#beginTransfer() : undefined;
    try {
      const job = this.#withInputs(
        inputs,
        (wasm) => wasm.call<number>("run", Number(onDevice)),
        transfer,
      );
      const outputs = await this.#resultOf(job, signal, transfer);
      const buffers = await transfer?.finish();
      return onDevice && buffers ? buffers : outputs;
    } catch (error) {
      transfer?.abandon();
      throw error;
    }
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
    return this.#resultOf(job, signal);
  }

  closeStream(id: number): void {
    if (!this.#closedBy) this.call("close_stream", id);
  }

  /** Resolves when the jobs that are pending now have ended, in whatever way. */
  async settled(): Promise<void> {
    await Promise.allSettled(Array.from(this.#jobs.values(), (job) => job.result));
  }

  #beginTransfer(): Transfer {
    this.throwIfClosed();
    if (this.#backend?.beginTransfer) return this.#backend.beginTransfer();
    refuse("GPUBuffers need a model loaded on your own GPUDevice");
  }

  /** Sets the inputs in the module, calls `action`, and clears them again. */
  #withInputs<T>(inputs: [string, Argument][], action: (wasm: Wasm) => T, transfer?: Transfer): T {
    return this.#use((wasm) => {
      this.#transfer = transfer;
      try {
        for (const [name, input] of inputs) {
          const { dtype, shape } = input;
          if ("bytes" in input) {
            wasm.call("set_input", name, dtype, shape, ...wasm.block([input.bytes]));
          } else {
            const target = wasm.call<number>("reserve_input", name, dtype, shape);
            transfer?.copyIn(name, input.buffer, target, input.size);
          }
        }
        return action(wasm);
      } finally {
        this.#transfer = undefined;
        wasm.call("clear_arguments");
      }
    });
  }

  #use<T>(action: (wasm: Wasm) => T): T {
    if (!this.#wasm) throw this.#closedBy;
    try {
      return action(this.#wasm);
    } catch (cause) {
      const loss = this.#backend?.loss?.();
      if (!loss && cause instanceof WeftError) throw cause;
      // After a trap, nothing in the module's memory can be trusted.
      const message = `the WebAssembly module stopped: ${messageOf(cause)}`;
      this.close(loss ?? new WeftError("internal", message, { cause }));
      throw this.#closedBy;
    }
  }

  #resultOf(id: number, signal?: AbortSignal, transfer?: Transfer): Promise<Tensor[]> {
    this.throwIfClosed();
    const job = { transfer } as Job;
    job.result = new Promise((resolve, reject) => Object.assign(job, { resolve, reject }));
    this.#jobs.set(id, job);
    this.#backend?.expectResult?.();
    if (!signal) return job.result;
    const cancel = () => {
      if (!this.#jobs.delete(id)) return;
      job.reject(signal.reason);
      this.call("cancel", id);
    };
    signal.addEventListener("abort", cancel);
    return job.result.finally(() => signal.removeEventListener("abort", cancel));
  }

  #poll(): void {
    try {
      // A lost context reads as zeros, which must not be taken for results.
      const loss = this.#backend?.loss?.();
      if (loss) throw loss;
      this.call("poll");
      if (this.#jobs.size > 0) this.#backend?.expectResult?.();
    } catch (error) {
      this.close(error as WeftError);
    }
  }

  #handle({ type, value }: Event, wasm: Wasm): void {
    if (type === "progress") {
      this.#observers.onProgress(value);
    } else if (type === "warning") {
      this.warn(value);
    } else if (type === "output") {
      // A single-stage run emits its outputs before `#resultOf` has registered its job.
      (this.#jobs.get(value.job)?.transfer ?? this.#transfer)?.copyOut(value);
    } else {
      const job = this.#jobs.get(value.job);
      const copy = ({ dtype, shape, address, size }: HostOutput) =>
        makeTensor(dtype, shape, wasm.bytes(address, size).slice().buffer);
      const loss = this.#backend?.loss?.();
      if (type === "failed") job?.reject(loss ?? toError(value.error));
      else if (loss) job?.reject(loss);
      else job?.resolve(value.outputs.map(copy));
      this.#jobs.delete(value.job);
    }
  }
}
