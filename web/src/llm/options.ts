// The options of loading and generating, and their conversion for the module, which checks ranges.
import { refuse } from "../error.js";
import type { LoadingOptions, Precision } from "../loading.js";
import type { Parameter } from "../wasm.js";

export interface LanguageModelOptions extends LoadingOptions {
  /** The page's shared WebGPU device by default. */
  device?: "auto" | "webgpu" | GPUDevice;
  /** The most tokens in one sequence. By default the model's own limit, but at most 8,192. */
  context?: number;
  /** How many requests are generated together, by default 1. Further ones wait. */
  maxSequences?: number;
  /** The size of the KV cache that all sequences share. By default up to four contexts. */
  cacheTokens?: number;
  /** Rounds the matrices that are not quantised, as they load. */
  quantize?: "q8_0" | "q4_0";
  /** Of the cache and the operands of matmuls. "f16" unless the weights are float32. */
  precision?: Precision;
  /** Where weft-llm.wasm is, if not beside this script. */
  wasmUrl?: string | URL;
}

/** Penalties apply first, and then temperature, top-k, top-p and min-p, in that order. */
export interface GenerateOptions {
  /** By default, until the context is full. */
  maxTokens?: number;
  /** 1 by default. Zero takes the most likely token. */
  temperature?: number;
  topK?: number;
  topP?: number;
  minP?: number;
  presencePenalty?: number;
  frequencyPenalty?: number;
  repetitionPenalty?: number;
  /** By default a new one for each request. */
  seed?: number;
  /** By default the model's own. */
  stopTokens?: Iterable<number>;
  /** Gives each token its log probability, and this many of the most likely tokens, up to 20. */
  logprobs?: number;
  /** Ends the request. The iteration then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface TextOptions extends GenerateOptions {
  /** The answer ends before the first of these strings. */
  stop?: string | readonly string[];
}

export interface ChatOptions extends TextOptions {
  /** Further variables for the chat template, such as `enable_thinking`. */
  variables?: Record<string, unknown>;
}

const LARGEST_INT32 = 2 ** 31 - 1;

function spelled(value: unknown): string {
  return typeof value === "string" ? `"${value}"` : String(value);
}

function integer(name: string, value: unknown, most = LARGEST_INT32): number {
  if (Number.isInteger(value) && Number(value) >= 0 && Number(value) <= most) return Number(value);
  refuse(`${name} must be an integer from 0 to ${most}, not ${spelled(value)}`);
}

/** The module takes NaN for an option that is absent. */
function integerOption<T>(options: T, name: keyof T & string, most?: number): number {
  return options[name] === undefined ? Number.NaN : integer(`\`${name}\``, options[name], most);
}

function realOption<T>(options: T, name: keyof T & string): number {
  const value = options[name];
  if (value === undefined || Number.isFinite(value)) return Number(value);
  refuse(`\`${name}\` must be a number, not ${spelled(value)}`);
}

export function toTokens(name: string, tokens: Iterable<number>): number[] {
  if (typeof tokens !== "object" || !tokens?.[Symbol.iterator]) {
    refuse(`${name} must be a list of token ids`);
  }
  return Array.from(tokens, (token) => integer("a token", token));
}

/** The parameters of `weft_load` that follow the name. */
export function loadParameters(options: LanguageModelOptions): Parameter[] {
  const sizes = ["context", "maxSequences", "cacheTokens"] as const;
  return [
    String(options.quantize ?? ""),
    options.precision ? { f16: 16, f32: 32 }[options.precision] : 0,
    ...sizes.map((name) => integerOption(options, name)),
  ];
}

/** The parameters of `weft_submit`. */
export function submitParameters(prompt: Iterable<number>, options: GenerateOptions): Parameter[] {
  const penalties = ["presencePenalty", "frequencyPenalty", "repetitionPenalty"] as const;
  return [
    toTokens("the prompt", prompt),
    Number(options.stopTokens !== undefined),
    toTokens("`stopTokens`", options.stopTokens ?? []),
    integerOption(options, "maxTokens"),
    realOption(options, "temperature"),
    integerOption(options, "topK"),
    realOption(options, "topP"),
    realOption(options, "minP"),
    ...penalties.map((name) => realOption(options, name)),
    integerOption(options, "seed", Number.MAX_SAFE_INTEGER),
    integerOption(options, "logprobs"),
  ];
}
