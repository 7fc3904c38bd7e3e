"""Function transforms: reverse-mode autodiff, and `compile`, which captures a step to replay it.

Arguments and results may be trees: tensors within lists, tuples and dicts.
"""

import functools
import itertools
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, ParamSpec, Protocol, TypeAlias, TypeVar, cast, runtime_checkable

from weft import _core, _host
from weft._core import Tensor
from weft._environment import Environment
from weft._records import Explanation
from weft._tree import Structure, flatten

__all__ = ["Compiled", "compile", "custom_gradient", "grad", "value_and_grad", "vjp"]

P = ParamSpec("P")
R = TypeVar("R")

MOST_ENVIRONMENTS = 8  # For each signature of arguments.


@runtime_checkable
class HasParameters(Protocol):
    def parameters(self) -> dict[str, Tensor]: ...


Variables: TypeAlias = (
    int | tuple[int, ...] | HasParameters | Tensor | Sequence[Any] | Mapping[str, Any]
)


def value_and_grad(
    function: Callable[P, R], wrt: Variables = 0, *, has_aux: bool = False
) -> Callable[P, tuple[R, Any]]:
    """A function that gives the result of `function`, a float scalar, and its gradient.

    `wrt` is the position of an argument, or a tuple of them. Or it is something that `function`
    closes over: a module or a model, for its parameters, or a tree of tensors. The gradient has the
    same structure. With `has_aux`, the result is a tuple that starts with the scalar.
    """

    @functools.wraps(function, updated=())
    def differentiated(*args: P.args, **kwargs: P.kwargs) -> tuple[Any, Any]:
        results = []

        def scalar(arguments: Sequence[Any]) -> Tensor:
            call: Callable[..., Any] = function
            with _host.differentiating():
                results.append(call(*arguments, **kwargs))
            return _scalar_in(results[-1], has_aux)

        if (positions := _positions_in(wrt, len(args))) is None:
            tensors, structure = _variables(
                wrt.parameters() if isinstance(wrt, HasParameters) else wrt
            )
            value, gradients = _core.value_and_grad_of_parameters(lambda: scalar(args), tensors)
        else:
            tensors, structure = _variables(tuple(args[position] for position in positions))

            def of_variables(variables: list[Tensor]) -> Tensor:
                replaced = dict(zip(positions, structure.build(variables), strict=True))
                return scalar([replaced.get(position, arg) for position, arg in enumerate(args)])

            value, gradients = _core.value_and_grad_of_arguments(of_variables, tensors)
        gradient = structure.build(gradients)
        if isinstance(wrt, int):
            (gradient,) = gradient
        return (value, *results[-1][1:]) if has_aux else value, gradient

    return differentiated


def grad(
    function: Callable[P, Any], wrt: Variables = 0, *, has_aux: bool = False
) -> Callable[P, Any]:
    """As `value_and_grad`, for the gradient alone, or with `has_aux` for `(gradient, *aux)`."""
    both = value_and_grad(function, wrt, has_aux=has_aux)

    @functools.wraps(function, updated=())
    def differentiated(*args: P.args, **kwargs: P.kwargs) -> Any:
        value, gradient = both(*args, **kwargs)
        return (gradient, *value[1:]) if has_aux else gradient

    return differentiated


def vjp(function: Callable[..., R], *args: Any) -> tuple[R, Callable[[Any], tuple[Any, ...]]]:
    """The result of `function(*args)`, and a function from its cotangent to one for each argument.

    In a cotangent, None stands for zeros.
    """
    tensors, arguments = _variables(args)
    flat = _Flattened(function, arguments)
    with _host.differentiating():
        outputs, pullback = _core.vjp(flat, tensors)

    def pull_back(cotangent: Any) -> Any:
        return arguments.build(pullback(flat.result.select(cotangent, "the cotangent")))

    return flat.result.build(outputs), pull_back


def custom_gradient(
    forward: Callable[..., R], backward: Callable[[Any, R, R], Any]
) -> Callable[..., R]:
    """`forward`, whose gradient is `backward(args, result, cotangent)`.

    `backward` returns a cotangent for each argument, with None for zeros. What is differentiated
    must reach `forward` as a positional argument.
    """

    @functools.wraps(forward, updated=())
    def with_gradient(*args: Any) -> Any:
        tensors, arguments = flatten(args)
        flat = _Flattened(forward, arguments)

        def rule(inputs: list[Tensor], outputs: list[Tensor], cotangents: list[Tensor]) -> Any:
            given = backward(
                arguments.build(inputs), flat.result.build(outputs), flat.result.build(cotangents)
            )
            each = (given,) if isinstance(given, Tensor) else given
            return arguments.select(each, "what the backward rule returns")

        outputs = _core.call_with_gradient(flat, rule, tensors)
        return flat.result.build(outputs)

    return with_gradient


@dataclass(eq=False)
class _Variant:
    """What a capture depends on besides its tensors. `key` stands for it in the library's cache."""

    arguments: Structure
    environment: Environment
    key: int = field(default_factory=itertools.count().__next__)
    result: Structure | None = None


