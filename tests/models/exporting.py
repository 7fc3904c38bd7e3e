"""Exports PyTorch models to ONNX, the way a user would, and writes what they should give."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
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


def write_data_sets(folder: Path, feeds: Sequence[Feed], tolerance: float = 1e-4) -> None:
    """`tolerance` is for `weft check`, as a share of the largest value of any output."""
    session = onnxruntime.InferenceSession(
        folder / "model.onnx", providers=["CPUExecutionProvider"]
    )
    output_names = [output.name for output in session.get_outputs()]
    largest = 0.0
    for index, feed in enumerate(feeds):
        data_set = folder / f"test_data_set_{index}"
        data_set.mkdir()
        inputs = {value.name: feed[value.name] for value in session.get_inputs()}
        outputs = dict(zip(output_names, session.run(None, inputs), strict=True))
        largest = max(largest, *(float(np.abs(x).max()) for x in outputs.values()))
        for role, arrays in (("input", inputs), ("output", outputs)):
            for position, (name, array) in enumerate(arrays.items()):
                tensor = onnx.numpy_helper.from_array(array, name)
                onnx.save_tensor(tensor, data_set / f"{role}_{position}.pb")
    (folder / "data.json").write_text(json.dumps({"rtol": 0, "atol": tolerance * largest}))
