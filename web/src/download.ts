// Reads a model's file and its external data, from URLs or from bytes.
import { messageOf, refuse, WeftError } from "./error.js";
import type { Progress } from "./reports.js";
import { bytesOf, classOf } from "./tensor.js";

export type Bytes = ArrayBuffer | ArrayBufferView | Blob;
/** A URL to fetch, or the file's contents. */
export type Source = string | URL | Bytes;
/** The files of a model's external data, by the paths that the model has for them. */
export type ExternalData = Record<string, Source>;

function isUrl(source: Source): source is string | URL {
  return typeof source === "string" || classOf(source) === "URL";
}

/** The file's name in error messages. A URL's query is left out, as it may hold a secret. */
export function nameOf(source: Source): string {
  if (!isUrl(source)) return (source as Partial<File> | null)?.name ?? "model";
  return /^data:/i.test(String(source)) ? "model" : String(source).replace(/[?#].*/s, "");
}

/** Where the external data at `location` comes from. */
export function locate(location: string, model: Source, given: ExternalData = {}): Source {
  if (Object.hasOwn(given, location)) return given[location];
  if (isUrl(model) && !/^(blob|data):/i.test(String(model))) {
    // Encoded, a location can only be a path: never another host, or a query.
    const path = location.split("/").map(encodeURIComponent).join("/");
    return new URL(path, new URL(model, globalThis.document?.baseURI ?? globalThis.location?.href));
  }
  throw new WeftError(
    "invalid-file",
    `${nameOf(model)}: its data is in '${location}', which \`externalData\` must give`,
  );
}

/**
 * Gives a function that reads a file, and reports the combined progress of its downloads. A file
 * comes in pieces, so that it is put together only once: in the module's memory.
 */
export function makeDownloader(signal: AbortSignal, onProgress: (progress: Progress) => void) {
  let done = 0;
  let total = 0;
  let isTotalKnown = true;

  async function download(url: string | URL): Promise<Uint8Array[]> {
    const response = await fetch(url, { signal });
    if (!response.ok) throw new Error(`the server answered ${response.status}`);
    const length = Number(response.headers.get("Content-Length"));
    total += length;
    isTotalKnown &&= length > 0 && !response.headers.has("Content-Encoding");

    const pieces: Uint8Array[] = [];
    const reader = response.body?.getReader();
    for (;;) {
      const piece = (await reader?.read())?.value;
      if (!piece) return pieces;
      pieces.push(piece);
      done += piece.length;
      // A cross-origin response hides its Content-Encoding, so its length may be too small.
      isTotalKnown &&= done <= total;
      onProgress({ stage: "downloading", done, total: isTotalKnown ? total : 0 });
    }
  }

  return async (source: Source): Promise<Uint8Array[]> => {
    if (ArrayBuffer.isView(source)) return [bytesOf(source)];
    if (classOf(source) === "ArrayBuffer") return [new Uint8Array(source as ArrayBuffer)];
    if (!isUrl(source) && !["Blob", "File"].includes(classOf(source))) {
      refuse(`a file is a URL or bytes, not ${classOf(source)}`);
    }
    try {
      if (isUrl(source)) return await download(source);
      return [new Uint8Array(await (source as Blob).arrayBuffer())];
    } catch (cause) {
      const message = `cannot read ${nameOf(source)}: ${messageOf(cause)}`;
      throw new WeftError("invalid-file", message, { cause });
    }
  };
}
