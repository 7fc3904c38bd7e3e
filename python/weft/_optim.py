"""The optimisers of `weft.optim`, which wrap those of the C++ library."""

from collections.abc import Mapping
from types import MappingProxyType
from typing import Any

from weft import _core
from weft._core import Tensor
from weft._model import Model
from weft._module import Configured, Module
from weft._types import TensorLike


class Optimizer(Configured):
    """Updates parameters from their gradients. As a Module, it saves and loads its own state."""

    _native: _core.Optimizer

    def step(self, gradients: Mapping[str, Tensor]) -> None:
        """Assigns the parameters and the state. A parameter without a gradient stays as it is."""
        self._native.step(gradients)

    @property
    def lr(self) -> Tensor:
        """The current learning rate. Setting it causes no recompilation."""
        return self._native.learning_rate()

    @lr.setter
    def lr(self, value: TensorLike) -> None:
        if isinstance(value, int | float) and not value >= 0:
            raise ValueError(f"the learning rate must be at least 0, but is {value}")
        rate = self._native.learning_rate()
        # Assign a tensor: a number would be compiled into a new kernel as a constant.
        if not isinstance(value, Tensor):
            value = Tensor(value, dtype=rate.dtype, device=rate.device)
        rate.assign(value)

    @property
    def step_count(self) -> Tensor:
        return self._native.step_count()

    def _start(
        self, parameters: Mapping[str, Tensor] | Module | Model, lr: float, **options: Any
    ) -> None:
        if isinstance(parameters, Module | Model):
            parameters = parameters.parameters()
        elif not isinstance(parameters, Mapping):
            raise TypeError(
                "an optimiser takes a module, a model or a dict of tensors by name, "
                f"not a {type(parameters).__name__}"
            )
        # Unlike a dict, this does not make the parameters members of the optimiser.
        self._parameters = MappingProxyType(dict(parameters))
        self._native = self._make(lr, options)
        self._set_options(**options)

    def _make(self, lr: float, options: dict[str, Any]) -> _core.Optimizer:
        raise NotImplementedError

    def _apply(self, options: dict[str, Any]) -> None:
        if all(value == getattr(self, name) for name, value in options.items()):
            return
        native, state = self._make(0, options), self._native.state()
        for name, tensor in native.state().items():
            tensor.assign(state.get(name, tensor)).realize()
        self._native = native


class SGD(Optimizer):
    """Gradient descent, with optional momentum."""

    momentum: float
    weight_decay: float
    nesterov: bool
    _settable = ("momentum", "weight_decay", "nesterov")

    def __init__(
        self,
        parameters: Mapping[str, Tensor] | Module | Model,
        lr: float = 1e-3,
        *,
        momentum: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        self._start(parameters, lr, momentum=momentum, weight_decay=weight_decay, nesterov=nesterov)

    def _make(self, lr: float, options: dict[str, Any]) -> _core.Optimizer:
        return _core.sgd(self._parameters, lr, *(options[name] for name in self._settable))


class _Adam(Optimizer):
    betas: tuple[float, float]
    eps: float
    weight_decay: float
    _is_decoupled: bool
    _settable = ("betas", "eps", "weight_decay")

    def _make(self, lr: float, options: dict[str, Any]) -> _core.Optimizer:
        (first, second), eps, decay = (options[name] for name in self._settable)
        return _core.adam(self._parameters, lr, first, second, eps, decay, self._is_decoupled)


class Adam(_Adam):
    """Weight decay is added to the gradient."""

    _is_decoupled = False

    def __init__(
        self,
        parameters: Mapping[str, Tensor] | Module | Model,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        self._start(parameters, lr, betas=tuple(betas), eps=eps, weight_decay=weight_decay)


class AdamW(_Adam):
    """Weight decay shrinks the parameter directly."""

    _is_decoupled = True

    def __init__(
        self,
        parameters: Mapping[str, Tensor] | Module | Model,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        self._start(parameters, lr, betas=tuple(betas), eps=eps, weight_decay=weight_decay)
