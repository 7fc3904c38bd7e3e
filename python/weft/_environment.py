"""Guards for `compile`: the values that a Python function may read besides its arguments.

The search starts at the function, and follows the names in its bytecode: through closures and
globals, into the functions and methods that those hold, and into objects and containers. It may
find too much, which costs only another capture.
"""

import dis
import enum
import functools
import inspect
import itertools
import operator
import sys
import sysconfig
from collections import Counter, deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from types import CellType, CodeType, FunctionType, MemberDescriptorType, MethodType, ModuleType
from typing import Any

import numpy as np

from weft._core import Device
from weft._module import Module, members_in

_ABSENT = object()
_PLAIN = (
    type(None),
    int,
    float,
    complex,
    str,
    bytes,
    range,
    enum.Enum,
    np.generic,
    np.dtype,
    Device,
)
# Methods that Python's syntax calls without naming them in the bytecode.
_IMPLICIT = {
    "__call__",
    "__getitem__",
    "__getattr__",
    "__iter__",
    "__len__",
    "__enter__",
    "__exit__",
}
_INSTALLED = tuple(sysconfig.get_path(kind) for kind in ("stdlib", "purelib", "platlib"))
_MOST_ARRAY_BYTES = 1 << 24


@dataclass
class _Place:
    """A variable, an attribute, an item, or the contents of a container."""

    read: Callable[[], Any]
    write: Callable[[Any], object] | None = None
    name: Any = None


class Environment:
    """A snapshot of the values that are reachable from some functions and objects."""

    def __init__(self, roots: Iterable[Any]) -> None:
        search = _Search(roots)
        self._uses = search.uses
        self._watch([(place, place.read()) for place in search.places.values()])
        self._changes: list[Callable[[], object]] = []

    def is_unchanged(self) -> bool:
        return next(self._differences(), None) is None

    def is_outdated(self) -> bool:
        """Whether an object has been replaced. Unlike a number or a mode, it seldom comes back."""
        return not all(_is_plain(old) and _is_plain(new) for _, old, new in self._differences())

    def note_changes(self) -> bool:
        """Call this after running the function. Returns whether a replay can reproduce that run.

        What the function only counts or collects, as in `calls += 1`, is no longer watched.
        """
        ignored = set()
        for position, old, new in self._differences():
            place = self._places[position]
            if place.write is None or self._uses[place.name] <= 0:
                ignored.add(position)
            elif _is_plain(old) and _is_plain(new):
                self._changes.append(functools.partial(place.write, new))
            else:
                return False
        watched = enumerate(zip(self._places, self._values, strict=True))
        self._watch([pair for position, pair in watched if position not in ignored])
        return True

    def repeat_changes(self) -> None:
        """Sets the numbers and modes that the function set."""
        for change in self._changes:
            change()

    def _watch(self, watched: list[tuple[_Place, Any]]) -> None:
        self._places = [place for place, _ in watched]
        self._readers = [place.read for place in self._places]
        self._values = [value for _, value in watched]

    def _differences(self) -> Iterator[tuple[int, Any, Any]]:
        present = list(map(operator.call, self._readers))
        # Every call comes through here, so Python's loop sees only what is not identical.
        for position in itertools.compress(
            itertools.count(), map(operator.is_not, self._values, present)
        ):
            if not _are_same(self._values[position], present[position]):
                yield position, self._values[position], present[position]


def _is_plain(value: Any) -> bool:
    return all(map(_is_plain, value)) if type(value) is tuple else isinstance(value, _PLAIN)


def _are_same(a: Any, b: Any) -> bool:
    if a is b or type(a) is not type(b):
        return a is b
    if type(a) is tuple:
        return len(a) == len(b) and (all(map(operator.is_, a, b)) or all(map(_are_same, a, b)))
    if isinstance(a, float | np.floating):
        return float(a).hex() == float(b).hex()  # NaN is NaN, and -0 is not 0.
    return isinstance(a, (*_PLAIN, MethodType)) and bool(a == b)


