// Reads an ONNX file without its large weights. Each becomes external data that lies in the file
// itself, so the module never sees it. Whatever is malformed is kept, for the module to report.
import type { ModelFile } from "./file.js";

/** The location by which a skeleton refers to the file that it came from. */
export const OWN_FILE = "#model";

/** ModelProto.graph, GraphProto.initializer and TensorProto.raw_data. */
const PATH_TO_WEIGHTS = [7, 5, 9];
const [VARINT, FIXED64, DELIMITED, FIXED32] = [0, 1, 2, 5];
const LONGEST_HEADER = 20;
const WINDOW_BYTES = 1 << 16;

type Pieces = Uint8Array[];

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value % 128) + 128, ...varint(Math.floor(value / 128))];
}

function delimited(field: number, pieces: Pieces): Pieces {
  const length = pieces.reduce((sum, piece) => sum + piece.length, 0);
  return [Uint8Array.of(field * 8 + DELIMITED, ...varint(length)), ...pieces];
}

/** The fields of a TensorProto that say where its data lies. */
function reference(offset: number, length: number): Pieces {
  const text = (field: number, value: unknown) =>
    delimited(field, [new TextEncoder().encode(String(value))]);
  const entries = Object.entries({ location: OWN_FILE, offset, length });
  const isExternal = Uint8Array.of(14 * 8 + VARINT, 1);
  return [
    ...entries.flatMap(([key, value]) => delimited(13, [...text(1, key), ...text(2, value)])),
    isExternal,
  ];
}

/** A field's key, and where its contents start and end, from the start of `header`. */
function parseField(header: Uint8Array) {
  let at = 0;
  const next = () => {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = header[at++] ?? Number.NaN;
      value += (byte % 128) * scale;
      if (!(byte >= 128)) return value;
    }
  };
  const key = next();
  const type = key % 8;
  const value = type === VARINT || type === DELIMITED ? next() : 0;
  const length = { [VARINT]: value * 0, [FIXED64]: 8, [DELIMITED]: value, [FIXED32]: 4 }[type];
  return { key, start: at, end: at + (length ?? Number.NaN) };
}

export function readSkeleton(file: ModelFile, mostBytes: number): Promise<Pieces> {
  let window = new Uint8Array();
  let windowStart = 0;

  /** Most reads follow closely on the last, and are served from its window. */
  async function read(start: number, end: number): Promise<Uint8Array> {
    if (start < windowStart || end > windowStart + window.length) {
      window = await file.read(start, Math.max(end - start, WINDOW_BYTES));
      windowStart = start;
    }
    return window.subarray(start - windowStart, end - windowStart);
  }

  async function strip(start: number, end: number, [wanted, ...rest]: number[]): Promise<Pieces> {
    const pieces: Pieces = [];
    let kept = start;
    const keepUpTo = async (position: number) => pieces.push((await read(kept, position)).slice());
    for (let at = start; end - at > mostBytes; ) {
      const field = parseField(await read(at, Math.min(at + LONGEST_HEADER, end)));
      if (!(at + field.end <= end) || field.key < 8) break;
      const [first, last] = [at + field.start, at + field.end];
      if (field.key === wanted * 8 + DELIMITED && last - first > mostBytes) {
        await keepUpTo(at);
        const inner =
          rest.length > 0
            ? delimited(wanted, await strip(first, last, rest))
            : reference(first, last - first);
        for (const piece of inner) pieces.push(piece);
        kept = last;
      }
      at = last;
    }
    await keepUpTo(end);
    return pieces;
  }

  return strip(0, file.size, PATH_TO_WEIGHTS);
}
