"""Single ops and small fusions at everyday sizes, each a PyTorch function with its inputs."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn import functional as f

Shape = tuple[int, ...]


@dataclass(frozen=True)
class Indices:
    """An int64 input, with elements below `limit`."""

    shape: Shape
    limit: int


@dataclass(frozen=True)
class Case:
    make: Callable[[], Callable[..., Tensor]]
    inputs: Sequence[Shape | Indices]
    dtype: torch.dtype = torch.float32
    channels_last: bool = False  # Pictures then come and go as [N, H, W, C].

    def build(self) -> tuple[nn.Module, list[Tensor]]:
        torch.manual_seed(0)
        inputs = [
            torch.randint(x.limit, x.shape) if isinstance(x, Indices) else torch.randn(x)
            for x in self.inputs
        ]
        inputs = [x.to(self.dtype) if x.is_floating_point() else x for x in inputs]
        if self.channels_last:
            inputs = [x.movedim(1, -1).contiguous() for x in inputs]
        return Wrapper(self.make(), self.channels_last).to(self.dtype).eval(), inputs


class Wrapper(nn.Module):
    def __init__(self, function: Callable[..., Tensor], channels_last: bool) -> None:
        super().__init__()
        self.function, self.channels_last = function, channels_last

    def forward(self, *inputs: Tensor) -> Tensor:
        if not self.channels_last:
            return self.function(*inputs).contiguous()
        y = self.function(*(x.movedim(-1, 1) for x in inputs))
        return (y.movedim(1, -1) if y.ndim == 4 else y).contiguous()


class Outputs(nn.Module):
    """A recurrent layer, without its final state."""

    def __init__(self, kind: type[nn.Module], size: int) -> None:
        super().__init__()
        self.layer = kind(size, size)

    def forward(self, x: Tensor) -> Tensor:
        outputs: Tensor = self.layer(x)[0]
        return outputs


def op(function: Callable[..., Tensor], *inputs: Shape | Indices) -> Case:
    return Case(lambda: function, inputs)


def layer(make: Callable[[], nn.Module], *inputs: Shape | Indices) -> Case:
    return Case(make, inputs)


def half(case: Case) -> Case:
    return replace(case, dtype=torch.float16)


def conv(shape: Shape, filters: int, taps: int, **options: int) -> Case:
    return layer(partial(nn.Conv2d, shape[1], filters, taps, padding=taps // 2, **options), shape)  # type: ignore[arg-type]


def depthwise(shape: Shape, taps: int) -> Case:
    return conv(shape, shape[1], taps, groups=shape[1])


def attention(batch: int, heads: int, length: int, size: int, causal: bool = False) -> Case:
    function = partial(f.scaled_dot_product_attention, is_causal=causal)
    return op(function, *[(batch, heads, length, size)] * 3)


MAPS = (16, 128, 56, 56)
LARGE_MAPS = (1, 128, 256, 256)
TOKENS = (8192, 1024)
SQUARE = (4096, 4096)

# Each of these is measured in both layouts.
PICTURE_CASES = {
    "group_norm_silu": layer(lambda: nn.Sequential(nn.GroupNorm(32, 128), nn.SiLU()), LARGE_MAPS),
    "group_norm_small": layer(partial(nn.GroupNorm, 32, 320), (2, 320, 32, 32)),
    "instance_norm": layer(partial(nn.InstanceNorm2d, 128, affine=True), LARGE_MAPS),
    "batch_norm_relu": layer(lambda: nn.Sequential(nn.BatchNorm2d(128), nn.ReLU()), MAPS),
    "channel_variance": op(lambda x: x.var((0, 2, 3)), MAPS),
    "channel_softmax": op(lambda x: x.softmax(1), (4, 21, 256, 256)),
    "channel_argmax": op(lambda x: x.argmax(1), (4, 21, 256, 256)),
    "global_average": op(lambda x: x.mean((2, 3)), MAPS),
    "squeeze_excite": op(lambda x: x * x.mean((2, 3), keepdim=True).sigmoid(), MAPS),
    "max_pool_3": op(lambda x: f.max_pool2d(x, 3, 2, 1), MAPS),
    "max_pool_13": op(lambda x: f.max_pool2d(x, 13, 1, 6), (8, 256, 20, 20)),
    "average_pool_2": op(lambda x: f.avg_pool2d(x, 2), MAPS),
    "conv_1": conv(MAPS, 256, 1),
    "conv_3": conv(MAPS, 128, 3),
    "conv_3_strided": conv(MAPS, 256, 3, stride=2),
    "conv_3_grouped": conv(MAPS, 128, 3, groups=32),
    "conv_7_stem": conv((16, 3, 224, 224), 64, 7, stride=2),
    "conv_3_f16": half(conv(MAPS, 128, 3)),
    "conv_transpose": layer(partial(nn.ConvTranspose2d, 128, 64, 4, 2, 1), MAPS),
    "depthwise_3": depthwise(MAPS, 3),
    "depthwise_7": depthwise(MAPS, 7),
    "depthwise_31": depthwise((4, 128, 56, 56), 31),
    "resize_nearest": op(partial(f.interpolate, scale_factor=2.0), MAPS),
    "resize_linear": op(partial(f.interpolate, scale_factor=2.0, mode="bilinear"), MAPS),
    "resize_antialiased": op(
        partial(f.interpolate, size=(224, 224), mode="bilinear", antialias=True), (1, 3, 3000, 4000)
    ),
    "pixel_shuffle": op(partial(f.pixel_shuffle, upscale_factor=2), MAPS),
    "reflect_pad": op(lambda x: f.pad(x, (3, 3, 3, 3), "reflect"), MAPS),
    "channel_concat": op(lambda x, y: torch.cat([x, y], 1), MAPS, MAPS),
}

OTHER_CASES = {
    "add_broadcast": op(torch.add, TOKENS, TOKENS[1:]),
    "gelu": op(f.gelu, TOKENS),
    "swiglu": op(lambda x: f.silu(x[:, :512]) * x[:, 512:], TOKENS),
    "layer_norm": layer(partial(nn.LayerNorm, 1024), TOKENS),
    "rms_norm": layer(partial(nn.RMSNorm, 1024, 1e-6), TOKENS),
    "softmax_rows": op(lambda x: x.softmax(-1), TOKENS),
    "softmax_columns": op(lambda x: x.softmax(0), TOKENS),
    "softmax_vocabulary": op(lambda x: x.log_softmax(-1), (16, 151936)),
    "sum_all": op(lambda x: x.sum()[None], SQUARE),
    "sum_rows": op(lambda x: x.sum(1), SQUARE),
    "sum_columns": op(lambda x: x.sum(0), SQUARE),
    "sum_middle": op(lambda x: x.sum(1), (8, 32768, 48)),
    "sum_short_rows": op(lambda x: x.sum(1), (1 << 22, 3)),
    "sum_long_columns": op(lambda x: x.sum(0), (1 << 22, 3)),
    "argmax_vocabulary": op(lambda x: x.argmax(-1), (16, 151936)),
    "cumsum_long": op(lambda x: x.cumsum(0), (1 << 24,)),
    "cumsum_rows": op(lambda x: x.cumsum(1), SQUARE),
    "cumsum_columns": op(lambda x: x.cumsum(0), SQUARE),
    "sort_long": op(lambda x: x.sort().values, (1 << 20,)),
    "sort_rows": op(lambda x: x.sort().values, (1024, 1024)),
    "top_k": op(lambda x: x.topk(50).values, (16, 151936)),
    "nonzero": op(lambda x: (x > 0).nonzero(), (2048, 2048)),
    "embedding": op(f.embedding, Indices((8192,), 32000), (32000, 1024)),
    "gather_elements": op(lambda x, at: x.gather(1, at), TOKENS, Indices(TOKENS, 1024)),
    "scatter_add_rows": op(
        lambda x, at, y: x.index_add(0, at, y),
        (100_000, 64),
        Indices((500_000,), 100_000),
        (500_000, 64),
    ),
    "scatter_add_elements": op(
        lambda x, at, y: x.scatter_add(1, at, y),
        (512, 4096),
        Indices((512, 1024), 4096),
        (512, 1024),
    ),
    "transpose": op(lambda x: x.T, (8192, 8192)),
    "transpose_heads": op(lambda x: x.transpose(1, 2), (16, 512, 12, 64)),
    "to_channels_last": op(lambda x: x.movedim(1, -1), MAPS),
    "to_channels_first": op(lambda x: x.movedim(-1, 1), (16, 224, 224, 3)),
    "add_transposed": op(lambda x: x + x.T, SQUARE),
    "matmul_square": op(torch.matmul, SQUARE, SQUARE),
    "matmul_square_f16": half(op(torch.matmul, SQUARE, SQUARE)),
    "matmul_vector": layer(partial(nn.Linear, 4096, 11008), (1, 4096)),
    "matmul_few_rows": layer(partial(nn.Linear, 4096, 11008), (8, 4096)),
    "matmul_deep": op(torch.matmul, (64, 65536), (65536, 64)),
    "matmul_small_batches": op(torch.matmul, (4096, 32, 32), (4096, 32, 32)),
    "linear_gelu_f16": half(layer(lambda: nn.Sequential(nn.Linear(1024, 4096), nn.GELU()), TOKENS)),
    "conv1d_audio": layer(partial(nn.Conv1d, 128, 128, 7, dilation=3), (1, 128, 48000)),
    "attention_64": attention(16, 12, 512, 64),
    "attention_64_f16": half(attention(4, 16, 2048, 64)),
    "attention_128_causal_f16": half(attention(1, 16, 2048, 128, causal=True)),
    "attention_512_f16": half(attention(1, 1, 4096, 512)),
    "lstm": layer(partial(Outputs, nn.LSTM, 256), (200, 1, 256)),
    "lstm_batch": layer(partial(Outputs, nn.LSTM, 512), (100, 32, 512)),
    "gru": layer(partial(Outputs, nn.GRU, 128), (500, 8, 128)),
}

CASES = {
    **{
        f"{name}_{layout}": replace(case, channels_last=layout == "nhwc")
        for name, case in PICTURE_CASES.items()
        for layout in ("nchw", "nhwc")
    },
    **OTHER_CASES,
}
