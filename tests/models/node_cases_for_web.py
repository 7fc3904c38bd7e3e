"""Writes ONNX's node cases for the browser tests: `node_cases_for_web.py FOLDER`.

Each case in scope that should pass becomes NAME.json, with its model and its tensors' elements in
base64.
"""

import base64
import json
import sys
from pathlib import Path

import onnx
from onnx import numpy_helper

import node_cases


def encode(data: bytes) -> str:
    return base64.b64encode(data).decode()


def read_tensors(data_set: Path, role: str) -> list[dict[str, object]]:
    count = len(list(data_set.glob(f"{role}_*.pb")))
    protos = [onnx.load_tensor(data_set / f"{role}_{i}.pb") for i in range(count)]
    return [
        {"dtype": array.dtype.name, "shape": array.shape, "bytes": encode(array.tobytes())}
        for array in map(numpy_helper.to_array, protos)
    ]


def convert(case: Path) -> dict[str, object]:
    data_sets = [
        {"inputs": read_tensors(folder, "input"), "outputs": read_tensors(folder, "output")}
        for folder in sorted(case.glob("test_data_set_*"))
    ]
    return {"model": encode((case / "model.onnx").read_bytes()), "dataSets": data_sets}


if __name__ == "__main__":
    target = Path(sys.argv[1])
    target.mkdir(parents=True, exist_ok=True)
    failures = node_cases.expected_failures("webgpu") | node_cases.expected_failures("gl")
    for case in node_cases.folders("scope"):
        if case.name not in failures:
            (target / f"{case.name}.json").write_text(json.dumps(convert(case)))
