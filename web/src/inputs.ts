// Checks a caller's inputs, and converts them to bytes or GPUBuffers with a type and a shape.
import { refuse, WeftError } from "./error.js";
import {
  describePicture,
  type ImageInput,
  isImage,
  type Picture,
  pictureToArray,
} from "./image.js";
import { DeviceTensor } from "./kept.js";
import type { Image } from "./pixels.js";
import {
  ARRAY_TYPES,
  bytesOf,
  classOf,
  type DType,
  elementCount,
  type ModelInfo,
  type ValueInfo,
  wholeWords,
} from "./tensor.js";

type Elements = ArrayBufferView | GPUBuffer;

/**
 * `shape` defaults to the declared shape; a typed array's length can settle one dynamic axis.
 * `dtype` defaults to the declared type, if the array can hold that type.
 */
export type Input =
  | Elements
  | { data: Elements; shape?: readonly number[]; dtype?: DType }
  | DeviceTensor
  | Image
  | ImageInput;

export type Argument = { dtype: DType; shape: readonly number[] } & (
  | { bytes: Uint8Array }
  | { buffer: GPUBuffer; size: number }
  | { picture: Picture; size: number }
  | { kept: DeviceTensor }
);

function isGpuBuffer(value: unknown): value is GPUBuffer {
  return classOf(value) === "GPUBuffer";
}

/** The types that an array can hold, its own first. */
function typesOf(data: unknown): DType[] {
  const name = classOf(data).replace("Clamped", "");
  if (name === "Float16Array") return ["float16"];
  return (Object.keys(ARRAY_TYPES) as DType[]).filter((type) => ARRAY_TYPES[type].name === name);
}

function shapeOf(declared: ValueInfo, count?: number): number[] {
  const fixed = declared.shape?.filter((axis) => typeof axis === "number") ?? [];
  if (fixed.length === declared.shape?.length) return fixed;
  if (count === undefined || fixed.length + 1 !== declared.shape?.length) {
    refuse("its axes are dynamic, so give it as { data, shape }");
  }
  const rest = count / elementCount(fixed);
  if (!Number.isInteger(rest)) refuse(`${count} elements cannot fill [${declared.shape}]`);
  return declared.shape.map((axis) => (typeof axis === "number" ? axis : rest));
}

function fromBuffer(buffer: GPUBuffer, dtype: DType, shape: readonly number[]): Argument {
  if (!(buffer.usage & GPUBufferUsage.COPY_SRC)) refuse("its GPUBuffer lacks the usage COPY_SRC");
  const size = wholeWords(elementCount(shape) * ARRAY_TYPES[dtype].BYTES_PER_ELEMENT);
  if (buffer.size < size) refuse(`it takes ${size} bytes, but its GPUBuffer has ${buffer.size}`);
  return { dtype, shape, buffer, size };
}

function fromArray(data: ArrayBufferView, declared: ValueInfo, given: Stated): Argument {
  const types = typesOf(data);
  if (types.length === 0) refuse(`it must be a typed array, not ${classOf(data)}`);
  const dtype = given.dtype ?? types.find((type) => type === declared.dtype) ?? types[0];
  if (!types.includes(dtype)) refuse(`a ${classOf(data)} cannot hold ${dtype}`);
  const count = data.byteLength / ARRAY_TYPES[dtype].BYTES_PER_ELEMENT;
  const shape = given.shape ?? shapeOf(declared, count);
  if (elementCount(shape) !== count) {
    refuse(`shape [${shape.join(", ")}] takes ${elementCount(shape)} elements, not ${count}`);
  }
  const bytes = count > 0 ? bytesOf(data) : new Uint8Array();
  return { dtype, shape, bytes: dtype === "bool" ? bytes.map(Math.sign) : bytes };
}

interface Stated {
  shape?: readonly number[];
  dtype?: DType;
}

/** What the conversion of inputs needs from a session. */
export interface Receiver {
  warn(message: string): void;
  /** The longest side of a picture that the device converts. Zero leaves all to the host. */
  longestPictureSide: number;
}

function fromPicture(input: ImageInput, declared: ValueInfo, receiver: Receiver): Argument {
  const picture = describePicture(input, declared, receiver.warn);
  const { image, source, dtype, shape } = picture;
  const size = wholeWords(elementCount(shape) * ARRAY_TYPES[dtype].BYTES_PER_ELEMENT);
  const fits = Math.max(source.width, source.height) <= receiver.longestPictureSide;
  if (fits && size > 0 && dtype !== "float64" && !("data" in image))
    return { dtype, shape, picture, size };
  return { dtype, shape, bytes: bytesOf(pictureToArray(picture)) };
}

function convert(input: Input, declared: ValueInfo, receiver: Receiver): Argument {
  const again = (simpler: Input) => convert(simpler, declared, receiver);
  if (input instanceof DeviceTensor) return { dtype: input.dtype, shape: input.shape, kept: input };
  if (isImage(input)) return again({ image: input });
  if (ArrayBuffer.isView(input) || isGpuBuffer(input)) return again({ data: input });
  if (typeof input !== "object" || input === null || !("image" in input || "data" in input)) {
    refuse(`it must be a typed array, { data, shape } or a picture, not ${classOf(input)}`);
  }
  if ("image" in input) return fromPicture(input, declared, receiver);

  const { data, shape, dtype } = input;
  const isExtent = (extent: number) => Number.isSafeInteger(extent) && extent >= 0;
  if (shape !== undefined && !(Array.isArray(shape) && shape.every(isExtent))) {
    refuse(`[${shape}] is not a valid shape`);
  }
  if (dtype !== undefined && !Object.hasOwn(ARRAY_TYPES, dtype)) {
    refuse(`there is no type '${dtype}'`);
  }
  if (!isGpuBuffer(data)) return fromArray(data, declared, input);
  return fromBuffer(data, dtype ?? declared.dtype ?? "float32", shape ?? shapeOf(declared));
}

/** Checks what only JavaScript can get wrong. The module checks the rest against the model. */
export function toArguments(
  inputs: Record<string, Input>,
  model: ModelInfo,
  receiver: Receiver,
): [string, Argument][] {
  const declared = [...model.inputs, ...model.overridableInputs];
  if (classOf(inputs) !== "Object") refuse("inputs are given by name, as { name: tensor }");
  return Object.entries(inputs).map(([name, input]) => {
    const info = declared.find((value) => value.name === name);
    if (!info) {
      const names = declared.map((value) => `'${value.name}'`).join(", ");
      refuse(`the model has no input '${name}'; it takes ${names || "none"}`);
    }
    try {
      return [name, convert(input, info, receiver)];
    } catch (error) {
      if (!(error instanceof WeftError)) throw error;
      throw new WeftError(error.kind, `input '${name}': ${error.message}`);
    }
  });
}
