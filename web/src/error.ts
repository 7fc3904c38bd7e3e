// WeftError, and helpers for errors and aborts.
/** The C++ `ErrorKind`s, in order. An aborted run rejects with its signal's reason. */
export const NATIVE_KINDS = [
  "invalid-argument",
  "invalid-file",
  "unsupported",
  "out-of-memory",
  "device",
  "internal",
] as const;

export type ErrorKind = (typeof NATIVE_KINDS)[number] | "device-lost" | "disposed";

/** What Weft throws and rejects with. The message is one line that names the cause. */
export class WeftError extends Error {
  override readonly name = "WeftError";
  readonly kind: ErrorKind;

  constructor(kind: ErrorKind, message: string, options?: ErrorOptions) {
    super(message.trim().replace(/\s*\n\s*/g, " "), options);
    this.kind = kind;
  }
}

export function refuse(cause: string): never {
  throw new WeftError("invalid-argument", cause);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Rejects with the reason of `signal`, if that is aborted before `until` is. */
export function whenAborted(signal: AbortSignal | undefined, until: AbortSignal): Promise<never> {
  return new Promise((_, reject) => {
    signal?.addEventListener("abort", () => reject(signal.reason), { signal: until });
  });
}
