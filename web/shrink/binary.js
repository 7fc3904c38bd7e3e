// Reads and writes as much of WebAssembly's binary format as renumbering functions and locals takes.
// Whatever else might name a function is refused, so that it cannot keep a stale number.

export const OP = {
  call: 0x10,
  catchAll: 0x19,
  localGet: 0x20,
  localSet: 0x21,
  localTee: 0x22,
  globalGet: 0x23,
  globalSet: 0x24,
  i32Const: 0x41,
  i32Sub: 0x6b,
};
export const I32 = 0x7f;

const SECTION = { type: 1, import: 2, function: 3, export: 7, element: 9, code: 10 };
/** Tables, memories, globals, data, the count of data, and tags. */
const COPIED_SECTIONS = [4, 5, 6, 11, 12, 13];
const HEADER_SIZE = 8;
const FUNCTION_KIND = 0;
const NO_BYTES = Buffer.alloc(0);

class Reader {
  constructor(bytes) {
    this.bytes = bytes;
    this.at = 0;
  }

  get isDone() {
    return this.at >= this.bytes.length;
  }

  take(size) {
    this.at += size;
    return this.bytes.subarray(this.at - size, this.at);
  }

  byte() {
    return this.bytes[this.at++];
  }

  /** Unsigned LEB128. It also passes over a signed one. */
  number() {
    const byte = this.byte();
    return byte < 128 ? byte : byte - 128 + 128 * this.number();
  }

  sized() {
    return this.take(this.number());
  }

  list(readItem) {
    return Array.from({ length: this.number() }, readItem);
  }
}

const number = (value) => (value < 128 ? [value] : [(value & 127) | 128, ...number(value >>> 7)]);
const sized = (bytes) => [number(bytes.length), bytes];
const list = (items) => [number(items.length), items];

/** Joins bytes, buffers and nested arrays of them. */
function join(parts) {
  const bytes = [];
  const add = (part) => (typeof part === "number" ? bytes.push(part) : part.forEach(add));
  add(parts);
  return Buffer.from(bytes);
}

const within = (value, first, last) => value >= first && value <= last;
const hasIndex = (op) => op === OP.call || within(op, OP.localGet, OP.globalSet);

/** How many numbers follow an opcode. */
function immediateCount(op, reader) {
  if (op === 0x0e) return reader.number() + 1; // br_table
  if (op === 0x11 || within(op, 0x28, 0x3e)) return 2; // call_indirect, loads and stores
  if (within(op, 0x06, 0x09) || op === 0x18) return 1; // try, catch, throw, rethrow, delegate
  if (within(op, 0x02, 0x04) || op === 0x0c || op === 0x0d) return 1; // blocks and branches
  if (within(op, 0x3f, 0x42)) return 1; // memory.size, memory.grow, integer constants
  if ([0x00, 0x01, 0x05, 0x0b, 0x0f, 0x19, 0x1a, 0x1b].includes(op)) return 0;
  if (within(op, 0x45, 0xc4)) return 0; // arithmetic
  // Saturating conversions, memory.init, data.drop, memory.copy and memory.fill.
  const count = op === 0xfc ? [0, 0, 0, 0, 0, 0, 0, 0, 2, 1, 2, 1][reader.number()] : undefined;
  if (count === undefined) throw new Error(`unknown opcode 0x${op.toString(16)}`);
  return count;
}

/** `index` is that of a function, a local or a global. Other immediates stay bytes, in `rest`. */
function readInstruction(reader) {
  const op = reader.byte();
  if (hasIndex(op)) return { op, index: reader.number(), rest: NO_BYTES };
  if (op === 0x43 || op === 0x44) return { op, rest: reader.take(op === 0x43 ? 4 : 8) }; // floats
  const start = reader.at;
  for (let count = immediateCount(op, reader); count > 0; --count) reader.number();
  return { op, rest: reader.bytes.subarray(start, reader.at) };
}

function readBody(bytes) {
  const reader = new Reader(bytes);
  const locals = reader.list(() => Array(reader.number()).fill(reader.byte())).flat();
  const code = [];
  while (!reader.isDone) code.push(readInstruction(reader));
  return { locals, code };
}

function writeBody({ locals, code }, renumber) {
  const runs = [];
  for (const type of locals) {
    if (runs.at(-1)?.type !== type) runs.push({ type, count: 0 });
    ++runs.at(-1).count;
  }
  const instruction = ({ op, index, rest }) =>
    hasIndex(op) ? [op, number(op === OP.call ? renumber(index) : index)] : [op, rest];
  return join([list(runs.map(({ type, count }) => [number(count), type])), code.map(instruction)]);
}

/**
 * Gives the sections, the number of imports, and each function as `{ index, type, parameterCount,
 * locals, code }`.
 */
export function readModule(bytes) {
  const file = new Reader(bytes);
  const header = file.take(HEADER_SIZE);
  const sections = new Map();
  while (!file.isDone) sections.set(file.byte(), file.sized());
  const known = [...Object.values(SECTION), ...COPIED_SECTIONS];
  const unknown = [...sections.keys()].find((id) => !known.includes(id));
  if (unknown !== undefined) throw new Error(`unknown section ${unknown}`);
  const items = (id, readItem) => {
    const reader = new Reader(sections.get(id));
    return reader.list(() => readItem(reader));
  };

  const signatures = items(SECTION.type, (r) => ({
    form: r.byte(),
    from: r.sized(),
    to: r.sized(),
  }));
  const imports = items(SECTION.import, (r) => {
    const [, name, kind] = [r.sized(), r.sized(), r.byte(), r.number()];
    if (kind !== FUNCTION_KIND) throw new Error(`import '${name}' is no function`);
  });
  const exports = items(SECTION.export, (r) => ({
    name: r.sized(),
    kind: r.byte(),
    index: r.number(),
  }));
  const elements = items(SECTION.element, (r) => {
    const start = r.at;
    if (r.byte() !== 0) throw new Error("unknown form of element segment");
    const [_offset, _end] = [readInstruction(r), r.byte()];
    return { head: r.bytes.subarray(start, r.at), indices: r.list(() => r.number()) };
  });
  const bodies = items(SECTION.code, (r) => readBody(r.sized()));
  const functions = items(SECTION.function, (r) => r.number()).map((type, i) => ({
    index: imports.length + i,
    type,
    parameterCount: signatures[type].from.length,
    ...bodies[i],
  }));
  return { header, sections, importCount: imports.length, exports, elements, functions };
}

/** Gives the function that turns an `index` as it was read into the one that is written. */
export function renumbering({ importCount, functions }) {
  const places = new Map(functions.map(({ index }, i) => [index, importCount + i]));
  return (index) => places.get(index) ?? index;
}

/** Writes the functions in the order that `module.functions` now has. */
export function writeModule(module) {
  const { header, sections, exports, elements, functions } = module;
  const renumber = renumbering(module);
  const exported = ({ name, kind, index }) => [
    sized(name),
    kind,
    number(kind === FUNCTION_KIND ? renumber(index) : index),
  ];
  const changed = {
    [SECTION.function]: functions.map(({ type }) => number(type)),
    [SECTION.export]: exports.map(exported),
    [SECTION.element]: elements.map(({ head, indices }) => [
      head,
      list(indices.map(renumber).map(number)),
    ]),
    [SECTION.code]: functions.map((body) => sized(writeBody(body, renumber))),
  };
  const section = ([id, bytes]) => [id, sized(id in changed ? join(list(changed[id])) : bytes)];
  return join([header, [...sections].map(section)]);
}
