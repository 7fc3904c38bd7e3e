// Streams weights from their files to the device. Parts are read ahead of their turn, but only so
// far that the page and the driver together hold a few of them.
import type { WeftError } from "../error.js";
import type { ModelFile } from "../files/file.js";
import type { Progress } from "../reports.js";
import { padded } from "../tensor.js";
import type { Buffer } from "./objects.js";
import type { Queue } from "./queue.js";

const PART_BYTES = 8 << 20;
const MOST_BYTES_IN_FLIGHT = 64 << 20;
const MOST_SPARES = 16;

export class WeightStream {
  readonly #gpu: GPUDevice;
  readonly #queue: Queue;
  readonly #onProgress: (progress: Progress) => void;
  readonly #files: ModelFile[] = [];
  /** The parts that have not been started, in order. */
  readonly #waiting: { size: number; start(): void }[] = [];
  /** The memory of finished parts. Left to the garbage collector, a hundred would pile up. */
  readonly #spares: ArrayBuffer[] = [];
  #bytesInFlight = 0;
  #done = 0;
  #total = 0;

  constructor(gpu: GPUDevice, queue: Queue, onProgress: (progress: Progress) => void) {
    this.#gpu = gpu;
    this.#queue = queue;
    this.#onProgress = onProgress;
  }

  get isBusy(): boolean {
    return this.#total > 0;
  }

  /** Gives the file's number. */
  add(file: ModelFile): number {
    return this.#files.push(file) - 1;
  }

  write(target: Buffer, offset: number, file: number, from: number, size: number): void {
    this.#total += size;
    for (let done = 0; done < size; done += PART_BYTES) {
      const length = Math.min(PART_BYTES, size - done);
      this.#writePart(target, offset + done, this.#files[file], from + done, length);
    }
    this.#startParts();
  }

  close(): void {
    this.#files.length = this.#waiting.length = this.#spares.length = 0;
  }

  #writePart(target: Buffer, offset: number, file: ModelFile, from: number, size: number): void {
    let bytes: Uint8Array<ArrayBuffer>;
    const ready = new Promise<void>((start) => this.#waiting.push({ size, start }))
      .then(async () => {
        bytes = await file.read(from, size, this.#takeSpare(size));
      })
      .catch((error: WeftError) => this.#queue.fail(error));
    this.#queue.addRoutine(() => {
      this.#gpu.queue.writeBuffer(target.handle, offset, size % 4 === 0 ? bytes : padded(bytes));
      if (!file.isInMemory && this.#spares.push(bytes.buffer) > MOST_SPARES) this.#spares.shift();
      this.#report(size);
      this.#gpu.queue.onSubmittedWorkDone().then(
        () => this.#retire(size),
        () => {},
      );
    }, ready);
  }

  #takeSpare(size: number): ArrayBuffer | undefined {
    const found = this.#spares.findIndex(({ byteLength }) => byteLength >= size);
    return found < 0 ? undefined : this.#spares.splice(found, 1)[0];
  }

  #startParts(): void {
    while (this.#waiting.length > 0 && this.#bytesInFlight < MOST_BYTES_IN_FLIGHT) {
      const [{ size, start }] = this.#waiting.splice(0, 1);
      this.#bytesInFlight += size;
      start();
    }
  }

  #retire(size: number): void {
    this.#bytesInFlight -= size;
    this.#startParts();
  }

  #report(size: number): void {
    this.#done += size;
    this.#onProgress({ stage: "loading weights", done: this.#done, total: this.#total });
    if (this.#done === this.#total) this.#done = this.#total = this.#spares.length = 0;
  }
}
