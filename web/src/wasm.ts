// Loads a WebAssembly module, and marshals the calls into it.
import { shortestDecimal } from "./decimal.js";
import { messageOf, NATIVE_KINDS, WeftError } from "./error.js";

/** An exception, as the module reports it. */
export interface NativeError {
  kind: number;
  message: string;
}

export function toError({ kind, message }: NativeError): WeftError {
  return new WeftError(NATIVE_KINDS[kind], message);
}

/** What cmake/Web.cmake and web/wasm export. */
interface Exports {
  HEAPU8: Uint8Array<ArrayBuffer>;
  GL: {
    registerContext(context: WebGL2RenderingContext, attributes: object): number;
    makeContextCurrent(handle: number): boolean;
  };
  _malloc(size: number): number;
  _free(address: number): void;
  [name: `_weft_${string}`]: (...parameters: number[]) => number;
  gpu: unknown;
  onEvent(json: number): void;
  writeDecimal(value: number, isFloat32: number, address: number): number;
}

export interface ModuleFile {
  name: string;
  /** What Emscripten wrote beside it. */
  loader(settings: object): Promise<unknown>;
  /** Beside the script, and by the package's name. A bundler must see each spelled out. */
  urls(): [URL, URL];
}

export type Parameter = number | string | readonly number[];

const compiled = new Map<string, Promise<WebAssembly.Module>>();

async function compileFrom(url: string | URL): Promise<WebAssembly.Module> {
  const response = await fetch(url);
  if (!response.ok) throw new Error(`the server answered ${response.status} for ${url}`);
  return response.headers.get("Content-Type") === "application/wasm"
    ? WebAssembly.compileStreaming(response)
    : WebAssembly.compile(await response.arrayBuffer());
}

async function compileBundled({ urls }: ModuleFile): Promise<WebAssembly.Module> {
  const [beside, byName] = urls();
  try {
    return await compileFrom(beside);
  } catch (error) {
    // Vite's development server moves this script away from the file, but can find it by name.
    return compileFrom(byName).catch(() => {
      throw error;
    });
  }
}

/** Each module is compiled once, however many models use it. */
function compile(file: ModuleFile, url?: string | URL): Promise<WebAssembly.Module> {
  const { name } = file;
  const key = `${name} ${url}`;
  const module =
    compiled.get(key) ??
    (url === undefined ? compileBundled(file) : compileFrom(url)).catch((cause) => {
      compiled.delete(key);
      throw new WeftError("invalid-file", `cannot load ${name}: ${messageOf(cause)}`, { cause });
    });
  compiled.set(key, module);
  return module;
}

/** An instance of the module, with a memory of its own. Addresses may come as signed integers. */
export class Wasm {
  constructor(readonly exports: Exports) {
    exports.writeDecimal = (value, isFloat32, address) => {
      const text = shortestDecimal(value, isFloat32 !== 0);
      return new TextEncoder().encodeInto(text, this.bytes(address, text.length)).written;
    };
  }

  /** `url` is where the file is, if not in the package. */
  static async create(file: ModuleFile, url?: string | URL): Promise<Wasm> {
    const module = await compile(file, url);
    return new Promise((resolve, reject) => {
      const fail = (cause: unknown) => {
        const kind = cause instanceof RangeError ? "out-of-memory" : "internal";
        reject(new WeftError(kind, `cannot start ${file.name}: ${messageOf(cause)}`, { cause }));
      };
      file
        .loader({
          instantiateWasm(
            imports: WebAssembly.Imports,
            done: (made: WebAssembly.Instance) => void,
          ) {
            WebAssembly.instantiate(module, imports).then(done).catch(fail);
          },
        })
        .then((exports) => resolve(new Wasm(exports as Exports)), fail);
    });
  }

  /** A view, which is valid until the module next allocates. */
  bytes(address: number, size: number): Uint8Array<ArrayBuffer> {
    return this.exports.HEAPU8.subarray(address >>> 0, (address >>> 0) + (size >>> 0));
  }

  numbers(address: number, count: number): number[] {
    return Array.from(new Float64Array(this.exports.HEAPU8.buffer, address >>> 0, count));
  }

  text(address: number): string {
    const rest = this.exports.HEAPU8.subarray(address >>> 0);
    return new TextDecoder().decode(rest.subarray(0, rest.indexOf(0)));
  }

  json<T>(address: number): T {
    return JSON.parse(this.text(address));
  }

  /** Copies the pieces into one `malloc` block, for an export that takes ownership of it. */
  block(pieces: readonly Uint8Array[]): [address: number, size: number] {
    const size = pieces.reduce((sum, piece) => sum + piece.length, 0);
    const address = size < 2 ** 32 ? this.exports._malloc(size) >>> 0 : 0;
    if (address === 0) {
      throw new WeftError("out-of-memory", `WebAssembly's memory has no room for ${size} bytes`);
    }
    let end = address;
    for (const piece of pieces) {
      this.exports.HEAPU8.set(piece, end);
      end += piece.length;
    }
    return [address, size];
  }

  /** Calls an export, as web/wasm/calls.h describes. An array goes as its address and its length. */
  call<T = void>(name: string, ...parameters: Parameter[]): T {
    const temporaries: number[] = [];
    const copyIn = (bytes: Uint8Array) => {
      const [address] = this.block([bytes]);
      temporaries.push(address);
      return address;
    };
    try {
      const numbers = parameters.flatMap((parameter) => {
        if (typeof parameter === "number") return parameter;
        if (typeof parameter === "string")
          return copyIn(new TextEncoder().encode(`${parameter}\0`));
        return [copyIn(new Uint8Array(new Float64Array(parameter).buffer)), parameter.length];
      });
      const reply = this.json<{ value: T; error?: NativeError }>(
        this.exports[`_weft_${name}`](...numbers),
      );
      if (reply.error) throw toError(reply.error);
      return reply.value;
    } finally {
      for (const address of temporaries) this.exports._free(address);
    }
  }
}
