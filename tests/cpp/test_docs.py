"""Compiles and runs the C++ snippets of each page."""

import shutil
from pathlib import Path

import onnx
import onnx.parser
import pytest

import doc_snippets

ROOT = Path(__file__).parents[2]

# The files that snippets open, besides those of examples/.
MODELS = {
    "swish.onnx": """
        <ir_version: 8, opset_import: ["" : 17, "com.example" : 1]>
        model (float[2] x) => (float[2] y) { y = com.example.Swish<beta = 1.5>(x) }""",
    "model.onnx": """
        <ir_version: 8, opset_import: ["" : 17]>
        model (float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
            y = MatMul(x, w)
        }""",
}


@pytest.mark.parametrize("page", doc_snippets.snippets_by_page(ROOT))
def test_snippets_run(program, tmp_path, page):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    for name, text in MODELS.items():
        onnx.save(onnx.parser.parse_model(text), tmp_path / name)
    program("snippets", page, cwd=tmp_path)
