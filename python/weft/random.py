"""Random numbers from a default generator for each device. `weft.Generator` makes others."""

from weft._random import (
    bernoulli,
    categorical,
    default_generator,
    integers,
    normal,
    permutation,
    seed,
    uniform,
)

__all__ = [
    "bernoulli",
    "categorical",
    "default_generator",
    "integers",
    "normal",
    "permutation",
    "seed",
    "uniform",
]
