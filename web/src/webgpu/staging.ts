// Reads buffers back to the host through a pool of mappable staging buffers.
import { wholeWords } from "../tensor.js";
import { submit } from "./objects.js";

const MOST_IDLE = 8;
const SMALLEST_SIZE = 256;

export class Staging {
  /** The size of each buffer that was made, and minus that of each that was freed. */
  readonly changes: number[] = [];
  readonly #gpu: GPUDevice;
  readonly #all = new Set<GPUBuffer>();
  #idle: GPUBuffer[] = [];

  constructor(gpu: GPUDevice) {
    this.#gpu = gpu;
  }

  /** Submits the copy before it returns. The bytes are valid only within `use`. */
  async read(source: GPUBuffer, offset: number, size: number, use: (bytes: Uint8Array) => void) {
    const padded = wholeWords(size);
    const buffer = this.#take(padded);
    submit(this.#gpu, (encoder) => encoder.copyBufferToBuffer(source, offset, buffer, 0, padded));
    await buffer.mapAsync(GPUMapMode.READ, 0, padded);
    use(new Uint8Array(buffer.getMappedRange(0, padded), 0, size));
    buffer.unmap();
    if (this.#idle.push(buffer) > MOST_IDLE) this.#destroy(this.#idle.splice(0, 1));
  }

  trim(): void {
    this.#destroy(this.#idle.splice(0));
  }

  close(): void {
    this.#idle = [];
    this.#destroy([...this.#all]);
  }

  #take(size: number): GPUBuffer {
    const wanted = Math.max(size, SMALLEST_SIZE);
    const found = this.#idle.findIndex((idle) => idle.size >= wanted && idle.size < 2 * wanted);
    if (found >= 0) return this.#idle.splice(found, 1)[0];
    const usage = GPUBufferUsage.MAP_READ | GPUBufferUsage.COPY_DST;
    const buffer = this.#gpu.createBuffer({ size: wanted, usage });
    this.#all.add(buffer);
    this.changes.push(wanted);
    return buffer;
  }

  #destroy(buffers: GPUBuffer[]): void {
    for (const buffer of buffers) {
      this.#all.delete(buffer);
      this.changes.push(-buffer.size);
      buffer.destroy();
    }
  }
}
