"""The operator tests of the `onnx` package that Weft is held to, as folders for `weft check`.

Run as a script, it prints the folder that holds them.
"""

import fcntl
import fnmatch
import functools
import hashlib
import json
import os
import re
import shutil
import warnings
from pathlib import Path
from typing import Any, Literal

import numpy as np
import onnx
from onnx import numpy_helper
from onnx.backend.test.case.node import collect_testcases
from onnx.backend.test.case.test_case import TestCase

# The scope is inference on tensors of NumPy's types. Beyond it lie training modes and rarer types.
Group = Literal["scope", "beyond"]

FAILURES = Path(__file__).parents[1] / "onnx/node-case-failures.txt"

COMMON_TYPES = re.compile(r"BOOL|FLOAT|FLOAT16|DOUBLE|U?INT(8|16|32|64)")
RARE_TYPES = re.compile(r"BFLOAT16|U?INT[24]|FLOAT[468]E.*")
# Not tensor arithmetic, or the optimisers' domain.
OTHER_WORK = re.compile(r"ImageDecoder|TfIdfVectorizer|Optional.*|.*\.training")
RANDOM_RESULTS = re.compile(r"test_(bernoulli|training_dropout(?!_zero_ratio))")


def group_of(case: TestCase) -> Group | None:
    assert case.model is not None
    graph = case.model.graph
    types = {
        onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type)
        for value in (*graph.input, *graph.output)
    }
    rare = {name for name in types if not COMMON_TYPES.fullmatch(name)}
    if (
        any(OTHER_WORK.fullmatch(name) for n in graph.node for name in (n.op_type, n.domain))
        or not all(map(RARE_TYPES.fullmatch, rare))
        or RANDOM_RESULTS.match(case.name)
    ):
        return None
    return "beyond" if rare or "training" in case.name else "scope"


def as_tensor(value: Any) -> onnx.TensorProto:
    if isinstance(value, onnx.TensorProto):
        return value
    return numpy_helper.from_array(np.asarray(value))


def write_case(case: TestCase, folder: Path) -> None:
    assert case.model is not None
    folder.mkdir(parents=True)
    onnx.save(case.model, folder / "model.onnx")
    # ONNX's own runner allows a bfloat16 two units in its last place.
    types = {output.type.tensor_type.elem_type for output in case.model.graph.output}
    rtol = max(case.rtol, 2**-6) if onnx.TensorProto.BFLOAT16 in types else case.rtol
    (folder / "data.json").write_text(json.dumps({"rtol": rtol, "atol": case.atol}))
    for number, (inputs, outputs) in enumerate(case.data_sets or ()):
        data_set = folder / f"test_data_set_{number}"
        data_set.mkdir()
        for role, values in ("input", inputs), ("output", outputs):
            for i, value in enumerate(values):
                onnx.save_tensor(as_tensor(value), data_set / f"{role}_{i}.pb")


def write_cases(folder: Path) -> None:
    # The cases divide by zero and overflow on purpose.
    with warnings.catch_warnings(action="ignore"):
        cases = collect_testcases()
    for case in cases:
        if group := group_of(case):
            write_case(case, folder / group / case.name)


@functools.cache
def cached_folder() -> Path:
    """Writes the cases on first use, under a digest of all that decides them."""
    recipe = f"{onnx.__version__} {np.__version__} {Path(__file__).read_text()}"
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    folder = cache / "weft/node-cases" / hashlib.sha256(recipe.encode()).hexdigest()[:12]
    folder.parent.mkdir(parents=True, exist_ok=True)
    # Tests run in several processes, and one may be killed while it writes.
    with folder.with_suffix(".lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not folder.exists():
            unfinished = folder.with_suffix(".unfinished")
            shutil.rmtree(unfinished, ignore_errors=True)
            write_cases(unfinished)
            unfinished.rename(folder)
    return folder


def folders(group: Group) -> list[Path]:
    return sorted((cached_folder() / group).iterdir())


def listed_failures(device: str) -> list[str]:
    """Names, which may have a shell's wildcards."""
    lines = [line.split() for line in FAILURES.read_text().splitlines()]
    rows = [words for words in lines if words and not words[0].startswith("#")]
    return [name for name, devices, _reason, *_ in rows if {"all", device} & {*devices.split(",")}]


def expected_failures(device: str) -> set[str]:
    names = [folder.name for folder in folders("scope") + folders("beyond")]
    return {name for pattern in listed_failures(device) for name in fnmatch.filter(names, pattern)}


if __name__ == "__main__":
    print(cached_folder())
