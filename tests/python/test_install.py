"""pip's builds, each installed in a fresh environment, with the sources gone by the time it runs.

They take the settings of build/, so that ccache has what they compile.
"""

import json
import os
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]

USE = """
import ctypes, sys, weft
from pathlib import Path
package = Path(weft.__file__).parent
assert package.is_relative_to(sys.prefix) and (package / "py.typed").exists()
assert (package / "_core/ops.pyi").exists()
picture = weft.load_image("digits/three.png", channels=1, height=16, width=16)[None]
for device in ("webgpu", "vulkan"):
    model = weft.Model("digits/digits.onnx", device)
    print(model.run({model.info.inputs[0].name: picture})["probabilities"].argmax())
assert f"{package}/libwgpu_native" in Path("/proc/self/maps").read_text()
from weft import onnxruntime_ep
assert Path(onnxruntime_ep.get_library_path()).parent == package
assert ctypes.CDLL(onnxruntime_ep.get_library_path()).CreateEpFactories
"""


@pytest.fixture
def run(tmp_path):
    cache = (ROOT / "build/CMakeCache.txt").read_text()
    setting = dict(re.findall(r"^(\w+):\w+=(.*)$", cache, re.MULTILINE))
    environment = {
        **{name: value for name, value in os.environ.items() if name != "PYTHONPATH"},
        "TMPDIR": str(tmp_path),
        "CCACHE_BASEDIR": str(tmp_path),
        "CXX": setting["CMAKE_CXX_COMPILER"],
        "SKBUILD_CMAKE_BUILD_TYPE": setting["CMAKE_BUILD_TYPE"],
        "CMAKE_ARGS": f"-DWEFT_UNITY_BUILD={setting['WEFT_UNITY_BUILD']}",
    }

    def run(*command):
        child = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert child.returncode == 0, child.stdout + child.stderr
        return child.stdout

    return run


@pytest.fixture
def repository(tmp_path, run):
    """A repository with one commit: the working tree."""
    copy = tmp_path / "repository"
    listed = run("git", "-C", ROOT, "ls-files", "-z", "--cached", "--others", "--exclude-standard")
    for name in listed.split("\0"):
        if (ROOT / name).is_file():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    git = ["git", "-C", copy, "-c", "user.name=test", "-c", "user.email=test@example.com"]
    for command in (["init"], ["add", "."], ["commit", "--no-gpg-sign", "--message", "Copy"]):
        run(*git, *command)
    return copy


def served_answer(weft, question):
    """Goes through each library of the extra `llm`, in the version that pip has chosen."""
    command = [weft, "serve", "HuggingFaceTB/SmolLM2-135M-Instruct", "--context=64", "--port=0"]
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    body = {"messages": [{"role": "user", "content": question}], "max_tokens": 8, "temperature": 0}
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1] + "/chat/completions"
            with urllib.request.urlopen(url, json.dumps(body).encode(), timeout=600) as response:
                return json.load(response)["choices"][0]["message"]["content"]
        finally:
            server.terminate()


@pytest.mark.parametrize("route", ["wheel", "git"])
def test_an_installed_package_runs_a_model(tmp_path, run, repository, route):
    run(sys.executable, "-m", "venv", "environment")
    pip, python, weft = (tmp_path / "environment/bin" / name for name in ("pip", "python", "weft"))
    if route == "wheel":
        run(pip, "wheel", "--no-deps", repository)
        (wheel,) = tmp_path.glob("weft_gpu-*.whl")
        run(pip, "install", "--no-compile", f"{wheel}[llm]")
    else:
        run(pip, "install", "--no-compile", f"git+{repository.as_uri()}")
    shutil.move(repository / "examples/digits", tmp_path)
    shutil.rmtree(repository)

    assert run(python, "-c", USE).split() == ["3", "3"]
    arguments = ["digits/digits.onnx", "--input", "digits/three.png", "--device", "webgpu"]
    assert "three" in run(weft, "run", *arguments, "--labels", "digits/labels.txt")
    if route == "wheel":
        assert "Paris" in served_answer(weft, "What is the capital of France?")
