"""Precision f16 on each GPU device, and models that were converted to float16."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.transformers.float16 import convert_float_to_float16
from onnxruntime.transformers.onnx_model import OnnxModel

import zoo

DEVICES = ["vulkan", "webgpu", "gl"]
LOWEST = np.finfo(np.float32).min


def relative_error(actual, expected):
    exact = expected.astype(np.float64)
    return np.linalg.norm(actual - exact) / np.linalg.norm(exact)


def model_of(text, **weights):
    model = onnx.parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> {text}')
    model.graph.initializer.extend(onnx.numpy_helper.from_array(w, n) for n, w in weights.items())
    return model


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, np.float32)


@pytest.fixture(params=DEVICES)
def run(weft, tmp_path, request):
    """Gives the first output of a model, or of its file, with precision f16."""

    def run_model(model, feed):
        inputs, outputs = tmp_path / "in.npz", tmp_path / "out.npz"
        if isinstance(model, onnx.ModelProto):
            onnx.save(model, tmp_path / "model.onnx")
            model = tmp_path / "model.onnx"
        np.savez(inputs, **feed)
        flags = ["--device", request.param, "--precision", "f16"]
        weft("run", model, "--input", inputs, "--output", outputs, *flags)
        return next(iter(np.load(outputs).values()))

    return run_model


def exact(model, feed):
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, feed)[0]


@pytest.mark.parametrize(
    ("name", "index"),
    [
        ("small_bert_sdpa_dynamo", 2),
        ("small_gpt2_masked_eager_torchscript", 2),
        ("small_gpt2_sdpa_dynamo", 1),
        ("small_vit_eager_dynamo", 0),
        ("minilm", 4),
        ("resnet18", 0),
        ("distilgpt2", 0),
    ],
)
def test_real_models_stay_close(run, case_folder, name, index):
    folder = case_folder(name)
    expected = onnx.numpy_helper.to_array(
        onnx.load_tensor(folder / f"test_data_set_{index}/output_0.pb")
    )
    actual = run(folder / "model.onnx", zoo.CASES[name].feeds[index])
    assert actual.dtype == expected.dtype
    # An error as small as f32's would mean that nothing was rounded.
    assert 1e-5 < relative_error(actual, expected) < 1e-2


MASKS = {
    "weight": "mask = Identity(table)",
    "looked up": "mask = Gather(table, rows)",
    "computed": "dropped = Sub(one, keep) mask = Mul(dropped, finite)",
    "selected": "kept = Cast<to = 9>(keep) mask = Where(kept, zero, fill)",
}


@pytest.mark.parametrize("fill", [LOWEST, -np.inf], ids=["lowest", "infinite"])
@pytest.mark.parametrize("mask", MASKS)
def test_masks_keep_their_range(run, mask, fill):
    keep = np.tril(np.ones((32, 32), np.float32))
    keep[5] = 0
    model = model_of(
        f"""attend (float[32, 16] x, float[32, 32] keep, int64[32] rows) => (float[32, 16] y) {{
            q = MatMul(x, wq)
            v = MatMul(x, wv)
            k = Transpose(v)
            products = MatMul(q, k)
            {MASKS[mask]}
            scores = Add(products, mask)
            weights = Softmax(scores)
            y = MatMul(weights, v)
        }}""",
        wq=normal(16, 16) / 8,
        wv=normal(16, 16).T / 4,
        table=np.where(keep, 0, fill).astype(np.float32),
        **{k: np.array(v, np.float32) for k, v in {"one": 1, "zero": 0, "fill": fill}.items()},
        finite=np.array(max(fill, -1e9), np.float32),
    )
    feed = {"x": normal(32, 16), "keep": keep, "rows": np.arange(32)}
    np.testing.assert_allclose(run(model, feed), exact(model, feed), atol=1e-2, equal_nan=True)


def test_rotary_angles_are_exact(run):
    model = model_of(
        """rotary (float[4096, 1] positions) => (float[4096, 32] y) {
            angles = MatMul(positions, frequencies)
            y = Cos(angles)
        }""",
        frequencies=np.geomspace(0.9, 1e-4, 32, dtype=np.float32)[None],
    )
    feed = {"positions": np.arange(4096, dtype=np.float32)[:, None]}
    np.testing.assert_allclose(run(model, feed), exact(model, feed), atol=1e-5)


def test_a_weight_beyond_the_range_is_an_error(run):
    text = "dense (float[16, 16] x) => (float[16, 16] y) { y = MatMul(x, w) }"
    w, feed = normal(16, 16), {"x": np.eye(16, dtype=np.float32)}
    w[3, 5] = -65519
    assert run(model_of(text, w=w), feed)[3, 5] == -65504
    w[3, 5] = -65520
    with pytest.raises(AssertionError, match=r"float32\[16, 16\] has an element too large"):
        run(model_of(text, w=w), feed)


def test_the_cpu_device_refuses(weft, case_folder):
    model = case_folder("small_vit_eager_dynamo") / "model.onnx"
    with pytest.raises(AssertionError, match="has no precision f16"):
        weft("bench", model, "--device", "cpu", "--precision", "f16")


def test_weights_take_half_the_memory_even_while_loading(weft, case_folder):
    model = case_folder("resnet18") / "model.onnx"
    flags = ["--device", "webgpu", "--json", "--iterations", "1", "--warmup", "0", "--precision"]
    whole, half = (json.loads(weft("bench", model, *flags, bits)) for bits in ("f32", "f16"))
    assert half["weight_bytes"] < 0.51 * whole["weight_bytes"]
    assert half["peak_bytes"] < 1.25 * (half["weight_bytes"] + half["live_activation_bytes"])


@pytest.mark.parametrize("keep_io_types", [False, True])
@pytest.mark.parametrize(
    ("name", "index"),
    [("minilm", 0), ("resnet18", 0), ("small_gpt2_eager_dynamo", 3), ("small_vit_sdpa_dynamo", 0)],
)
def test_converted_models_cost_nothing_extra(
    weft, case_folder, tmp_path, name, index, keep_io_types
):
    def kernels(model):
        feed = zoo.CASES[name].feeds[index]
        shapes = [f"--shape={key}={'x'.join(map(str, x.shape))}" for key, x in feed.items()]
        report = weft("explain", model, *shapes, "--device", "webgpu", "--json")
        return json.loads(report)["kernels"]

    original = case_folder(name) / "model.onnx"
    converted = OnnxModel(
        convert_float_to_float16(onnx.load(original), keep_io_types=keep_io_types)
    )
    converted.topological_sort()
    onnx.save(converted.model, tmp_path / "half.onnx")

    half = kernels(tmp_path / "half.onnx")
    assert len(half) <= len(kernels(original))
    wide = [
        kernel["name"]
        for kernel in half
        for output in kernel["outputs"]
        if output["dtype"] == "float32" and output["buffer"].startswith("scratch")
    ]
    assert [kernel for kernel in wide if "split_k" not in kernel] == []
