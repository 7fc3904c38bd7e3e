// The text of an answer as it grows, without half characters, and without what may begin a stop string.
import { refuse } from "../error.js";
import type { FinishReason, GeneratedToken } from "./session.js";
import type { TextCodec } from "./text-codec.js";

const INCOMPLETE = "\ufffd";
/** A character has at most this many tokens. */
const CONTEXT_TOKENS = 4;

export class TextStream {
  finishReason?: FinishReason;
  readonly #codec: TextCodec;
  readonly #stops: string[];
  /** The last tokens whose text is known, and those after them. Some tokenizers drop a first space. */
  #tokens: number[];
  #known: number;
  #held = "";

  /** `after` is the text that the answer continues. */
  constructor(codec: TextCodec, stop: string | readonly string[], after: readonly number[]) {
    const stops = [stop].flat();
    if (stops.some((each) => typeof each !== "string"))
      refuse("`stop` is a string or a list of them");
    this.#codec = codec;
    this.#stops = stops.filter(Boolean);
    this.#tokens = after.slice(-CONTEXT_TOKENS);
    this.#known = this.#tokens.length;
  }

  /** Gives the text that is now certain. */
  add({ token, finishReason }: GeneratedToken): string {
    this.finishReason = finishReason;
    if (finishReason !== "stop") this.#tokens.push(token);
    const before = this.#codec.decode(this.#tokens.slice(0, this.#known));
    const text = this.#codec.decode(this.#tokens);
    if (finishReason || (text.length > before.length && !text.endsWith(INCOMPLETE))) {
      this.#held += text.slice(before.length);
      this.#tokens = this.#tokens.slice(this.#known);
      this.#known = this.#tokens.length;
    }
    return this.#release();
  }

  #release(): string {
    const held = this.#held;
    const found = this.#stops.map((stop) => held.indexOf(stop)).filter((place) => place >= 0);
    if (found.length > 0) {
      this.finishReason = "stop";
      return held.slice(0, Math.min(...found));
    }
    let end = this.finishReason ? held.length : 0;
    while (end < held.length && !this.#stops.some((stop) => stop.startsWith(held.slice(end))))
      ++end;
    this.#held = held.slice(end);
    return held.slice(0, end);
  }
}
