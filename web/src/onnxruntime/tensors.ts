// Converts between onnxruntime-common's tensors and Weft's.
import { Tensor } from "onnxruntime-common";
import {
  type DeviceTensor,
  type DType,
  type Input,
  type Model,
  WeftError,
  type Tensor as WeftTensor,
} from "weft-gpu";

/** What stands behind each "gpu-buffer" tensor that a session gave. */
const origins = new WeakMap<Tensor, { model: Model; kept: DeviceTensor }>();

export function toInput(name: string, tensor: Tensor, model: Model): Input {
  const origin = origins.get(tensor);
  if (origin?.model === model) return origin.kept;
  const { location, dims: shape, type } = tensor;
  const isOnHost = location === "cpu" || location === "cpu-pinned";
  if (type === "string" || (!isOnHost && location !== "gpu-buffer")) {
    throw new WeftError(
      "unsupported",
      `input '${name}': Weft takes no ${type} tensor from '${location}'`,
    );
  }
  const data = isOnHost ? (tensor.data as ArrayBufferView) : (tensor.gpuBuffer as GPUBuffer);
  return { data, shape, dtype: type as DType };
}

export function fromHost({ dtype, shape, data }: WeftTensor): Tensor {
  return new Tensor(dtype as "float32", data as Float32Array, shape);
}

/**
 * A cache lies in a buffer with room to grow, so the GPUBuffer of its own shape is made only if
 * someone asks for it.
 */
export function fromKept(kept: DeviceTensor, model: Model): Tensor {
  let buffer: GPUBuffer | undefined;
  const tensor = Tensor.fromGpuBuffer({} as GPUBuffer, {
    dataType: kept.dtype as "float32",
    dims: kept.shape,
    download: async () => fromHost(await kept.read()).data as Float32Array,
    dispose() {
      origins.delete(tensor);
      kept.dispose();
      buffer?.destroy();
    },
  });
  origins.set(tensor, { model, kept });
  return Object.defineProperty(tensor, "gpuBuffer", {
    get() {
      buffer ??= kept.toBuffer();
      return buffer;
    },
  });
}
