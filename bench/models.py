"""The suite as PyTorch modules with random weights, each with an input."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from bench.suite import MATMUL, MATMUL_SIZE

# torchvision and transformers take seconds to import, so each model imports only its own.
if TYPE_CHECKING:
    from transformers import PreTrainedModel

# Inputs are named as the module's parameters are.
Example = tuple[nn.Module, dict[str, Tensor]]

# ONNX Runtime is several times faster on this spelling of attention than on the default one.
EAGER: dict[str, Any] = {"attn_implementation": "eager"}


class LastPosition(nn.Module):
    """Keeps a transformer's last hidden state at the last position, so that little is copied."""

    def __init__(self, transformer: "PreTrainedModel") -> None:
        super().__init__()
        self.transformer = transformer

    def use_fused_attention(self) -> None:
        self.transformer.set_attn_implementation("sdpa")

    def forward(self, x: Tensor) -> Tensor:
        hidden: Tensor = self.transformer(x).last_hidden_state
        return hidden[:, -1]


class Matmul(nn.Module):
    def forward(self, a: Tensor, b: Tensor) -> Tensor:
        return a @ b


def calibrate_batch_norm(model: nn.Module) -> None:
    """Sets the running statistics from random pictures; without them activations vanish."""
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = None
    with torch.no_grad():
        model.train()(torch.randn(8, 3, 224, 224))


def convolutional(architecture: str, batch: int) -> Example:
    import torchvision

    model = torchvision.models.get_model(architecture)
    calibrate_batch_norm(model)
    return model, {"x": torch.randn(batch, 3, 224, 224)}


def vit() -> Example:
    from transformers import ViTConfig, ViTModel

    model = ViTModel(ViTConfig(**EAGER), add_pooling_layer=False)
    return LastPosition(model), {"x": torch.randn(1, 3, 224, 224)}


def bert(batch: int, length: int, layers: int, width: int) -> Example:
    from transformers import BertConfig, BertModel

    config = BertConfig(
        num_hidden_layers=layers,
        hidden_size=width,
        intermediate_size=4 * width,
        **EAGER,
    )
    model = BertModel(config, add_pooling_layer=False)
    return LastPosition(model), {"x": torch.randint(config.vocab_size, (batch, length))}


def gpt2() -> Example:
    from transformers import GPT2Config, GPT2Model

    config = GPT2Config(use_cache=False, **EAGER)
    return LastPosition(GPT2Model(config)), {"x": torch.randint(config.vocab_size, (1, 512))}


def matmul() -> Example:
    return Matmul(), {name: torch.randn(MATMUL_SIZE, MATMUL_SIZE) for name in ("a", "b")}


BUILDERS: dict[str, Callable[[], Example]] = {
    "resnet50": lambda: convolutional("resnet50", batch=1),
    "resnet50_b32": lambda: convolutional("resnet50", batch=32),
    "mobilenet_v2": lambda: convolutional("mobilenet_v2", batch=1),
    "vit_b16": vit,
    "minilm": lambda: bert(batch=1, length=128, layers=6, width=384),
    "bert": lambda: bert(batch=16, length=512, layers=12, width=768),
    "gpt2": gpt2,
    MATMUL: matmul,
}


def build(name: str) -> Example:
    torch.manual_seed(0)
    module, inputs = BUILDERS[name]()
    return module.eval(), inputs
