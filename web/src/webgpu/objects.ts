// The objects of src/runtime/device/device.h. The queue fills in their WebGPU halves, in its own time.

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
  readonly name: string;
  layout!: GPUBindGroupLayout;
  pipeline!: GPUComputePipeline;

  constructor(name: string) {
    this.name = name;
  }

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
  readonly program: Program;
  group!: GPUBindGroup;

  constructor(program: Program) {
    this.program = program;
  }
}

export interface Range {
  buffer: Buffer;
  offset: number;
  size: number;
}

type Command =
  | { binding: Binding; workgroups: [number, number, number] }
  | { from: Range; to: Range }
  | { clear: Range };

/** Reads what `Encoding` in web/wasm/webgpu_device.cpp wrote. */
export class Decoder {
  readonly #numbers: number[];
  readonly #objects: ReadonlyMap<number, object>;
  #position = 0;

  constructor(numbers: number[], objects: ReadonlyMap<number, object>) {
    this.#numbers = numbers;
    this.#objects = objects;
  }

  ranges(): Range[] {
    return this.#all(() => this.#range());
  }

  commands(): Command[] {
    return this.#all(() => {
      const type = this.#next();
      if (type === 1) return { from: this.#range(), to: this.#range() };
      if (type === 2) return { clear: this.#range() };
      const binding = this.#objects.get(this.#next()) as Binding;
      return { binding, workgroups: [this.#next(), this.#next(), this.#next()] };
    });
  }

  #all<T>(read: () => T): T[] {
    const items: T[] = [];
    while (this.#position < this.#numbers.length) items.push(read());
    return items;
  }

  #next(): number {
    return this.#numbers[this.#position++];
  }

  #range(): Range {
    const buffer = this.#objects.get(this.#next()) as Buffer;
    return { buffer, offset: this.#next(), size: this.#next() };
  }
}

/** Commands that stay on this side, so that a run costs the module one call. */
export class Batch {
  readonly #commands: Command[];
  readonly dispatches: number;

  constructor(commands: Command[]) {
    this.#commands = commands;
    this.dispatches = commands.filter((command) => "binding" in command).length;
  }

  /** With `timestamps`, dispatch `i` has a pass of its own, between those that it gives. */
  encode(encoder: GPUCommandEncoder, timestamps?: (i: number) => GPUComputePassTimestampWrites) {
    let pass: GPUComputePassEncoder | undefined;
    let dispatch = 0;
    for (const command of this.#commands) {
      if (timestamps || !("binding" in command)) {
        pass?.end();
        pass = undefined;
      }
      if ("binding" in command) {
        pass ??= encoder.beginComputePass({ timestampWrites: timestamps?.(dispatch++) });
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
  }
}

export function submit(gpu: GPUDevice, encode: (encoder: GPUCommandEncoder) => void): void {
  const encoder = gpu.createCommandEncoder();
  encode(encoder);
  gpu.queue.submit([encoder.finish()]);
}
