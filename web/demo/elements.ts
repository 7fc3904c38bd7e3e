// Making and reading the elements of a tensor of any type.
import type { DType, Tensor, TypedArray } from "weft-gpu";

export type Filling = "random" | "ones" | "zeros";

const float = new Float32Array(1);
const floatBits = new Uint32Array(float.buffer);
const HALF_BIAS = 15;

function bitsOf(value: number): number {
  float[0] = value;
  return floatBits[0];
}

/** For zero, and numbers that are normal as float16 and not negative. */
function toHalf(value: number): number {
  return value === 0 ? 0 : (bitsOf(value) >> 13) - ((127 - HALF_BIAS) << 10);
}

function fromHalf(bits: number): number {
  const sign = bits >> 15 ? -1 : 1;
  const exponent = (bits >> 10) & 31;
  const fraction = (bits & 1023) / 1024;
  if (exponent === 31) return fraction ? Number.NaN : sign * Number.POSITIVE_INFINITY;
  return sign * (fraction + Math.sign(exponent)) * 2 ** (Math.max(exponent, 1) - HALF_BIAS);
}

/** Random floats are from 0 to 1. Random integers are 0 or 1, which suits both indices and masks. */
export function fill(dtype: DType, length: number, filling: Filling): TypedArray {
  const steps = dtype.includes("float") ? 256 : 1;
  const random = () => Math.round(Math.random() * steps) / steps;
  const next = filling === "random" ? random : () => Number(filling === "ones");
  const count = { length };
  switch (dtype) {
    case "float16":
      return Uint16Array.from(count, () => toHalf(next()));
    case "bfloat16":
      return Uint16Array.from(count, () => bitsOf(next()) >> 16);
    case "int64":
      return BigInt64Array.from(count, () => BigInt(next()));
    case "uint64":
      return BigUint64Array.from(count, () => BigInt(next()));
    default:
      return new PLAIN_ARRAYS[dtype](length).map(next);
  }
}

const PLAIN_ARRAYS = {
  bool: Uint8Array,
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  float32: Float32Array,
  float64: Float64Array,
};

export function elementAt(tensor: Tensor, index: number): number | bigint {
  if (tensor.dtype === "float16") return fromHalf(tensor.data[index]);
  if (tensor.dtype !== "bfloat16") return tensor.data[index];
  floatBits[0] = tensor.data[index] << 16;
  return float[0];
}
