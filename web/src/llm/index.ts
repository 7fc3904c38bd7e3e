// The public API of weft-gpu/llm.
export { LanguageModel, type Pieces } from "./model.js";
export type {
  ChatOptions,
  GenerateOptions,
  LanguageModelOptions,
  TextOptions,
} from "./options.js";
export type { FinishReason, GeneratedToken, LanguageModelInfo, TokenLogprob } from "./session.js";
export type { Message } from "./text-codec.js";
