"""What is measured, and the files of an exported workload."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

Feed = dict[str, np.ndarray]

# Timed from a host input to a host output.
MODELS = {
    "resnet50": "ResNet-50, batch 1",
    "resnet50_b32": "ResNet-50, batch 32",
    "mobilenet_v2": "MobileNetV2, batch 1",
    "vit_b16": "ViT-B/16, batch 1",
    "minilm": "MiniLM-L6, 1 x 128 tokens",
    "bert": "BERT-base, 16 x 512 tokens",
    "gpt2": "GPT-2, 1 x 512 tokens",
}

# Timed on the GPU alone: copying its operands takes longer than multiplying them.
MATMUL = "matmul"
MATMUL_SIZE = 4096

WORKLOADS = [*MODELS, MATMUL]


@dataclass(frozen=True)
class Workload:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    @property
    def onnx_file(self) -> Path:
        return self.folder / "model.onnx"

    @property
    def torch_file(self) -> Path:
        return self.folder / "module.pt"

    @property
    def input_folder(self) -> Path:
        """Holds NAME.npy for each input."""
        return self.folder / "inputs"

    @property
    def expected_file(self) -> Path:
        """The output of ONNX Runtime's CPU provider. Written last: it marks a whole export."""
        return self.folder / "expected.npy"

    def input_files(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.input_folder.glob("*.npy"))}

    def inputs(self) -> Feed:
        return {name: np.load(path) for name, path in self.input_files().items()}
