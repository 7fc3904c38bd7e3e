"""Detects values that pass through NumPy within `grad`, which would lose their gradient."""

import contextlib
import threading
from collections.abc import Iterator
from typing import Any, NoReturn

import numpy as np
import numpy.typing as npt


class _Thread(threading.local):
    gradient: object = None  # A token for the outermost `grad` call in progress.


_thread = _Thread()


@contextlib.contextmanager
def differentiating() -> Iterator[None]:
    outer = _thread.gradient
    _thread.gradient = outer or object()
    try:
        yield
    finally:
        _thread.gradient = outer


class MarkedArray(np.ndarray[Any, Any]):
    """The elements of a tensor that is being differentiated, or what NumPy has made of them."""

    gradient: object = None

    def __array_finalize__(self, source: Any) -> None:
        self.gradient = getattr(source, "gradient", None)

    def __array_function__(self, function: Any, types: Any, args: Any, kwargs: Any) -> Any:
        result = super().__array_function__(function, types, args, kwargs)
        return mark(np.asarray(result)) if _is_marked(self) and has_floats(result) else result

    def __repr__(self) -> str:
        return repr(np.asarray(self))

    def __round__(self, digits: int | None = None) -> Any:
        """Where NumPy gives a scalar for a plain array, it gives a marked array without axes."""
        return round(self.item(), digits)


def mark(array: npt.NDArray[Any]) -> MarkedArray:
    marked = array.view(MarkedArray)
    marked.gradient = _thread.gradient
    return marked


def has_floats(value: Any) -> bool:
    return isinstance(value, np.ndarray | np.generic) and value.dtype.kind not in "biuSU"


def refuse(taker: str) -> NoReturn:
    raise ValueError(
        f"grad: no gradient flows through {taker}; use Weft's ops, "
        "or detach() the tensor to log it or to use it as a constant"
    )


def refuse_marked(data: Any) -> None:
    """Raises if `data`, which is about to become a tensor, came from a differentiated tensor."""
    if _is_marked(data) and has_floats(data):
        refuse("a NumPy array")


def _is_marked(data: Any) -> bool:
    gradient = _thread.gradient
    return gradient is not None and isinstance(data, MarkedArray) and data.gradient is gradient
