"""Writes the type stubs of the extension module `weft._core` into the given folder."""

import re
import runpy
import sys
import tomllib
from pathlib import Path

from weft import _core

ROOT = Path(__file__).resolve().parents[1]
HEADER = "# Written by `./dev stubs`.\n\n"
# These give tensors, where those of `object` give bools.
ELEMENTWISE = re.compile(r"^ +def __(eq|ne)__\(.* -> Tensor: \.\.\.$", re.MULTILINE)


def stubs() -> dict[str, str]:
    """The text of each file."""
    requires = tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"]["requires"]
    nanobind = next(name for name in requires if name.startswith("nanobind==")).replace("==", "-")
    stub_generator = runpy.run_path(str(ROOT / ".deps" / nanobind / "stubgen.py"))["StubGen"]
    files = {}
    for name, module in (("__init__.pyi", _core), ("ops.pyi", _core.ops)):
        generator = stub_generator(module)
        generator.put(module)
        files[name] = HEADER + ELEMENTWISE.sub(r"\g<0>  # type: ignore[override]", generator.get())
    return files


def main() -> None:
    for name, text in stubs().items():
        Path(sys.argv[1], name).write_text(text)


if __name__ == "__main__":
    main()
