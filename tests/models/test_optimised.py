"""What ONNX Runtime's optimisers write. Where only its GPU providers run that, standard ops or
NumPy give the expected result."""

import numpy as np
import pytest

from graphs import Graph

LAST, FIRST = (0, 2, 3, 1), (0, 3, 1, 2)


def by_onnx_runtime(op, *inputs, domain="", **attributes):
    graph = Graph(domain=domain)
    graph.add(op, *inputs, **attributes)
    (result,) = graph.oracle().values()
    return result


def diffusion(g):
    f = g.floats
    x, gamma, beta, bias = f(2, 3, 5, 8), f(8), f(8), f(8)

    def normalised(image):
        first = image.transpose(FIRST).copy()
        y = by_onnx_runtime("GroupNormalization", first, gamma, beta, num_groups=2, epsilon=0.1)
        return y.transpose(LAST)

    options, y = {"groups": 2, "epsilon": 0.1}, normalised(x)
    g.add("GroupNorm", x, gamma, beta, activation=1, **options, expect=y / (1 + np.exp(-y)))
    options["activation"] = 0
    first = x.transpose(FIRST).copy()
    g.add("GroupNorm", first, gamma, beta, channels_last=0, **options, expect=y.transpose(FIRST))
    for skip in f(2, 3, 5, 8), f(2, 1, 1, 8), f(2, 8):
        total = x + (skip if skip.ndim == 4 else skip[:, None, None]) + bias
        inputs = x, gamma, beta, skip, bias
        g.add("SkipGroupNorm", *inputs, **options, outputs=(0, 1), expect=normalised(total))
        g.expected[g.outputs[-1]] = total
    left, right = np.split(x[0] + bias, 2, -1)
    g.add("BiasSplitGelu", x[0], bias, expect=left * by_onnx_runtime("Gelu", right.copy()))
    g.add("BiasAdd", x[0], bias, x[1], expect=x[0] + bias + x[1])
    filters, window = f(8, 4, 2, 3), {"group": 2, "pads": [1, 0, 0, 2], "strides": [1, 2]}
    y = by_onnx_runtime("Conv", first, filters, bias, **window).transpose(LAST)
    g.add("NhwcConv", x, filters.transpose(LAST).copy(), bias, **window, expect=y)


def quantised_images(g):
    filters, scales = g.weight(g.bytes(4, 3, 2, 2)), g.weight(np.abs(g.floats(4)) / 99)
    step, zero = g.weight(np.float32(0.05)), g.weight(np.uint8(120))
    parameters = step, zero, filters, scales, zero, step, zero, g.weight(np.int32([5, -90, 0, 70]))
    g.add("QLinearConv", g.bytes(1, 3, 5, 4), *parameters)
    g.add("QLinearConv", g.bytes(2, 5, 4, 3), *parameters, channels_last=1, pads=[1, 0, 1, 1])
    g.add("NhwcMaxPool", g.bytes(2, 5, 4, 3), kernel_shape=[2, 3], strides=[2, 1], ceil_mode=1)


def fused_activations(g):
    a, b = g.floats(3, 4), g.floats(4, 5)
    parameters = {"activation_alpha": 0.3, "activation_beta": 0.7, "activation_gamma": 1.2}
    for names, taken in [
        ("Relu Sigmoid Softplus Softsign Tanh", ""),
        ("Celu Elu LeakyRelu ThresholdedRelu", "alpha"),
        ("HardSigmoid ParametricSoftplus ScaledTanh", "alpha beta"),
        ("Selu", "alpha gamma"),
    ]:
        given = {f"activation_{p}": parameters[f"activation_{p}"] for p in taken.split()}
        for name in names.split():
            g.add("FusedGemm", a, b, activation=name, **given)
    image, filters = g.floats(1, 2, 5, 5), g.floats(3, 2, 3, 3)
    g.add("FusedConv", image, filters, activation="HardSwish")
    g.add("FusedConv", image, filters, activation="LeakyRelu", activation_params=[0.3])


