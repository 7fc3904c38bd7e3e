"""Trees: tensors within lists, tuples and dicts, nested to any depth."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from weft._core import Tensor


@dataclass(frozen=True)
class Structure:
    """A tree without its tensors. It is hashable if the other leaves are."""

    kind: type
    children: "tuple[Structure, ...] | None" = None  # None for a leaf.
    fixed: Any = None  # A dict's keys, or a leaf that is not a tensor.

    def build(self, tensors: Iterable[Any]) -> Any:
        remaining = iter(tensors)  # The children share this iterator.
        if self.children is None:
            return next(remaining) if self.kind is Tensor else self.fixed
        parts = [child.build(remaining) for child in self.children]
        if self.kind is dict:
            return dict(zip(self.fixed, parts, strict=True))
        return self.kind(*parts) if hasattr(self.kind, "_fields") else self.kind(parts)

    def select(self, tree: Any, what: str) -> list[Tensor | None]:
        """What `tree` has in the places of the tensors. None stands for all the places below it."""
        if self.children is None:
            if self.kind is not Tensor:
                return []
            if tree is None or isinstance(tree, Tensor):
                return [tree]
            raise TypeError(f"{what} must be a tensor or None, not a {type(tree).__name__}")
        parts: Any = tree
        if tree is None:
            parts = [None] * len(self.children)
        elif self.kind is dict:
            if not isinstance(tree, dict) or set(tree) != set(self.fixed):
                raise TypeError(f"{what} must be a dict with the keys {list(self.fixed)}")
            parts = [tree[key] for key in self.fixed]
        elif not isinstance(tree, list | tuple) or len(tree) != len(self.children):
            raise TypeError(f"{what} must be a list or a tuple of {len(self.children)}")
        pairs = zip(self.children, parts, strict=True)
        return [tensor for child, part in pairs for tensor in child.select(part, what)]

    def other_leaves(self) -> Iterator[Any]:
        """The leaves that are not tensors."""
        if self.children is None and self.kind is not Tensor:
            yield self.fixed
        for child in self.children or ():
            yield from child.other_leaves()


TENSOR = Structure(Tensor)


def flatten(tree: Any) -> tuple[list[Tensor], Structure]:
    tensors: list[Tensor] = []
    return tensors, _take_apart(tree, tensors)


def _take_apart(tree: Any, tensors: list[Tensor]) -> Structure:
    if isinstance(tree, Tensor):
        tensors.append(tree)
        return TENSOR
    if isinstance(tree, dict):
        children = tuple(_take_apart(part, tensors) for part in tree.values())
        return Structure(dict, children, tuple(tree))
    if isinstance(tree, list | tuple):
        return Structure(type(tree), tuple(_take_apart(part, tensors) for part in tree))
    return Structure(type(tree), fixed=tree)
