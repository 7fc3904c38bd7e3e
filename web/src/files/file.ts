// A file that is read in parts, so that the page never holds the whole of it.
import { messageOf, WeftError } from "../error.js";

export interface ModelFile {
  readonly size: number;
  /** Gives fewer bytes at the file's end. It may take over `spare`, for the result's memory. */
  read(offset: number, length: number, spare?: ArrayBuffer): Promise<Uint8Array<ArrayBuffer>>;
  /** If set, `read` gives views of one array. Otherwise the caller owns each result. */
  readonly isInMemory?: boolean;
}

export function unreadable(name: string, cause: unknown): WeftError {
  return new WeftError("invalid-file", `cannot read ${name}: ${messageOf(cause)}`, { cause });
}

/**
 * Keeps readers reachable. Chromium may garbage-collect a Blob's reader during a read, and that read
 * then never settles.
 */
const busyReaders = new Set<ReadableStreamBYOBReader>();

/** Reads up to `length` bytes into the start of `buffer`, where the browser can. */
async function drain(stream: ReadableStream<Uint8Array>, length: number, buffer: ArrayBuffer) {
  let reader: ReadableStreamBYOBReader;
  try {
    reader = stream.getReader({ mode: "byob" });
  } catch {
    return new Uint8Array(await new Response(stream).arrayBuffer());
  }
  let [memory, filled] = [buffer, 0];
  busyReaders.add(reader);
  try {
    while (filled < length) {
      // Each read detaches the buffer, and gives its memory back in another.
      const { value, done } = await reader.read(new Uint8Array(memory, filled, length - filled));
      memory = value?.buffer ?? memory;
      filled += value?.length ?? 0;
      if (done) break;
    }
  } finally {
    busyReaders.delete(reader);
  }
  return new Uint8Array(memory, 0, filled);
}

type OpenRange = (start: number, end: number) => Promise<ReadableStream<Uint8Array>>;

function fileOf(name: string, size: number, open: OpenRange): ModelFile {
  return {
    size,
    async read(offset, wanted, spare) {
      const length = Math.min(wanted, size - offset);
      if (length <= 0) return new Uint8Array();
      try {
        const stream = await open(offset, offset + length);
        const bytes = await drain(stream, length, spare ?? new ArrayBuffer(length));
        if (bytes.length !== length) throw new Error("it ended early");
        return bytes;
      } catch (cause) {
        throw unreadable(name, cause);
      }
    },
  };
}

/** Copies `bytes`, since a later run may load weights from them. */
export function inMemory(bytes: Uint8Array): ModelFile {
  const copy = new Uint8Array(bytes);
  const read = async (offset: number, length: number) => copy.subarray(offset, offset + length);
  return { size: copy.length, read, isInMemory: true };
}

export function inBlob(name: string, blob: Blob): ModelFile {
  return fileOf(name, blob.size, async (start, end) => blob.slice(start, end).stream());
}

/** What a server's headers say of which version of a file they describe. */
export function versionOf({ headers }: Response): string {
  return `${headers.get("ETag")} ${headers.get("Last-Modified")}`;
}

/** A file that stays on its server, which must answer range requests. */
export function onServer(
  name: string,
  url: string | URL,
  size: number,
  version: string,
): ModelFile {
  return fileOf(name, size, async (start, end) => {
    const headers = { Range: `bytes=${start}-${end - 1}` };
    // The browser's cache would make requests for one URL wait for each other.
    const response = await fetch(url, { headers, cache: "no-store" });
    if (response.status !== 206 || versionOf(response) !== version) {
      void response.body?.cancel();
      const isPart = response.status === 206;
      throw new Error(
        isPart
          ? "it has changed on the server"
          : `the server answered ${response.status} to a range request`,
      );
    }
    if (
      !response.body ||
      Number(response.headers.get("Content-Length") ?? end - start) !== end - start
    ) {
      throw new Error("the server sent another range");
    }
    return response.body;
  });
}
