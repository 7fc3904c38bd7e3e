"""Exports PyTorch models to ONNX, the way a user would."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

Feed = dict[str, np.ndarray]

# The axes of each input that stay symbolic in the exported file.
DYNAMIC_AXES = {
    "input_ids": {0: "batch", 1: "sequence"},
    "attention_mask": {0: "batch", 1: "sequence"},
    "pixel_values": {0: "batch"},
}


class FirstOutput(torch.nn.Module):
    """Calls a transformers model with keyword arguments and keeps its first output."""

    def __init__(self, model: torch.nn.Module, input_names: list[str]) -> None:
        super().__init__()
        self.model = model
        self.input_names = input_names

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.input_names, inputs, strict=True)))[0]


def export(
    model: torch.nn.Module, example: Mapping[str, np.ndarray], path: Path, *, dynamo: bool
) -> None:
    """Writes `model` to `path` with the dynamo exporter or the older, tracing one."""
    axes = {name: DYNAMIC_AXES[name] for name in example}
    options: dict[str, Any]
    if dynamo:
        shapes = tuple(axes.values())
        options = {"dynamic_shapes": (shapes,) if isinstance(model, FirstOutput) else shapes}
    else:
        options = {"dynamic_axes": axes, "opset_version": 17}
    torch.onnx.export(
        model.eval(),
        tuple(torch.from_numpy(value) for value in example.values()),
        path,
        input_names=list(example),
        output_names=["output"],
        dynamo=dynamo,
        verbose=False,
        **options,
    )
