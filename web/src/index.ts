// The public API of the package.
export type { DeviceChoice, DeviceInfo } from "./backend.js";
export { type ErrorKind, WeftError } from "./error.js";
export type { Bytes, ExternalData, Source } from "./files/source.js";
export type { ImageInput } from "./image.js";
export type { Input } from "./inputs.js";
export { DeviceTensor } from "./kept.js";
export type { Precision } from "./loading.js";
export { type LoadOptions, Model, type RunOptions } from "./model.js";
export type { KernelRun, KernelTotals, MemoryReport, Profile, Progress } from "./reports.js";
export type { SizeRange } from "./session.js";
export type { Stream, StreamOptions } from "./stream.js";
export type { DType, GpuTensor, Tensor, TypedArray, ValueInfo } from "./tensor.js";
export { requestDevice } from "./webgpu/sharing.js";
