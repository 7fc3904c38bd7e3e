# Written by `./dev stubs`.

from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from weft._core import ops as ops
import weft._records
import weft._types


version: str = '0.1.0'

def numpy_from_dlpack(array: object) -> weft._types.Array: ...

class PerformanceMonitor:
    """While it is enabled, its device times each kernel."""

    @property
    def enabled(self) -> bool: ...

    @enabled.setter
    def enabled(self, arg: bool, /) -> None: ...

    def set_history_limit(self, limit: int) -> None: ...

    def history(self) -> list[weft._records.Measurement]:
        """The most recent kernels, oldest first."""

    def statistics(self) -> list[weft._records.Statistics]:
        """Totals by name, the largest first."""

    def clear(self) -> None: ...

    def report(self) -> str:
        """The statistics as a table."""

class MemoryTracker:
    """Counts the buffers that a device holds."""

    @property
    def current_bytes(self) -> int: ...

    @property
    def peak_bytes(self) -> int: ...

    def usage(self) -> list[weft._records.MemoryUsage]:
        """By label."""

    def reset(self) -> None:
        """Starts each peak again from what is allocated now."""

    def report(self) -> str:
        """The usage as a table."""

def benchmark(function: Callable[..., Any], iterations: int = 20, warmup: int = 3) -> weft._records.BenchmarkResult:
    """Times `function` by the host's clock, so it must wait for the device."""

class Device:
    """Where tensors live and kernels run."""

    def __init__(self, backend: str = 'auto', adapter: int | None = None, power: str = 'high', full_limits: bool = True, pool_bytes: int = 268435456, load_tuning: bool = True, *, shared: bool = True) -> None:
        """
        `backend` is 'auto', 'vulkan', 'webgpu', 'gl' or 'cpu', and `power` 'high' or 'low'.

        Equal arguments give the same device, which stays open. With `shared=False` it is a
        new one, which closes once nothing uses it.
        """

    @staticmethod
    def is_available(backend: str) -> bool:
        """Whether `backend` has an adapter on this machine."""

    @property
    def info(self) -> weft._records.DeviceInfo:
        """With the limits and features that are in force."""

    @property
    def monitor(self) -> PerformanceMonitor: ...

    @property
    def memory(self) -> MemoryTracker: ...

    def synchronize(self) -> None:
        """Waits for all the work that was started."""

    def trim(self) -> None:
        """Frees the memory that is kept only for reuse."""

    def forget_tuning(self) -> None:
        """Deletes the winners that `Model.tune` has stored for this device."""

    def __eq__(self, other: object | None) -> bool: ...

    def __hash__(self) -> int: ...

    def __repr__(self) -> str: ...

    def __deepcopy__(self, memo: object) -> Device: ...

    def __reduce__(self) -> Any: ...

def devices() -> list[weft._records.DeviceInfo]:
    """Every adapter of every backend, with its full limits and features."""

def default_device() -> Device:
    """
    The device that is used where none is named. At first it is `Device('auto')`.
    """

def set_default_device(device: weft._types.DeviceLike | None) -> None:
    """For all threads. None stands for `Device('auto')`."""

def to_device(device: weft._types.DeviceLike | None) -> Device: ...

