"""The functions of `weft.random`, and the default generator of each device."""

import operator
import secrets

from numpy.typing import DTypeLike

from weft import _core
from weft._core import Device, Generator, Tensor
from weft._types import DeviceLike, Integers, TensorLike

_seed = secrets.randbits(64)
_generators: dict[Device, Generator] = {}


def seed(value: int) -> None:
    """Reseeds every default generator. Without this, each process draws different numbers."""
    global _seed
    value = operator.index(value)
    if not 0 <= value < 2**64:
        raise ValueError(f"a seed is from 0 to 2**64 - 1, not {value}")
    _seed = value
    for device, generator in _generators.items():
        generator.state.assign(Generator(value, device).state)


def default_generator(device: DeviceLike | None = None) -> Generator:
    """The generator that `weft.random` uses, as do layers that are given none."""
    chosen = _core.to_device(device)
    if chosen not in _generators:
        _generators.setdefault(chosen, Generator(_seed, chosen))
    return _generators[chosen]


def uniform(
    shape: Integers,
    low: float = 0,
    high: float = 1,
    dtype: DTypeLike = "float32",
    device: DeviceLike | None = None,
) -> Tensor:
    return default_generator(device).uniform(shape, low, high, dtype)


def normal(
    shape: Integers,
    mean: float = 0,
    std: float = 1,
    dtype: DTypeLike = "float32",
    device: DeviceLike | None = None,
) -> Tensor:
    return default_generator(device).normal(shape, mean, std, dtype)


def integers(
    shape: Integers,
    low: int,
    high: int,
    dtype: DTypeLike = "int64",
    device: DeviceLike | None = None,
) -> Tensor:
    """From `low`, and below `high`."""
    return default_generator(device).integers(shape, low, high, dtype)


def bernoulli(shape: Integers, p: TensorLike = 0.5, device: DeviceLike | None = None) -> Tensor:
    """Bools that are true with probability `p`."""
    if device is None and isinstance(p, Tensor):
        device = p.device
    return default_generator(device).bernoulli(shape, p)


def categorical(logits: Tensor, axis: int = -1) -> Tensor:
    """Positions along `axis`, with the probabilities `softmax(logits, axis)`."""
    return default_generator(logits.device).categorical(logits, axis)


def permutation(count: int, device: DeviceLike | None = None) -> Tensor:
    return default_generator(device).permutation(count)
