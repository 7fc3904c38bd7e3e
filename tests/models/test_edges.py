"""Where GPU runtimes go silently wrong, a family for each kind of fault, through ONNX's ops."""

import numpy as np
import pytest
from ml_dtypes import bfloat16
from onnx import TensorProto, helper

from graphs import Graph

INF, NAN = np.inf, np.nan
INTEGERS = np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64


def softplus(x):
    return np.logaddexp(x, 0)


def sigmoid(x):
    return np.exp(-softplus(-x))


FUNCTIONS = {
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atanh": np.arctanh,
    "Celu": lambda x: np.where(x < 0, np.expm1(x), x),
    "Cosh": np.cosh,
    "Elu": lambda x: np.where(x < 0, np.expm1(x), x),
    "HardSigmoid": lambda x: np.clip(x * 0.2 + 0.5, 0, 1),
    "HardSwish": lambda x: x * np.clip(x / 6 + 0.5, 0, 1),
    "LeakyRelu": lambda x: np.where(x < 0, x * 0.01, x),
    "Mish": lambda x: x * np.tanh(softplus(x)),
    "Reciprocal": np.reciprocal,
    "Relu": lambda x: np.maximum(x, 0),
    "Sigmoid": sigmoid,
    "Sign": np.sign,
    "Sinh": np.sinh,
    "Softplus": softplus,
    "Softsign": lambda x: x / (1 + np.abs(x)),
    "Tan": np.tan,
}


def numbers(g, *values):
    return g.weight(np.array(values, np.int64))


def overflowing_functions(g):
    sizes = np.array([0, 1e-20, 1e-4, 0.5, 1, 1.001, 11, 45, 88, 89.2, 104, 6e4, 1e19, 8e37, INF])
    for dtype in np.float32, np.float16:
        x = np.concatenate([sizes, -sizes, [NAN]]).astype(dtype)
        exact = x.astype(np.float64)
        results = [g.node(op, x) for op in FUNCTIONS]
        expected = [function(exact) for function in FUNCTIONS.values()]
        g.add("Concat", *results, axis=0, expect=np.concatenate(expected).astype(dtype))
        gate = sigmoid(2 * np.sqrt(2 / np.pi) * (exact + 0.044715 * exact**3))
        g.add("Gelu", x, approximate="tanh", expect=(exact * gate).astype(dtype))
    rows = np.float32([[1e4, 1e4 - 1, 0], [-3e38, -3e38, -3e38], [3e38, -3e38, 0], [-INF, 0, 1]])
    for op in "Softmax", "Hardmax":
        g.add(op, rows)
    g.add("LogSoftmax", rows[[0, 1, 3]])
    g.add("ReduceLogSumExp", rows, numbers(g, 1))
    g.add("Pow", np.float32([-2, -2, -0.5, 0, 0, -1]), np.int64([3, -2, 31, 0, -1, 2**24 + 1]))


def special_values(g):
    x = np.float32([[1, NAN, -INF, 2], [INF, 0, -1, -INF], [-INF] * 4])
    zero, inf = g.weight(np.float32(0)), g.weight(np.float32(INF))
    for op, function in {"Sub": np.subtract, "Div": np.divide, "Equal": np.equal}.items():
        g.add(op, x, x, expect=function(x, x))
    g.add("Mul", x, zero, expect=x * 0)
    g.add("IsNaN", g.node("Sub", x, inf), expect=np.isnan(x - INF))
    g.add("Not", g.node("Less", x, inf), expect=~(x < INF))
    g.add("IsInf", x, detect_positive=0)
    g.add("Clip", x, zero, inf, expect=np.clip(x, 0, INF))
    g.add("Where", np.isfinite(x), x, zero)
    g.add("Cast", x, to=TensorProto.BOOL)
    for op, function in {"ReduceMax": np.max, "ReduceMin": np.min, "ReduceSum": np.sum}.items():
        g.add(op, x, numbers(g, 1), keepdims=0, expect=function(x, 1))
    g.add("CumSum", x, g.weight(np.int64(1)), expect=np.cumsum(x, 1))
    g.add("MaxPool", x[None], kernel_shape=[4], expect=x.max(1)[None, :, None])
    g.add("MatMul", x, g.weight(np.zeros((4, 2), np.float32)), expect=np.full((3, 2), NAN, "f"))
    # An infinity must reach only the results that it belongs to, not a tile's or a pad's zeros.
    image = g.floats(1, 3, 5, 5)
    image[0, 0, 0, 0] = INF
    g.add("Conv", image, g.weight(np.abs(g.floats(2, 3, 2, 2))))
    g.add("ConvTranspose", image, g.weight(np.abs(g.floats(3, 2, 4, 4))), strides=[2, 2])
    g.add("AveragePool", image, kernel_shape=[2, 2], pads=[1, 1, 1, 1])
    g.add("Pad", image, numbers(g, 0, 0, 1, 1, 0, 0, 1, 0), g.weight(np.float32(-INF)))
    g.add("Trilu", x, upper=0)
    g.add("ScatterElements", x, np.int64([[3], [0], [1]]), np.float32([[NAN], [5], [INF]]), axis=1)