class Tensor:
    """A lazy array on a device: nothing runs until it is realized or read."""

    def __init__(self, data: weft._types.TensorLike, dtype: weft._types.DTypeLike | None = None, device: weft._types.DeviceLike | None = None) -> None:
        """Copies `data` to `device`. Python's floats become float32."""

    @property
    def dtype(self) -> weft._types.DType: ...

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def ndim(self) -> int: ...

    @property
    def size(self) -> int:
        """The number of elements."""

    @property
    def device(self) -> Device: ...

    @property
    def is_realized(self) -> bool: ...

    def realize(self) -> Tensor:
        """Starts computing the elements, and keeps them on the device."""

    def assign(self, value: weft._types.TensorLike) -> Tensor:
        """
        Gives the tensor new elements. What was made from it earlier keeps the old ones.
        """

    def to(self, device: weft._types.DeviceLike) -> Tensor:
        """A copy on `device`, through which gradients flow."""

    def __copy__(self) -> Any: ...

    def __deepcopy__(self, memo: object) -> Any: ...

    def __len__(self) -> int: ...

    def __contains__(self, arg: weft._types.TensorLike, /) -> bool: ...

    def __getitem__(self, subscript: weft._types.Subscript | None) -> Tensor: ...

    def __setitem__(self, subscript: weft._types.Subscript | None, values: weft._types.TensorLike) -> None: ...

    def __iter__(self) -> Iterator[Tensor]: ...

    def numpy(self) -> weft._types.Array:
        """Computes the tensor, waits for it, and copies it to the host."""

    def item(self) -> Any:
        """The element of a tensor that has just one."""

    def tolist(self) -> Any: ...

    def __bool__(self) -> bool: ...

    def __int__(self) -> int: ...

    def __float__(self) -> float: ...

    def __str__(self) -> str: ...

    def __repr__(self) -> str: ...

    def __array__(self, dtype: Any | None = None, copy: bool | None = None) -> weft._types.Array: ...

    def __array_function__(self, function: object, types: object, args: object, kwargs: object) -> Any: ...

    def __dlpack__(self, *, stream: Any | None = None, max_version: Any | None = None, dl_device: Any | None = None, copy: bool | None = None) -> Any:
        """Exports a copy in host memory."""

    def __dlpack_device__(self) -> tuple[int, int]: ...

    def __reduce__(self) -> Any: ...

    __array_priority__: int = 100

    def __neg__(self) -> Tensor: ...

    def __pos__(self) -> Tensor: ...

    def __invert__(self) -> Tensor: ...

    def __abs__(self) -> Tensor: ...

    def detach(self) -> Tensor: ...

    def contiguous(self) -> Tensor: ...

    def __add__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __radd__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __iadd__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __sub__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rsub__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __isub__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __mul__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rmul__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __imul__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __truediv__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rtruediv__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __itruediv__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __floordiv__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rfloordiv__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __ifloordiv__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __mod__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rmod__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __imod__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __pow__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rpow__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __ipow__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __and__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rand__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __iand__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __or__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __ror__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __ior__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __xor__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rxor__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __ixor__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __lshift__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rlshift__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __ilshift__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rshift__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rrshift__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __irshift__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __eq__(self, arg: weft._types.TensorLike, /) -> Tensor: ...  # type: ignore[override]

    def __ne__(self, arg: weft._types.TensorLike, /) -> Tensor: ...  # type: ignore[override]

    def __lt__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __le__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __gt__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __ge__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def clip(self, min: weft._types.TensorLike | None = None, max: weft._types.TensorLike | None = None) -> Tensor: ...

    def astype(self, dtype: weft._types.DTypeLike) -> Tensor: ...

    def reshape(self, *shape: weft._types.Integers) -> Tensor: ...

    def transpose(self, *axes: weft._types.Integers) -> Tensor: ...

    @property
    def T(self) -> Tensor:
        """With the axes reversed."""

    @property
    def mT(self) -> Tensor:
        """With the last two axes swapped."""

    def swapaxes(self, axis1: int, axis2: int) -> Tensor: ...

    def flatten(self, start_axis: int = 0, end_axis: int = -1) -> Tensor: ...

    def squeeze(self, axis: weft._types.Integers | None = None) -> Tensor: ...

    def sum(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False) -> Tensor: ...

    def prod(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False) -> Tensor: ...

    def mean(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False) -> Tensor: ...

    def min(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False) -> Tensor: ...

    def max(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False) -> Tensor: ...

    def all(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False) -> Tensor: ...

    def any(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False) -> Tensor: ...

    def logsumexp(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False) -> Tensor: ...

    def var(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False, ddof: int = 0) -> Tensor: ...

    def std(self, axis: weft._types.Integers | None = None, *, keepdims: bool = False, ddof: int = 0) -> Tensor: ...

    def argmin(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor: ...

    def argmax(self, axis: int | None = None, *, keepdims: bool = False) -> Tensor: ...

    def cumsum(self, axis: int | None = None) -> Tensor: ...

    def cumprod(self, axis: int | None = None) -> Tensor: ...

    def cummin(self, axis: int | None = None) -> Tensor: ...

    def cummax(self, axis: int | None = None) -> Tensor: ...

    def __matmul__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

    def __rmatmul__(self, arg: weft._types.TensorLike, /) -> Tensor: ...

def is_differentiated(tensor: Tensor) -> bool: ...

def realize(tensors: Sequence[Tensor]) -> None: ...

def explain(tensors: Sequence[Tensor], passes: bool) -> weft._records.Explanation: ...

def value_and_grad_of_arguments(function: Callable[..., Any], arguments: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]: ...

def value_and_grad_of_parameters(function: Callable[..., Any], parameters: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]: ...

class Pullback:
    def __call__(self, cotangents: object) -> list[Tensor]: ...

def vjp(function: Callable[..., Any], inputs: Sequence[Tensor]) -> tuple[list[Tensor], Pullback]: ...

def call_with_gradient(forward: Callable[..., Any], backward: Callable[..., Any], inputs: Sequence[Tensor]) -> list[Tensor]: ...

class Captures:
    def __init__(self) -> None: ...

    def call(self, body: object, arguments: Sequence[Tensor], key: int) -> list[Tensor]: ...

    def explain(self, body: object, arguments: Sequence[Tensor], key: int) -> weft._records.Explanation: ...

    def keys(self, arguments: Sequence[Tensor] | None = None) -> list[int]: ...

    def forget(self, key: int) -> None: ...

class Generator:
    """Seeded random numbers, made on a device. Not for cryptography."""

    def __init__(self, seed: int, device: weft._types.DeviceLike | None = None) -> None: ...

    @property
    def device(self) -> Device: ...

    @property
    def state(self) -> Tensor:
        """
        As it is now. Assigning to it a value that it had, or a seed, repeats the draws after that.
        """

    def uniform(self, shape: weft._types.Integers, low: float = 0.0, high: float = 1.0, dtype: weft._types.DTypeLike = 'float32') -> Tensor: ...

    def normal(self, shape: weft._types.Integers, mean: float = 0.0, std: float = 1.0, dtype: weft._types.DTypeLike = 'float32') -> Tensor: ...

    def integers(self, shape: weft._types.Integers, low: int, high: int, dtype: weft._types.DTypeLike = 'int64') -> Tensor:
        """From `low`, and below `high`."""

    def bernoulli(self, shape: weft._types.Integers, p: weft._types.TensorLike = 0.5) -> Tensor:
        """Bools that are true with probability `p`."""

    def categorical(self, logits: Tensor, axis: int = -1) -> Tensor:
        """
        Positions along `axis`, with the probabilities `softmax(logits, axis)`.
        """

    def permutation(self, count: int) -> Tensor: ...

class Module:
    def __init__(self) -> None: ...

    def add_parameter(self, name: str, parameter: Tensor) -> Tensor: ...

    def add_buffer(self, name: str, buffer: Tensor) -> Tensor: ...

    def add_generator(self, name: str, generator: Generator) -> None: ...

    def parameters(self) -> dict[str, Tensor]: ...

    def state(self) -> dict[str, Tensor]: ...

    def train(self, training: bool) -> None: ...

    def load_state(self, state: Mapping[str, weft._types.ArrayLike], strict: bool) -> None: ...

    def load(self, path: weft._types.PathLike, strict: bool) -> None: ...

    def save(self, path: weft._types.PathLike) -> None: ...

class Layer(Module):
    def __call__(self, x: Tensor) -> Tensor: ...

    def with_sliding(self, arg0: weft._types.Integers, arg1: weft._types.Integers, arg2: weft._types.Integers, arg3: int, /) -> Layer: ...

    def with_epsilon(self, arg: float, /) -> Layer: ...

    def with_momentum(self, arg: float, /) -> Layer: ...

def linear(arg0: int, arg1: int, arg2: bool, arg3: weft._types.DTypeLike, arg4: Generator, /) -> Layer: ...

def conv(arg0: int, arg1: int, arg2: Sequence[int], arg3: weft._types.Integers, arg4: weft._types.Integers, arg5: weft._types.Integers, arg6: int, arg7: bool, arg8: weft._types.DTypeLike, arg9: Generator, /) -> Layer: ...

def embedding(arg0: int, arg1: int, arg2: weft._types.DTypeLike, arg3: Generator, /) -> Layer: ...

def dropout(arg0: float, arg1: Generator, /) -> Layer: ...

def norm(arg0: str, arg1: int, arg2: float, arg3: bool, arg4: float, arg5: weft._types.DTypeLike, arg6: Device, /) -> Layer: ...

class MultiHeadAttention(Module):
    def __init__(self, arg0: int, arg1: int, arg2: bool, arg3: weft._types.DTypeLike, arg4: Generator, /) -> None: ...

    def __call__(self, inputs: Sequence[Tensor], mask: Tensor | None, causal: bool) -> Tensor: ...

def cross_entropy(logits: Tensor, targets: weft._types.TensorLike, *, ignore_index: int = -100, label_smoothing: float = 0.0, reduction: str = 'mean') -> Tensor:
    """
    For logits [..., classes], and labels [...] or probabilities [..., classes].
    """

def mse_loss(x: Tensor, targets: weft._types.TensorLike, *, reduction: str = 'mean') -> Tensor:
    """The shapes must match. `reduction` is 'mean', 'sum' or 'none'."""

def l1_loss(x: Tensor, targets: weft._types.TensorLike, *, reduction: str = 'mean') -> Tensor:
    """The shapes must match. `reduction` is 'mean', 'sum' or 'none'."""

def binary_cross_entropy_with_logits(x: Tensor, targets: weft._types.TensorLike, *, reduction: str = 'mean') -> Tensor:
    """The shapes must match. `reduction` is 'mean', 'sum' or 'none'."""

class Optimizer(Module):
    def step(self, arg: Mapping[str, Tensor], /) -> None: ...

    def learning_rate(self) -> Tensor: ...

    def step_count(self) -> Tensor: ...

def sgd(arg0: Mapping[str, Tensor], arg1: float, arg2: float, arg3: float, arg4: bool, /) -> Optimizer: ...

def adam(arg0: Mapping[str, Tensor], arg1: float, arg2: float, arg3: float, arg4: float, arg5: float, arg6: bool, /) -> Optimizer: ...

def global_norm(tensors: Mapping[str, Tensor]) -> Tensor:
    """The L2 norm of all the tensors' elements together."""

def clip_grad_norm(gradients: Mapping[str, Tensor], max_norm: float) -> dict[str, Tensor]:
    """
    The gradients, scaled down alike if their `global_norm` exceeds `max_norm`.
    """

class Kernel:
    """A shader of your own, as an op on lazy tensors."""

    def __init__(self, wgsl: str = '', *, glsl: str = '', name: str = 'custom', entry_point: str = 'main') -> None:
        """It needs only the language of the devices that it runs on."""

    def __call__(self, inputs: Sequence[Tensor], *, outputs: Sequence[weft._types.OutputLike], workgroups: weft._types.Integers | None = None, parameters: Mapping[str, float] | None = None, zero_outputs: bool = True) -> list[Tensor]:
        """
        Records a run. Each of `outputs` is a (shape, dtype), or a tensor that has them.
        """

def workgroup_count(threads: weft._types.Integers, workgroup_size: weft._types.Integers) -> tuple[int, ...]:
    """The fewest workgroups that cover `threads`."""

def fold_workgroups(workgroups: int, device: weft._types.DeviceLike) -> tuple[int, ...]:
    """At least so many, over as many axes as the device demands."""

class Buffer:
    """Bytes on a `webgpu` device. Sizes and offsets count bytes."""

    def __init__(self, contents: weft._types.ArrayLike, device: weft._types.DeviceLike | None = None, *, uniform: bool = False) -> None:
        """
        A copy of bytes, an array or a tensor; or for an int, that many bytes of zeros.
        """

    @property
    def device(self) -> Device: ...

    @property
    def size(self) -> int: ...

    @property
    def uniform(self) -> bool: ...

    def write(self, contents: weft._types.ArrayLike, offset: int = 0) -> None: ...

    def read(self, dtype: weft._types.DTypeLike = 'float32', offset: int = 0, count: int | None = None) -> weft._types.Array:
        """
        Waits for the device, and gives `count` elements, or all from `offset` on.
        """

    def to_tensor(self, shape: weft._types.Integers, dtype: weft._types.DTypeLike = 'float32', offset: int = 0) -> Tensor:
        """A copy, made on the device."""

class Pipeline:
    """A WGSL compute shader that is dispatched by hand."""

    def __init__(self, wgsl: str, device: weft._types.DeviceLike = 'webgpu', *, entry_point: str = 'main') -> None: ...

    @property
    def device(self) -> Device: ...

    def dispatch(self, bindings: Sequence[weft._types.BindingLike], workgroups: weft._types.Integers) -> None:
        """
        Starts a run, with a Buffer or a (buffer, offset, size) for each binding in order.
        """

class ModelOptions:
    pass

def model_options(prepare: bool, fuse: bool, precision: str, custom_ops: Mapping[str, Callable[..., Any]], size_ranges: Mapping[str, tuple[Sequence[int], Sequence[str]]]) -> ModelOptions: ...

class Model:
    def __init__(self, source: object, device: Device, options: ModelOptions, on_progress: weft._types.OnProgress | None) -> None: ...

    def info(self) -> weft._records.ModelInfo: ...

    def run(self, inputs: Mapping[str, weft._types.ArrayLike], should_stop: Callable[..., Any] | None, on_progress: weft._types.OnProgress | None) -> dict[str, weft._types.Array]: ...

    def run_tensors(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]: ...

    def call(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]: ...

    def parameters(self) -> dict[str, Tensor]: ...

    def buffers(self) -> dict[str, Tensor]: ...

    def statistics(self) -> weft._records.ModelStatistics: ...

    def explain(self, shapes: Mapping[str, Sequence[int]], passes: bool) -> weft._records.Explanation: ...

    def tune(self, inputs: Mapping[str, weft._types.ArrayLike], budget_seconds: float, should_stop: Callable[..., Any] | None, on_progress: weft._types.OnProgress | None) -> weft._records.TuneResult: ...

def inspect(path: weft._types.PathLike) -> weft._records.ModelInfo: ...

def verify(path: weft._types.PathLike, inputs: Mapping[str, weft._types.ArrayLike], device: Device, options: ModelOptions, tolerance_scale: float, on_progress: weft._types.OnProgress | None) -> weft._records.VerifyResult: ...

class Stream:
    def __init__(self, model: Model, carried: Mapping[str, str], initial: Mapping[str, weft._types.ArrayLike]) -> None: ...

    def run(self, inputs: Mapping[str, weft._types.ArrayLike], should_stop: Callable[..., Any] | None, on_progress: weft._types.OnProgress | None) -> dict[str, weft._types.Array]: ...

    def run_tensors(self, inputs: Mapping[str, Tensor]) -> dict[str, Tensor]: ...

    def state(self) -> dict[str, weft._types.Array]: ...

    def copied_bytes(self) -> int: ...

    def reset(self) -> None: ...

class LanguageModel:
    def __init__(self, path: weft._types.PathLike, device: Device, context: int, max_sequences: int, cache_tokens: int, quantize: str, precision: str | None, on_progress: weft._types.OnProgress | None) -> None: ...

    def info(self) -> weft._records.LanguageModelInfo: ...

    def text_format(self) -> weft._records.TextFormat: ...

    def statistics(self) -> weft._records.ModelStatistics: ...

    def submit(self, prompt: Sequence[int], options: object) -> int: ...

    def step(self) -> list[weft._records.GeneratedToken]: ...

    def cancel(self, request: int) -> None: ...

    def logits(self, tokens: Sequence[int]) -> object: ...

def detect_format(path: weft._types.PathLike) -> str:
    """
    'npy', 'npz', 'pb', 'png', 'jpeg' or 'safetensors', by the file's content.
    """

def load_arrays(path: weft._types.PathLike) -> dict[str, weft._types.Array]:
    """
    Reads a .safetensors, .npz, .npy or .pb file.

    The index of sharded safetensors gives the arrays of all its shards. Those of safetensors
    are read-only. No array depends on its file afterwards.
    """

def load_array(path: weft._types.PathLike) -> weft._types.Array:
    """Reads a file that holds exactly one array."""

def load_metadata(path: weft._types.PathLike) -> dict[str, str]:
    """The metadata of a .safetensors file."""

def save_npy(path: weft._types.PathLike, array: weft._types.ArrayLike) -> None:
    """On any error, a file that was at `path` stays as it was."""

def save_npz(path: weft._types.PathLike, arrays: Mapping[str, weft._types.ArrayLike]) -> None:
    """On any error, a file that was at `path` stays as it was."""

def save_safetensors(path: weft._types.PathLike, arrays: Mapping[str, weft._types.ArrayLike], metadata: Mapping[str, str] | None = None) -> None:
    """On any error, a file that was at `path` stays as it was."""

def load_image(path: weft._types.PathLike, *, channels: int = 3, height: int = 0, width: int = 0, shorter_side: int = 0, scale: float = 0.00392156862745098, mean: float | Sequence[float] = 0.0, std: float | Sequence[float] = 1.0, channels_last: bool = False, background: float | Sequence[float] | None = None) -> weft._types.Array:
    """
    Reads a PNG or JPEG picture as float32: a pixel becomes `(pixel * scale - mean) / std`.

    With `shorter_side` it is scaled to that, and cut from its centre to `height` and `width`.
    Otherwise it is stretched to them. Zero keeps the picture's own size.

    Unless it keeps 4 channels, a picture with transparent pixels is laid over `background`: a grey
    level, or red, green and blue, from 0 to 255. Without one it is laid over white, with a warning.
    """

def run_command(arguments: Sequence[weft._types.PathLike]) -> int: ...
