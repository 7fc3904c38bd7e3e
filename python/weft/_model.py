"""`Model`, an ONNX model on a device, and `Stream`, which carries state from run to run."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypeAlias

import numpy as np

from weft import _core
from weft._core import Device, Tensor
from weft._records import Explanation, ModelInfo, ModelStatistics, TuneResult, VerifyResult
from weft._types import Array, ArrayLike, DeviceLike, OnProgress, PathLike, TensorLike

__all__ = ["Model", "Stream"]

# Takes a node's inputs, with None for one that is left out, and its attributes.
CustomOp: TypeAlias = Callable[[list[Any], dict[str, Any]], Tensor | Sequence[Tensor]]
# One size, (min, max), (min, max, step), or a sum of other sizes such as "past + new".
SizeRange: TypeAlias = int | tuple[int, int] | tuple[int, int, int] | str


def _to_range(name: str, given: SizeRange) -> tuple[list[int], list[str]]:
    if isinstance(given, str):
        return [0, 0, 1], [term.strip() for term in given.split("+")]
    numbers = list(given) if isinstance(given, tuple | list) else [given, given]
    if len(numbers) not in (2, 3) or not all(isinstance(n, int | np.integer) for n in numbers):
        raise TypeError(
            f"the range of '{name}' must be a size, (min, max), (min, max, step) or a sum of "
            f"names, not {given!r}"
        )
    return [*map(int, numbers), 1][:3], []


class Model:
    """An ONNX model on a device. Safe to use from several threads.

    `source` is a path, or the bytes of a model without external data. Large weights are read when
    they are needed; if their file has been overwritten in place by then, that call raises.

    With `prepare`, a model whose inputs are all static is compiled now; otherwise the first run
    does that. `on_progress` is called in both cases. `custom_ops` build the outputs of nodes such
    as "com.example.Swish" from `(inputs, attributes)`.

    `size_ranges` gives the sizes of each dynamic axis, by its name or as "image[2]". All that they
    need is compiled now, so that no run within them compiles.

    A pickle holds the absolute path or the bytes, the choice of device, and the options other than
    `on_progress`. Once `parameters` or `buffers` has been called, it holds their values too.
    """

    def __init__(
        self,
        source: PathLike | bytes | bytearray | memoryview,
        device: DeviceLike | None = None,
        *,
        precision: Literal["f32", "f16"] = "f32",
        prepare: bool = True,
        fuse: bool = True,
        custom_ops: Mapping[str, CustomOp] | None = None,
        on_progress: OnProgress | None = None,
        size_ranges: Mapping[str, SizeRange] | None = None,
    ) -> None:
        self._source: Path | bytes
        if isinstance(source, bytes | bytearray | memoryview):
            self._source = source = bytes(source)
        else:
            self._source = Path(source).absolute()
        self._device = _core.to_device(device)
        self._settings: dict[str, Any] = {
            "precision": precision,
            "prepare": prepare,
            "fuse": fuse,
            "custom_ops": dict(custom_ops or {}),
            "size_ranges": dict(size_ranges or {}),
        }
        ops = {name: partial(_build_node, name, op) for name, op in (custom_ops or {}).items()}
        ranges = {name: _to_range(name, given) for name, given in (size_ranges or {}).items()}
        self._options = _core.model_options(prepare, fuse, precision, ops, ranges)
        self._on_progress = on_progress
        self._native = _core.Model(source, self._device, self._options, on_progress)
        self._info = self._native.info()
        declared = self._info.inputs + self._info.overridable_inputs
        self._input_types = {value.name: value.dtype for value in declared}
        self._parameters: dict[str, Tensor] = {}
        self._buffers: dict[str, Tensor] = {}

    @staticmethod
    def inspect(path: PathLike) -> ModelInfo:
        """Needs no device, and lists what is unsupported rather than refusing it."""
        return _core.inspect(path)

    @property
    def info(self) -> ModelInfo:
        return self._info

    @property
    def device(self) -> Device:
        return self._device

    def run(
        self, inputs: Mapping[str, ArrayLike], *, should_stop: Callable[[], bool] | None = None
    ) -> dict[str, Array]:
        """From host inputs to host outputs, in the file's order.

        Lists and numbers take their input's declared type. An array of another type is converted
        with a warning, unless a value would change by more than the rounding of floats.
        Once `should_stop` says true, the run raises `CancelledError`.
        """
        return self._in_order(self._native.run(self._typed(inputs), should_stop, self._on_progress))

    def run_on_device(self, inputs: Mapping[str, TensorLike]) -> dict[str, Tensor]:
        """Starts a run whose outputs stay on the device, and does not wait for it."""
        return self._in_order(self._native.run_tensors(self._on_device(inputs)))

    def __call__(self, inputs: Mapping[str, TensorLike]) -> dict[str, Tensor]:
        """The model as an op on lazy tensors, differentiable in its inputs and its parameters."""
        return self._in_order(self._native.call(self._on_device(inputs)))

    def parameters(self) -> dict[str, Tensor]:
        """The weights. Assignments to them affect every later call and run."""
        self._parameters = self._parameters or self._native.parameters()
        return dict(self._parameters)

    def buffers(self) -> dict[str, Tensor]:
        """As `parameters`, for untrained tensors such as masks and position tables."""
        self._buffers = self._buffers or self._native.buffers()
        return dict(self._buffers)

    def statistics(self) -> ModelStatistics:
        return self._native.statistics()

    def explain(
        self,
        shapes: Mapping[str, Sequence[int]] | None = None,
        *,
        passes: bool = False,
    ) -> Explanation:
        """The kernels for inputs of these shapes; static inputs may be left out. Nothing is run."""
        return self._native.explain(shapes or {}, passes)

    def tune(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        budget_seconds: float = 60,
        should_stop: Callable[[], bool] | None = None,
        on_progress: OnProgress | None = None,
    ) -> TuneResult:
        """Finds faster kernels for inputs like these, and stores them for the device.

        Once `should_stop` says true, the search ends and keeps what it has found. Ctrl-C drops it.
        """
        return self._native.tune(self._typed(inputs), budget_seconds, should_stop, on_progress)

    def verify(
        self,
        inputs: Mapping[str, ArrayLike],
        *,
        tolerance_scale: float = 1,
        on_progress: OnProgress | None = None,
    ) -> VerifyResult:
        """Runs the model's file a kernel at a time, and compares each with the `cpu` device."""
        if isinstance(self._source, bytes):
            raise NotImplementedError("only a model that was loaded from a file can be verified")
        arrays = self._typed(inputs)
        return _core.verify(
            self._source, arrays, self._device, self._options, tolerance_scale, on_progress
        )

    def __reduce__(self) -> tuple[Any, ...]:
        load = partial(Model, self._source, self._device, **self._settings)
        tensors = self._parameters | self._buffers
        return load, (), {name: tensor.numpy() for name, tensor in tensors.items()} or None

    def __setstate__(self, values: dict[str, Array]) -> None:
        tensors = self.parameters() | self.buffers()
        for name, value in values.items():
            tensors[name].assign(value)

    def __repr__(self) -> str:
        source = f"{len(self._source)} bytes" if isinstance(self._source, bytes) else self._source
        return f"<weft.Model of {source} on {self._device.info.backend}>"

    def _typed(self, inputs: Mapping[str, ArrayLike]) -> dict[str, ArrayLike]:
        if not isinstance(inputs, Mapping):
            names = ", ".join(repr(value.name) for value in self._info.inputs)
            raise TypeError(f"the inputs must be a dict of {names}, not a {type(inputs).__name__}")
        return {
            name: _from_numbers(name, value, self._input_types.get(name))
            for name, value in inputs.items()
        }

    def _on_device(self, inputs: Mapping[str, TensorLike]) -> dict[str, Tensor]:
        return {
            name: value if isinstance(value, Tensor) else Tensor(value, device=self._device)
            for name, value in self._typed(inputs).items()
        }

    def _in_order(self, outputs: dict[str, Any]) -> dict[str, Any]:
        return {out.name: outputs[out.name] for out in self._info.outputs if out.name in outputs}


