// Writes small ONNX models and reads tensors, in a page or under Node.

// In the order of TensorProto.DataType, from 1.
// biome-ignore format: a plain list
const TYPES = ["float32", "uint8", "int8", "uint16", "int16", "int32", "int64", "string", "bool",
  "float16", "float64", "uint32", "uint64", "complex64", "complex128", "bfloat16"];

function varint(value) {
  const bytes = [];
  let rest = BigInt.asUintN(64, BigInt(value));
  for (; rest > 127n; rest >>= 7n) bytes.push(Number(rest & 127n) | 128);
  return [...bytes, Number(rest)];
}

/** A number is a varint; a string, a typed array or a list of fields has a length. */
function field(tag, value) {
  if (typeof value === "number") return [...varint(tag << 3), ...varint(value)];
  if (typeof value === "string") return field(tag, new TextEncoder().encode(value));
  const bytes = Array.isArray(value) ? value.flat() : new Uint8Array(value.buffer);
  return [...varint((tag << 3) | 2), ...varint(bytes.length), ...bytes];
}

const typeCode = (dtype) => TYPES.indexOf(dtype) + 1;

function valueInfo([name, [dtype, shape]]) {
  const axes = shape?.map((axis) => field(1, [field(typeof axis === "number" ? 1 : 2, axis)]));
  const type = [field(1, typeCode(dtype)), axes ? field(2, axes) : []];
  return [field(1, name), field(2, [field(1, type)])];
}

function tensor([name, { dtype = "float32", shape, data, external }]) {
  const entry = ([key, value]) => field(13, [field(1, key), field(2, String(value))]);
  return [
    ...shape.map((extent) => field(1, extent)),
    field(2, typeCode(dtype)),
    field(8, name),
    ...(external ? [...Object.entries(external).map(entry), field(14, 1)] : [field(9, data)]),
  ];
}

function node([op, inputs, output, attributes = {}]) {
  const name = field(3, `${op}_${output}`);
  const typed = (value) =>
    typeof value === "number"
      ? [field(3, value), field(20, 2)]
      : [field(6, graph(value)), field(20, 5)];
  const attribute = ([key, value]) => field(5, [field(1, key), ...typed(value)]);
  const rest = [field(2, output), name, field(4, op), ...Object.entries(attributes).map(attribute)];
  return [...inputs.map((input) => field(1, input)), ...rest];
}

/**
 * Inputs and outputs are `name: [dtype, shape]`; a node is `[op, inputs, output, attributes]`, and
 * an attribute an integer or a graph.
 */
function graph({ inputs, outputs, nodes, weights = {} }) {
  return [
    ...nodes.map((item) => field(1, node(item))),
    ...Object.entries(weights).map((item) => field(5, tensor(item))),
    ...Object.entries(inputs).map((item) => field(11, valueInfo(item))),
    ...Object.entries(outputs).map((item) => field(12, valueInfo(item))),
  ];
}

export function model(parts) {
  return new Uint8Array([field(1, 9), field(7, graph(parts)), field(8, [field(2, 19)])].flat());
}

/** y = op(x, x). */
export function withItself(op, dtype, shape) {
  const type = [dtype, shape];
  return model({ inputs: { x: type }, outputs: { y: type }, nodes: [[op, ["x", "x"], "y"]] });
}

/** y = x, by way of a kernel. */
export function identity(dtype, shape) {
  return withItself("Max", dtype, shape);
}

export const DENSE = { w: Float32Array.of(1, 2, 3, 4, 5, 6), b: Float32Array.of(10, -20, 30) };

/** y = relu(x w + b), so that [1, 2] gives [19, 0, 45]. */
export function dense(rows = "rows", stored = { w: { data: DENSE.w }, b: { data: DENSE.b } }) {
  return model({
    inputs: { x: ["float32", [rows, 2]] },
    outputs: { y: ["float32", [rows, 3]] },
    weights: { w: { shape: [2, 3], ...stored.w }, b: { shape: [3], ...stored.b } },
    nodes: [
      ["MatMul", ["x", "w"], "product"],
      ["Add", ["product", "b"], "sum"],
      ["Relu", ["sum"], "y"],
    ],
  });
}

/** y = [5, 7, 11] at the distinct positions where x is not zero: two counts are read back. */
export function atNonZero() {
  return model({
    inputs: { x: ["float32", ["n"]] },
    outputs: { y: ["float32", ["count"]] },
    weights: { table: { shape: [3], data: Float32Array.of(5, 7, 11) } },
    nodes: [
      ["NonZero", ["x"], "positions"],
      ["Gather", ["table", "positions"], "values"],
      ["Unique", ["values"], "y"],
    ],
  });
}

/** Doubles x for `trips` trips. */
export function doubling() {
  const value = ["float32", [1]];
  const go = ["bool", []];
  const body = {
    inputs: { i: ["int64", []], go, s: value },
    outputs: { again: go, twice: value },
    nodes: [
      ["Identity", ["go"], "again"],
      ["Add", ["s", "s"], "twice"],
    ],
  };
  return model({
    inputs: { x: value, trips: ["int64", []] },
    outputs: { y: value },
    nodes: [["Loop", ["trips", "", "x"], "y", { body }]],
  });
}

/** y = [5, 7, 11][i]. */
export function lookUp() {
  return model({
    inputs: { i: ["int32", [1]] },
    outputs: { y: ["float32", [1]] },
    weights: { table: { shape: [3], data: Float32Array.of(5, 7, 11) } },
    nodes: [["Gather", ["table", "i"], "y"]],
  });
}

/** Appends [5, 7, 11][i] to a cache, whose sum is y. */
export function decoder() {
  return model({
    inputs: { i: ["int32", ["tokens"]], past: ["float32", ["before"]] },
    outputs: { present: ["float32", ["after"]], y: ["float32", [1]] },
    weights: { table: { shape: [3], data: Float32Array.of(5, 7, 11) } },
    nodes: [
      ["Gather", ["table", "i"], "entry"],
      ["Concat", ["past", "entry"], "present", { axis: 0 }],
      ["ReduceSum", ["present"], "y"],
    ],
  });
}

/** Reads a TensorProto of float32 or int64 raw data, as in ONNX's test data. */
export function readTensor(bytes) {
  let position = 0;
  const number = () => {
    const byte = bytes[position++];
    return byte < 128 ? byte : byte - 128 + 128 * number();
  };
  const piece = (length) => {
    position += length;
    return bytes.slice(position - length, position);
  };
  const fields = { 1: [] };
  while (position < bytes.length) {
    const key = number();
    fields[key >> 3] ??= [];
    fields[key >> 3].push(key & 7 ? piece(number()) : number());
  }
  const type = { float32: Float32Array, int64: BigInt64Array }[TYPES[fields[2][0] - 1]];
  const name = new TextDecoder().decode(fields[8][0]);
  return { name, shape: fields[1], data: new type(fields[9][0].buffer) };
}
