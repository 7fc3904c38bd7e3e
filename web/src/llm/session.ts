// An instance that holds a language model: the JavaScript half of web/wasm/llm/session.h.
import type { WeftError } from "../error.js";
import type { ModelFile } from "../files/file.js";
import { Instance } from "../instance.js";
import { type NativeError, toError } from "../wasm.js";
import { type GenerateOptions, submitParameters } from "./options.js";

export interface LanguageModelInfo {
  architecture: string;
  vocabulary: number;
  /** As loaded. */
  context: number;
  /** Those with which the model ends its turn. */
  stopTokens: number[];
}

/** "length" means that `maxTokens` or the context has run out. */
export type FinishReason = "stop" | "length";

export interface TokenLogprob {
  token: number;
  logprob: number;
}

export interface GeneratedToken {
  token: number;
  /** Set on the last token. With "stop", it is a stop token. */
  finishReason?: FinishReason;
  /** These two come with the option `logprobs`. */
  logprob?: number;
  topLogprobs?: TokenLogprob[];
  /** How much of the prompt was in the cache already. */
  reusedTokens: number;
}

export interface TextFormat {
  /** A parsed tokenizer.json. */
  tokenizer: { added_tokens: { content: string; special: boolean }[] };
  chatTemplate: string;
  bosToken: string;
  eosToken: string;
}

/** JSON has null for minus infinity. */
type NativeLogprob = { token: number; logprob: number | null };
type NativeToken = NativeLogprob & {
  finish: number;
  topLogprobs: NativeLogprob[];
  reusedTokens: number;
};
type NativeEvent = { request: number } & (NativeToken | { error: NativeError });

/** As the C++ `Finish`. */
const FINISHES = [undefined, "stop", "length"] as const;
/** Most vocabularies fit in the second. The module refuses a header longer than the third. */
const HEAD_BYTES = [1 << 20, 16 << 20, 256 << 20];

interface Request {
  /** What has arrived, and has not been taken. */
  events: NativeEvent[];
  wake?(): void;
}

function toLogprob({ token, logprob }: NativeLogprob): TokenLogprob {
  return { token, logprob: logprob ?? Number.NEGATIVE_INFINITY };
}

function toToken(native: NativeToken, hasLogprobs: boolean): GeneratedToken {
  const { token, reusedTokens, topLogprobs } = native;
  const finishReason = FINISHES[native.finish];
  const logprobs = hasLogprobs && { ...toLogprob(native), topLogprobs: topLogprobs.map(toLogprob) };
  return { token, reusedTokens, ...(finishReason && { finishReason }), ...logprobs };
}

export class LanguageSession extends Instance {
  readonly #requests = new Map<number, Request>();
  #onCompiled?: () => void;

  /** Reads the file's header. Its tensors go to the device later, without entering the module. */
  async addFile(name: string, file: ModelFile): Promise<void> {
    const number = this.backend?.webgpu?.device.weights.add(file) ?? 0;
    for (const length of HEAD_BYTES) {
      const head = await file.read(0, length);
      const isAdded = this.use((wasm) =>
        wasm.call<boolean>("add_file", name, number, file.size, ...wasm.block([head])),
      );
      if (isAdded) return;
    }
  }

  /** Generates all kernels, with turns for the page. The device compiles them meanwhile. */
  async generateKernels(): Promise<void> {
    while (this.call<boolean>("compile_next")) await new Promise((next) => setTimeout(next));
  }

  /** Waits until the device has the kernels and the weights. */
  async whenCompiled(): Promise<void> {
    await new Promise<void>((resolve) => {
      this.throwIfClosed();
      this.#onCompiled = resolve;
      this.poll();
    });
    this.throwIfClosed();
  }

  textFormat(): TextFormat {
    return this.use((wasm) => {
      const format = wasm.call<Omit<TextFormat, "tokenizer"> & { tokenizer: number }>(
        "text_format",
      );
      return { ...format, tokenizer: wasm.json(format.tokenizer) };
    });
  }

  /** The device runs ahead of the reader, until the request ends or the iteration is left. */
  async *generate(prompt: Iterable<number>, options: GenerateOptions) {
    const { signal } = options;
    signal?.throwIfAborted();
    const id = this.call<number>("submit", ...submitParameters(prompt, options));
    const request: Request = { events: [] };
    const cancel = () => this.#cancel(id);
    this.#requests.set(id, request);
    signal?.addEventListener("abort", cancel);
    try {
      this.poll();
      for (let isDone = false; !isDone; ) {
        const token = toToken(await this.#next(request, signal), options.logprobs !== undefined);
        isDone = token.finishReason !== undefined;
        yield token;
      }
    } finally {
      signal?.removeEventListener("abort", cancel);
      cancel();
    }
  }

  protected failPending(): void {
    this.#onCompiled?.();
    for (const request of this.#requests.values()) request.wake?.();
    this.#requests.clear();
  }

  protected poll(): void {
    try {
      type Advance = { isCompiled: boolean; events: NativeEvent[] };
      const { isCompiled, events } = this.call<Advance>("advance");
      if (isCompiled) this.#onCompiled?.();
      for (const event of events) {
        const request = this.#requests.get(event.request);
        request?.events.push(event);
        request?.wake?.();
        if ("error" in event || event.finish !== 0) this.#requests.delete(event.request);
      }
    } catch (error) {
      this.close(error as WeftError);
    }
  }

  async #next(request: Request, signal?: AbortSignal): Promise<NativeToken> {
    for (;;) {
      signal?.throwIfAborted();
      this.throwIfClosed();
      const event = request.events.shift();
      if (event && "error" in event) throw toError(event.error);
      if (event) return event;
      await new Promise<void>((wake) => Object.assign(request, { wake }));
    }
  }

  #cancel(id: number): void {
    this.#requests.get(id)?.wake?.();
    if (!this.#requests.delete(id)) return;
    this.call("cancel", id);
    // A request that waited for the slot can start now.
    this.poll();
  }
}
