// The Device of src/runtime/device/device.h, as web/wasm/imports.h calls it. Objects and requests
// are numbers, and memory is an address in the module. No call waits, and errors arrive later.

import { NATIVE_KINDS, type WeftError } from "../error.js";
import type { Listener } from "../listener.js";
import { wholeWords } from "../tensor.js";
import type { Wasm } from "../wasm.js";
import { Batch, Binding, Buffer, decode, Program, type ProgramSource, submit } from "./objects.js";
import { Queue } from "./queue.js";
import { Staging } from "./staging.js";

/** A query set holds at most 4096 timestamps. */
const SPANS_PER_SET = 2048;
const SPAN_BYTES = 16;

export class Device {
  readonly gpu: GPUDevice;
  readonly queue: Queue;
  readonly name: string;
  readonly #wasm: Wasm;
  readonly #listener: Listener;
  readonly #staging: Staging;
  readonly #objects = new Map<number, object>();
  readonly #buffers = new Set<GPUBuffer>();
  readonly #finished: number[] = [];
  #lastHandle = 0;
  /** Progress of the pipelines being compiled. Unset once all have finished. */
  #compiling?: { done: number; total: number; all: Promise<unknown> };

  constructor(gpu: GPUDevice, wasm: Wasm, listener: Listener) {
    this.gpu = gpu;
    this.queue = new Queue(gpu, (error) => listener.onFailure(error));
    const { vendor, architecture, description } = gpu.adapterInfo ?? {};
    this.name = description || [vendor, architecture].join(" ").trim() || "unnamed adapter";
    this.#wasm = wasm;
    this.#listener = listener;
    this.#staging = new Staging(gpu);
  }

  /** One of WebGPU's limits, "subgroupMinSize" or "subgroupMaxSize". */
  limit(address: number): number {
    const name = this.#wasm.text(address);
    if (name !== "subgroupMinSize" && name !== "subgroupMaxSize") {
      return Number(this.gpu.limits[name as keyof GPUSupportedLimits]);
    }
    // Kernels number their threads by subgroup.
    const usable =
      this.gpu.features.has("subgroups") && navigator.gpu.wgslLanguageFeatures.has("subgroup_id");
    return (usable && this.gpu.adapterInfo?.[name]) || 0;
  }

