"""The suite as PyTorch modules with random weights, each with an input."""

import importlib
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import torch
from torch import Tensor, nn

from bench import networks
from bench.suite import MATMUL_SIZE, STREAM_SHAPE

# The libraries of models take seconds to import, so each model imports only its own.
if TYPE_CHECKING:
    from transformers import PreTrainedModel

# Inputs are in the order of the module's parameters, which is that of their names.
Example = tuple[nn.Module, dict[str, Tensor]]

# ONNX Runtime is several times faster on this spelling of attention than on the default one.
EAGER: dict[str, Any] = {"attn_implementation": "eager"}

LATENT_SHAPE = (1, 4, 64, 64)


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


class Elementwise(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return torch.relu(x * torch.sigmoid(1.702 * x) + 0.125) * 0.5


def import_libraries() -> None:
    """Imports now what building or unpickling a model would."""
    importlib.import_module("torchvision")
    for family in ("bert", "gpt2", "vit"):
        importlib.import_module(f"transformers.models.{family}.modeling_{family}")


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


def detector() -> Example:
    model = networks.Detector()
    calibrate_batch_norm(model)
    return model, {"x": torch.randn(1, 3, 640, 640)}


def vae_decoder() -> Example:
    """Stable Diffusion's, which makes a picture of 512 x 512."""
    from diffusers.models.autoencoders.vae import Decoder

    blocks, widths = ("UpDecoderBlock2D",) * 4, (128, 256, 512, 512)
    decoder = Decoder(in_channels=4, up_block_types=blocks, block_out_channels=widths)
    return networks.RowMeans(decoder), {"x": torch.randn(LATENT_SHAPE)}


def diffusion_unet() -> Example:
    """Stable Diffusion's three attending levels, with one layer each."""
    from diffusers import UNet2DConditionModel

    unet: Any = UNet2DConditionModel(
        down_block_types=("CrossAttnDownBlock2D",) * 3,
        mid_block_type=None,
        up_block_types=("CrossAttnUpBlock2D",) * 3,
        block_out_channels=(320, 640, 1280),
        layers_per_block=1,
        cross_attention_dim=768,
    )
    return networks.DenoisingStep(unet, torch.randn(1, 77, 768)), {"x": torch.randn(LATENT_SHAPE)}


def whisper_encoder() -> Example:
    from transformers import WhisperConfig
    from transformers.models.whisper.modeling_whisper import WhisperEncoder

    config = WhisperConfig(
        encoder_layers=6, d_model=512, encoder_attention_heads=8, encoder_ffn_dim=2048, **EAGER
    )
    return LastPosition(WhisperEncoder(config)), {"x": torch.randn(1, config.num_mel_bins, 3000)}


def qwen3() -> Example:
    """Eight layers of Qwen3 0.6B's shape."""
    from transformers import Qwen3Config, Qwen3Model

    config = Qwen3Config(
        vocab_size=32000,
        num_hidden_layers=8,
        hidden_size=1024,
        intermediate_size=3072,
        num_attention_heads=16,
        num_key_value_heads=8,
        use_cache=False,
        **EAGER,
    )
    return LastPosition(Qwen3Model(config)), {"x": torch.randint(config.vocab_size, (1, 2048))}


def matmul(dtype: torch.dtype) -> Example:
    return Matmul(), {name: torch.randn(MATMUL_SIZE, MATMUL_SIZE).to(dtype) for name in ("a", "b")}


def stream(module: nn.Module) -> Example:
    for parameter in module.parameters():
        nn.init.normal_(parameter)
    return module, {"x": torch.randn(STREAM_SHAPE)}


BUILDERS: dict[str, Callable[[], Example]] = {
    "resnet50": lambda: convolutional("resnet50", batch=1),
    "resnet50_b32": lambda: convolutional("resnet50", batch=32),
    "mobilenet_v2": lambda: convolutional("mobilenet_v2", batch=1),
    "vit_b16": vit,
    "minilm": lambda: bert(batch=1, length=128, layers=6, width=384),
    "bert": lambda: bert(batch=16, length=512, layers=12, width=768),
    "gpt2": gpt2,
    "convnext_tiny": lambda: convolutional("convnext_tiny", batch=1),
    "detector": detector,
    "upscaler": lambda: (
        networks.RowMeans(networks.upscaler()),
        {"x": torch.randn(1, 3, 256, 256)},
    ),
    "vae_decoder": vae_decoder,
    "diffusion_unet": diffusion_unet,
    "whisper_encoder": whisper_encoder,
    "qwen3": qwen3,
    "bilstm": lambda: (networks.PooledLstm(256), {"x": torch.randn(1, 400, 256)}),
    "matmul": lambda: matmul(torch.float32),
    "matmul_f16": lambda: matmul(torch.float16),
    "elementwise": lambda: stream(Elementwise()),
    "softmax": lambda: stream(nn.Softmax(dim=-1)),
    "layer_norm": lambda: stream(nn.LayerNorm(STREAM_SHAPE[-1])),
}


def build(name: str) -> Example:
    torch.manual_seed(0)
    module, inputs = BUILDERS[name]()
    return module.eval(), inputs
