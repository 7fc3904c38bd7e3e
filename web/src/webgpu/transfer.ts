// One run's inputs and outputs that bypass the module's memory. Copying the caller's buffers keeps
// the run's bind groups the same, and lets a bad buffer fail only that run.
import { messageOf, WeftError } from "../error.js";
import type { Picture } from "../image.js";
import { type DType, type GpuTensor, wholeWords } from "../tensor.js";
import type { Device } from "./device.js";
import { attempt } from "./errors.js";
import { type Buffer, submit } from "./objects.js";
import type { Pictures } from "./pictures.js";

const LEAST_DIRECT_BYTES = 64 << 10;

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
  readonly #pictures: Pictures;
  readonly #outputs: GpuTensor[] = [];
  readonly #outcomes: Promise<WeftError | undefined>[] = [];

  constructor(device: Device, pictures: Pictures) {
    this.#device = device;
    this.#pictures = pictures;
  }

  /** A smaller input may decide a shape, and a huge one may have to be split over buffers. */
  takes(bytes: Uint8Array): boolean {
    return (
      bytes.length >= LEAST_DIRECT_BYTES &&
      bytes.length <= this.#device.gpu.limits.maxBufferSize / 2
    );
  }

  writeIn(bytes: Uint8Array, handle: number): void {
    const { queue, staging } = this.#device;
    const target = this.#device.get<Buffer>(handle);
    this.#device.startReads();
    // A buffer that is mapped at creation reports a lack of memory only by throwing.
    try {
      const write = staging.stage(bytes);
      queue.addRoutine(() => write(target.handle));
    } catch (cause) {
      throw new WeftError("out-of-memory", `cannot write to the device: ${messageOf(cause)}`, {
        cause,
      });
    }
  }

  drawIn(name: string, picture: Picture, handle: number, size: number): void {
    let result: GPUBuffer | undefined;
    const draw = () => {
      result = this.#pictures.convert(picture, size);
    };
    this.#outcomes.push(attempt(this.#device.gpu, `input '${name}'`, draw, "invalid-argument"));
    if (result) this.copyIn(name, result, handle, size);
  }

  /** Snapshots `source` if the queue is blocked, since the caller may reuse it before the copy. */
  copyIn(name: string, source: GPUBuffer, handle: number, size: number): void {
    const { gpu, queue } = this.#device;
    const what = `input '${name}'`;
    const target = this.#device.get<Buffer>(handle);
    let snapshot: GPUBuffer | undefined;
    this.#device.startReads();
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

  /** The result is filled in the queue's order. */
  copyOut({ buffer, offset, size, dtype, shape }: DeviceOutput): GPUBuffer {
    const { gpu } = this.#device;
    const what = "cannot make a buffer for an output";
    const source = this.#device.get<Buffer>(buffer);
    const output = { dtype, shape } as GpuTensor;
    const allocate = () => {
      const { STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
      output.data = gpu.createBuffer({
        size: wholeWords(size),
        usage: STORAGE | COPY_SRC | COPY_DST,
      });
    };
    this.#outcomes.push(attempt(gpu, what, allocate, "invalid-argument"));
    this.#outputs.push(output);
    this.#copy(what, (encoder) => {
      encoder.copyBufferToBuffer(source.handle, offset, output.data, 0, output.data.size);
    });
    return output.data;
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
