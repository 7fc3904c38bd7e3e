"""Types narrower than their DType, and the models that ONNX Runtime's quantiser writes."""

import json

import ml_dtypes
import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper
from onnxruntime import quantization

from graphs import Graph

DEVICES = ["gl", "vulkan", "webgpu"]
INTEGERS = [ml_dtypes.int4, ml_dtypes.uint4, ml_dtypes.int2, ml_dtypes.uint2]
FLOATS = [
    ml_dtypes.float8_e4m3fn,
    ml_dtypes.float8_e4m3fnuz,
    ml_dtypes.float8_e5m2,
    ml_dtypes.float8_e5m2fnuz,
    ml_dtypes.float4_e2m1fn,
]


def levels(g, dtype, *shape):
    info = ml_dtypes.iinfo(dtype)
    return g.random.integers(info.min, info.max + 1, shape).astype(dtype)


def onnx_type(dtype):
    return helper.np_dtype_to_tensor_dtype(np.dtype(dtype))


def narrow_integers(g):
    for dtype in INTEGERS:
        w = levels(g, dtype, 3, 7)
        picked = g.node("Gather", g.node("Transpose", g.weight(w)), np.array([6, -7, 3]))
        flat = g.node("Reshape", picked, g.weight(np.array([-1])))
        g.add("Cast", flat, to=TensorProto.INT32, expect=w.T[[6, 0, 3]].ravel().astype(np.int32))
    for dtype in INTEGERS[:2]:
        scales, zeros = np.abs(g.floats(3, 5)), g.weight(levels(g, dtype, 3, 5))
        blocked = {"axis": 0, "block_size": 4}
        g.add("DequantizeLinear", g.weight(levels(g, dtype, 9, 5)), scales, zeros, **blocked)
        rounded = g.node("QuantizeLinear", g.floats(9, 5) * 8, scales, zeros, **blocked)
        g.add("DequantizeLinear", rounded, scales, zeros, **blocked)
        # A zero point of zeros is a constant like any other, and still sets the type.
        one, zero = g.weight(np.float32(1)), g.weight(np.zeros((), dtype))
        g.add("DequantizeLinear", g.node("QuantizeLinear", g.floats(11) * 20, one, zero), one, zero)
        table, indices = g.weight(levels(g, dtype, 3, 35, 5)), np.array([[2, -1], [0, 1]])
        for axis, zeros in (0, None), (1, g.weight(levels(g, dtype, 3, 3, 5))), (-1, None):
            inputs = table, indices, g.weight(g.floats(3, 3, 5)), zeros
            options = {"gather_axis": axis, "block_size": 16, "domain": "com.microsoft"}
            g.add("GatherBlockQuantized", *inputs, **options)


def narrow_floats(g):
    for dtype in FLOATS:
        patterns = np.arange(2 ** ml_dtypes.finfo(dtype).bits, dtype=np.uint8).view(dtype)
        values = patterns.astype(np.float32)
        g.add("Cast", g.weight(patterns), to=TensorProto.FLOAT, expect=values)
        # Every tie between neighbours, and a number on either side of it.
        finite = np.unique(values[np.isfinite(values)])
        x = np.outer((finite[1:] + finite[:-1]) / 2, np.float32([0.999, 1, 1.001]))
        g.add("Cast", x, to=onnx_type(dtype), expect=x.astype(dtype).astype(np.float32))


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("family", [narrow_integers, narrow_floats])
def test_narrow_types(weft, tmp_path, family, device):
    graph = Graph(domain="")
    family(graph)
    graph.check(weft, tmp_path, device, rtol=1e-6, atol=0)


