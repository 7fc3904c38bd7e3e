// Where a model's files come from, and how messages name them.
import { WeftError } from "../error.js";
import { classOf } from "../tensor.js";

export type Bytes = ArrayBuffer | ArrayBufferView | Blob;
/** A URL to fetch, or the file's contents. */
export type Source = string | URL | Bytes;
/**
 * The files of a model's external data, by the paths that the model has for them. A function is
 * asked once for each path.
 */
export type ExternalData =
  Record<string, Source> | ((path: string) => Source | undefined | Promise<Source | undefined>);

export function isUrl(source: Source): source is string | URL {
  return typeof source === "string" || classOf(source) === "URL";
}

/** The file's name in error messages. A URL's query is left out, as it may hold a secret. */
export function nameOf(source: Source): string {
  if (!isUrl(source)) return (source as Partial<File> | null)?.name ?? "model";
  return /^data:/i.test(String(source)) ? "model" : String(source).replace(/[?#].*/s, "");
}

/** Where the external data at `location` comes from. */
export async function locate(location: string, model: Source, given: ExternalData = {}) {
  const plain = (path: string) => path.replace(/^(\.\/)+/, "");
  const found =
    typeof given === "function"
      ? await given(location)
      : Object.entries(given).find(([path]) => plain(path) === plain(location))?.[1];
  if (found !== undefined) return found;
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
