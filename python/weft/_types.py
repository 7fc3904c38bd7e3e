"""The kinds of arguments that the package takes."""

import os
from collections.abc import Callable, Sequence
from types import EllipsisType
from typing import Any, Protocol, SupportsIndex, TypeAlias

import numpy as np
import numpy.typing as npt

from weft._core import Buffer, Device, Tensor
from weft._records import Progress


class SupportsDLPack(Protocol):
    def __dlpack__(self) -> Any: ...


DType: TypeAlias = np.dtype[Any]
DTypeLike: TypeAlias = npt.DTypeLike
Array: TypeAlias = npt.NDArray[Any]
ArrayLike: TypeAlias = npt.ArrayLike | SupportsDLPack
TensorLike: TypeAlias = Tensor | ArrayLike
DeviceLike: TypeAlias = Device | str
PathLike: TypeAlias = str | os.PathLike[str]
OnProgress: TypeAlias = Callable[[Progress], object]

Integers: TypeAlias = SupportsIndex | Sequence[SupportsIndex]
PadWidths: TypeAlias = int | Sequence[int] | Sequence[Sequence[int]]
Index: TypeAlias = SupportsIndex | slice | EllipsisType | TensorLike | None
Subscript: TypeAlias = Index | tuple[Index, ...]

OutputLike: TypeAlias = Tensor | tuple[Integers, npt.DTypeLike]
BindingLike: TypeAlias = Buffer | tuple[Buffer, int, int | None]
