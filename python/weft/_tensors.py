"""Making tensors from other arrays, and computing several at once."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from weft import _core, _host
from weft._core import Tensor
from weft._records import Explanation
from weft._tree import flatten
from weft._types import DeviceLike, SupportsDLPack, TensorLike

__all__ = ["asarray", "explain", "from_dlpack", "realize"]


def asarray(
    data: TensorLike, dtype: DTypeLike | None = None, device: DeviceLike | None = None
) -> Tensor:
    """As `Tensor(...)`, but a tensor that already fits is returned itself."""
    if (
        isinstance(data, Tensor)
        and (dtype is None or data.dtype == dtype)
        and (device is None or data.device == _core.to_device(device))
    ):
        return data
    return Tensor(data, dtype, device)


def from_dlpack(array: SupportsDLPack, *, device: DeviceLike | None = None) -> Tensor:
    """Copies another library's array from host memory."""
    return Tensor(_core.numpy_from_dlpack(array), device=device)


def realize(*trees: Any) -> None:
    """Starts computing tensors, or lists and dicts of them, with one plan that shares work."""
    _core.realize(flatten(trees)[0])


def explain(*trees: Any, passes: bool = False) -> Explanation:
    """The kernels that `realize` would run. Nothing is run."""
    return _core.explain(flatten(trees)[0], passes)


def call_on_host(function: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    """NumPy's functions get copies of tensors as arrays, and so never call a tensor's methods."""
    tensors, structure = flatten((args, kwargs))
    if not tensors:
        return NotImplemented  # The tensors are in a container that `flatten` does not open.
    arrays = [np.asarray(tensor.numpy()) for tensor in tensors]
    for array in arrays:
        array.flags.writeable = False  # Or a write, as by `out=`, would be lost in silence.
    args, kwargs = structure.build(arrays)
    result = function(*args, **kwargs)
    if any(map(_core.is_differentiated, tensors)) and _has_floats(result):
        _host.refuse(f"NumPy's {function.__name__}")
    return result


def _has_floats(result: Any) -> bool:
    if isinstance(result, list | tuple):
        return any(map(_has_floats, result))
    return _host.has_floats(result)
