// Tensor types, and helpers for typed arrays.
/** The typed array that holds each type. 16-bit floats are held as their bits. */
export const ARRAY_TYPES = {
  int8: Int8Array,
  uint8: Uint8Array,
  int16: Int16Array,
  uint16: Uint16Array,
  int32: Int32Array,
  uint32: Uint32Array,
  int64: BigInt64Array,
  uint64: BigUint64Array,
  float32: Float32Array,
  float64: Float64Array,
  bool: Uint8Array,
  float16: Uint16Array,
  bfloat16: Uint16Array,
};

export type DType = keyof typeof ARRAY_TYPES;
export type TypedArray = (typeof ARRAY_TYPES)[DType]["prototype"];

/** A row-major tensor on the host. Testing `dtype` narrows `data`. */
export type Tensor = {
  [D in DType]: { dtype: D; shape: number[]; data: InstanceType<(typeof ARRAY_TYPES)[D]> };
}[DType];

/** A row-major tensor at the start of a buffer, which the caller owns and must destroy. */
export interface GpuTensor {
  dtype: DType;
  shape: number[];
  data: GPUBuffer;
}

/** An input or an output, as the model declares it. */
export interface ValueInfo {
  name: string;
  /** Null if the file gives none, as it may for an output. */
  dtype: DType | null;
  /** A dynamic axis is its name, which may be empty. Null if not even the rank is declared. */
  shape: (number | string)[] | null;
}

export interface ModelInfo {
  inputs: readonly ValueInfo[];
  overridableInputs: readonly ValueInfo[];
  outputs: readonly ValueInfo[];
}

export function makeTensor(dtype: DType, shape: number[], bytes: ArrayBuffer): Tensor {
  return { dtype, shape, data: new ARRAY_TYPES[dtype](bytes) } as Tensor;
}

export function elementCount(shape: readonly number[]): number {
  return shape.reduce((count, extent) => count * extent, 1);
}

/** Rounds up to a multiple of four, as WebGPU's copies require. */
export function wholeWords(bytes: number): number {
  return Math.ceil(bytes / 4) * 4;
}

/** A copy, with zeros up to a whole word. */
export function padded(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  const copy = new Uint8Array(wholeWords(bytes.length));
  copy.set(bytes);
  return copy;
}

/** The name of a built-in object's class. Unlike `instanceof`, it holds across frames. */
export function classOf(value: unknown): string {
  return Object.prototype.toString.call(value).slice("[object ".length, -1);
}

export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}
