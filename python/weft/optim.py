"""Optimisers, with PyTorch's formulas and defaults."""

from weft._core import clip_grad_norm, global_norm
from weft._optim import SGD, Adam, AdamW, Optimizer

__all__ = ["SGD", "Adam", "AdamW", "Optimizer", "clip_grad_norm", "global_norm"]