@pytest.mark.parametrize("rows", [1, 64])
def test_product_reads_int4_weights_packed(weft, tmp_path, rows):
    g = Graph(domain="")
    weights = g.weight(levels(g, ml_dtypes.int4, 1024, 512)), g.weight(g.floats(32, 512))
    g.add(
        "MatMul", g.floats(rows, 1024), g.node("DequantizeLinear", *weights, axis=0, block_size=32)
    )
    model, *_ = g.save(tmp_path)
    (kernel,) = json.loads(weft("explain", model, "--device", "webgpu", "--json"))["kernels"]
    assert ("uint8", [1024 * 512 // 2]) in [(x["dtype"], x["shape"]) for x in kernel["inputs"]]
    g.check(weft, tmp_path, "webgpu", atol=2e-3)  # The sums reach several hundred.


@pytest.mark.parametrize("device", ["cpu", "gl", "webgpu"])
@pytest.mark.parametrize(
    ("name", "x"),
    [("int4", np.int8([7, 8])), ("uint4", np.uint8([16])), ("float8e5m2", np.float32([1.1]))],
)
def test_input_outside_its_narrow_type_is_an_error(weft, tmp_path, name, x, device):
    text = f'<ir_version: 10, opset_import: ["" : 21]> g ({name}[n] x) => (float[n] y)'
    onnx.save(onnx.parser.parse_model(text + "{ y = Cast<to = 1>(x) }"), tmp_path / "model.onnx")
    np.savez(tmp_path / "in.npz", x=x)
    with pytest.raises(AssertionError, match=f"input 'x' of type {name}.*not a value of its type"):
        weft("run", tmp_path / "model.onnx", "--input", tmp_path / "in.npz", "--device", device)


def test_arithmetic_on_a_narrow_type_is_refused(weft, tmp_path):
    g = Graph(domain="")
    g.add("Neg", g.weight(levels(g, ml_dtypes.int4, 3)))
    with pytest.raises(AssertionError, match="type int4 in Neg"):
        weft("run", g.save(tmp_path)[0])


def linear_ops(g):
    def scaled(*shape, dtype=np.uint8):
        """Levels, a scale and a zero point; or without a shape, only the last two."""
        step = np.array(g.random.uniform(0.02, 0.04), np.float32)
        pair = g.weight(step), g.weight(np.array(100 if dtype == np.uint8 else -9, dtype))
        return (levels(g, dtype, *shape), *pair) if shape else pair

    g.add("QLinearAdd", *scaled(3, 5), *scaled(5), *scaled())
    signed = [scaled(*shape, dtype=np.int8) for shape in ((3, 5), (3, 1), ())]
    g.add("QLinearMul", *signed[0], *signed[1], *signed[2])
    g.add("QLinearSigmoid", *scaled(31), *scaled())
    g.add("QLinearLeakyRelu", *scaled(31), *scaled(), alpha=0.3)
    g.add("QLinearConcat", *scaled(), *scaled(2, 3), *scaled(2, 4), axis=1)
    g.add("QLinearWhere", g.floats(3, 5) > 0, *scaled(3, 5), *scaled(5), *scaled())
    probabilities = g.weight(np.float32(1 / 256)), g.weight(np.uint8(0))
    for opset in 11, 13:
        g.add("QLinearSoftmax", *scaled(2, 3, 4), *probabilities, axis=1, opset=opset)
    for last in 0, 1:
        g.add("QLinearGlobalAveragePool", *scaled(2, 3, 5, 4), *scaled(), channels_last=last)
        window = {"kernel_shape": [3, 2], "pads": [1, 0, 1, 0], "channels_last": last}
        g.add("QLinearAveragePool", *scaled(1, 4, 5, 4), *scaled(), **window)
    columns = g.weight(np.abs(g.floats(5)) / 200), g.weight(levels(g, np.uint8, 5))
    bias = g.weight(g.random.integers(-999, 999, 5, np.int32))
    g.add("QGemm", *scaled(3, 7), g.weight(g.bytes(5, 7)), *columns, bias, *scaled(), transB=1)
    g.add("QGemm", *scaled(7, 3), g.weight(g.bytes(7, 5)), *columns, transA=1, alpha=0.5)
    g.add(
        "DynamicQuantizeMatMul", g.floats(2, 3, 7), g.weight(g.bytes(7, 5)), *columns, g.floats(5)
    )
    a, a_scale, a_zero = scaled(2, 3, 7)
    b = g.weight(g.bytes(7, 5))
    g.add("MatMulIntegerToFloat", a, b, a_scale, columns[0], a_zero, columns[1], g.floats(5))
    b, b_scale, b_zero = scaled(7, 24)
    mask = np.int32([3, 2])
    g.add("QAttention", a, b, g.floats(24), a_scale, b_scale, mask, a_zero, b_zero, num_heads=2)
    tables, scales, zeros = zip(
        *(scaled(*s) for s in [(5, 8), (6, 8), (2, 8), (8,), (8,)]), strict=True
    )
    tokens, flags = np.int32([[4, 0, 2]]), np.int32([[1, 1, 0]])
    g.add(
        "QEmbedLayerNormalization", tokens, flags, *tables, flags, *scales, *zeros, outputs=(0, 1)
    )
    step = scaled()[0], g.weight(np.int16(-5))
    g.add("DequantizeLinear", g.node("QuantizeLinear", g.floats(9), *step), *step)


@pytest.mark.parametrize("device", ["gl", "webgpu"])
def test_linear_ops(weft, tmp_path, device):
    graph = Graph()
    linear_ops(graph)
    graph.check(weft, tmp_path, device)


def test_lstm_quantises_its_input_and_state(weft, tmp_path):
    g = Graph()
    x, options = g.floats(4, 1, 3), {"hidden_size": 2, "direction": "bidirectional"}
    w, r = g.bytes(2, 3, 8), g.bytes(2, 2, 8)
    by_gate, by_direction = np.abs(g.floats(2, 8)) / 99, np.float32([0.01, 0.02])
    parameters = by_gate, np.full((2, 8), 128, np.uint8), by_direction, np.uint8([131, 131])
    g.add("DynamicQuantizeLSTM", x, w, r, *[None] * 5, *parameters, **options)
    g.check(weft, tmp_path, "webgpu")


class Calibration(quantization.CalibrationDataReader):
    def __init__(self, feed):
        self.feeds = iter([feed])

    def get_next(self):
        return next(self.feeds, None)


@pytest.mark.parametrize(
    ("form", "weight_type"),
    [("QOperator", "QUInt8"), ("QDQ", "QInt8"), ("QDQ", "QInt4")],
)
def test_model_from_the_quantiser(weft, tmp_path, form, weight_type):
    g = Graph(domain="")
    x = g.node("Conv", g.floats(2, 3, 9, 9), g.weight(g.floats(5, 3, 3, 3)), g.weight(g.floats(5)))
    x = g.node("Add", g.node("Mul", x, g.node("Sigmoid", x)), x)
    x = g.node("Flatten", g.node("GlobalAveragePool", g.node("LeakyRelu", x)))
    g.add("Gemm", x, g.weight(g.floats(7, 5)), g.weight(g.floats(7)), transB=1)
    model, *inputs = g.save(tmp_path)
    quantised, outputs = tmp_path / "quantised.onnx", tmp_path / "outputs.npz"
    quantization.quantize_static(
        model,
        quantised,
        Calibration(g.feed),
        quant_format=quantization.QuantFormat[form],
        activation_type=quantization.QuantType.QUInt8,
        weight_type=quantization.QuantType[weight_type],
        per_channel=True,
        reduce_range=weight_type != "QInt4",  # Or ONNX Runtime's sums saturate, on some CPUs.
    )
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    (expected,) = onnxruntime.InferenceSession(quantised, options).run(None, g.feed)

    weft("run", quantised, *inputs, "--output", outputs, "--device", "vulkan")

    np.testing.assert_allclose(np.load(outputs)[g.outputs[0]], expected, 1e-6, strict=True)
