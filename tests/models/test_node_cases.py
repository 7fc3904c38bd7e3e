"""The operator tests that ship in the `onnx` package, for the cases that Weft supports."""

from pathlib import Path

import onnx
import pytest

NODE_CASES = Path(onnx.__file__).parent / "backend/test/data/node"


@pytest.mark.parametrize("device", ["cpu", "gl", "vulkan", "webgpu"])
def test_listed_cases_pass(weft, pytestconfig, device):
    lines = (pytestconfig.rootpath / "tests/onnx/node-cases.txt").read_text().splitlines()
    folders = [NODE_CASES / name for name in lines if name and not name.startswith("#")]
    assert folders
    assert [folder.name for folder in folders if not folder.is_dir()] == []
    weft("check", *folders, "--device", device)
