// The public API of the package.
export type { DeviceChoice, DeviceInfo } from "./backend.js";
export type { Bytes, ExternalData, Source } from "./download.js";
export { type ErrorKind, WeftError } from "./error.js";
export type { ImageInput } from "./image.js";
export type { Input } from "./inputs.js";
export { type LoadOptions, Model, type RunOptions } from "./model.js";
export type { KernelRun, KernelTotals, MemoryReport, Profile, Progress } from "./reports.js";
export type { Precision, SizeRange } from "./session.js";
export type { Stream, StreamOptions } from "./stream.js";
export type { DType, GpuTensor, Tensor, TypedArray, ValueInfo } from "./tensor.js";
