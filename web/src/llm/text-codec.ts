// Between text and tokens: the tokenizer and the chat template.
import { Template } from "@huggingface/jinja";
import { Tokenizer } from "@huggingface/tokenizers";
import { messageOf, refuse, WeftError } from "../error.js";
import type { TextFormat } from "./session.js";

/** The template gets any further fields too. */
export interface Message {
  role: string;
  content?: unknown;
  [field: string]: unknown;
}

/** In a private-use plane. */
const FIRST_STAND_IN = 0x10ff00;

function anyOf(texts: Iterable<string>): RegExp {
  const literal = (text: string) => text.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&");
  return new RegExp(Array.from(texts, literal).join("|") || "(?!)", "gu");
}

/** Swaps each character that can begin a special token for a stand-in, and back. */
class StandIns {
  readonly #standIns = new Map<string, string>();
  readonly #originals = new Map<string, string>();
  readonly #hidden: RegExp;
  readonly #restored: RegExp;

  constructor(added: TextFormat["tokenizer"]["added_tokens"]) {
    const firsts = new Set(
      added.flatMap(({ content, special }) => (special && [...content][0]) || []),
    );
    for (const first of firsts) {
      const standIn = String.fromCodePoint(FIRST_STAND_IN + this.#standIns.size);
      this.#standIns.set(first, standIn);
      this.#originals.set(standIn, first);
    }
    // Other added tokens, such as "<think>", stay whole: templates look for them.
    const whole = added.flatMap(({ content, special }) =>
      !special && [...content].some((letter) => firsts.has(letter)) ? content : [],
    );
    this.#hidden = anyOf([...whole, ...firsts]);
    this.#restored = anyOf(this.#originals.keys());
  }

  hide(text: string): string {
    return text.replace(this.#hidden, (found) => this.#standIns.get(found) ?? found);
  }

  /** In every string of a JSON-like value. */
  hideWithin(value: unknown): unknown {
    if (typeof value === "string") return this.hide(value);
    if (Array.isArray(value)) return value.map((each) => this.hideWithin(each));
    if (typeof value !== "object" || value === null) return value;
    const hidden = ([key, each]: [string, unknown]) => [this.hide(key), this.hideWithin(each)];
    return Object.fromEntries(Object.entries(value).map(hidden));
  }

  restore(text: string): string {
    return text.replace(this.#restored, (found) => this.#originals.get(found) ?? found);
  }
}

/**
 * A user's text never becomes a special token, whatever a template does with it: it has stand-ins
 * while the tokenizer looks for those.
 */
export class TextCodec {
  readonly #format: Omit<TextFormat, "tokenizer">;
  readonly #standIns: StandIns;
  readonly #tokenizer: Tokenizer;
  readonly #special = new Set<number>();
  #template?: Template;

  constructor({ tokenizer: described, ...format }: TextFormat) {
    this.#format = format;
    try {
      this.#standIns = new StandIns(described.added_tokens);
      this.#tokenizer = new Tokenizer(described, { clean_up_tokenization_spaces: false });
    } catch (cause) {
      const message = `cannot read the model's tokenizer: ${messageOf(cause)}`;
      throw new WeftError("invalid-file", message, { cause });
    }
    for (const [id, { special }] of this.#tokenizer.get_added_tokens_decoder()) {
      if (special) this.#special.add(id);
    }
    // The library looks for special tokens after the normalizer too, so only the pre-tokenizer may
    // swap the characters back for good.
    const standIns = this.#standIns;
    const { normalizer, pre_tokenizer: split } = this.#tokenizer;
    Object.assign(this.#tokenizer, {
      normalizer:
        normalizer && ((text: string) => standIns.hide(normalizer(standIns.restore(text)))),
      pre_tokenizer: (text: string, options: object) =>
        split ? split(standIns.restore(text), options) : [standIns.restore(text)],
    });
  }

  get hasChatTemplate(): boolean {
    return this.#format.chatTemplate !== "";
  }

  encode(text: string): number[] {
    if (typeof text !== "string") refuse(`a text must be a string, not ${typeof text}`);
    return this.#encode(this.#standIns.hide(text), true);
  }

  encodeChat(messages: readonly Message[], variables: Record<string, unknown> = {}): number[] {
    if (!Array.isArray(messages) || messages.some((each) => typeof each?.role !== "string")) {
      refuse("messages are a list of objects with a `role` and a `content`");
    }
    if (!this.hasChatTemplate) {
      throw new WeftError(
        "unsupported",
        "the model has no chat template, so it can only continue a text",
      );
    }
    return this.#encode(this.#render({ ...variables, messages }), false);
  }

  /** Leaves out special tokens, and any that the tokenizer has no text for. */
  decode(tokens: readonly number[]): string {
    const shown = tokens.filter((token) => this.#isShown(token));
    return shown.length > 0 ? this.#tokenizer.decode(shown) : "";
  }

  #isShown(token: number): boolean {
    return !this.#special.has(token) && this.#tokenizer.id_to_token(token) !== undefined;
  }

  #render(values: object): string {
    const { chatTemplate, bosToken, eosToken } = this.#format;
    try {
      this.#template ??= new Template(chatTemplate);
      return this.#template.render({
        add_generation_prompt: true,
        ...(this.#standIns.hideWithin(values) as object),
        bos_token: bosToken,
        eos_token: eosToken,
      });
    } catch (cause) {
      const reason = this.#standIns.restore(messageOf(cause));
      refuse(`the model's chat template fails on these messages: ${reason}`);
    }
  }

  #encode(text: string, isWholeText: boolean): number[] {
    const { ids } = this.#tokenizer.encode(text, { add_special_tokens: isWholeText });
    // Without a token for the unknown, what the vocabulary lacks is dropped, as natively.
    return ids.filter(Number.isInteger);
  }
}
