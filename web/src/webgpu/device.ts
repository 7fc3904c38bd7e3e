// The Device of src/runtime/device/device.h, as web/wasm/imports.h calls it. Objects and requests
// are numbers, and memory is an address in the module. No call waits, and errors arrive later.

import { NATIVE_KINDS, type WeftError } from "../error.js";
import type { Listener } from "../listener.js";
import { padded } from "../tensor.js";
import type { Wasm } from "../wasm.js";
import { Batch, Binding, Buffer, decode, Program, type ProgramSource, submit } from "./objects.js";
import { Queue } from "./queue.js";
import { Staging } from "./staging.js";
import { subgroupLimits } from "./subgroups.js";
import { WeightStream } from "./weights.js";

/** A query set holds at most 4096 timestamps. */
const SPANS_PER_SET = 2048;
const SPAN_BYTES = 16;
/** Reads share a staging buffer up to this size. */
const MOST_JOINED_BYTES = 32 << 20;

interface PendingRead {
  request: number;
  buffer: Buffer;
  offset: number;
  address: number;
  size: number;
}

export class Device {
  readonly gpu: GPUDevice;
  readonly queue: Queue;
  readonly name: string;
  readonly staging: Staging;
  readonly weights: WeightStream;
  readonly #wasm: Wasm;
  readonly #listener: Listener;
  readonly #objects = new Map<number, object>();
  readonly #buffers = new Set<GPUBuffer>();
  readonly #finished: number[] = [];
  /** These wait for others to join them, until anything else is done. */
  readonly #reads: PendingRead[] = [];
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
    this.staging = new Staging(gpu);
    this.weights = new WeightStream(gpu, this.queue, listener.onProgress);
  }

  /** One of WebGPU's limits, or of `subgroupLimits`. */
  limit(address: number): number {
    const name = this.#wasm.text(address);
    return (
      subgroupLimits(this.gpu)[name] ?? Number(this.gpu.limits[name as keyof GPUSupportedLimits])
    );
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

  /** Starts compiling at once, in parallel with other pipelines. Reads wait for them all. */
  compile(json: number): number {
    const source = this.#wasm.json<ProgramSource>(json);
    const program = new Program(source.name);
    this.#compiling ??= { done: 0, total: 0, all: Promise.resolve() };
    const compiling = this.#compiling;
    const compiled = program.compile(this.gpu, source).then((error) => {
      program.compiling = undefined;
      if (++compiling.done === compiling.total) this.#compiling = undefined;
      if (error) this.queue.fail(error);
      if (this.queue.failure) return;
      const { done, total } = compiling;
      this.#listener.onProgress({ stage: "compiling shaders", done, total });
    });
    program.compiling = compiled;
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
    this.startReads();
    this.queue.inTurn(() => {
      if (this.#buffers.delete(object.handle)) object.handle.destroy();
    });
  }

  write(handle: number, offset: number, address: number, size: number): void {
    if (size === 0) return;
    const buffer = this.get<Buffer>(handle);
    const view = this.#wasm.bytes(address, size);
    this.startReads();
    const bytes = this.queue.isHeldUp || view.length % 4 !== 0 ? padded(view) : view;
    this.queue.addRoutine(() => this.gpu.queue.writeBuffer(buffer.handle, offset, bytes));
  }

  writeRemote(handle: number, offset: number, file: number, from: number, size: number): void {
    this.startReads();
    this.weights.write(this.get(handle), offset, file, from, size);
  }

  submit(handle: number): void {
    const batch = this.get<Batch>(handle);
    this.startReads();
    this.queue.addRoutine(() => batch.submit(this.gpu), batch.whenCompiled());
  }

  /** Returns a request, which writes two 64-bit timestamps per dispatch to `address`. */
  submitTimed(handle: number, address: number): number {
    const batch = this.get<Batch>(handle);
    const request = ++this.#lastHandle;
    this.startReads();
    this.#request([request], () => {
      const sets: GPUQuerySet[] = [];
      for (let left = batch.dispatches; left > 0; left -= SPANS_PER_SET) {
        const count = 2 * Math.min(left, SPANS_PER_SET);
        sets.push(this.gpu.createQuerySet({ type: "timestamp", count }));
      }
      const size = batch.dispatches * SPAN_BYTES;
      const usage = GPUBufferUsage.QUERY_RESOLVE | GPUBufferUsage.COPY_SRC;
      const times = this.gpu.createBuffer({ size, usage });
      batch.submit(this.gpu, (i) => ({
        querySet: sets[Math.floor(i / SPANS_PER_SET)],
        beginningOfPassWriteIndex: 2 * (i % SPANS_PER_SET),
        endOfPassWriteIndex: 2 * (i % SPANS_PER_SET) + 1,
      }));
      submit(this.gpu, (encoder) => {
        for (const [i, set] of sets.entries()) {
          encoder.resolveQuerySet(set, 0, set.count, times, i * SPANS_PER_SET * SPAN_BYTES);
        }
      });
      return this.staging.read([this.#toModule(times, 0, address, size)]).finally(() => {
        for (const object of [times, ...sets]) object.destroy();
      });
    });
    return request;
  }

  /** Returns a request. A read of no bytes is a fence, which still reports earlier errors. */
  read(handle: number, offset: number, address: number, signedSize: number): number {
    const size = signedSize >>> 0;
    if (this.#reads.reduce((sum, read) => sum + read.size, size) > MOST_JOINED_BYTES)
      this.startReads();
    this.#reads.push({
      request: ++this.#lastHandle,
      buffer: this.get(handle),
      offset,
      address,
      size,
    });
    return this.#lastHandle;
  }

  /** Call this before anything that could change a buffer. */
  startReads(): void {
    const reads = this.#reads.splice(0);
    if (reads.length === 0) return;
    const toRead = ({ buffer, offset, address, size }: PendingRead) =>
      this.#toModule(buffer.handle, offset, address, size);
    this.#request(
      reads.map(({ request }) => request),
      () => this.staging.read(reads.map(toRead)),
    );
  }

  /** Call this after each call into the module. */
  flush(): void {
    this.startReads();
    this.queue.flush();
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
    return this.staging.changes.shift() ?? 0;
  }

  trim(): void {
    this.staging.trim();
  }

  /** Resolves when all requests so far have finished: what `weft_gpu_wait` would wait for. */
  idle(): Promise<unknown> {
    this.startReads();
    return this.queue.request(() => this.gpu.queue.onSubmittedWorkDone());
  }

  close(reason: WeftError): void {
    this.queue.fail(reason);
    for (const buffer of this.#buffers) buffer.destroy();
    this.#buffers.clear();
    this.staging.close();
    this.weights.close();
  }

  get<T>(handle: number): T {
    return this.#objects.get(handle) as T;
  }

  #keep(object: object): number {
    this.#objects.set(++this.#lastHandle, object);
    return this.#lastHandle;
  }

  #request(requests: number[], step: () => Promise<void>): void {
    void this.queue.request(step, this.#compiling?.all).then(() => {
      for (const request of requests) this.#finished.push(request);
      this.#listener.onFinished();
    });
  }

  #toModule(source: GPUBuffer, offset: number, address: number, size: number) {
    const use = (bytes: Uint8Array) => this.#wasm.bytes(address, size).set(bytes);
    return { source, offset, size, use };
  }
}
