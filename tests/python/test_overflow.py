"""At precision f16, an activation beyond float16's range fails the run. On gl none is rounded."""

import numpy as np
import onnx
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import weft

W = np.random.default_rng(0).uniform(0.5, 1, (16, 16)).astype(np.float16).astype(np.float32)
ONES = np.ones((32, 16), np.float32)
MESSAGE = "^scaled: an activation overflows float16"


@pytest.fixture(params=["webgpu", "vulkan", "gl"])
def load(request, tmp_path):
    def load_with(ending, result="float[32, 16]"):
        model = onnx.parser.parse_model(f"""<ir_version: 9, opset_import: ["" : 18]>
            net (float[32, 16] x, float[32, 16] factor) => ({result} y) {{
                hidden = MatMul(x, identity)
                [scaled] large = Mul(hidden, factor)
                scores = MatMul(large, w)
                y = {ending}(scores)
            }}""")
        for name, weight in {"identity": np.eye(16, dtype=np.float32), "w": W}.items():
            model.graph.initializer.append(onnx.numpy_helper.from_array(weight, name))
        onnx.save(model, tmp_path / "net.onnx")
        return weft.Model(tmp_path / "net.onnx", request.param, precision="f16")

    return load_with


def feed_with(value):
    factor = ONES.copy()
    factor[31, 15] = value
    return {"x": ONES, "factor": factor}


def check(model, run, expected):
    if model.device.info.backend == "gl":
        assert_allclose(run(), expected, rtol=1e-5)
    else:
        with pytest.raises(ValueError, match=MESSAGE):
            run()


@pytest.mark.parametrize("value", [65520, -1e30])
def test_every_front_reports_it(load, value):
    model, feed = load("Identity"), feed_with(value)
    expected = feed["factor"] @ W
    tensors = {name: weft.Tensor(x, device=model.device) for name, x in feed.items()}
    check(model, lambda: model.run(feed)["y"], expected)
    check(model, lambda: (model.run_on_device(tensors)["y"] + 0).numpy(), expected)
    stream = weft.Stream(model, carried={"y": "x"}, initial={"x": ONES})
    check(model, lambda: (stream.run({"factor": feed["factor"]}) | stream.state())["x"], expected)
    assert_allclose(model.run(feed_with(1))["y"], ONES @ W, rtol=1e-5)


def test_outputs_that_cannot_show_it(load):
    feed = feed_with(1e6)
    best, squashed = load("ArgMax<axis = 1, keepdims = 0>", "int64[32]"), load("Tanh")
    check(best, lambda: best.run(feed)["y"], (feed["factor"] @ W).argmax(1))
    check(squashed, lambda: squashed.run(feed)["y"], np.tanh(feed["factor"] @ W))


def test_the_largest_values_and_given_infinities_are_no_overflow(load):
    model = load("Identity")
    feed = feed_with(65519)
    assert_allclose(model.run(feed)["y"], feed["factor"] @ W, rtol=1e-3)
    for value in np.inf, -np.inf, np.nan:
        assert_array_equal(model.run(feed_with(value))["y"][31], np.full(16, value))