class Stream:
    """Runs of a model that each carry on from the last, as a decoder's do.

    `carried` names the input that each of some outputs feeds on the next run. By default "present"
    feeds "past_key_values" or "past". They start as zeros, or as `initial` says; any other input
    that is given there stays on the device as it is. A KV cache grows in place.
    """

    def __init__(
        self,
        model: Model,
        *,
        carried: Mapping[str, str] | None = None,
        initial: Mapping[str, ArrayLike] | None = None,
    ) -> None:
        self._model = model
        self._native = _core.Stream(model._native, carried or {}, model._typed(initial or {}))

    def run(
        self, inputs: Mapping[str, ArrayLike], *, should_stop: Callable[[], bool] | None = None
    ) -> dict[str, Array]:
        """From the inputs that the stream does not hold, to the outputs that it does not carry."""
        model = self._model
        outputs = self._native.run(model._typed(inputs), should_stop, model._on_progress)
        return model._in_order(outputs)

    def run_on_device(self, inputs: Mapping[str, TensorLike]) -> dict[str, Tensor]:
        """Starts a run whose outputs stay on the device, and does not wait for it."""
        model = self._model
        return model._in_order(self._native.run_tensors(model._on_device(inputs)))

    def state(self) -> dict[str, Array]:
        """A copy of the inputs that the stream holds. As `initial`, it forks the stream."""
        return self._native.state()

    def copied_bytes(self) -> int:
        """The size of the carried values that the last run could not grow in place."""
        return self._native.copied_bytes()

    def reset(self) -> None:
        """Starts again from the initial values."""
        self._native.reset()


def _from_numbers(name: str, value: ArrayLike, dtype: np.dtype[Any] | None) -> ArrayLike:
    """Gives Python's numbers, and lists of them, the type that their input declares."""
    if dtype is None or not isinstance(value, list | tuple | int | float):
        return value
    given = np.asarray(value)
    allowed = {"b": "b", "i": "biu", "u": "biu"}.get(dtype.kind, "biuf")
    if given.size > 0 and given.dtype.kind not in allowed:
        raise ValueError(f"input '{name}' must be {dtype}, but it holds {given.dtype}")
    return np.asarray(value, dtype)


def _build_node(
    name: str, op: CustomOp, inputs: list[Any], attributes: dict[str, Any]
) -> list[Tensor]:
    result = op(inputs, attributes)
    outputs: list[Any] = list(result) if isinstance(result, list | tuple) else [result]
    if not all(isinstance(output, Tensor) for output in outputs):
        raise TypeError(f"the custom op '{name}' must return tensors, not {result!r}")
    return outputs
