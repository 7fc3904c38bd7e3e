"""The training workloads in Weft, with the parameters' names that `bench/training.py` has."""

import numpy as np

import weft
from bench.runners.steps import Trainer
from bench.suite import ADAMW_RATE, SGD_MOMENTUM, SGD_RATE, TRAINING_SHAPES, Gpt, ResNet, Workload
from weft import Tensor, nn, optim


class TransformerBlock(nn.Module):
    def __init__(self, shape: Gpt) -> None:
        self.heads = shape.heads
        self.norm1, self.norm2 = nn.LayerNorm(shape.width), nn.LayerNorm(shape.width)
        self.qkv = nn.Linear(shape.width, 3 * shape.width)
        self.out = nn.Linear(shape.width, shape.width)
        self.up = nn.Linear(shape.width, 4 * shape.width)
        self.down = nn.Linear(4 * shape.width, shape.width)

    def forward(self, x: Tensor) -> Tensor:
        projected = weft.reshape(self.qkv(self.norm1(x)), (*x.shape[:2], 3, self.heads, -1))
        queries, keys, values = weft.transpose(projected, (2, 0, 3, 1, 4))
        attended = weft.attention(queries, keys, values, causal=True)
        x = x + self.out(weft.reshape(weft.transpose(attended, (0, 2, 1, 3)), x.shape))
        y: Tensor = x + self.down(weft.gelu(self.up(self.norm2(x))))
        return y


class Transformer(nn.Module):
    def __init__(self, shape: Gpt) -> None:
        self.tokens = nn.Embedding(shape.vocabulary, shape.width)
        self.positions = nn.Parameter(np.zeros((shape.length, shape.width), np.float32))
        self.blocks = nn.Sequential(*(TransformerBlock(shape) for _ in range(shape.layers)))
        self.norm = nn.LayerNorm(shape.width)
        self.head = nn.Linear(shape.width, shape.vocabulary, bias=False)

    def forward(self, x: Tensor) -> Tensor:
        logits: Tensor = self.head(self.norm(self.blocks(self.tokens(x) + self.positions)))
        return logits


class ConvNorm(nn.Module):
    def __init__(self, inputs: int, outputs: int, taps: int, stride: int) -> None:
        self.conv = nn.Conv2d(inputs, outputs, taps, stride, taps // 2, bias=False)
        self.norm = nn.BatchNorm(outputs)

    def forward(self, x: Tensor) -> Tensor:
        normed: Tensor = self.norm(self.conv(x))
        return normed


class ResidualBlock(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        stride = outputs // inputs
        self.first = ConvNorm(inputs, outputs, 3, stride)
        self.second = ConvNorm(outputs, outputs, 3, 1)
        self.shortcut = ConvNorm(inputs, outputs, 1, stride) if stride > 1 else nn.Sequential()

    def forward(self, x: Tensor) -> Tensor:
        return weft.relu(self.second(weft.relu(self.first(x))) + self.shortcut(x))


class ResidualNetwork(nn.Module):
    def __init__(self, shape: ResNet) -> None:
        self.stem = ConvNorm(3, shape.widths[0], 7, 2)
        self.blocks = nn.Sequential(*(ResidualBlock(*pair) for pair in shape.blocks))
        self.head = nn.Linear(shape.widths[-1], shape.classes)

    def forward(self, x: Tensor) -> Tensor:
        x = weft.max_pool(weft.relu(self.stem(x)), 3, stride=2, padding=1)
        logits: Tensor = self.head(weft.mean(self.blocks(x), (2, 3)))
        return logits


def trainer(workload: Workload) -> Trainer:
    """On the default device."""
    shape = TRAINING_SHAPES[workload.name]
    model = Transformer(shape) if isinstance(shape, Gpt) else ResidualNetwork(shape)
    model.load(workload.weights_file)
    optimiser = (
        optim.AdamW(model, ADAMW_RATE)
        if isinstance(shape, Gpt)
        else optim.SGD(model, SGD_RATE, momentum=SGD_MOMENTUM)
    )

    @weft.compile
    def step(x: Tensor, y: Tensor) -> Tensor:
        loss, gradients = weft.value_and_grad(lambda: nn.cross_entropy(model(x), y), model)()
        optimiser.step(gradients)
        return loss

    return lambda x, y: float(step(Tensor(x), Tensor(y)))
