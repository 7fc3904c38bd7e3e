"""`Module`: a tree of named parameters and buffers, as in PyTorch."""

from collections.abc import Iterator, Mapping
from numbers import Number
from typing import Any, Self, TypeAlias

from weft import _core
from weft._core import Generator, Tensor
from weft._model import Model
from weft._types import ArrayLike, PathLike

# A path, what is there, and whether it is trained.
Entry: TypeAlias = tuple[str, Tensor | Generator, bool]


class Parameter(Tensor):
    """A tensor that is trained and saved, if a module holds it."""


class Buffer(Tensor):
    """A tensor that is saved but not trained, if a module holds it."""


class Module:
    """Subclass it, set attributes, and define `forward`.

    Its members are the attributes that hold a Module, a Parameter, a Buffer, a Model or a
    Generator, even within lists, tuples and dicts. Their paths are such as "blocks.0.bias".
    Used as it is, it gathers a checkpoint: `Module(model=model, optimizer=optimizer).save(path)`.
    """

    training = True
    # The C++ module that this one wraps, if any.
    _native: _core.Module | None = None

    def __init__(self, **members: Any) -> None:
        vars(self).update(members)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.forward(*args, **kwargs)

    def _no_forward(self, *args: Any, **kwargs: Any) -> Any:
        raise NotImplementedError(f"{type(self).__name__} does not define forward")

    # As an attribute, it leaves subclasses free to choose their signatures.
    forward: Any = _no_forward

    def parameters(self) -> dict[str, Tensor]:
        """The parameters of the whole tree, by path. A shared parameter is listed once."""
        return self._gathered().parameters()

    def state(self) -> dict[str, Tensor]:
        """Parameters and buffers, by every path that they have."""
        return self._gathered().state()

    def load_state(self, state: Mapping[str, ArrayLike], strict: bool = True) -> None:
        """Assigns to the state. Shapes must match, and if `strict`, so must the sets of names.

        After a mismatch, nothing has changed.
        """
        self._gathered().load_state(state, strict)

    def load(self, path: PathLike, strict: bool = True) -> None:
        """As `load_state`, from any file that `weft.load_arrays` reads."""
        self._gathered().load(path, strict)

    def save(self, path: PathLike) -> None:
        """Writes the state as a .safetensors file."""
        self._gathered().save(path)

    def modules(self) -> list["Module"]:
        """This module and all its descendants, each once."""
        found, seen = [self], {id(self)}
        for module in found:
            for _, member in module._members():
                if isinstance(member, Module) and id(member) not in seen:
                    seen.add(id(member))
                    found.append(member)
        return found

    def train(self, training: bool = True) -> Self:
        """Sets the mode of the whole tree, which Dropout and BatchNorm heed."""
        for module in self.modules():
            module.training = training
        return self

    def eval(self) -> Self:
        return self.train(False)

    def __setattr__(self, name: str, value: Any) -> None:
        """`module.weight = module.weight * 2` would quietly take the weight out of the module."""
        present = vars(self).get(name)
        if isinstance(present, Parameter | Buffer) and type(value) is Tensor:
            kind = type(present).__name__
            raise TypeError(
                f"'{name}' is a {kind}: use {name}.assign(...), or give it a new {kind}"
            )
        super().__setattr__(name, value)

    def _members(self) -> Iterator[tuple[str, Any]]:
        for name, value in vars(self).items():
            yield from members_in(name, value)

    def _entries(self, ancestors: tuple["Module", ...]) -> Iterator[Entry]:
        if self._native is not None:
            trained = self._native.parameters()
            yield from ((path, x, path in trained) for path, x in self._native.state().items())
        ancestors = (*ancestors, self)
        for name, member in self._members():
            if isinstance(member, Tensor):
                yield name, member, isinstance(member, Parameter)
            elif isinstance(member, Generator):
                yield name, member, False
            elif isinstance(member, Model):
                yield from ((f"{name}.{path}", x, True) for path, x in member.parameters().items())
                yield from ((f"{name}.{path}", x, False) for path, x in member.buffers().items())
            elif not any(member is ancestor for ancestor in ancestors):
                for path, tensor, is_trained in member._entries(ancestors):
                    yield f"{name}.{path}", tensor, is_trained

    def _gathered(self) -> _core.Module:
        """Built anew each time, so that it follows any change of the attributes."""
        gathered = _core.Module()
        for path, member, is_trained in self._entries(()):
            if isinstance(member, Generator):
                gathered.add_generator(path, member)
            else:
                (gathered.add_parameter if is_trained else gathered.add_buffer)(path, member)
        return gathered


class Configured(Module):
    """Wraps a C++ module that has options. Setting an option takes effect, or is an error."""

    # The constructor's options that can be changed afterwards.
    _settable: tuple[str, ...] = ()
    _options: tuple[str, ...] = ()

    def _set_options(self, **options: Any) -> None:
        vars(self).update(options, _options=tuple(options))

    def _apply(self, options: dict[str, Any]) -> None:
        """Makes `options` take effect, or raises and changes nothing."""

    def __setattr__(self, name: str, value: Any) -> None:
        kind = type(self).__name__
        if name in self._options:
            if name in self._settable:
                self._apply(
                    {option: getattr(self, option) for option in self._options} | {name: value}
                )
            elif value != getattr(self, name):
                raise AttributeError(f"the {name} of a {kind} is fixed when it is made")
        elif self._is_unknown_option(name, value):
            choices = ", ".join(self._settable) or "none"
            raise AttributeError(f"{kind} has no option '{name}' to set; it has {choices}")
        super().__setattr__(name, value)

    def _is_unknown_option(self, name: str, value: Any) -> bool:
        """A subclass may have attributes of any name."""
        is_ours = type(self).__module__.startswith("weft.")
        is_known = name.startswith("_") or hasattr(type(self), name)
        parts = value if isinstance(value, tuple) else (value,)
        return is_ours and not is_known and all(map(_could_be_option, parts))


def _could_be_option(value: Any) -> bool:
    return isinstance(value, Number | Tensor | None) and not isinstance(value, Parameter | Buffer)


def members_in(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Module | Parameter | Buffer | Model | Generator):
        yield path, value
    elif isinstance(value, list | tuple | dict):
        for key, part in value.items() if isinstance(value, dict) else enumerate(value):
            yield from members_in(f"{path}.{key}", part)
