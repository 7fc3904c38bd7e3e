"""Values beyond the 128 MiB that a software adapter can bind at once."""

import numpy as np
import onnx


def test_intermediate_and_output_of_symbolic_size(weft, tmp_path):
    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["" : 18]>
        outer (float[rows, 2] a, float[2, columns] b) => (float[rows, columns] y) {
            product = MatMul(a, b)
            y = Softmax(product)
        }""")
    random = np.random.default_rng(0)
    a = random.standard_normal((6000, 2), np.float32)
    b = random.standard_normal((2, 6001), np.float32)
    model_file, inputs, outputs = (tmp_path / f for f in ("model.onnx", "in.npz", "out.npz"))
    onnx.save(model, model_file)
    np.savez(inputs, a=a, b=b)

    weft("run", model_file, "--input", inputs, "--output", outputs, "--device", "webgpu")

    powers = np.exp(a @ b)
    assert powers.nbytes > 128 << 20
    expected = powers / powers.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(np.load(outputs)["y"], expected, rtol=1e-4)
