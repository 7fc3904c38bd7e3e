"""The training workloads in PyTorch. `runners/weft_training.py` has them in Weft."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from bench.suite import ADAMW_RATE, SGD_MOMENTUM, SGD_RATE, TRAINING_SHAPES, Feed, Gpt, ResNet

BATCHES = 2


class TransformerBlock(nn.Module):
    def __init__(self, shape: Gpt) -> None:
        super().__init__()
        self.heads = shape.heads
        self.norm1, self.norm2 = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.qkv = nn.Linear(shape.width, 3 * shape.width)
        self.out = nn.Linear(shape.width, shape.width)
        self.up = nn.Linear(shape.width, 4 * shape.width)
        self.down = nn.Linear(4 * shape.width, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        projected = self.qkv(self.norm1(x)).unflatten(-1, (3, self.heads, -1))
        queries, keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
        attended = functional.scaled_dot_product_attention(queries, keys, values, is_causal=True)
        x = x + self.out(attended.transpose(1, 2).flatten(2))
        y: Tensor = x + self.down(functional.gelu(self.up(self.norm2(x))))
        return y


class Transformer(nn.Module):
    def __init__(self, shape: Gpt) -> None:
        super().__init__()
        self.tokens = nn.Embedding(shape.vocabulary, shape.width)
        self.positions = nn.Parameter(torch.randn(shape.length, shape.width))
        self.blocks = nn.Sequential(*(TransformerBlock(shape) for _ in range(shape.layers)))
        self.norm = nn.LayerNorm(shape.width)
        self.head = nn.Linear(shape.width, shape.vocabulary, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.norm(self.blocks(self.tokens(x) + self.positions)))
        return logits


class ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, taps: int, stride: int) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
        self.norm = nn.BatchNorm2d(outputs)

    def forward(self, x: Tensor) -> Tensor:
        normed: Tensor = self.norm(self.conv(x))
        return normed


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        stride = outputs // inputs
        self.first = ConvNorm(inputs, outputs, 3, stride)
        self.second = ConvNorm(outputs, outputs, 3, 1)
        self.shortcut = ConvNorm(inputs, outputs, 1, stride) if stride > 1 else nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        y: Tensor = self.second(self.first(x).relu_())
        return y.add_(self.shortcut(x)).relu_()


class ResidualNetwork(nn.Module):
    def __init__(self, shape: ResNet) -> None:
        super().__init__()
        self.stem = ConvNorm(3, shape.widths[0], 7, 2)
        self.blocks = nn.Sequential(*(ResidualBlock(*pair) for pair in shape.blocks))
        self.head = nn.Linear(shape.widths[-1], shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.max_pool2d(self.stem(x).relu_(), 3, 2, 1)
        logits: Tensor = self.head(self.blocks(x).mean((2, 3)))
        return logits


def build(name: str) -> nn.Module:
    torch.manual_seed(0)
    shape = TRAINING_SHAPES[name]
    return Transformer(shape) if isinstance(shape, Gpt) else ResidualNetwork(shape)


def batches(name: str) -> Feed:
    """Inputs `x` and labels `y`, with the batches along their first axis."""
    random, shape = np.random.default_rng(0), TRAINING_SHAPES[name]
    if isinstance(shape, Gpt):
        text = random.integers(shape.vocabulary, size=(BATCHES, shape.batch, shape.length + 1))
        return {"x": text[..., :-1].copy(), "y": text[..., 1:].copy()}
    return {
        "x": random.standard_normal((BATCHES, shape.batch, 3, shape.size, shape.size), np.float32),
        "y": random.integers(shape.classes, size=(BATCHES, shape.batch)),
    }


def trainer(model: nn.Module, device: str) -> Callable[[np.ndarray, np.ndarray], float]:
    """A step from a batch on the host to its loss there."""
    parameters = model.to(device).parameters()
    optimiser = (
        torch.optim.AdamW(parameters, ADAMW_RATE, fused=True)
        if isinstance(model, Transformer)
        else torch.optim.SGD(parameters, SGD_RATE, SGD_MOMENTUM, fused=True)
    )

    def step(x: np.ndarray, y: np.ndarray) -> float:
        inputs, labels = (torch.from_numpy(array).to(device) for array in (x, y))
        loss = functional.cross_entropy(model(inputs).flatten(0, -2), labels.flatten())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        return loss.item()

    return step
