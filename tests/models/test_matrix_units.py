"""Whole models on matrix units. `./dev test-matrix` runs these, on a driver that has them.

The models are narrow because that driver takes minutes to compile a kernel with large tiles.
"""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

from real_models import relative_error

FLAGS = ["--device", "vulkan", "--precision", "f16"]

ENCODER_LAYER = """
    n{i} = LayerNormalization(h{i}, gain)
    q{i} = MatMul(n{i}, wq{i})
    k{i} = MatMul(n{i}, wk{i})
    v{i} = MatMul(n{i}, wv{i})
    qs{i} = Reshape(q{i}, heads)
    ks{i} = Reshape(k{i}, heads)
    vs{i} = Reshape(v{i}, heads)
    qt{i} = Transpose<perm = [1, 0, 2]>(qs{i})
    kt{i} = Transpose<perm = [1, 2, 0]>(ks{i})
    vt{i} = Transpose<perm = [1, 0, 2]>(vs{i})
    products{i} = MatMul(qt{i}, kt{i})
    scaled{i} = Mul(products{i}, scale)
    scores{i} = Add(scaled{i}, mask)
    weights{i} = Softmax(scores{i})
    mixed{i} = MatMul(weights{i}, vt{i})
    by_token{i} = Transpose<perm = [1, 0, 2]>(mixed{i})
    joined{i} = Reshape(by_token{i}, tokens)
    attended{i} = MatMul(joined{i}, wo{i})
    middle{i} = Add(h{i}, attended{i})
    m{i} = LayerNormalization(middle{i}, gain)
    wide{i} = MatMul(m{i}, up{i})
    active{i} = Relu(wide{i})
    narrow{i} = MatMul(active{i}, down{i})
    h{next} = Add(middle{i}, narrow{i})
"""


def model_of(text, weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def drawn(shapes, fan_in):
    random = np.random.default_rng(0)
    return {
        name: random.standard_normal(shape, np.float32) / np.float32(fan_in(shape) ** 0.5)
        for name, shape in shapes.items()
    }


def transformer():
    """Two causal layers of two heads."""
    layer = dict.fromkeys(("wq", "wk", "wv", "wo"), (32, 32)) | {"up": (32, 64), "down": (64, 32)}
    shapes = {f"{name}{i}": shape for i in range(2) for name, shape in layer.items()}
    weights = drawn(shapes | {"table": (100, 32)}, lambda shape: shape[0]) | {
        "gain": np.linspace(0.5, 1.5, 32, dtype=np.float32),
        "mask": np.triu(np.full((16, 16), -np.inf, np.float32), 1),
        "scale": np.array(16**-0.5, np.float32),
        "heads": np.array([16, 2, 16]),
        "tokens": np.array([16, 32]),
    }
    layers = "".join(ENCODER_LAYER.format(i=i, next=i + 1) for i in range(2))
    text = f"gpt (int64[16] ids) => (float[16, 32] h2) {{ h0 = Gather(table, ids) {layers} }}"
    return model_of(text, weights), {"ids": np.arange(16) * 6}


def convolutional():
    """A stem, a pool, a residual block with a projected shortcut, and a classifier."""
    shapes = {
        "stem": (16, 3, 3, 3),
        "a": (16, 16, 3, 3),
        "b": (16, 16, 3, 3),
        "skip": (16, 16, 1, 1),
    }
    weights = drawn(shapes | {"bias": (16,), "classes": (10, 16)}, lambda shape: np.prod(shape[1:]))
    text = """resnet (float[1, 3, 16, 16] x) => (float[1, 10] y) {
        [first] c0 = Conv<pads = [1, 1, 1, 1]>(x, stem, bias)
        r0 = Relu(c0)
        pooled = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r0)
        c1 = Conv<pads = [1, 1, 1, 1], strides = [2, 2]>(pooled, a, bias)
        r1 = Relu(c1)
        c2 = Conv<pads = [1, 1, 1, 1]>(r1, b, bias)
        shortcut = Conv<strides = [2, 2]>(pooled, skip, bias)
        total = Add(c2, shortcut)
        r2 = Relu(total)
        means = GlobalAveragePool(r2)
        flat = Flatten(means)
        y = Gemm<transB = 1>(flat, classes)
    }"""
    return model_of(text, weights), drawn({"x": (1, 3, 16, 16)}, lambda _: 1)


@pytest.fixture
def run(weft, tmp_path):
    """Gives a model's output, and the names of its kernels."""

    def run_model(model, feed):
        path, inputs, output = (tmp_path / name for name in ("m.onnx", "in.npz", "out.npy"))
        onnx.save(model, path)
        np.savez(inputs, **feed)
        weft("run", path, "--input", inputs, "--output", output, *FLAGS)
        kernels = json.loads(weft("explain", path, "--json", *FLAGS))["kernels"]
        return np.load(output), [kernel["name"] for kernel in kernels]

    return run_model


@pytest.mark.parametrize(
    ("make", "products", "attentions"), [(transformer, 8, 2), (convolutional, 4, 0)]
)
def test_whole_models_agree_with_onnx_runtime(run, make, products, attentions):
    model, feed = make()
    actual, kernels = run(model, feed)
    (expected,) = onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)
    assert 1e-5 < relative_error(actual, expected) < 3e-3
    assert sum(name.startswith("matmul_units") for name in kernels) >= products, kernels
    assert sum(name.startswith("attention_units") for name in kernels) == attentions, kernels


OPERANDS = {
    "matmul_units": "[user] y = MatMul(x, other)",
    "attention_units": """products = MatMul(other, other)
        weights = Softmax(products)
        [user] y = MatMul(weights, x)""",
}


@pytest.mark.parametrize("kernel", OPERANDS)
def test_an_operand_that_overflows_on_its_way_to_the_units_fails_the_run(run, kernel):
    text = f"m (float[32, 32] x, float[32, 32] other) => (float[32, 32] y) {{ {OPERANDS[kernel]} }}"
    model, feed = model_of(text, {}), drawn({"x": (32, 32), "other": (32, 32)}, lambda _: 32)
    feed["x"][31, 31] = np.inf
    assert [name for name in run(model, feed)[1] if name.startswith(kernel)]
    feed["x"][20, 9] = -65520
    with pytest.raises(AssertionError, match="user: an operand overflows float16"):
        run(model, feed)