class Compiled(Generic[P, R]):
    """What `compile` returns."""

    def __init__(self, function: Callable[P, R]) -> None:
        functools.update_wrapper(self, function, updated=())
        self._function: Callable[..., R] = function
        self._captures = _core.Captures()
        self._variants: dict[int, _Variant] = {}

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        tensors, arguments = flatten((args, kwargs))
        known = self._variants_for(tensors, arguments)
        variant = self._choose(known, arguments)
        body = _Flattened(self._call_with, arguments)
        outputs = self._captures.call(body, tensors, variant.key)
        if body.has_run:
            variant.result = body.result
        else:
            variant.environment.repeat_changes()
        if variant not in known:
            self._admit(variant, known)
        assert variant.result is not None
        result: R = variant.result.build(outputs)
        return result

    def explain(self, *args: P.args, **kwargs: P.kwargs) -> Explanation:
        """The kernels that a call would run. Nothing is run or assigned."""
        tensors, arguments = flatten((args, kwargs))
        variant = self._choose(self._variants_for(tensors, arguments), arguments)
        return self._captures.explain(_Flattened(self._call_with, arguments), tensors, variant.key)

    def __get__(self, instance: object, owner: type | None = None) -> "Compiled[..., R]":
        """As a method, it keeps its captures in the instance."""
        if instance is None:
            return self
        name = f"_compiled_{id(self)}"
        owner_of_captures, bound = vars(instance).get(name, (None, None))
        if owner_of_captures is not instance:  # A copied instance must not share the captures.
            bound = Compiled(functools.partial(self._function, instance))
            vars(instance)[name] = instance, bound
        return cast("Compiled[..., R]", bound)

    def _variants_for(self, tensors: list[Tensor], arguments: Structure) -> list[_Variant]:
        """The variants for these arguments, the most recently used first."""
        try:
            hash(arguments)
        except TypeError as error:
            raise TypeError(
                f"an argument of a compiled function must be a tensor or hashable: {error}; "
                "an array is passed as weft.Tensor(array)"
            ) from None
        found = map(self._variants.get, self._captures.keys(tensors))
        return [variant for variant in found if variant and variant.arguments == arguments]

    def _choose(self, known: list[_Variant], arguments: Structure) -> _Variant:
        for variant in known:
            if variant.environment.is_unchanged():
                return variant
        return _Variant(arguments, Environment([self._function, *arguments.other_leaves()]))

    def _admit(self, variant: _Variant, siblings: list[_Variant]) -> None:
        """Keeps a new variant if it can be replayed, and drops those that it displaces."""
        kept = siblings
        if variant.environment.note_changes():
            current = [other for other in siblings if not other.environment.is_outdated()]
            kept = [variant, *current][:MOST_ENVIRONMENTS]
        for dropped in {variant, *siblings}.difference(kept):
            self._captures.forget(dropped.key)
        variants = self._variants | {variant.key: variant}
        live = self._captures.keys()
        self._variants = {key: variants[key] for key in live if key in variants}

    def _call_with(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> R:
        return self._function(*args, **kwargs)


def compile(function: Callable[P, R]) -> Compiled[P, R]:
    """Runs `function` once for each signature, and then replays what it did to tensors as one plan.

    A signature is the shapes and types of the tensors among the arguments, the values of the other
    arguments, and the numbers, modes and objects that `function` reads from its closure, its
    globals and their attributes. Tensors that it closes over are read anew by each call, and
    those that it assigns are updated in place. Within it, reading a tensor's value is an error.
    """
    return Compiled(function)


class _Flattened:
    """Adapts a function of trees to flat lists. Each call stores the structure of its `result`."""

    result: Structure
    has_run = False

    def __init__(self, function: Callable[..., Any], arguments: Structure) -> None:
        self._function = function
        self._arguments = arguments

    def __call__(self, inputs: list[Tensor]) -> list[Tensor]:
        outputs, self.result = flatten(self._function(*self._arguments.build(inputs)))
        self.has_run = True
        return outputs


def _positions_in(wrt: Variables, count: int) -> list[int] | None:
    given = wrt if isinstance(wrt, tuple) else (wrt,)
    positions = [position for position in given if isinstance(position, int)]
    if not positions or len(positions) != len(given):
        return None
    for position in positions:
        if not -count <= position < count:
            raise TypeError(f"grad: the call has no positional argument {position}")
    positions = [position % count for position in positions]
    if len(set(positions)) != len(positions):
        raise ValueError(f"grad: {wrt} names an argument twice")
    return positions


def _variables(tree: Any) -> tuple[list[Tensor], Structure]:
    """Refuses leaves other than tensors and None: they would be returned as their own gradients."""
    tensors, structure = flatten(tree)
    if others := [leaf for leaf in structure.other_leaves() if leaf is not None]:
        raise TypeError(f"a gradient is for tensors, not for a {type(others[-1]).__name__}")
    return tensors, structure


def _scalar_in(result: Any, has_aux: bool) -> Tensor:
    if has_aux and not (isinstance(result, tuple) and result):
        raise TypeError("grad: with has_aux, the function must return a tuple")
    scalar = result[0] if has_aux else result
    if not isinstance(scalar, Tensor):
        hint = "; for a tuple, pass has_aux=True" if isinstance(scalar, tuple) else ""
        raise TypeError(
            f"grad: the function must return a tensor, not a {type(scalar).__name__}{hint}"
        )
    return scalar
