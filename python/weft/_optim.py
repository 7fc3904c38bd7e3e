"""What `weft.optim` exports."""

from collections.abc import Mapping

from weft import _core
from weft._core import Tensor
from weft._model import Model
from weft._module import Module
from weft._types import TensorLike


class Optimizer(Module):
    """Updates parameters from their gradients. As a Module, it saves and loads its own state."""

    _native: _core.Optimizer

    def step(self, gradients: Mapping[str, Tensor]) -> None:
        """Assigns the parameters and the state. A parameter without a gradient stays as it is."""
        self._native.step(gradients)

    @property
    def lr(self) -> Tensor:
        """The learning rate. Setting it counts for steps that are already compiled, too."""
        return self._native.learning_rate()

    @lr.setter
    def lr(self, value: TensorLike) -> None:
        rate = self._native.learning_rate()
        # As data: a number would be a constant, for which a kernel is compiled.
        rate.assign(value if isinstance(value, Tensor) else Tensor(value, device=rate.device))

    @property
    def step_count(self) -> Tensor:
        return self._native.step_count()


class SGD(Optimizer):
    """Gradient descent, with optional momentum."""

    def __init__(
        self,
        parameters: Mapping[str, Tensor] | Module | Model,
        lr: float = 1e-3,
        *,
        momentum: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
    ) -> None:
        self._native = _core.sgd(_named(parameters), lr, momentum, weight_decay, nesterov)


class Adam(Optimizer):
    """Weight decay is added to the gradient."""

    def __init__(
        self,
        parameters: Mapping[str, Tensor] | Module | Model,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
    ) -> None:
        self._native = _core.adam(_named(parameters), lr, *betas, eps, weight_decay, False)


class AdamW(Optimizer):
    """Weight decay shrinks the parameter directly."""

    def __init__(
        self,
        parameters: Mapping[str, Tensor] | Module | Model,
        lr: float = 1e-3,
        *,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0.01,
    ) -> None:
        self._native = _core.adam(_named(parameters), lr, *betas, eps, weight_decay, True)


def _named(parameters: Mapping[str, Tensor] | Module | Model) -> Mapping[str, Tensor]:
    if isinstance(parameters, Module | Model):
        return parameters.parameters()
    if not isinstance(parameters, Mapping):
        raise TypeError(
            "an optimiser takes a module, a model or a dict of tensors by name, "
            f"not a {type(parameters).__name__}"
        )
    return parameters
