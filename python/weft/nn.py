"""Layers and losses. Parameters have PyTorch's names, layouts and initial distributions.

A layer lives on `device`, or on that of `generator`. Without a generator, it draws its parameters
from `weft.random`.
"""

from weft._core import binary_cross_entropy_with_logits, cross_entropy, l1_loss, mse_loss
from weft._module import Buffer, Module, Parameter
from weft._nn import (
    BatchNorm,
    Conv1d,
    Conv2d,
    Conv3d,
    Dropout,
    Embedding,
    LayerNorm,
    Linear,
    MultiHeadAttention,
    RMSNorm,
    Sequential,
)

__all__ = [
    "BatchNorm",
    "Buffer",
    "Conv1d",
    "Conv2d",
    "Conv3d",
    "Dropout",
    "Embedding",
    "LayerNorm",
    "Linear",
    "Module",
    "MultiHeadAttention",
    "Parameter",
    "RMSNorm",
    "Sequential",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "l1_loss",
    "mse_loss",
]
