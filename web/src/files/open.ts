// Opens a model's files, from URLs or from bytes, and reports the progress of their downloads.
import { messageOf, refuse } from "../error.js";
import type { Progress } from "../reports.js";
import { bytesOf, classOf } from "../tensor.js";
import { inBlob, inMemory, type ModelFile, onServer, unreadable, versionOf } from "./file.js";
import { isUrl, nameOf, type Source } from "./source.js";
import { findStored, store } from "./storage.js";

/** Larger external data is left on its server, as a private window has little room for Blobs. */
const MOST_DOWNLOADED_BYTES = 256 << 20;

export interface OpenerSettings {
  signal: AbortSignal;
  /** The name of the cache that keeps downloads, if any. */
  cacheName?: string;
  onProgress(progress: Progress): void;
  onWarning(message: string): void;
}

export class Opener {
  readonly #settings: OpenerSettings;
  #done = 0;
  #total = 0;
  #isTotalKnown = true;

  constructor(settings: OpenerSettings) {
    this.#settings = settings;
  }

  /** With `isData`, few small parts of the file will be read, so it need not be downloaded first. */
  async open(source: Source, isData = false): Promise<ModelFile> {
    const kind = classOf(source);
    if (ArrayBuffer.isView(source)) return inMemory(bytesOf(source));
    if (kind === "ArrayBuffer") return inMemory(new Uint8Array(source as ArrayBuffer));
    if (kind === "Blob" || kind === "File") return inBlob(nameOf(source), source as Blob);
    if (!isUrl(source)) refuse(`a file is a URL or bytes, not ${kind}`);
    try {
      const stored = await this.#throughCache(source);
      return stored ? inBlob(nameOf(source), stored) : await this.#download(source, isData);
    } catch (cause) {
      throw unreadable(nameOf(source), cause);
    }
  }

  async #download(url: string | URL, isData: boolean): Promise<ModelFile> {
    const response = await this.#fetch(url);
    const size = lengthOf(response);
    if (
      isData &&
      size > MOST_DOWNLOADED_BYTES &&
      response.headers.get("Accept-Ranges") === "bytes"
    ) {
      void response.body?.cancel();
      return onServer(nameOf(url), url, size, versionOf(response));
    }
    // The browser keeps a Blob outside the page's memory, and a large one on disk.
    return inBlob(nameOf(url), await this.#counted(response).blob());
  }

  /** Gives nothing if there is no cache, or no room in it. */
  async #throughCache(url: string | URL): Promise<Blob | undefined> {
    const { cacheName, signal, onWarning } = this.#settings;
    if (cacheName === undefined || /^(blob|data):/i.test(String(url))) return undefined;
    const warn = (cause: unknown) => {
      signal.throwIfAborted();
      onWarning(`cannot keep ${nameOf(url)} for the next visit: ${messageOf(cause)}`);
      return undefined;
    };
    if (!globalThis.caches) return warn("it needs a page from https or localhost");
    const cache = await caches.open(cacheName).catch(warn);
    if (!cache) return undefined;
    const stored = await findStored(cache, url, signal);
    // The HTTP cache could still hold the version that is being replaced.
    return (
      stored ?? store(cache, url, this.#counted(await this.#fetch(url, "no-store"))).catch(warn)
    );
  }

  async #fetch(url: string | URL, cache?: RequestCache): Promise<Response> {
    const response = await fetch(url, { signal: this.#settings.signal, cache });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    return response;
  }

  /** The same response, whose body reports progress as it is read. */
  #counted(response: Response): Response {
    this.#total += lengthOf(response);
    this.#isTotalKnown &&= lengthOf(response) > 0;
    const counter = new TransformStream<Uint8Array, Uint8Array>({
      transform: (piece, controller) => {
        controller.enqueue(piece);
        this.#done += piece.length;
        // A cross-origin response hides its Content-Encoding, so its length may be too small.
        this.#isTotalKnown &&= this.#done <= this.#total;
        const total = this.#isTotalKnown ? this.#total : 0;
        this.#settings.onProgress({ stage: "downloading", done: this.#done, total });
      },
    });
    return new Response(response.body?.pipeThrough(counter), { headers: response.headers });
  }
}

/** Zero if it is unknown. */
function lengthOf({ headers }: Response): number {
  return headers.has("Content-Encoding") ? 0 : Number(headers.get("Content-Length"));
}