def transformers(g):
    f = g.floats
    x, w, bias = f(2, 3, 8), f(8, 4), f(4)
    fused = by_onnx_runtime("FastGelu", x @ w, bias, domain="com.microsoft")
    g.add("GemmFastGelu", x, w, bias, expect=fused)
    g.add("TransposeMatMul", x, f(5, 8), transB=1, alpha=0.5)
    g.add("GatedAdd", x, f(2, 3, 8), f(2, 3, 1))
    g.add("GatedRMSNorm", x, f(4), f(2, 3, 8))
    g.add("GatedRMSNorm", x, f(8), f(2, 3, 8), activation="sigmoid", epsilon=0.1)
    g.add("ScaledSiLU", x, alpha=0.4)
    g.add("ScaledSiLU", x, np.array(1.5, np.float32))
    g.add("LinearAttentionGate", x, f(8), f(8), f(2, 3, 8), outputs=(0, 1))
    g.add("CausalConvWithState", x, f(3, 1, 4), f(3), f(2, 3, 3), ndim=1, outputs=(0, 1))
    sequences = x, f(2, 3, 8) / 3, f(2, 3, 6), f(2, 2, 4, 3), -np.abs(f(2, 3, 2)), f(2, 3, 2)
    g.add("LinearAttention", *sequences, q_num_heads=2, kv_num_heads=2, outputs=(0, 1))
    blocks = g.weight(g.random.permutation(48).astype(np.int32) // 16)
    packed = map(g.weight, (g.bytes(5, 3, 8), f(5, 3) / 9))
    g.add("MatMulNBits", f(2, 48), *packed, None, blocks, K=48, N=5, block_size=16)

    table, length = f(2, 8), g.weight(np.int64(20))
    ahead = np.arange(20) - np.arange(20)[:, None]
    for is_bidirectional, buckets in [
        (1, np.digitize(np.abs(ahead), [1, 2, 6]) + 4 * (ahead > 0)),
        (0, np.digitize(-ahead, [1, 2, 3, 4, 6, 8, 12])),
    ]:
        options = {"max_distance": 16, "is_bidirectional": is_bidirectional}
        inputs = table.reshape(8, 2), length, length
        g.add("RelativePositionBias", *inputs, **options, expect=table[None][..., buckets])


def forerunners_of_standard_ops(g):
    image, w = g.floats(1, 2, 4, 5), g.weight
    g.add("GridSample", image, g.floats(1, 3, 2, 2))
    g.add("GridSample", image, g.floats(1, 3, 2, 2), mode="bicubic", padding_mode="reflection")
    g.add("GatherND", image, np.int32([[0, 1], [0, 0]]))
    g.add("Trilu", image, w(np.int64(1)), upper=0)
    g.add("Pad", image, w(np.int64([0, 0, 1, 0, 0, 1, 0, 2])), w(np.float32([3])))
    g.add("ExpandDims", image, w(np.int32(-2)))
    g.add("Range", w(np.int32(2)), w(np.int32(7)))
    g.add("MatMulInteger16", np.int16([[300, -2]]), np.int16([[900], [7]]))


def activations_in_lower_case(g):
    for op, gates, names in [
        ("GRU", 3, ["hardsigmoid", "softsign"]),
        ("LSTM", 4, ["sigmoid", "SCALEDTANH", "leakyrelu"]),
    ]:
        inputs = g.floats(3, 2, 4), g.floats(1, 2 * gates, 4), g.floats(1, 2 * gates, 2)
        parameters = {"activation_alpha": [0.4, 0.2], "activation_beta": [0.6]}
        g.add(op, *inputs, domain="", hidden_size=2, activations=names, **parameters)


@pytest.mark.parametrize(
    ("family", "device"),
    [
        (diffusion, "gl"),
        (diffusion, "webgpu"),
        (quantised_images, "webgpu"),
        (fused_activations, "cpu"),
        (transformers, "cpu"),
        (forerunners_of_standard_ops, "cpu"),
        (activations_in_lower_case, "cpu"),
    ],
)
def test_family(weft, tmp_path, family, device):
    graph = Graph()
    family(graph)
    graph.check(weft, tmp_path, device)