def division(g):
    for dtype in INTEGERS:
        info = np.iinfo(dtype)
        a = np.array([info.min, info.min + 1, info.max, info.max - 1, 7, 0], dtype)[:, None]
        b = np.array([1, 2, 7, info.max, info.min + 1, -3 if info.min else 3], dtype)
        both = [g.node("Mod", a, b), g.node("Mod", a, b, fmod=1), g.node("Div", a, b)]
        expected = np.stack([a % b, np.fmod(a, b), (a - np.fmod(a, b)) // b])
        g.add("Concat", *both, axis=0, expect=expected.reshape(-1, 6))
    divisors = np.arange(1, 200, dtype=np.float32)
    products = divisors * np.float32([[1], [3], [7], [49]])
    for op in "Floor", "Ceil":
        g.add(op, g.node("Div", products, divisors))
    g.add("Cast", g.node("Div", products, g.weight(np.float32(7))), to=TensorProto.INT32)
    g.add("Mod", np.float32([1e10, -7.5, 0.3, 6]), np.float32([3, 2, 0.1, -3]), fmod=1)
    g.add("ReduceMean", np.int32([[-7, 2], [5, 2]]), numbers(g, 1))
    ties = np.float32([0.5, 1.5, 2.5, -0.5, -1.5, 300, -300]) * 3
    g.add("QuantizeLinear", ties, np.array(3, np.float32), np.array(1, np.int8))


def coordinates(g):
    x = np.arange(20, dtype=np.float32).reshape(1, 1, 1, 20)
    for rounding in "round_prefer_floor", "round_prefer_ceil", "floor", "ceil":
        for mode, length in ("half_pixel", 10), ("asymmetric", 8), ("align_corners", 39):
            options = {"nearest_mode": rounding, "coordinate_transformation_mode": mode}
            g.add("Resize", x, None, None, numbers(g, 1, 1, 1, length), **options)
    halves = np.stack([np.arange(-9, 10) / 8, np.zeros(19)], -1).astype(np.float32)[None, None]
    for padding in "zeros", "border", "reflection":
        g.add("GridSample", x[..., :8].copy(), halves, mode="nearest", padding_mode=padding)
    for op in "MaxPool", "AveragePool", "LpPool":
        g.add(op, x, kernel_shape=[1, 3], strides=[1, 3], pads=[0, 1, 0, 2], ceil_mode=1)
    g.add("Range", *(g.weight(np.float32(v)) for v in (0, 1, 0.1)))
    image = g.floats(2, 3, 9, 11)
    boxes = np.float32(
        [[0, 0, 21, 17], [3, 5, 4, 5], [-9, -7, 40, 9], [1, 3, 13, 15], [30, 2, 50, 9]]
    )
    images = np.int64([1, 0, 1, 0, 0])
    regions = np.column_stack([images, boxes]).astype(np.float32)
    g.add("MaxRoiPool", image, regions, pooled_shape=[2, 3], spatial_scale=0.5)
    bins = {"output_height": 2, "output_width": 3, "spatial_scale": 0.5}
    for mode, ratio in ("avg", 2), ("avg", 0), ("max", 0):
        g.add("RoiAlign", image, boxes, images, mode=mode, sampling_ratio=ratio, **bins)


def exported_forms(g):
    """Where ONNX leaves a case open, or ONNX Runtime reads it in its own way."""
    x = g.floats(2, 3, 5, 7)
    g.add("MaxPool", x, kernel_shape=[2, 2], strides=[2, 2], outputs=(0, 1), auto_pad="")
    g.add("MaxUnpool", *g.outputs[-2:], numbers(g, *x.shape), kernel_shape=[2, 2], strides=[2, 2])
    g.add("Conv", x, g.floats(2, 3, 3, 3), pads=[1, 0, 1, 0], auto_pad="")
    g.add("MaxPool", x, kernel_shape=[3, 3], pads=[1, 1, 1, 1], auto_pad="VALID")
    g.add("ConvTranspose", x, g.floats(3, 1, 1, 2), strides=[2, 3], auto_pad="SAME_UPPER")
    for mode in "nearest", "linear", "cubic":
        scales = g.weight(np.float32([1, 1, 1.5, 0.6]))
        g.add("Resize", x, None, scales, mode=mode, coordinate_transformation_mode="align_corners")
    for end in 2**63 - 1, 2**31 - 1:
        g.add("Slice", x, *(numbers(g, n) for n in (-2, end, 3, -1)))


def accumulators(g):
    x = (np.abs(g.floats(2, 4099)) * 100 + 200).astype(np.float16)
    exact, last, ones = x.astype(np.float64), numbers(g, 1), g.weight(np.ones(4099, np.float16))
    mean, square = exact.mean(1, keepdims=True), (exact**2).mean(1, keepdims=True)
    unit = (exact - mean) / exact.std(1, keepdims=True)

    def add(op, *inputs, expect, **options):
        g.add(op, *inputs, expect=expect.astype(np.float16), **options)

    add("ReduceMean", x, last, expect=mean)
    add("ReduceL2", x, last, expect=np.sqrt(square * 4099))
    add("ReduceLogSum", x, last, expect=np.log(mean * 4099))
    add("LayerNormalization", x, ones, expect=unit)
    add("SimplifiedLayerNormalization", x, ones, expect=exact / np.sqrt(square))
    add("LpNormalization", x, expect=exact / np.sqrt(square * 4099))
    add("MeanVarianceNormalization", x, axes=[1], expect=unit)
    add("InstanceNormalization", x[None], np.float16([1, 1]), np.float16([0, 0]), expect=unit[None])
    add("GlobalAveragePool", x[None], expect=mean[None])
    add("AveragePool", x[None], kernel_shape=[4099], expect=mean[None])
    add("CumSum", np.ones(4099, np.float16), g.weight(np.int64(0)), expect=np.arange(1, 4100))
    signs = np.repeat(np.float16([1, -1]), [2050, 2049])
    add("MatMul", x, signs, expect=exact @ signs)
    add("Conv", x[:, None], signs[None, None], expect=(exact @ signs)[:, None, None])
    full = np.full((2, 1031), 255, np.uint8)  # The sum is odd, and beyond a float32's integers.
    g.add("MatMulInteger", full, full.T.copy(), expect=np.full((2, 2), 1031 * 255**2, np.int32))
    g.add("ConvInteger", full[:, None], full[:1, None])


def wide_integers(g):
    x = np.int64([[2**53 + 1, 2**53, -(2**40) - 1], [2**32, 1, 2**31]])
    last = numbers(g, 1)
    for op, function in {"ReduceSum": np.sum, "ReduceMax": np.max, "ReduceProd": np.prod}.items():
        g.add(op, x, last, keepdims=0, expect=function(x, 1))
    g.add("ArgMin", x, axis=1)
    g.add("TopK", x, numbers(g, 2), outputs=(0, 1))
    g.add("CumSum", x, g.weight(np.int64(1)))
    g.add("MatMul", x, np.int64([[3], [-1], [2]]), expect=x @ np.int64([[3], [-1], [2]]))
    g.add("Clip", x, g.weight(np.int64(-(2**40))), g.weight(np.int64(2**53)))
    g.add("Sign", x, expect=np.sign(x))
    g.add("Pow", np.int64([3, -7]), np.int64([39, 21]), expect=np.int64([3**39, -(7**21)]))
    g.add("Pow", np.int32([3, 7, -3]), np.float32([2, 8, 15]))
    g.add("ReduceL2", np.int32([[3000, 4000]]), last)
    g.add("OneHot", np.int64([2**32 + 1, 1]), numbers(g, 3), np.float32([0, 1]))
    g.add("Trilu", g.floats(3, 3), np.array(2**32, np.int64))
    g.add("Range", *(g.weight(np.int64(v)) for v in (2**40, 2**40 + 300, 3)))
    g.add("Slice", x, numbers(g, -(2**63)), numbers(g, 2**63 - 1), last, numbers(g, 2**62))
    sizes = g.node("Shape", np.zeros((70000, 1), np.bool_))
    g.add("Mul", sizes, g.node("Mul", sizes, sizes))


def packed_types(g):
    for dtype in np.bool_, np.int8, np.uint16, np.float16:
        x = (g.bytes(3, 7) % 5).astype(dtype)
        g.add("Transpose", x, expect=x.T)
        g.add("Concat", x, x[:, :3].copy(), x, axis=1, expect=np.hstack([x, x[:, :3], x]))
        backwards = (numbers(g, n) for n in (-2, -9, 1, -2))
        g.add("Slice", x, *backwards, expect=x[:, -2::-2])
        g.add(
            "Pad",
            x,
            numbers(g, 0, 1, 0, 1),
            mode="reflect",
            expect=np.pad(x, [(0,), (1,)], "reflect"),
        )
        g.add("Gather", x, np.int64([-1, 0, 5]), axis=1, expect=x[:, [-1, 0, 5]])
        g.add("ScatterND", x, np.int64([[1]]), x[:1].copy(), expect=x[[0, 0, 2]])
        g.add("ReduceMax", x, numbers(g, 1), keepdims=0, expect=x.max(1))
    flags, places = g.floats(3, 7) > 0, np.int64([[1], [1], [2]])
    for reduction in "add", "mul":
        g.add("ScatterND", flags, places, ~flags, reduction=reduction)


def bit_casts(g):
    """Float64 is held as float32, so those bits are of values that both have."""
    values = np.float32([0, -0.0, 1.5, -3e38, 1e-30, INF, -INF, NAN, 0.1])
    for integer, to in (
        (np.int16, TensorProto.FLOAT16),
        (np.uint32, TensorProto.FLOAT),
        (np.int64, TensorProto.DOUBLE),
    ):
        x = values.astype(helper.tensor_dtype_to_np_dtype(to))
        bits = x.view(integer)
        numeric = ~np.isnan(x)
        as_integer = helper.np_dtype_to_tensor_dtype(bits.dtype)
        g.add("BitCast", x[numeric], to=as_integer, expect=bits[numeric])
        g.add("BitCast", bits, to=to, expect=x)
    payloads = np.uint32([0x7FC12345, 0xFFC00001, 1])
    g.add("BitCast", payloads.view(np.float32), to=TensorProto.UINT32, expect=payloads)
    small = g.node("Cast", np.int8([-1, 0]), to=TensorProto.INT64)  # Computed in 32 bits.
    g.add("BitCast", small, to=TensorProto.DOUBLE, expect=[NAN, 0])
    brain = g.node("Cast", values, to=TensorProto.BFLOAT16)
    g.add("BitCast", brain, to=TensorProto.UINT16, expect=values.astype(bfloat16).view(np.uint16))


def near_twins(g):
    """Kernels that differ in one detail, which a cache must not take for each other."""
    x, image = g.floats(4, 4), g.floats(1, 4, 6, 6)
    for value in 0.0, -0.0, 1.0, np.nextafter(np.float32(1), 2):
        shifted = g.node("Sub", g.node("Mul", x, g.weight(np.float32(value))), x)
        g.add("Sign", g.node("Div", g.node("Abs", x), g.weight(np.float32(value))))
        g.add("Equal", shifted, g.weight(np.float32(0)))
    for axis in 0, 1:
        g.add("Softmax", x, axis=axis)
        g.add("ArgMax", np.round(x), select_last_index=axis)
    filters = g.floats(4, 4, 2, 2)
    for pads in [1, 0, 0, 1], [0, 1, 1, 0]:
        g.add("Conv", image, filters, pads=pads)
        g.add("AveragePool", image, kernel_shape=[2, 2], pads=pads, count_include_pad=pads[0])
    for dtype in np.int32, np.uint32:
        words = np.int32([-1, 1]).astype(dtype)
        g.add("Cast", words, to=TensorProto.FLOAT)


def zero_sizes(g):
    empty, x, first = g.floats(0, 3), g.floats(2, 3), numbers(g, 0)
    for op in "Sum", "Prod", "Max", "Min", "L2", "LogSumExp":
        g.add(f"Reduce{op}", empty, first)
    for op in "Softmax", "Transpose", "Sigmoid", "Flatten", "Trilu", "Shape", "Hardmax":
        g.add(op, empty)
    g.add("MatMul", empty.T, empty)
    g.add("Gemm", empty, empty, x[0], transA=1, expect=np.tile(x[0], (3, 1)))
    g.add("Concat", empty, x, empty, axis=0)
    unknown = g.node("Reshape", g.floats(0), np.int64([0, 7]), allowzero=1)
    g.add("Concat", unknown, x, unknown, axis=0, expect=x)
    g.add("Concat", g.floats(0), x, axis=1, expect=x)
    g.add("Split", x, numbers(g, 0, 2, 0), outputs=(0, 1, 2))
    g.add("Pad", empty, numbers(g, 1, 0, 1, 0))
    g.add("Gather", x, np.zeros((0, 2), np.int64))
    g.add("ScatterElements", x, np.zeros((0, 3), np.int64), empty)
    g.add("CumSum", empty, g.weight(np.int64(0)))
    g.add("TopK", x, first, outputs=(0, 1))
    g.add("ArgMax", empty, axis=1)
    g.add("Tile", x, numbers(g, 0, 2))
    g.add("LayerNormalization", empty, x[0])
    images = g.floats(0, 2, 4, 4)
    g.add("Conv", images, g.floats(3, 2, 2, 2))
    g.add("MaxPool", images, kernel_shape=[2, 2])
    g.add(
        "Resize",
        images,
        None,
        g.weight(np.float32([1, 1, 1.5, 2])),
        expect=np.zeros((0, 2, 6, 8), "f"),
    )
    g.add("RoiAlign", g.floats(1, 2, 4, 4), g.floats(0, 4), np.zeros(0, np.int64), sampling_ratio=1)


def rank_eight(g):
    x = g.floats(2, 3, 1, 2, 3, 2, 2, 3)
    g.add("Add", x, g.floats(3, 2, 1, 3, 1, 2, 1))
    g.add("Transpose", x, perm=[7, 2, 5, 0, 3, 6, 1, 4])
    g.add("ReduceSum", x, numbers(g, 0, -1, 3, -4))
    g.add("Softmax", x, axis=-7)
    g.add("MatMul", x, g.floats(3, 2, 1, 1, 2, 3, 2))
    g.add("Pad", x, numbers(g, *[1, 0] * 8), mode="edge")
    g.add("Tile", x, numbers(g, *[2, 1] * 4))
    g.add("GatherElements", x, g.random.integers(-3, 3, x.shape), axis=-4)
    g.add("TopK", x, numbers(g, 2), axis=1, outputs=(0, 1))


def beyond_limits(g):
    """More operands than bindings, and more workgroups than a grid's axis holds."""
    many = [g.floats(3, 5) for _ in range(35)]
    for op in "Sum", "Max":
        g.add(op, *many)
    g.add("Concat", *many, axis=1)
    g.add("Split", g.floats(3, 70), axis=1, num_outputs=35, outputs=range(35))
    g.add("MatMul", g.node("Mean", *many), g.node("Transpose", g.node("Min", *many)))
    tall = g.floats(70001, 2, 2)
    g.add("MatMul", tall, tall)
    g.add("CumSum", tall, g.weight(np.int64(1)))
    g.add("Softmax", tall)


def long_transforms(g):
    """Beyond one matrix: composite and prime lengths."""

    def parts(z):
        return np.stack([z.real, z.imag], -1).astype(np.float32)

    for length in 6000, 1031:
        x = g.floats(2, length, 2) / np.float32(length**0.5)
        z = x.astype(np.float64) @ [1, 1j]
        g.add("DFT", x, expect=parts(np.fft.fft(z)))
    real = np.fft.irfft(z, 2060)[..., None].astype(np.float32)
    g.add("DFT", x * 2060, inverse=1, onesided=1, expect=real * 2060)
    signal, window = g.floats(1, 3000, 1) / 45, np.hanning(2048).astype(np.float32)
    frames = np.lib.stride_tricks.sliding_window_view(signal[..., 0], 2048, 1)[:, ::400]
    g.add(
        "STFT", signal, g.weight(np.int64(400)), window, expect=parts(np.fft.rfft(frames * window))
    )


FAMILIES = [
    overflowing_functions,
    special_values,
    division,
    coordinates,
    exported_forms,
    accumulators,
    wide_integers,
    packed_types,
    bit_casts,
    near_twins,
    zero_sizes,
    rank_eight,
    beyond_limits,
]


@pytest.mark.parametrize("device", ["gl", "vulkan", "webgpu"])
@pytest.mark.parametrize("family", FAMILIES)
def test_family(weft, tmp_path, family, device):
    graph = Graph(domain="")
    with np.errstate(all="ignore"):
        family(graph)
    graph.check(weft, tmp_path, device, *(["--default-limits"] if family is beyond_limits else []))


@pytest.mark.parametrize("device", ["cpu", "gl"])
def test_long_transforms(weft, tmp_path, device):
    graph = Graph(domain="")
    long_transforms(graph)
    graph.check(weft, tmp_path, device)


def bad_indices():
    x, image = np.zeros((2, 3), np.float32), np.zeros((1, 1, 2, 2), np.float32)
    for index in 3, -4, 2**32:
        column, pair = np.int64([[0], [index]]), np.int64([[0, index]])
        yield "gather", "Gather", (x, column), {"axis": 1}
        yield "scatter", "ScatterElements", (x, column, x[:, :1]), {"axis": 1}
    yield "gather", "GatherElements", (x, column), {"axis": 1}
    yield "gather", "GatherElements", (x[:1], np.int64([[1]])), {}  # The only index is 0.
    yield "gather", "GatherND", (x, pair), {}
    yield "scatter", "ScatterND", (x, pair, x[0, :1]), {}
    yield "scatter", "TensorScatter", (image, image[:, :, :1], np.int64([2])), {}
    yield "scatter", "MaxUnpool", (image, np.full(image.shape, 16)), {"kernel_shape": [2, 2]}
    yield "gather", "ReverseSequence", (x, np.int64([1, 2, 3])), {}
    yield "gather", "RoiAlign", (image, np.ones((1, 4), "f"), np.int64([1])), {"sampling_ratio": 1}
    yield "gather", "MaxRoiPool", (image, np.ones((1, 5), "f")), {"pooled_shape": [1, 1]}
    yield "gather", "NegativeLogLikelihoodLoss", (x, np.int64([0, 3])), {}
    table = np.zeros((2, 8), np.uint8), np.int64([2]), x[:, :1]
    yield "gather", "GatherBlockQuantized", table, {"block_size": 16, "domain": "com.microsoft"}


@pytest.mark.parametrize("device", ["cpu", "gl", "vulkan"])
@pytest.mark.parametrize(("kind", "op", "inputs", "options"), list(bad_indices()))
def test_index_out_of_range_names_its_node(weft, tmp_path, kind, op, inputs, options, device):
    graph = Graph(opset=24, domain="")
    graph.add(op, *inputs, **options)
    with pytest.raises(AssertionError, match=f"{op}_0: {kind}: an index is out of range"):
        graph.run(weft, tmp_path, device)
