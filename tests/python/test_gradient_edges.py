"""Gradients at zeros, ties and extremes are PyTorch's, wherever those are not NaN."""

import io
import itertools
import os

import numpy as np
import onnx
import pytest
import torch
import torch.nn.functional as F  # noqa: N812

import weft

SIZES = [0, 1e-20, 0.5, 1, 2.5, 3, 6, 20, 88.5, 100, 1e4, 1e20, 3e38, np.inf]
POINTS = np.float32([sign * size for size in SIZES for sign in (1, -1)])
PAIRS = np.float32(list(itertools.product([0, 1, -1, 0.5, 2, -3, 1e-9, 1e9], repeat=2))).T
ROWS = np.float32(
    [
        [0, 0, 0, 0],
        [3, 3, 3, 3],
        [0, 2, 0, -2],
        [1, 0, 5, 5],
        [-1, 4, -1, 0],
        [100, -100, 0, 100],
        [1e4, -1e4, 3e3, 0],
        [1e-9, 0, -2e-9, 0],
    ]
)
SINGULAR = np.float32(
    [
        [[0, 1, 2], [0, 3, 5], [0, 4, 1]],
        [[1, 2, 3], [2, 4, 6], [1, 0, 1]],
        [[1, 1, 1], [1, 1, 1], [1, 1, 1]],
        [[0, 0, 0], [0, 0, 0], [0, 0, 0]],
        [[2, 0, 1], [1, 3, 0], [0, 5, 4]],
    ]
)
LABELS = np.int64([0, 1, 2, 3, 0, 1, 1, 2])
PLACES = np.int64([[0, 0, 3, 3]] * 8)
CORNERS = np.float32([[[[x, y] for x in (-1, -0.5, 0, 0.5)] for y in (-1, 0, 0.5)]])
IMAGE = np.float32(np.arange(25).reshape(1, 1, 5, 5) ** 2 % 11)

# Each case is Weft's expression, PyTorch's where that differs, and the values of x and y.
SAME_NAMES = """abs acos acosh asin asinh atan atanh ceil cos cosh erf exp expm1 floor log log10
    log1p log2 relu round rsqrt sigmoid sign sin sinh sqrt square tan tanh"""
OF_POINTS = {
    **{f"m.{name}(x)": None for name in SAME_NAMES.split()},
    **{f"m.{name}(x)": f"F.{name}(x)" for name in ("gelu", "leaky_relu", "silu", "softplus")},
    **{f"x ** {power}": None for power in (0, 1, 2, 3, -1, 0.5, 1.5)},
    "m.gelu_tanh(x)": "F.gelu(x, approximate='tanh')",
    "m.clip(x, -1, 6)": None,
    "2 ** x": None,
    "1 / x": None,
    "m.nn.binary_cross_entropy_with_logits(x, 0.25 * m.ones_like(x), reduction='none')": (
        "F.binary_cross_entropy_with_logits(x, 0.25 * m.ones_like(x), reduction='none')"
    ),
}
OF_PAIRS = {
    **{f"x {sign} y": None for sign in "+-*/"},
    **{f"m.{name}(x, y)": None for name in ("atan2", "maximum", "minimum")},
    "m.clip(x, -m.abs(y) - 1, m.abs(y))": None,
    "m.clip(x, 0, 3) ** m.clip(y, 0, 3)": None,
    "m.fmod(m.clip(x, -9, 9), m.abs(y) + 1)": None,
    "m.remainder(m.clip(x, -9, 9), m.abs(y) + 1)": None,
    "m.where(x < y, x, y)": None,
    "m.nn.l1_loss(x, y)": "F.l1_loss(x, y)",
    "m.nn.mse_loss(x, y)": "F.mse_loss(x, y)",
}
OF_ROWS = {
    **{f"x.{name}(1)": None for name in ("cumprod", "cumsum", "logsumexp", "mean", "prod", "sum")},
    **{f"x.{name}(1)": f"x.a{name}(1)" for name in ("max", "min")},
    **{f"x.{name}(1)": f"x.{name}(1, correction=0)" for name in ("std", "var")},
    **{f"m.{name}(x)": f"x.{name}(1)" for name in ("log_softmax", "softmax")},
    **{f"m.{n}(x, eps=1e-3)": f"F.{n}(x, [4], eps=1e-3)" for n in ("layer_norm", "rms_norm")},
    "m.group_norm(x[None], 8, eps=1e-3)": "F.group_norm(x[None], 8, eps=1e-3)",
    "m.sqrt((x * x).sum(1))": "x.norm(dim=1)",
    "(m.abs(x) ** 3).sum(1) ** (1 / 3)": "x.norm(3, dim=1)",
    "m.sort(x)": "x.sort(stable=True)[0]",
    "m.top_k(x, 2)[0]": "x.sort(descending=True, stable=True)[0][:, :2]",
    "m.max_pool(x[None], 2)": "F.max_pool1d(x[None], 2)",
    "m.avg_pool(x[None], 2)": "F.avg_pool1d(x[None], 2)",
    "m.nn.cross_entropy(x, labels, label_smoothing=0.1)": (
        "F.cross_entropy(x, labels, label_smoothing=0.1)"
    ),
    "m.attention(x[:5], x[:5], x[:5], mask=x[:5, :1] > 0)": (
        "F.scaled_dot_product_attention(x[:5], x[:5], x[:5], x[:5, :1] > 0)"
    ),
    **{
        f"m.put_along_axis(x, places, x, axis=1, mode='{ours}')": (
            f"x.scatter_reduce(1, places, x, '{theirs}')"
        )
        for ours, theirs in {"add": "sum", "multiply": "prod", "max": "amax", "min": "amin"}.items()
    },
}
TENSOR_CASES = [
    (ours, theirs or ours, values)
    for cases, values in ((OF_POINTS, [POINTS]), (OF_PAIRS, PAIRS), (OF_ROWS, [ROWS]))
    for ours, theirs in cases.items()
]

