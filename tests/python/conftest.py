import os
import subprocess
import sys
import textwrap

import onnx
import pytest

import weft

DEVICES = os.environ.get("WEFT_TEST_DEVICES", "webgpu,vulkan,gl").split(",")


@pytest.fixture(autouse=True, scope="package")
def _environment():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEFT_CACHE_DIR", "off")
        yield


@pytest.fixture(params=[*DEVICES, "cpu"])
def device(request):
    """Each device in turn, as the default one."""
    weft.set_default_device(request.param)
    yield weft.default_device()
    weft.set_default_device(None)


@pytest.fixture
def make_model(tmp_path):
    """Writes a graph, given in ONNX's text format, and returns its path."""

    def make(graph, header=""):
        opsets = '["" : 18, "com.example" : 1]'
        model = onnx.parser.parse_model(f"<ir_version: 9, opset_import: {opsets}{header}> {graph}")
        path = tmp_path / f"{model.graph.name}.onnx"
        onnx.save(model, path)
        return path

    return make


@pytest.fixture
def affine(make_model):
    return make_model("""
        affine (float[batch, 2] x) => (float[batch, 2] y, int64[batch] best)
        <float[2, 2] w = {1, 2, 3, 4}, float[2] b = {10, -10}> {
            product = MatMul(x, w)
            y = Add(product, b)
            best = ArgMax<axis = 1, keepdims = 0>(y)
        }""")


@pytest.fixture
def run_script():
    """Runs Python source in a process of its own."""

    def run(source, *arguments):
        # A shell's background jobs, and so their children, start with Ctrl-C ignored.
        prelude = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        command = [sys.executable, "-c", prelude + textwrap.dedent(source), *arguments]
        return subprocess.run(command, capture_output=True, text=True, timeout=300, check=False)

    return run