@dataclass
class _Names:
    """What a piece of bytecode loads."""

    variables: set[str]
    attributes: set[str]
    methods: set[str]
    uses: Counter[Any]  # Loads, less those that only serve an update such as `+=`.


@functools.lru_cache(maxsize=1024)
def _names_in(code: CodeType) -> _Names:
    names = _Names(set(), set(), set(), Counter())
    is_update, last_key = False, None
    for instruction in dis.get_instructions(code):
        kind, name = instruction.opname, instruction.argval
        if kind in ("LOAD_GLOBAL", "LOAD_NAME", "LOAD_DEREF"):
            names.variables.add(name)
            names.uses[name] += 1
        elif kind == "LOAD_METHOD" or (kind == "LOAD_ATTR" and "NULL|self" in instruction.argrepr):
            names.methods.add(name)
        elif kind in ("LOAD_ATTR", "LOAD_SUPER_ATTR", "IMPORT_FROM"):
            names.attributes.add(name)
            names.uses[name] += 1
        elif kind == "LOAD_CONST" and isinstance(name, str):
            names.attributes.add(name)  # For `getattr`.
            names.uses[name] += 1
            last_key = name
        elif is_update and kind.startswith("STORE_"):
            names.uses[last_key if kind == "STORE_SUBSCR" else name] -= 1
        if kind != "SWAP":
            is_update = kind == "BINARY_OP" and instruction.argrepr.endswith("=")
    for inner in code.co_consts:
        if isinstance(inner, CodeType):
            more = _names_in(inner)
            names.variables |= more.variables
            names.attributes |= more.attributes
            names.methods |= more.methods
            names.uses.update(more.uses)
    return names