FUNCTIONS = "Acos Acosh Asin Asinh Atan Atanh Cosh Expm1 Log1p Reciprocal Sigmoid Sinh Tan"
ACTIVATIONS = "Celu Elu Gelu HardSwish Mish Relu Selu Softplus Softsign"
NODES_OF_POINTS = {
    **{f"{op}(x)": f"m.{op.lower()}(x)" for op in FUNCTIONS.split()},
    **{f"{op}(x)": f"F.{op.lower()}(x)" for op in ACTIVATIONS.split()},
    "Celu<alpha = 2.0>(x)": "F.celu(x, 2)",
    "Elu<alpha = 0.5>(x)": "F.elu(x, 0.5)",
    'Gelu<approximate = "tanh">(x)': "F.gelu(x, approximate='tanh')",
    "HardSigmoid<alpha = 0.16666667>(x)": "F.hardsigmoid(x)",
    "LeakyRelu(x)": "F.leaky_relu(x)",
    "PRelu(x, half)": "F.prelu(x, m.tensor(0.5))",
    "Clip(x, half, six)": "x.clamp(0.5, 6)",
    "Shrink<bias = 0.5>(x)": "F.softshrink(x)",
    "Swish(x)": "F.silu(x)",
    "ThresholdedRelu(x)": "F.threshold(x, 1, 0)",
    "Mod(x, half)": "x % 0.5",
}
NODES_OF_ROWS = {
    "ReduceL1(x, last)": "x.norm(1, dim=2)",
    "ReduceL2(x, last)": "x.norm(dim=2)",
    "ReduceLogSum(x, last)": "x.sum(2).log()",
    "ReduceLogSumExp(x, last)": "x.logsumexp(2)",
    "ReduceMax(x, last)": "x.amax(2)",
    "ReduceProd(x, last)": "x.prod(2)",
    "ReduceSumSquare(x, last)": "x.square().sum(2)",
    "LogCumSumExp<axis = 2>(x)": "x.double().logcumsumexp(2).float()",
    "LogSoftmax(x)": "x.log_softmax(2)",
    "Softmax(x)": "x.softmax(2)",
    # ONNX defines a zero row's result as zero, where F.normalize divides by an epsilon.
    "LpNormalization(x)": "F.normalize(x, dim=2) * x.any(2, keepdim=True)",
    "LpNormalization<p = 1>(x)": "F.normalize(x, 1, dim=2) * x.any(2, keepdim=True)",
    "GlobalLpPool(x)": "x.norm(dim=2)",
    "LpPool<kernel_shape = [2], p = 3>(x)": "x.unfold(2, 2, 1).norm(3, dim=3)",
    "LRN<size = 3>(x)": "F.local_response_norm(x, 3)",
    "MaxPool<kernel_shape = [2]>(x)": "F.max_pool1d(x, 2, 1)",
    "LayerNormalization<epsilon = 0.001>(x, half)": "F.layer_norm(x, [4], eps=1e-3) / 2",
    "RMSNormalization<epsilon = 0.001>(x, half)": "F.rms_norm(x, [4], eps=1e-3) / 2",
    "MeanVarianceNormalization<axes = [2]>(x)": (
        "(x - x.mean(2, True)) / (x.std(2, correction=0, keepdim=True) + 1e-9)"
    ),
}
ONNX_CASES = [
    *((node, theirs, [POINTS]) for node, theirs in NODES_OF_POINTS.items()),
    *((node, theirs, [ROWS[None]]) for node, theirs in NODES_OF_ROWS.items()),
    ("Det(x)", "(m.linalg.cross(x[:, 0], x[:, 1]) * x[:, 2]).sum(1)", [SINGULAR]),
    *(
        (
            f'GridSample<align_corners = 1, mode = "{mode}">(x, y)',
            f"F.grid_sample(x, y, 'bi{mode}', align_corners=True)",
            [IMAGE, CORNERS],
        )
        for mode in ("linear", "cubic")
    ),
]

