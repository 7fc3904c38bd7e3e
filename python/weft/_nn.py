"""The layers of `weft.nn`, which wrap those of the C++ library."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from numpy.typing import DTypeLike

from weft import _core, _random
from weft._core import Generator, Tensor
from weft._module import Configured, Module
from weft._types import DeviceLike, Integers, TensorLike


class Sequential(Module):
    """Calls modules, or functions such as `weft.relu`, in turn. They are named by position."""

    def __init__(self, *layers: Callable[[Any], Any]) -> None:
        self._layers = layers

    def forward(self, x: Any) -> Any:
        for layer in self._layers:
            x = layer(x)
        return x

    def __len__(self) -> int:
        return len(self._layers)

    def __getitem__(self, position: int) -> Any:
        return self._layers[position]

    def _members(self) -> Iterator[tuple[str, Any]]:
        return ((name.removeprefix("_layers."), member) for name, member in super()._members())


class _Layer(Configured):
    weight: Tensor
    bias: Tensor | None
    _native: _core.Layer

    def forward(self, x: Tensor) -> Tensor:
        self._native.train(self.training)
        return self._native(x)

    def _adopt(self, native: _core.Layer, **options: Any) -> None:
        self._native = native
        vars(self).update({"bias": None, **native.state()})
        self._set_options(**options)

    def __setattr__(self, name: str, value: Any) -> None:
        """Refuses to replace a parameter, since the C++ layer would keep using the old tensor."""
        is_own = self._native is not None and name in ("bias", *self._native.state())
        if is_own and value is not getattr(self, name):
            raise AttributeError(f"a layer's {name} cannot be replaced; use {name}.assign(...)")
        if not is_own:
            super().__setattr__(name, value)


class _Norm(_Layer):
    eps: float
    _settable: tuple[str, ...] = ("eps",)

    def _apply(self, options: dict[str, Any]) -> None:
        self._native = self._native.with_epsilon(options["eps"])


class Linear(_Layer):
    """From [..., in_features] to [..., out_features]."""

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        *,
        dtype: DTypeLike = "float32",
        device: DeviceLike | None = None,
        generator: Generator | None = None,
    ) -> None:
        rng = _generator(generator, device)
        native = _core.linear(in_features, out_features, bias, dtype, rng)
        self._adopt(native, in_features=in_features, out_features=out_features)


class _Conv(_Layer):
    stride: Integers
    padding: Integers
    dilation: Integers
    _axes: int
    _settable = ("stride", "padding", "dilation")

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: int | Sequence[int],
        stride: Integers = 1,
        padding: Integers = 0,
        dilation: Integers = 1,
        groups: int = 1,
        bias: bool = True,
        *,
        dtype: DTypeLike = "float32",
        device: DeviceLike | None = None,
        generator: Generator | None = None,
    ) -> None:
        taps = kernel_size if isinstance(kernel_size, Sequence) else [kernel_size] * self._axes
        if len(taps) != self._axes:
            raise ValueError(f"{type(self).__name__}: the kernel size {taps} has {len(taps)} axes")
        sliding = stride, padding, dilation, groups
        rng = _generator(generator, device)
        self._adopt(
            _core.conv(in_channels, out_channels, taps, *sliding, bias, dtype, rng),
            in_channels=in_channels,
            out_channels=out_channels,
            kernel_size=kernel_size,
            stride=stride,
            padding=padding,
            dilation=dilation,
            groups=groups,
        )

    def _apply(self, options: dict[str, Any]) -> None:
        self._native = self._native.with_sliding(
            *(options[name] for name in (*self._settable, "groups"))
        )


class Conv1d(_Conv):
    """Over [N, channels, length]."""

    _axes = 1


class Conv2d(_Conv):
    """Over [N, channels, height, width]."""

    _axes = 2


class Conv3d(_Conv):
    """Over [N, channels, depth, height, width]."""

    _axes = 3


class Embedding(_Layer):
    """From integers [...] to the rows [..., embedding_dim] of the weight."""

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        *,
        dtype: DTypeLike = "float32",
        device: DeviceLike | None = None,
        generator: Generator | None = None,
    ) -> None:
        rng = _generator(generator, device)
        native = _core.embedding(num_embeddings, embedding_dim, dtype, rng)
        self._adopt(native, num_embeddings=num_embeddings, embedding_dim=embedding_dim)

    def forward(self, x: TensorLike) -> Tensor:
        return self._native(x if isinstance(x, Tensor) else Tensor(x, device=self.weight.device))


class LayerNorm(_Norm):
    """Over the last axis."""

    def __init__(
        self,
        width: int,
        eps: float = 1e-5,
        *,
        bias: bool = True,
        dtype: DTypeLike = "float32",
        device: DeviceLike | None = None,
    ) -> None:
        native = _core.norm("layer", width, eps, bias, 0, dtype, _core.to_device(device))
        self._adopt(native, width=width, eps=eps)


class RMSNorm(_Norm):
    """Over the last axis."""

    def __init__(
        self,
        width: int,
        eps: float = 1e-5,
        *,
        dtype: DTypeLike = "float32",
        device: DeviceLike | None = None,
    ) -> None:
        native = _core.norm("rms", width, eps, False, 0, dtype, _core.to_device(device))
        self._adopt(native, width=width, eps=eps)


class BatchNorm(_Norm):
    """Over each channel of [N, channels, size...].

    Training uses the batch's statistics and updates the running ones, which evaluation uses.
    """

    running_mean: Tensor
    running_var: Tensor
    num_batches_tracked: Tensor
    momentum: float
    _settable = ("eps", "momentum")

    def __init__(
        self,
        channels: int,
        eps: float = 1e-5,
        momentum: float = 0.1,
        *,
        bias: bool = True,
        dtype: DTypeLike = "float32",
        device: DeviceLike | None = None,
    ) -> None:
        native = _core.norm("batch", channels, eps, bias, momentum, dtype, _core.to_device(device))
        self._adopt(native, channels=channels, eps=eps, momentum=momentum)

    def _apply(self, options: dict[str, Any]) -> None:
        self._native = self._native.with_epsilon(options["eps"]).with_momentum(options["momentum"])


class Dropout(Configured):
    """In training, zeroes each element with probability `p`, and scales up the rest.

    Without a generator, it draws from the default one of its input's device.
    """

    p: float
    generator: Generator | None
    _settable = ("p", "generator")

    def __init__(self, p: float = 0.5, *, generator: Generator | None = None) -> None:
        self._apply({"p": p})
        self._set_options(p=p, generator=generator)

    def _apply(self, options: dict[str, Any]) -> None:
        if not 0 <= options["p"] <= 1:
            raise ValueError(f"Dropout: the probability must be from 0 to 1, not {options['p']}")

    def forward(self, x: Tensor) -> Tensor:
        layer = _core.dropout(self.p, _generator(self.generator, x.device))
        layer.train(self.training)
        return layer(x)


class MultiHeadAttention(Configured):
    """Over [batch..., positions, width]. Without keys and values, it is self-attention.

    A mask broadcasts to [batch..., heads, Q, K]. If bool, it is true where a query sees a key.
    """

    _native: _core.MultiHeadAttention

    def __init__(
        self,
        width: int,
        heads: int,
        *,
        bias: bool = True,
        dtype: DTypeLike = "float32",
        device: DeviceLike | None = None,
        generator: Generator | None = None,
    ) -> None:
        rng = _generator(generator, device)
        self._native = _core.MultiHeadAttention(width, heads, bias, dtype, rng)
        self._set_options(width=width, heads=heads)

    def forward(
        self,
        queries: Tensor,
        keys: Tensor | None = None,
        values: Tensor | None = None,
        *,
        mask: Tensor | None = None,
        causal: bool = False,
    ) -> Tensor:
        inputs = [x for x in (queries, keys, values) if x is not None]
        if len(inputs) == 2:
            raise TypeError("MultiHeadAttention takes both keys and values, or neither")
        return self._native(inputs, mask, causal)


def _generator(generator: Generator | None, device: DeviceLike | None) -> Generator:
    if generator is None:
        return _random.default_generator(device)
    if device is not None and generator.device != _core.to_device(device):
        raise ValueError("the generator is on another device than the layer")
    return generator