  has(feature: number): boolean {
    return this.gpu.features.has(this.#wasm.text(feature));
  }

  allocate(size: number, holdsUniforms: boolean): number {
    const { UNIFORM, STORAGE, COPY_SRC, COPY_DST } = GPUBufferUsage;
    const usage = (holdsUniforms ? UNIFORM : STORAGE) | COPY_SRC | COPY_DST;
    const buffer = new Buffer();
    this.queue.add(`cannot allocate ${size} bytes on the device`, () => {
      buffer.handle = this.gpu.createBuffer({ size, usage });
      this.#buffers.add(buffer.handle);
    });
    return this.#keep(buffer);
  }

  /** Starts compiling at once, in parallel with other pipelines. Submissions wait for them all. */
  compile(json: number): number {
    const source = this.#wasm.json<ProgramSource>(json);
    const program = new Program(source.name);
    this.#compiling ??= { done: 0, total: 0, all: Promise.resolve() };
    const compiling = this.#compiling;
    const compiled = program.compile(this.gpu, source).then((error) => {
      if (++compiling.done === compiling.total) this.#compiling = undefined;
      if (error) this.queue.fail(error);
      if (this.queue.failure) return;
      const { done, total } = compiling;
      this.#listener.onProgress({ stage: "compiling shaders", done, total });
    });
    ++compiling.total;
    compiling.all = compiling.all.then(() => compiled);
    return this.#keep(program);
  }

  bind(handle: number, address: number, count: number): number {
    const binding = new Binding(this.get(handle));
    const ranges = decode(this.#wasm.numbers(address, count), this.#objects).ranges();
    this.queue.add(`cannot bind the buffers of kernel ${binding.program.name}`, () => {
      binding.group = this.gpu.createBindGroup({
        label: binding.program.name,
        layout: binding.program.layout,
        entries: ranges.map(({ buffer, offset, size }, index) => ({
          binding: index,
          resource: { buffer: buffer.handle, offset, size },
        })),
      });
    });
    return this.#keep(binding);
  }

  record(address: number, count: number): number {
    return this.#keep(
      new Batch(decode(this.#wasm.numbers(address, count), this.#objects).commands()),
    );
  }

  /** Destroys a buffer in queue order. WebGPU keeps the memory until submitted work finishes. */
  release(handle: number): void {
    const object = this.#objects.get(handle);
    this.#objects.delete(handle);
    if (!(object instanceof Buffer)) return;
    this.queue.inTurn(() => {
      if (this.#buffers.delete(object.handle)) object.handle.destroy();
    });
  }

  write(handle: number, offset: number, address: number, size: number): void {
    if (size === 0) return;
    const buffer = this.get<Buffer>(handle);
    let bytes = this.#wasm.bytes(address, size);
    if (this.queue.isHeldUp || bytes.length % 4 !== 0) {
      const copy = new Uint8Array(wholeWords(bytes.length));
      copy.set(bytes);
      bytes = copy;
    }
    this.queue.add("cannot write to the device", () => {
      this.gpu.queue.writeBuffer(buffer.handle, offset, bytes);
    });
  }

  submit(handle: number): void {
    const batch = this.get<Batch>(handle);
    const step = () => submit(this.gpu, (encoder) => batch.encode(encoder));
    this.queue.add("the device refused a command", step, this.#compiling?.all);
  }

  /** Returns a request, which writes two 64-bit timestamps per dispatch to `address`. */
  submitTimed(handle: number, address: number): number {
    const batch = this.get<Batch>(handle);
    return this.#request("cannot time the kernels", () => {
      const sets: GPUQuerySet[] = [];
      for (let left = batch.dispatches; left > 0; left -= SPANS_PER_SET) {
        const count = 2 * Math.min(left, SPANS_PER_SET);
        sets.push(this.gpu.createQuerySet({ type: "timestamp", count }));
      }
      const size = batch.dispatches * SPAN_BYTES;
      const usage = GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC;
      const times = this.gpu.createBuffer({ size, usage });
      submit(this.gpu, (encoder) => {
        batch.encode(encoder, (i) => ({
          querySet: sets[Math.floor(i / SPANS_PER_SET)],
          beginningOfPassWriteIndex: 2 * (i % SPANS_PER_SET),
          endOfPassWriteIndex: 2 * (i % SPANS_PER_SET) + 1,
        }));
        for (const [i, set] of sets.entries()) {
          encoder.resolveQuerySet(set, 0, set.count, times, i * SPANS_PER_SET * SPAN_BYTES);
        }
      });
      return this.#copyToModule(times, 0, address, size).finally(() => {
        for (const object of [times, ...sets]) object.destroy();
      });
    });
  }

  /** Returns a request. A read of no bytes is a fence, which still reports earlier errors. */
  read(handle: number, offset: number, address: number, size: number): number {
    const buffer = this.get<Buffer>(handle);
    return this.#request("cannot read from the device", () =>
      this.#copyToModule(buffer.handle, offset, address, size >>> 0),
    );
  }

  /** The next finished request, or zero. Requests finish in order. */
  nextFinished(): number {
    return this.#finished.shift() ?? 0;
  }

  /** Writes the failure's message, and gives its C++ kind; or gives -1. */
  describeFailure(address: number, capacity: number): number {
    const { failure } = this.queue;
    if (!failure) return -1;
    new TextEncoder().encodeInto(failure.message, this.#wasm.bytes(address, capacity - 1));
    const kinds: readonly string[] = NATIVE_KINDS;
    return kinds.indexOf(kinds.includes(failure.kind) ? failure.kind : "device");
  }

  /** The next change in staging memory, in bytes, or zero. */
  stagingChange(): number {
    return this.#staging.changes.shift() ?? 0;
  }

  trim(): void {
    this.#staging.trim();
  }

  /** Resolves when all requests so far have finished: what `weft_gpu_wait` would wait for. */
  idle(): Promise<unknown> {
    return this.queue.request("cannot wait", () => this.gpu.queue.onSubmittedWorkDone());
  }

  close(reason: WeftError): void {
    this.queue.fail(reason);
    for (const buffer of this.#buffers) buffer.destroy();
    this.#buffers.clear();
    this.#staging.close();
  }

  get<T>(handle: number): T {
    return this.#objects.get(handle) as T;
  }

  #keep(object: object): number {
    this.#objects.set(++this.#lastHandle, object);
    return this.#lastHandle;
  }

  #request(what: string, step: () => Promise<void>): number {
    const handle = ++this.#lastHandle;
    void this.queue.request(what, step, this.#compiling?.all).then(() => {
      this.#finished.push(handle);
      this.#listener.onFinished();
    });
    return handle;
  }

  async #copyToModule(source: GPUBuffer, offset: number, address: number, size: number) {
    if (size === 0) return;
    await this.#staging.read(source, offset, size, (bytes) => {
      this.#wasm.bytes(address, size).set(bytes);
    });
  }
}