# What the exporters spell out in several nodes.
EXPORTED = [
    "F.normalize(x)",
    "F.normalize(x, 3)",
    "x.norm(dim=1)",
    "x.std(1)",
    "F.cosine_similarity(x[:5], x[:5] * x[:5])",
    "(x[:, None] - x).norm(dim=2)",
    "m.atan2(x, x.flip(0))",
    "F.hardswish(x) + F.hardsigmoid(x) + F.elu(x) + F.selu(x) + F.mish(x) + F.leaky_relu(x)",
]

GPU = os.environ.get("WEFT_TEST_DEVICES", "vulkan").split(",")[0]
ON_A_GPU = "m.asin(x)", "m.gelu_tanh(x)", "m.sinh(x)", "x.std(1)", "Selu(x)", "LpNormalization(x)"


def on_devices(cases):
    return [
        pytest.param(*case, device, id=f"{case[0]} on {device}")
        for case in cases
        for device in ["cpu", GPU][: 1 + (case[0] in ON_A_GPU)]
    ]


def evaluate(expression, m, arguments):
    convert = torch.tensor if m is torch else lambda a: weft.Tensor(a, device=arguments[0].device)
    names = {"m": m, "F": F, "labels": convert(LABELS), "places": convert(PLACES)}
    return eval(expression, names | dict(zip("xy", arguments, strict=False)))


def check(function, in_torch, values, device):
    theirs = [torch.tensor(value, requires_grad=True) for value in values]
    result = evaluate(in_torch, torch, theirs)
    # Unequal weights, since a normalisation's plain sum has no gradient.
    weights = np.float32(1 + np.arange(result.numel()) % 3)
    expected = torch.autograd.grad(result.flatten(), theirs, torch.tensor(weights))

    def loss(arguments):
        return (function(arguments).flatten() * weft.Tensor(weights, device=device)).sum()

    actual = weft.grad(loss)([weft.Tensor(value, device=device) for value in values])
    for ours, wanted in zip(actual, expected, strict=True):
        # Outside a function's domain, PyTorch's formula for its slope may still give a number.
        outside = result.isnan() if result.shape == wanted.shape else False
        known = ~(wanted.isnan() | outside).numpy()
        np.testing.assert_allclose(ours.numpy()[known], wanted.numpy()[known], 2e-4, 2e-5)


@pytest.mark.parametrize(("expression", "in_torch", "values", "name"), on_devices(TENSOR_CASES))
def test_tensor_op(expression, in_torch, values, name):
    check(lambda arguments: evaluate(expression, weft, arguments), in_torch, values, name)


@pytest.mark.parametrize(("node", "in_torch", "values", "name"), on_devices(ONNX_CASES))
def test_onnx_op(node, in_torch, values, name):
    inputs = ", ".join(f"float{list(v.shape)} {n}" for n, v in zip("xy", values, strict=False))
    graph = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 29]> edges ({inputs}) => (result)
        <float half = {{0.5}}, float six = {{6}}, int64[1] last = {{-1}}> {{ result = {node} }}""")
    model = weft.Model(graph.SerializeToString(), name)
    check(lambda x: model(dict(zip("xy", x, strict=False)))["result"], in_torch, values, name)


@pytest.mark.parametrize("dynamo", [False, True])
def test_exported_functions(dynamo):
    class Functions(torch.nn.Module):
        def forward(self, x):
            return tuple(eval(expression, {"m": torch, "F": F, "x": x}) for expression in EXPORTED)

    file = io.BytesIO()
    options = {"input_names": ["x"], "output_names": EXPORTED, "dynamo": dynamo}
    program = torch.onnx.export(
        Functions().eval(), (torch.tensor(ROWS),), None if dynamo else file, **options
    )
    model = weft.Model(
        program.model_proto.SerializeToString() if dynamo else file.getvalue(), "cpu"
    )
    for expression in EXPORTED:
        check(lambda x, name=expression: model({"x": x[0]})[name], expression, [ROWS], "cpu")
