"""The suite's networks that no library provides, and wrappers that give others one input."""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional


class ConvUnit(nn.Sequential):
    def __init__(self, inputs: int, outputs: int, size: int = 1, stride: int = 1) -> None:
        convolution = nn.Conv2d(inputs, outputs, size, stride, padding=size // 2, bias=False)
        super().__init__(convolution, nn.BatchNorm2d(outputs), nn.SiLU())


class CrossStage(nn.Module):
    """A CSP block: half of the channels pass through residual units, and every step is kept."""

    def __init__(self, inputs: int, outputs: int, depth: int = 1) -> None:
        super().__init__()
        half = outputs // 2
        self.split = ConvUnit(inputs, outputs)
        self.residuals = nn.ModuleList(
            nn.Sequential(ConvUnit(half, half, 3), ConvUnit(half, half, 3)) for _ in range(depth)
        )
        self.merge = ConvUnit(outputs + depth * half, outputs)

    def forward(self, x: Tensor) -> Tensor:
        bypass, x = self.split(x).chunk(2, dim=1)
        kept = [bypass, x]
        for residual in self.residuals:
            x = x + residual(x)
            kept.append(x)
        merged: Tensor = self.merge(torch.cat(kept, dim=1))
        return merged


class Detector(nn.Module):
    """A one-stage detector of YOLO's kind: CSP backbone, pooling pyramid, and a top-down neck."""

    def __init__(self) -> None:
        super().__init__()
        widths, depths = (32, 64, 128, 256, 512), (1, 2, 2, 1)
        self.stem = ConvUnit(3, widths[0], 3, stride=2)
        self.stages = nn.ModuleList(
            nn.Sequential(ConvUnit(narrow, wide, 3, stride=2), CrossStage(wide, wide, depth))
            for (narrow, wide), depth in zip(pairwise(widths), depths, strict=True)
        )
        self.before_pyramid, self.after_pyramid = ConvUnit(512, 256), ConvUnit(4 * 256, 512)
        self.neck = nn.ModuleList(CrossStage(3 * width, width) for width in (256, 128))
        self.heads = nn.ModuleList(
            nn.Sequential(ConvUnit(width, 128, 3), ConvUnit(128, 128, 3), nn.Conv2d(128, 6, 1))
            for width in (512, 256, 128)
        )

    def forward(self, x: Tensor) -> Tensor:
        features = [self.stem(x)]
        for stage in self.stages:
            features.append(stage(features[-1]))
        pyramid = [self.before_pyramid(features.pop())]
        while len(pyramid) < 4:
            pyramid.append(functional.max_pool2d(pyramid[-1], 5, stride=1, padding=2))
        levels = [self.after_pyramid(torch.cat(pyramid, dim=1))]
        for block in self.neck:
            enlarged = functional.interpolate(levels[-1], scale_factor=2.0)
            levels.append(block(torch.cat([enlarged, features.pop()], dim=1)))
        boxes = [head(level).flatten(2) for head, level in zip(self.heads, levels, strict=True)]
        return torch.cat(boxes, dim=2)


class DenseBlock(nn.Module):
    """ESRGAN's residual dense block: each convolution reads the outputs of all before it."""

    def __init__(self, width: int = 64, growth: int = 32) -> None:
        super().__init__()
        self.growing = nn.ModuleList(
            nn.Conv2d(width + i * growth, growth, 3, padding=1) for i in range(4)
        )
        self.closing = nn.Conv2d(width + 4 * growth, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        seen = [x]
        for convolution in self.growing:
            seen.append(functional.leaky_relu(convolution(torch.cat(seen, dim=1)), 0.2))
        change: Tensor = self.closing(torch.cat(seen, dim=1))
        return x + 0.2 * change


def upscaler() -> nn.Module:
    """Doubles a picture's sides."""
    body = [DenseBlock() for _ in range(12)]
    first, last = nn.Conv2d(3, 64, 3, padding=1), nn.Conv2d(64, 3 * 4, 3, padding=1)
    return nn.Sequential(first, *body, last, nn.PixelShuffle(2))


class RowMeans(nn.Module):
    """Averages each row of a large picture, so that its download does not decide the time."""

    def __init__(self, network: nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> Tensor:
        picture: Tensor = self.network(x)
        return picture.mean(dim=-1)


class DenoisingStep(nn.Module):
    """A diffusion U-Net at one time step, with one prompt's embedding."""

    prompt: Tensor
    time_step: Tensor

    def __init__(self, unet: nn.Module, prompt: Tensor) -> None:
        super().__init__()
        self.unet = unet
        self.register_buffer("prompt", prompt)
        self.register_buffer("time_step", torch.tensor([500.0]))

    def forward(self, x: Tensor) -> Tensor:
        prompts = self.prompt.expand(x.shape[0], -1, -1)
        noise: Tensor = self.unet(x, self.time_step, prompts, return_dict=False)[0]
        return noise


class PooledLstm(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width, num_layers=2, batch_first=True, bidirectional=True)

    def forward(self, x: Tensor) -> Tensor:
        states: Tensor = self.lstm(x)[0]
        return states.mean(dim=1)
