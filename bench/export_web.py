"""Exports torchvision models for web/bench: `python3 -m bench.export_web FOLDER NAME...`."""

import sys
from pathlib import Path

import onnxruntime
import torch

from bench import models

# onnxruntime-web's WebGL provider needs an old opset, and static shapes.
OPSET = 12


def export(architecture: str, folder: Path) -> None:
    torch.manual_seed(0)
    module, inputs = models.convolutional(architecture, batch=1)
    folder.mkdir(parents=True, exist_ok=True)
    torch.onnx.export(
        module.eval(),
        (inputs["x"],),
        folder / "model.onnx",
        input_names=["x"],
        output_names=["y"],
        opset_version=OPSET,
        dynamo=False,
    )
    x = inputs["x"].numpy()
    x.tofile(folder / "x.f32")
    session = onnxruntime.InferenceSession(
        folder / "model.onnx", providers=["CPUExecutionProvider"]
    )
    # Written last: it marks a whole export.
    session.run(None, {"x": x})[0].tofile(folder / "y.f32")


if __name__ == "__main__":
    for name in sys.argv[2:]:
        export(name, Path(sys.argv[1]) / name)
