"""What is measured: workloads are the rows of the results, and ways to run them the columns."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

Feed = dict[str, np.ndarray]
Precision = Literal["f32", "f16"]

PRECISIONS: tuple[Precision, ...] = ("f32", "f16")

# Timed from a host input to a host output.
MODELS = {
    "resnet50": "ResNet-50, batch 1",
    "resnet50_b32": "ResNet-50, batch 32",
    "mobilenet_v2": "MobileNetV2, batch 1",
    "vit_b16": "ViT-B/16, batch 1",
    "minilm": "MiniLM-L6, 1 x 128 tokens",
    "bert": "BERT-base, 16 x 512 tokens",
    "gpt2": "GPT-2, 1 x 512 tokens",
    "convnext_tiny": "ConvNeXt-T, batch 1",
    "detector": "Detector, 640 x 640",
    "upscaler": "Upscaler, 256 x 256",
    "vae_decoder": "VAE decoder, 512 x 512",
    "diffusion_unet": "Diffusion U-Net, 64 x 64",
    "whisper_encoder": "Whisper-base encoder, 30 s",
    "qwen3": "8-layer Qwen3, 1 x 2,048 tokens",
    "bilstm": "BiLSTM, 400 steps",
}
# These get fewer runs, and none on GL.
HEAVY_MODELS = ("resnet50_b32", "bert", "upscaler", "vae_decoder", "diffusion_unet", "qwen3")

# Timed on the GPU alone: copying their operands takes longer than the work.
MATMULS = {"matmul": "f32", "matmul_f16": "f16"}
MATMUL_SIZE = 4096
STREAMS = {"elementwise": "Fused elementwise", "softmax": "Softmax", "layer_norm": "Layer norm"}
STREAM_SHAPE = (16384, 4096)  # Several times any GPU's cache.

# Timed for each token, from a host token to host logits.
DECODERS = {"decode_1b": "Llama 1B, 4-bit", "decode_tiny": "Tiny Llama, 4-bit"}
# The shape in `llama.SHAPES`, and the length of both the prompt and the text after it.
DECODER_SHAPES = {"decode_1b": ("1b", 128), "decode_tiny": ("tiny", 8)}


class Gpt(NamedTuple):
    layers: int
    width: int
    heads: int
    vocabulary: int
    batch: int
    length: int


class ResNet(NamedTuple):
    widths: tuple[int, ...]  # Of the stem, and then of each block. Doubling halves the picture.
    classes: int
    batch: int
    size: int

    @property
    def blocks(self) -> list[tuple[int, int]]:
        return list(pairwise(self.widths))


# Timed for each step, from a host batch to its loss on the host.
TRAININGS = {
    "train_gpt": "6-layer GPT, 16 x 256 tokens",
    "train_resnet18": "ResNet-18, batch 32",
    "train_gpt_tiny": "Tiny GPT",
    "train_resnet_tiny": "Tiny ResNet",
}
TRAINING_SHAPES: dict[str, Gpt | ResNet] = {
    "train_gpt": Gpt(layers=6, width=384, heads=6, vocabulary=4096, batch=16, length=256),
    "train_resnet18": ResNet((64, 64, 64, 128, 128, 256, 256, 512, 512), 1000, batch=32, size=224),
    "train_gpt_tiny": Gpt(layers=1, width=16, heads=2, vocabulary=32, batch=2, length=8),
    "train_resnet_tiny": ResNet((4, 8), 10, batch=4, size=16),
}
ADAMW_RATE, SGD_RATE, SGD_MOMENTUM = 1e-3, 1e-3, 0.9
CHECKED_STEPS = 4  # Their losses must be those of PyTorch on the CPU.
EARLY_STEP = 10  # Memory after it is compared with that after the last.

STEPPED = DECODERS | TRAININGS
WORKLOADS = [*MODELS, *MATMULS, *STREAMS, *STEPPED]
# The tiny ones try the benchmark itself, on a software adapter.
DEFAULT_WORKLOADS = [name for name in WORKLOADS if not name.endswith("_tiny")]

RUNNERS = {
    "vulkan": "Weft Vulkan",
    "webgpu": "Weft WebGPU",
    "gl": "Weft GL",
    "provider": "Weft Vulkan in ORT",
    "ort": "ORT WebGPU",
    "torch": "PyTorch CUDA",
}
PEERS = ("ort", "torch")
# These run in a Python process, and not through the `weft` program.
SERVED = (*PEERS, "provider")


class Column(NamedTuple):
    runner: str
    precision: Precision
    # "tuned", "dynamic" for the export with dynamic axes, or "cold" for a first result.
    mode: str = ""

    @property
    def name(self) -> str:
        return "-".join(filter(None, self))

    @property
    def title(self) -> str:
        return f"{RUNNERS[self.runner]} {self.precision} {self.mode}".rstrip()

    def covers(self, workload: str) -> bool:
        if workload in MODELS:
            return self.runner != "gl" or workload not in HEAVY_MODELS
        if self.runner == "provider":
            return False
        if workload in DECODERS:
            return self.runner not in ("gl", "torch") and not self.mode
        if workload in TRAININGS:
            return self.runner not in ("gl", "ort") and self.precision == "f32" and not self.mode
        modes = ("", "tuned") if workload in MATMULS else ("",)
        return (
            self.runner not in ("gl", "ort")
            and self.precision == MATMULS.get(workload, "f32")
            and self.mode in modes
        )


WEFT_COLUMNS = [
    Column(device, precision)
    for precision in PRECISIONS
    for device in ("vulkan", "webgpu", "gl")
    if (device, precision) != ("gl", "f16")
]
PROVIDER_COLUMNS = [Column("provider", "f32"), Column("provider", "f16")]
MAIN_PATHS = [Column("vulkan", "f32"), Column("vulkan", "f16"), Column("webgpu", "f32")]

# In the order of measuring. The peers come first, as their errors in f16 set Weft's limit.
COLUMNS = [
    *(Column(peer, precision) for peer in PEERS for precision in PRECISIONS),
    *WEFT_COLUMNS,
    *PROVIDER_COLUMNS,
    *(column._replace(mode="dynamic") for column in MAIN_PATHS),
    *(column._replace(mode="cold") for column in [*MAIN_PATHS, Column("ort", "f32")]),
    *(column._replace(mode="tuned") for column in WEFT_COLUMNS),
]


@dataclass(frozen=True)
class Workload:
    folder: Path

    @property
    def name(self) -> str:
        return self.folder.name

    def has(self, form: str) -> bool:
        return (self.folder / form).exists()

    def onnx_file(self, form: str = "static") -> Path:
        """The `static` export, the `dynamic` one, or the first converted to float16: `half`."""
        return self.folder / form / "model.onnx"

    def padded_onnx_file(self, form: str) -> Path:
        """A decoder that takes a mask of fixed length."""
        return self.folder / form / "padded.onnx"

    @property
    def weights_file(self) -> Path:
        """What training starts from."""
        return self.folder / "static" / "weights.npz"

    @property
    def torch_file(self) -> Path:
        return self.folder / "module.pt"

    @property
    def input_folder(self) -> Path:
        """Holds NAME.npy for each input."""
        return self.folder / "inputs"

    @property
    def expected_file(self) -> Path:
        """The output in float32 on the CPU: for training, the first losses."""
        return self.folder / "expected.npy"

    def input_files(self) -> dict[str, Path]:
        return {path.stem: path for path in sorted(self.input_folder.glob("*.npy"))}

    def inputs(self) -> Feed:
        return {name: np.load(path) for name, path in self.input_files().items()}


class Cell(NamedTuple):
    workload: Workload
    column: Column

    @property
    def form(self) -> str:
        """Which export it needs."""
        if self.column.mode == "dynamic":
            return "dynamic"
        needs_half = self.column.runner == "ort" or self.workload.name in DECODERS
        return "half" if needs_half and self.column.precision == "f16" else "static"
