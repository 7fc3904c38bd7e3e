"""No op takes a float64 through float32 on its way."""

import numpy as np
import pytest
from onnx import TensorProto

from graphs import Graph


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_results_have_all_their_digits(weft, tmp_path, device):
    g = Graph(domain="")
    double = {"output_datatype": TensorProto.DOUBLE, "periodic": 0}
    g.add("HannWindow", g.weight(np.int64(9)), **double, expect=np.hanning(9))
    g.add("BlackmanWindow", g.weight(np.int64(9)), **double, expect=np.blackman(9))
    x = g.floats(12, dtype=np.float64)
    g.add("Atan", x, expect=np.arctan(x))
    g.add("Asinh", x, expect=np.arcsinh(x))
    g.add("Softplus", x * 4, expect=np.logaddexp(0, x * 4))

    # Attention whose scores alone are float64.
    q, k = 1000 + g.floats(2, 4, 8, dtype=np.float64), g.floats(2, 8, 4, dtype=np.float64) / 1000
    weights = g.node("Softmax", g.node("MatMul", q, k + 1000), axis=-1)
    v = g.floats(2, 4, 8)
    scores = q @ (k + 1000)
    expected = np.exp(scores - scores.max(-1, keepdims=True))
    expected = (expected / expected.sum(-1, keepdims=True)).astype(np.float32) @ v
    g.add("MatMul", g.node("Cast", weights, to=TensorProto.FLOAT), v, expect=expected)

    for name, actual in g.run(weft, tmp_path, device).items():
        tolerance = 1e-12 if actual.dtype == np.float64 else 1e-5
        np.testing.assert_allclose(actual, g.expected[name], tolerance, tolerance, err_msg=name)
