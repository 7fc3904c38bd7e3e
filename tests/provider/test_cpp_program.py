"""A C++ program on the stock ONNX Runtime library, with the provider that CMake installs."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import onnxruntime


def run(*command, **environment):
    child = subprocess.run(
        command, env=os.environ | environment, capture_output=True, text=True, check=False
    )
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


def test_the_example_gives_the_answers_of_the_cpu(pytestconfig, tmp_path):
    root = pytestconfig.rootpath
    cache = (root / "build/CMakeCache.txt").read_text()
    setting = dict(re.findall(r"^(\w+):\w+=(.*)$", cache, re.MULTILINE))
    (runtime,) = Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so.*")
    (tmp_path / "libonnxruntime.so.1").symlink_to(runtime)
    run(
        setting["CMAKE_CXX_COMPILER"],
        "-std=c++20",
        f"-I{setting['WEFT_ONNXRUNTIME_INCLUDE_DIR']}",
        root / "examples/onnxruntime/classify.cpp",
        runtime,
        f"-Wl,-rpath,{tmp_path}",
        f"-o{tmp_path}/classify",
    )
    run("cmake", "--install", root / "build", "--prefix", tmp_path / "prefix")
    (library,) = tmp_path.glob("prefix/lib*/libonnxruntime_providers_weft.so")

    model = root / "examples/digits/digits.onnx"
    lines = run(tmp_path / "classify", library, model, WEFT_CACHE_DIR="off").splitlines()
    scores = {name: np.float32(values) for name, *values in map(str.split, lines)}
    assert scores["cpu"].shape == (10,)
    np.testing.assert_allclose(scores["weft"], scores["cpu"], 1e-4, 1e-6)
