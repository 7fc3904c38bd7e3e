// One run's device-side copies between the caller's buffers and the model's. Copying keeps the
// run's bind groups the same, and lets a bad buffer fail only that run.
import type { WeftError } from "../error.js";
import { type DType, type GpuTensor, wholeWords } from "../tensor.js";
import type { Device } from "./device.js";
import { attempt } from "./errors.js";
import { type Buffer, submit } from "./objects.js";

/** The location of a run's output. Valid until the module's call returns. */
export interface DeviceOutput {
  buffer: number;
  offset: number;
  size: number;
  dtype: DType;
  shape: number[];
}

export class Transfer {
  readonly #device: Device;
  readonly #outputs: GpuTensor[] = [];
  readonly #outcomes: Promise<WeftError | undefined>[] = [];

  constructor(device: Device) {
    this.#device = device;
  }

  /** Snapshots `source` if the queue is blocked, since the caller may reuse it before the copy. */
  copyIn(name: string, source: GPUBuffer, handle: number, size: number): void {
    const { gpu, queue } = this.#device;
    const what = `input '${name}'`;
    const target = this.#device.get<Buffer>(handle);
    let snapshot: GPUBuffer | undefined;
    if (queue.isHeldUp) {
      this.#copyNow(what, (encoder) => {
        const usage = GPUBufferUsage.COPY_SRC | GPUBufferUsage.COPY_DST;
        snapshot = gpu.createBuffer({ size, usage });
        encoder.copyBufferToBuffer(source, 0, snapshot, 0, size);
      });
    }
    this.#copy(what, (encoder) => {
      encoder.copyBufferToBuffer(snapshot ?? source, 0, target.handle, 0, size);
    });
    queue.inTurn(() => snapshot?.destroy());
  }

  copyOut({ buffer, offset, size, dtype, shape }: DeviceOutput): void {
    const source = this.#device.get<Buffer>(buffer);
    this.#copy("cannot make a buffer for an output", (encoder) => {
      const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
      const usage = STORAGE | COPY_SRC | COPY_DST;
      const data = this.#device.gpu.createBuffer({ size: wholeWords(size), usage });
      this.#outputs.push({ dtype, shape, data });
      encoder.copyBufferToBuffer(source.handle, offset, data, 0, data.size);
    });
  }

  /** Call this once the run has finished. */
  async finish(): Promise<GpuTensor[]> {
    const error = (await Promise.all(this.#outcomes)).find((outcome) => outcome);
    if (error) throw error;
    return this.#outputs;
  }

  abandon(): void {
    this.#device.queue.inTurn(() => {
      for (const { data } of this.#outputs) data.destroy();
    });
  }

  #copy(what: string, encode: (encoder: GPUCommandEncoder) => void): void {
    this.#device.queue.inTurn(() => this.#copyNow(what, encode));
  }

  #copyNow(what: string, encode: (encoder: GPUCommandEncoder) => void): void {
    const { gpu, queue } = this.#device;
    if (queue.failure) return;
    this.#outcomes.push(attempt(gpu, what, () => submit(gpu, encode), "invalid-argument"));
  }
}
