// The buffers, programs, bindings and batches of src/runtime/device/device.h. Their WebGPU objects
// are created later, when the queue reaches them.
import { messageOf, WeftError } from "../error.js";
import { attempt } from "./errors.js";

export class Buffer {
  handle!: GPUBuffer;
}

export interface ProgramSource {
  name: string;
  code: string;
  writes: boolean[];
  hasUniforms: boolean;
}

export class Program {
  layout!: GPUBindGroupLayout;
  pipeline!: GPUComputePipeline;
  /** Set until the pipeline has compiled, or failed to. */
  compiling?: Promise<unknown>;

  constructor(readonly name: string) {}

  /** Gives the error, if there is one. */
  async compile(gpu: GPUDevice, source: ProgramSource): Promise<WeftError | undefined> {
    const what = `cannot compile kernel ${this.name}`;
    const types = source.writes.map(
      (writes): GPUBufferBindingType => (writes ? "storage" : "read-only-storage"),
    );
    if (source.hasUniforms) types.push("uniform");
    let outcome: Promise<WeftError | undefined> | undefined;
    const error = await attempt(gpu, what, () => {
      // An explicit layout, unlike a derived one, keeps the bindings that a shader does not use.
      this.layout = gpu.createBindGroupLayout({
        entries: types.map((type, binding) => ({
          binding,
          visibility: GPUShaderStage.COMPUTE,
          buffer: { type },
        })),
      });
      const module = gpu.createShaderModule({ label: this.name, code: source.code });
      outcome = gpu
        .createComputePipelineAsync({
          label: this.name,
          layout: gpu.createPipelineLayout({ bindGroupLayouts: [this.layout] }),
          compute: { module, entryPoint: "main" },
        })
        .then(
          (pipeline) => {
            this.pipeline = pipeline;
            return undefined;
          },
          (cause) => new WeftError("device", `${what}: ${messageOf(cause)}`, { cause }),
        );
    });
    return error ?? outcome;
  }
}

export class Binding {
  group!: GPUBindGroup;

  constructor(readonly program: Program) {}
}

export interface Range {
  buffer: Buffer;
  offset: number;
  size: number;
}

type Command =
  | { binding: Binding; workgroups: [number, number, number]; startsSubmission: number }
  | { from: Range; to: Range }
  | { clear: Range };

/** Reads what `Encoding` in web/wasm/webgpu_device.cpp wrote. */
export function decode(numbers: number[], objects: ReadonlyMap<number, object>) {
  let position = 0;
  const next = () => numbers[position++];
  const object = <T>() => objects.get(next()) as T;
  const range = (): Range => ({ buffer: object(), offset: next(), size: next() });

  function command(): Command {
    const type = next();
    if (type === 1) return { from: range(), to: range() };
    if (type === 2) return { clear: range() };
    return { binding: object(), workgroups: [next(), next(), next()], startsSubmission: next() };
  }

  function all<T>(read: () => T): T[] {
    const items: T[] = [];
    while (position < numbers.length) items.push(read());
    return items;
  }

  return { ranges: () => all(range), commands: () => all(command) };
}

/**
 * A browser takes about as long to check and encode a dispatch as a GPU takes to run a small one. So
 * a run is cut into submissions of doubling length, and the GPU starts after this many dispatches.
 */
const FIRST_SUBMISSION = 17;

/** Recorded commands. JavaScript keeps them, so that a run costs the module one call. */
export class Batch {
  readonly #commands: Command[];
  readonly dispatches: number;
  #unfinished: Program[];

  constructor(commands: Command[]) {
    this.#commands = commands;
    const programs = commands.flatMap((command) =>
      "binding" in command ? command.binding.program : [],
    );
    this.dispatches = programs.length;
    this.#unfinished = [...new Set(programs)];
  }

  /** Resolves when all its pipelines have compiled. Undefined if they have already. */
  whenCompiled(): Promise<unknown> | undefined {
    this.#unfinished = this.#unfinished.filter((program) => program.compiling);
    if (this.#unfinished.length === 0) return undefined;
    return Promise.all(this.#unfinished.map((program) => program.compiling));
  }

  /** With `timestamps`, dispatch `i` gets its own compute pass, timed by `timestamps(i)`. */
  submit(gpu: GPUDevice, timestamps?: (i: number) => GPUComputePassTimestampWrites): void {
    let encoder = gpu.createCommandEncoder();
    let pass: GPUComputePassEncoder | undefined;
    let dispatch = 0;
    let nextCut = FIRST_SUBMISSION;
    for (const command of this.#commands) {
      const cuts = "binding" in command && (command.startsSubmission || dispatch === nextCut);
      if (timestamps || !("binding" in command) || cuts) {
        pass?.end();
        pass = undefined;
      }
      if ("binding" in command) {
        if (cuts) {
          nextCut = 2 * dispatch + FIRST_SUBMISSION;
          gpu.queue.submit([encoder.finish()]);
          encoder = gpu.createCommandEncoder();
        }
        pass ??= encoder.beginComputePass({ timestampWrites: timestamps?.(dispatch) });
        ++dispatch;
        pass.setPipeline(command.binding.program.pipeline);
        pass.setBindGroup(0, command.binding.group);
        pass.dispatchWorkgroups(...command.workgroups);
      } else if ("from" in command) {
        const { from, to } = command;
        encoder.copyBufferToBuffer(
          from.buffer.handle,
          from.offset,
          to.buffer.handle,
          to.offset,
          from.size,
        );
      } else {
        encoder.clearBuffer(command.clear.buffer.handle, command.clear.offset, command.clear.size);
      }
    }
    pass?.end();
    gpu.queue.submit([encoder.finish()]);
  }
}

export function submit(gpu: GPUDevice, encode: (encoder: GPUCommandEncoder) => void): void {
  const encoder = gpu.createCommandEncoder();
  encode(encoder);
  gpu.queue.submit([encoder.finish()]);
}
