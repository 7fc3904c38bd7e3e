"""Weft runs and trains neural networks on any GPU, without CUDA."""

import ml_dtypes as _ml_dtypes
import numpy as _np

from weft import _core, llm, nn, onnxruntime_ep, optim, random
from weft._core import (
    Buffer,
    Device,
    Generator,
    Kernel,
    MemoryTracker,
    PerformanceMonitor,
    Pipeline,
    Tensor,
    benchmark,
    default_device,
    detect_format,
    devices,
    fold_workgroups,
    load_array,
    load_arrays,
    load_image,
    load_metadata,
    save_npy,
    save_npz,
    save_safetensors,
    set_default_device,
    workgroup_count,
)
from weft._core.ops import *
from weft._model import *
from weft._records import *
from weft._session import *
from weft._support import CancelledError
from weft._tensors import *
from weft._transforms import *

__version__: str = _core.version

bool_ = _np.dtype(_np.bool_)
int8 = _np.dtype(_np.int8)
int16 = _np.dtype(_np.int16)
int32 = _np.dtype(_np.int32)
int64 = _np.dtype(_np.int64)
uint8 = _np.dtype(_np.uint8)
uint16 = _np.dtype(_np.uint16)
uint32 = _np.dtype(_np.uint32)
uint64 = _np.dtype(_np.uint64)
float16 = _np.dtype(_np.float16)
bfloat16 = _np.dtype(_ml_dtypes.bfloat16)
float32 = _np.dtype(_np.float32)
float64 = _np.dtype(_np.float64)

__all__ = [  # noqa: RUF022
    # Modules
    "llm", "nn", "onnxruntime_ep", "optim", "random",
    # Devices, models, tensors, transforms, kernels and files
    "Buffer", "Compiled", "Device", "Generator", "Kernel", "MemoryTracker", "Model",
    "PerformanceMonitor", "Pipeline", "Stream", "Tensor", "asarray", "benchmark", "compile",
    "custom_gradient", "default_device", "detect_format", "devices", "explain", "fold_workgroups",
    "from_dlpack", "grad", "load_array", "load_arrays", "load_image", "load_metadata", "realize",
    "save_npy", "save_npz", "save_safetensors", "set_default_device", "value_and_grad", "vjp",
    "workgroup_count",
    # Errors
    "CancelledError",
    # Types
    "bool_", "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64", "float16",
    "bfloat16", "float32", "float64",
    # Ops
    "abs", "acos", "acosh", "add", "all", "any", "arange", "argmax", "argmin", "argsort", "asin",
    "asinh", "astype", "atan", "atan2", "atanh", "attention", "avg_pool", "batch_norm",
    "bitwise_and", "bitwise_or", "bitwise_xor", "broadcast_to", "ceil", "clip", "concat",
    "concatenate", "contiguous", "conv", "conv_transpose", "cos", "cosh", "cummax", "cummin",
    "cumprod", "cumsum", "detach", "diagonal", "divide", "einsum", "equal", "erf", "exp",
    "expand_dims", "expm1", "eye", "flatten", "flip", "floor", "floor_divide", "fmod", "full",
    "full_like", "gelu", "gelu_tanh", "greater", "greater_equal", "group_norm", "invert",
    "isfinite", "isinf", "isnan", "label", "layer_norm", "leaky_relu", "left_shift", "less",
    "less_equal", "linear_scan", "linspace", "log", "log10", "log1p", "log2", "log_softmax",
    "logsumexp", "matmul", "max", "max_pool", "maximum", "mean", "min", "minimum", "moveaxis",
    "multiply", "negative", "not_equal", "one_hot", "ones", "ones_like", "pad", "pow", "prod",
    "put", "put_along_axis", "relu", "remainder", "repeat", "reshape", "right_shift", "rms_norm",
    "roll", "round", "rsqrt", "sigmoid", "sign", "silu", "sin", "sinh", "softmax", "softplus",
    "sort", "split", "sqrt", "square", "squeeze", "stack", "std", "subtract", "sum", "swapaxes",
    "take", "take_along_axis", "tan", "tanh", "tile", "top_k", "transpose", "tri", "tril", "triu",
    "var", "where", "zeros", "zeros_like",
    # Plain results
    "BenchmarkResult", "DeviceInfo", "Explanation", "Finding", "KernelInfo", "Measurement",
    "MemoryUsage", "ModelInfo", "ModelStatistics", "OperandInfo", "OutputError", "PassListing",
    "Progress", "Statistics", "TuneChange", "TuneResult", "TuneTrial", "ValueInfo", "VerifyResult",
    # ONNX Runtime's names
    "ExecutionMode", "GraphOptimizationLevel", "InferenceSession", "ModelMetadata", "NodeArg",
    "RunOptions", "SessionOptions", "get_all_providers", "get_available_providers", "get_device",
    "set_default_logger_severity",
]  # fmt: skip
