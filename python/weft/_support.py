"""Helpers that the extension module calls, for work that is easier in Python."""

import sys
import warnings
from types import FrameType
from typing import Any

import numpy as np
import numpy.typing as npt


class CancelledError(RuntimeError):
    """What a run raises once its `should_stop` has said true."""


def contiguous(data: Any, dtype: npt.DTypeLike | None = None) -> npt.NDArray[Any]:
    """`data` as a row-major array in the host's byte order, copied only if need be."""
    if isinstance(data, np.ndarray):
        array = data
    elif hasattr(data, "__dlpack__"):
        array = _from_dlpack(data)
    elif isinstance(data, bytes | bytearray):
        array = np.frombuffer(data, np.uint8)
    else:
        array = np.asarray(data, dtype)
        if dtype is None and array.dtype == np.float64 and not hasattr(data, "__array__"):
            dtype = np.float32  # Nothing becomes float64 unasked.
    if dtype is None and not array.dtype.isnative:
        dtype = array.dtype.newbyteorder("=")
    return np.asarray(array, dtype, order="C")


def _from_dlpack(data: Any) -> npt.NDArray[Any]:
    from weft import _core  # It imports this module as it loads.

    return data.numpy() if isinstance(data, _core.Tensor) else _core.numpy_from_dlpack(data)


def pad_widths(widths: npt.ArrayLike, rank: int) -> Any:
    """A (before, after) for each axis, from any of the forms that `numpy.pad` takes."""
    given = np.asarray(widths)
    if given.size > 0 and given.dtype.kind not in "iu":
        raise TypeError(f"pad: the widths must be integers, not {widths!r}")
    try:
        return np.broadcast_to(given, (rank, 2)).tolist()
    except ValueError:
        raise ValueError(f"pad: the widths {widths!r} do not fit {rank} axes") from None


def warn(message: str) -> None:
    """Warns at the line that called into the package."""
    frame: FrameType | None = sys._getframe()
    level = 1
    while frame is not None and frame.f_globals.get("__package__") == "weft":
        frame, level = frame.f_back, level + 1
    warnings.warn(message, RuntimeWarning, stacklevel=level)
