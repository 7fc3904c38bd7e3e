"""The public names and their parameters, which are kept for ever.

`./dev python tests/python/test_public_api.py` prints them, for adding new ones to public_api.txt.
"""

import ast
import inspect
import re
from pathlib import Path

import pytest

import weft

MODULES = [weft, weft.nn, weft.onnxruntime_ep, weft.optim, weft.random]


def parameters_of(function):
    """As "x, axis=None, *, keepdims=False", or None for what cannot be called."""
    if hasattr(function, "__nb_signature__"):
        text, _, defaults = function.__nb_signature__[0]
        text = re.sub(r"\\=?(\d+)", lambda number: repr(defaults[int(number[1])]), text)
        parameters = ast.parse(f"{text}: ...").body[0].args
        for node in ast.walk(parameters):
            node.annotation = None
        return ast.unparse(parameters)
    if not inspect.isfunction(function):
        return None
    signature = inspect.signature(function)
    bare = [each.replace(annotation=each.empty) for each in signature.parameters.values()]
    return str(inspect.Signature(bare))[1:-1]


def members_of(kind):
    """Its own, and those of its private bases."""
    bases = [base for base in kind.__mro__ if base is kind or base.__name__.startswith("_")]
    names = {name for base in bases for name in vars(base) if not name.startswith("_")}
    names |= {"__init__", "__call__"} & {name for base in bases for name in vars(base)}
    return {name: getattr(kind, name) for name in sorted(names)}


def public_api():
    found = {}
    for module in MODULES:
        for name in sorted(module.__all__):
            path, value = f"{module.__name__}.{name}", getattr(module, name)
            found[path] = parameters_of(value)
            for member, part in members_of(value).items() if inspect.isclass(value) else ():
                found[f"{path}.{member}"] = parameters_of(part)
    return found


@pytest.mark.parametrize("module", MODULES, ids=lambda module: module.__name__)
def test_a_module_shows_only_what_it_exports(module):
    assert sorted(name for name in dir(module) if name[0] != "_") == sorted(module.__all__)


def test_names_stay_and_parameters_are_only_appended():
    present = public_api()
    for line in Path(__file__).with_name("public_api.txt").read_text().splitlines():
        name, _, pinned = line.removesuffix(")").partition("(")
        assert name in present
        assert f"{present[name] or ''},".startswith(f"{pinned}," if pinned else ""), name


if __name__ == "__main__":
    for name, parameters in public_api().items():
        print(name if parameters is None else f"{name}({parameters})")
