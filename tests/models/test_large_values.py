"""Values beyond what a software adapter can bind at once (128 MiB), or loop over in one thread."""

import numpy as np
import onnx
import pytest


@pytest.fixture(params=["vulkan", "webgpu"])
def run(weft, tmp_path, request):
    def run_model(model, **feed):
        model_file, inputs, outputs = (tmp_path / f for f in ("model.onnx", "in.npz", "out.npz"))
        onnx.save(model, model_file)
        np.savez(inputs, **feed)
        weft("run", model_file, "--input", inputs, "--output", outputs, "--device", request.param)
        return np.load(outputs)["y"]

    return run_model


def test_intermediate_and_output_of_symbolic_size(run):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 18]>
        outer (float[rows, 2] a, float[2, columns] b) => (float[rows, columns] y) {
            product = MatMul(a, b)
            y = Softmax(product)
        }""")
    random = np.random.default_rng(0)
    a = random.standard_normal((6000, 2), np.float32)
    b = random.standard_normal((2, 6001), np.float32)

    powers = np.exp(a @ b)
    assert powers.nbytes > 128 << 20
    expected = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(run(model, a=a, b=b), expected, rtol=1e-4)


def test_scan_longer_than_one_workgroup_can_take(run):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 18]>
        running_total (int32[length] x) => (int32[length] y) {
            axis = Constant<value_int = 0>()
            y = CumSum(x, axis)
        }""")
    x = np.random.default_rng(0).integers(0, 10, 10_000_001, np.int32)
    np.testing.assert_array_equal(run(model, x=x), np.cumsum(x))
