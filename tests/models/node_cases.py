"""Which of the operator tests in the `onnx` package Weft is held to."""

import functools
import re
from pathlib import Path

import onnx

FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"
FAILURES = Path(__file__).parents[1] / "onnx/node-case-failures.txt"

COMMON_TYPES = re.compile(r"BOOL|FLOAT|FLOAT16|DOUBLE|U?INT(8|16|32|64)")
RARE_TYPES = re.compile(r"BFLOAT16|U?INT[24]|FLOAT[48]E.*")
# Not tensor arithmetic, or other people's domains.
OTHER_WORK = re.compile(r"ImageDecoder|TfIdfVectorizer|Optional.*|ai\.onnx\.ml|.*\.training")


@functools.cache
def select() -> tuple[list[str], list[str]]:
    """The scope, which is inference on tensors of NumPy's types; and the cases beyond it, of
    training modes and rarer types. Neither has a case whose result is random."""
    scope: list[str] = []
    beyond: list[str] = []
    for folder in sorted(FOLDER.iterdir()):
        graph = onnx.load(folder / "model.onnx").graph
        types = {
            onnx.TensorProto.DataType.Name(value.type.tensor_type.elem_type)
            for value in (*graph.input, *graph.output)
        }
        rare = {name for name in types if not COMMON_TYPES.fullmatch(name)}
        if (
            any(OTHER_WORK.fullmatch(name) for n in graph.node for name in (n.op_type, n.domain))
            or not all(map(RARE_TYPES.fullmatch, rare))
            or re.match(r"test_(bernoulli|training_dropout(?!_zero_ratio))", folder.name)
        ):
            continue
        (beyond if rare or "training" in folder.name else scope).append(folder.name)
    return scope, beyond


def expected_failures(device: str) -> set[str]:
    lines = [line.split() for line in FAILURES.read_text().splitlines()]
    rows = [words for words in lines if words and not words[0].startswith("#")]
    return {name for name, devices, _reason, *_ in rows if {"all", device} & {*devices.split(",")}}
