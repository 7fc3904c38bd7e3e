// What the loading of any model has: observers, a cache for downloads, and a signal that ends it.
import { refuse, WeftError, whenAborted } from "./error.js";
import { Opener } from "./files/open.js";
import type { Observers } from "./instance.js";
import type { Progress } from "./reports.js";

export type Precision = "f32" | "f16";

export interface LoadingOptions {
  /** Also called by any run that has to compile. */
  onProgress?: (progress: Progress) => void;
  /** Gets each distinct warning once. `console.warn` by default. */
  onWarning?: (message: string) => void;
  /** Ends the loading, which then rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Keeps downloads for the next visit, in the Cache Storage of this name, or "weft" if true. */
  cache?: boolean | string;
}

/** Calls `callback` outside the module, where it is free to throw or to use the model. */
function deferred<T>(callback?: (value: T) => void): (value: T) => void {
  return (value) => callback && queueMicrotask(() => callback(value));
}

/** Makes a session and calls `load` with it. If that fails or is aborted, closes the session. */
export async function withSession<Session extends { close(reason: WeftError): void }, Result>(
  Session: new (observers: Observers) => Session,
  options: LoadingOptions & { precision?: Precision },
  load: (session: Session, opener: Opener) => Promise<Result>,
): Promise<Result> {
  const { signal, cache, precision = "f32" } = options;
  if (precision !== "f32" && precision !== "f16") {
    refuse(`precision is "f32" or "f16", not "${precision}"`);
  }
  signal?.throwIfAborted();
  const onProgress = deferred(options.onProgress);
  const onWarning = deferred<string>(
    options.onWarning ?? ((text) => console.warn(`weft: ${text}`)),
  );
  const session = new Session({ onProgress, onWarning });
  const ended = new AbortController();
  const cacheName = cache === true ? "weft" : cache || undefined;
  const opener = new Opener({ signal: ended.signal, cacheName, onProgress, onWarning });
  try {
    return await Promise.race([load(session, opener), whenAborted(signal, ended.signal)]);
  } catch (error) {
    session.close(new WeftError("disposed", "the model did not load"));
    throw error;
  } finally {
    ended.abort();
  }
}