class _Search:
    """Collects places to a fixed point: until the code that was found names no new ones."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.places: dict[tuple[int, Any], _Place] = {}
        self.uses: Counter[Any] = Counter(training=1)
        self._attributes = {"training"}
        self._methods = set(_IMPLICIT)
        self._own_packages: set[str] = set()
        self._seen: dict[int, Any] = {}
        self._owners: list[Any] = []  # Objects whose attributes are searched.
        self._pending = list(roots)
        while self._pending:
            while self._pending:
                self._visit(self._pending.pop())
            for owner in self._owners:
                self._find_attributes(owner)

    def _add(self, holder: Any, key: Any, place: _Place) -> None:
        if self.places.setdefault((id(holder), key), place) is place:
            self._pending.append(place.read())

    def _add_item(self, holder: dict[Any, Any], key: Any) -> None:
        read = functools.partial(holder.get, key, _ABSENT)
        self._add(holder, key, _Place(read, functools.partial(holder.__setitem__, key), key))

    def _add_attribute(self, owner: Any, name: str) -> None:
        read = functools.partial(getattr, owner, name, _ABSENT)
        self._add(owner, name, _Place(read, functools.partial(setattr, owner, name), name))

    def _visit(self, value: Any) -> None:
        if isinstance(value, _PLAIN) or id(value) in self._seen:
            return
        self._seen[id(value)] = value
        if isinstance(value, FunctionType):
            self._visit_function(value)
        elif isinstance(value, MethodType):
            self._pending += [value.__func__, value.__self__]
        elif isinstance(value, functools.partial):
            self._pending += [value.func, *value.args, *value.keywords.values()]
        elif isinstance(value, property | functools.cached_property):
            self._pending.append(value.fget if isinstance(value, property) else value.func)
        elif isinstance(value, np.ndarray):
            if value.nbytes <= _MOST_ARRAY_BYTES:
                self._add(value, _ABSENT, _Place(value.tobytes))
        elif isinstance(value, ModuleType):
            if self._is_own(vars(value)):
                self._owners.append(value)
        else:
            self._visit_object(value)

    def _visit_object(self, value: Any) -> None:
        if isinstance(value, tuple | frozenset):
            self._pending += value
        elif isinstance(value, list | set | deque | dict):
            self._add(value, _ABSENT, _Place(functools.partial(tuple, value)))
            if isinstance(value, dict):
                for key in value:
                    self._add_item(value, key)
        if isinstance(value, type):
            self._pending.append(vars(value).get("__init__") if self._is_own_class(value) else None)
        elif callable(value) or isinstance(value, classmethod):
            # Compiled functions and other results of `functools.wraps` have `__wrapped__`.
            self._pending.append(inspect.getattr_static(value, "__wrapped__", None))
            self._pending.append(
                value.__func__ if isinstance(value, staticmethod | classmethod) else None
            )
        package = type(value).__module__.partition(".")[0]
        if isinstance(value, type | Module) or package not in ("builtins", "weft", "logging"):
            self._owners.append(value)

    def _visit_function(self, function: FunctionType) -> None:
        cells = dict(zip(function.__code__.co_freevars, function.__closure__ or (), strict=True))
        is_own = self._is_own(function.__globals__)
        if not is_own and function.__module__ not in ("weft._module", "weft._nn", "weft._optim"):
            # A library's wrapper, such as `grad` gives, matters only for what it calls.
            self._pending += filter(callable, map(_contents_of, cells.values()))
            return
        names = _names_in(function.__code__)
        self._attributes |= names.attributes
        self._methods |= names.methods
        self.uses.update(names.uses)
        if not is_own:
            return
        self._pending += [*(function.__defaults__ or ()), *(function.__kwdefaults__ or {}).values()]
        self._owners.append(function)
        for name in names.variables:
            if name in cells:
                write = functools.partial(setattr, cells[name], "cell_contents")
                place = _Place(functools.partial(_contents_of, cells[name]), write, name)
                self._add(cells[name], None, place)
            elif name in function.__globals__:
                self._add_item(function.__globals__, name)

    def _find_attributes(self, owner: Any) -> None:
        is_module = isinstance(owner, Module)
        own = None if isinstance(owner, type) else getattr(owner, "__dict__", None)
        for name, value in list(own.items()) if type(own) is dict else ():
            if self._is_named(name, value) or (is_module and any(members_in("", value))):
                self._add_attribute(owner, name)
        for kind in (owner if isinstance(owner, type) else type(owner)).__mro__:
            if not (self._is_own_class(kind) or issubclass(kind, Module)):
                continue
            for name, value in vars(kind).items():
                if not self._is_named(name, value):
                    continue
                if hasattr(value, "__get__") and not isinstance(value, MemberDescriptorType):
                    if id(value) not in self._seen:
                        self._pending.append(value)
                else:
                    self._add_attribute(owner, name)

    def _is_named(self, name: str, value: Any) -> bool:
        """`optimizer.step()` says nothing of a number that another object keeps as `step`."""
        return name in self._attributes or (name in self._methods and not _is_plain(value))

    def _is_own_class(self, kind: type) -> bool:
        module = sys.modules.get(kind.__module__)
        return module is None or self._is_own(vars(module))

    def _is_own(self, namespace: dict[str, Any]) -> bool:
        """Whether a module is the user's: it is not installed, or its package builds on Weft."""
        package = str(namespace.get("__name__")).partition(".")[0]
        if package in self._own_packages or package == "weft":
            return package != "weft"
        file = namespace.get("__file__")
        is_installed = file.startswith(_INSTALLED) if file else package in sys.stdlib_module_names
        if is_installed and not any(map(_is_from_weft, list(namespace.values()))):
            return False
        self._own_packages.add(package)
        return True


def _contents_of(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:
        return _ABSENT


def _is_from_weft(value: Any) -> bool:
    if not isinstance(value, ModuleType | type | FunctionType):
        return False
    home = value.__name__ if isinstance(value, ModuleType) else value.__module__
    return str(home).partition(".")[0] == "weft"
