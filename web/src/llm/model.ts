// LanguageModel, the entry point of weft-gpu/llm: a GGUF model on WebGPU, for tokens, texts and chats.
import type { DeviceInfo } from "../backend.js";
import { refuse, WeftError } from "../error.js";
import type { Source } from "../files/source.js";
import { withSession } from "../loading.js";
import type { MemoryReport } from "../reports.js";
import { loadInto } from "./load.js";
import {
  type ChatOptions,
  type GenerateOptions,
  type LanguageModelOptions,
  type TextOptions,
  toTokens,
} from "./options.js";
import {
  type FinishReason,
  type GeneratedToken,
  type LanguageModelInfo,
  LanguageSession,
} from "./session.js";
import { type Message, TextCodec } from "./text-codec.js";
import { TextStream } from "./text-stream.js";

/** Pieces of text. The value that ends the iteration says why the answer ended. */
export type Pieces = AsyncGenerator<string, FinishReason>;

/**
 * A request starts when its iteration does, and leaving the iteration frees its place. Requests may
 * overlap, and up to `maxSequences` are generated together.
 */
export class LanguageModel {
  readonly device: DeviceInfo;
  readonly info: LanguageModelInfo;
  readonly #session: LanguageSession;
  /** A model whose tokenizer is refused still generates tokens. */
  #text: TextCodec | WeftError;

  private constructor(session: LanguageSession, device: DeviceInfo, info: LanguageModelInfo) {
    this.#session = session;
    this.device = device;
    this.info = info;
    try {
      this.#text = new TextCodec(session.textFormat());
    } catch (error) {
      this.#text = error as WeftError;
    }
  }

  /**
   * `source` is a .gguf file. For a split model it is the first file's URL, or a list of all the
   * files. Everything that generating needs is compiled now.
   */
  static async load(
    source: Source | readonly Source[],
    options: LanguageModelOptions = {},
  ): Promise<LanguageModel> {
    const sources = Array.isArray(source) ? source : [source];
    return withSession(LanguageSession, options, async (session, opener) => {
      const model = new LanguageModel(
        session,
        ...(await loadInto(session, sources, options, opener)),
      );
      await session.whenCompiled();
      return model;
    });
  }

  /** The continuation of `tokens`, with the stop token if one ends it. */
  generate(
    tokens: Iterable<number>,
    options: GenerateOptions = {},
  ): AsyncGenerator<GeneratedToken, void> {
    return this.#session.generate(tokens, options);
  }

  /** The continuation of `text`. */
  async *complete(text: string, options: TextOptions = {}): Pieces {
    const prompt = this.encode(text);
    return yield* this.#pieces(prompt, options, prompt);
  }

  /** The answer to messages such as `{ role: "user", content: "Hello" }`. */
  async *chat(messages: readonly Message[], options: ChatOptions = {}): Pieces {
    return yield* this.#pieces(this.encodeChat(messages, options.variables), options, []);
  }

  /** Without one, the model can only continue a text. */
  get hasChatTemplate(): boolean {
    return this.#codec.hasChatTemplate;
  }

  /** With the token that begins a text, if the model has one. No other is a special token. */
  encode(text: string): number[] {
    return this.#codec.encode(text);
  }

  /** The prompt for an answer to `messages`. The template also gets `variables`. */
  encodeChat(messages: readonly Message[], variables?: Record<string, unknown>): number[] {
    return this.#codec.encodeChat(messages, variables);
  }

  /** Special tokens are left out. */
  decode(tokens: Iterable<number>): string {
    const ids = toTokens("the tokens", tokens);
    const beyond = ids.find((id) => id >= this.info.vocabulary);
    if (beyond) refuse(`a token must be from 0 to ${this.info.vocabulary - 1}, not ${beyond}`);
    return this.#codec.decode(ids);
  }

  memory(): MemoryReport {
    return this.#session.call("memory");
  }

  /** Frees all that the model holds. Pending requests reject, as does any later use. */
  dispose(): void {
    this.#text = new WeftError("disposed", "the model was disposed");
    this.#session.close(this.#text);
  }

  get #codec(): TextCodec {
    if (this.#text instanceof TextCodec) return this.#text;
    throw this.#text;
  }

  async *#pieces(prompt: number[], options: TextOptions, after: number[]): Pieces {
    const stream = new TextStream(this.#codec, options.stop ?? [], after);
    for await (const token of this.generate(prompt, options)) {
      const piece = stream.add(token);
      if (piece) yield piece;
      if (stream.finishReason) break;
    }
    return stream.finishReason as FinishReason;
  }
}
