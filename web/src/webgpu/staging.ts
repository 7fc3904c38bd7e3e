// Moves bytes between the host and the device through pools of mappable buffers.
import { wholeWords } from "../tensor.js";
import { submit } from "./objects.js";
import { Waiter } from "./waiting.js";

const MOST_IDLE = 8;
const SMALLEST_SIZE = 256;
/** A mapped range starts at a multiple of this. */
const ALIGNMENT = 8;

export interface Read {
  source: GPUBuffer;
  offset: number;
  size: number;
  /** The bytes are valid only within this call. */
  use(bytes: Uint8Array): void;
}

export class Staging {
  /** The size of each buffer that was made, and minus that of each that was freed. */
  readonly changes: number[] = [];
  readonly #gpu: GPUDevice;
  readonly #waiter: Waiter;
  readonly #all = new Set<GPUBuffer>();
  /** Those for writing are mapped. */
  #idle: GPUBuffer[] = [];

  constructor(gpu: GPUDevice) {
    this.#gpu = gpu;
    this.#waiter = new Waiter(gpu);
  }

  /** Submits the copies before it returns. They share one mapping, since Firefox takes 100 ms for each. */
  async read(reads: Read[]): Promise<void> {
    let total = 0;
    const starts = reads.map(({ size }) => {
      const start = Math.ceil(total / ALIGNMENT) * ALIGNMENT;
      total = start + wholeWords(size);
      return start;
    });
    if (total === 0) return;
    const buffer = this.#take(total, GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST);
    submit(this.#gpu, (encoder) => {
      for (const [i, { source, offset, size }] of reads.entries()) {
        if (size > 0)
          encoder.copyBufferToBuffer(source, offset, buffer, starts[i], wholeWords(size));
      }
    });
    await this.#waiter.wait(buffer.mapAsync(GPUMapMode.READ, 0, total));
    const mapped = buffer.getMappedRange(0, total);
    for (const [i, { size, use }] of reads.entries()) use(new Uint8Array(mapped, starts[i], size));
    buffer.unmap();
    this.#giveBack(buffer);
  }

  /**
   * Copies `bytes` now, and gives a step that writes them to a buffer. For a large input this takes
   * less than half the time of `writeBuffer`, which copies it twice more.
   */
  stage(bytes: Uint8Array): (target: GPUBuffer) => void {
    const size = wholeWords(bytes.length);
    const buffer = this.#take(size, GPUBufferUsage.MAP_WRITE | GPUBufferUsage.COPY_SRC);
    const mapped = new Uint8Array(buffer.getMappedRange(0, size));
    mapped.set(bytes);
    mapped.fill(0, bytes.length);
    buffer.unmap();
    return (target) => {
      submit(this.#gpu, (encoder) => encoder.copyBufferToBuffer(buffer, 0, target, 0, size));
      buffer.mapAsync(GPUMapMode.WRITE).then(
        () => this.#giveBack(buffer),
        () => this.#destroy([buffer]),
      );
    };
  }

  trim(): void {
    this.#destroy(this.#idle.splice(0));
  }

  close(): void {
    this.#idle = [];
    this.#destroy([...this.#all]);
  }

  #take(size: number, usage: GPUBufferUsageFlags): GPUBuffer {
    const wanted = Math.max(size, SMALLEST_SIZE);
    const found = this.#idle.findIndex(
      (idle) => idle.usage === usage && idle.size >= wanted && idle.size < 2 * wanted,
    );
    if (found >= 0) return this.#idle.splice(found, 1)[0];
    const mappedAtCreation = (usage & GPUBufferUsage.MAP_WRITE) !== 0;
    const buffer = this.#gpu.createBuffer({ size: wanted, usage, mappedAtCreation });
    this.#all.add(buffer);
    this.changes.push(wanted);
    return buffer;
  }

  #giveBack(buffer: GPUBuffer): void {
    if (this.#idle.push(buffer) > MOST_IDLE) this.#destroy(this.#idle.splice(0, 1));
  }

  #destroy(buffers: GPUBuffer[]): void {
    for (const buffer of buffers) {
      if (this.#all.delete(buffer)) this.changes.push(-buffer.size);
      buffer.destroy();
    }
  }
}
