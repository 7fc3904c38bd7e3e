"""The older forms of ops, which ONNX's own tests do not cover: those are all of recent opsets."""

import numpy as np
import pytest

from graphs import Graph


def opset_6(g):
    """ONNX Runtime no longer runs these."""
    x, channels, plane = g.floats(2, 3, 4), g.floats(3), g.floats(3, 4)
    along = channels[:, None]
    g.add("Add", x, channels, broadcast=1, axis=1, expect=x + along)
    g.add("Div", x, plane, broadcast=1, expect=x / plane)
    g.add("Greater", x, channels, broadcast=1, axis=1, expect=x > along)
    g.add("Pow", np.abs(x), channels, broadcast=1, axis=1, expect=np.abs(x) ** along)
    g.add("PRelu", x, channels, expect=np.where(x < 0, x * along, x))
    g.add("Gemm", plane.T, plane, plane[0], broadcast=1, expect=plane.T @ plane + plane[0])
    g.add("Dropout", x, is_test=1, ratio=0.5, expect=x)
    g.add(
        "Upsample",
        x[None],
        height_scale=2.0,
        width_scale=3.0,
        expect=x[None].repeat(2, 2).repeat(3, 3),
    )
    unit = (x - along) / np.sqrt(along**2 + np.float32(1e-5))
    g.add(
        "BatchNormalization",
        x,
        *[channels] * 3,
        channels**2,
        is_test=1,
        expect=unit * along + along,
    )


def withdrawn_ops(g):
    image = g.floats(2, 3, 4, 5)
    for op in "Affine", "ParametricSoftplus", "ScaledTanh":
        g.add(op, image * 9, alpha=0.3, beta=4.0)
    g.add("Scale", image, scale=0.3)
    g.add("ThresholdedRelu", image, alpha=0.3)
    g.add("ImageScaler", image, scale=0.3, bias=[1.0, -2.0, 0.5])
    g.add("Crop", image, border=[1, 0, 2, 1])
    g.add("Crop", image, border=[2, 1, 0, 0], scale=[3, 2])
    g.add("DynamicSlice", image, np.int64([1, -3]), np.int64([9, -1]), np.int64([1, 3]))
    g.add("MeanVarianceNormalization", image)
    g.add("MeanVarianceNormalization", image, across_channels=1)
    g.add("MeanVarianceNormalization", image, normalize_variance=0)


def before_opset_6(g):
    image = g.floats(1, 2, 4, 5)
    g.add("Reshape", image, shape=[0, -1], consumed_inputs=[0])
    g.add("Concat", image, image, axis=2)
    g.add("Conv", image, g.floats(3, 2, 2, 2), pads=[1, 0, 1, 0])
    g.add("MaxPool", image, kernel_shape=[2, 2])
    g.add("LRN", image, size=3)
    g.add("Pad", image, pads=[0, 0, 1, 0, 0, 0, 0, 2])
    g.add("Split", image, axis=3, split=[1, 4], outputs=(0, 1))


def attributes_that_became_inputs(g):
    x, image = g.floats(2, 1, 6), g.floats(1, 2, 5, 4)
    g.add("Squeeze", x, axes=[1])
    g.add("Unsqueeze", x, axes=[0, 3])
    g.add("Split", x, axis=2, split=[1, 5], outputs=(0, 1))
    g.add("Split", x, axis=2, outputs=(0, 1, 2))
    for op in "Sum", "Mean", "Max", "Prod", "L1", "LogSumExp", "SumSquare":
        g.add(f"Reduce{op}", x, axes=[0, 2], keepdims=0)
    for op in "Softmax", "LogSoftmax", "Hardmax":
        g.add(op, image)
        g.add(op, image, axis=2)
    g.add("Dropout", x)
    g.add("Selu", x)
    g.add("ArgMax", x)
    g.add("DepthToSpace", g.floats(1, 8, 2, 3), blocksize=2)
    g.add("LpPool", image, kernel_shape=[2, 2], p=3)
    for padding in "SAME_UPPER", "SAME_LOWER", "VALID":
        window = {"auto_pad": padding, "strides": [2, 2]}
        g.add("Conv", image, g.floats(3, 2, 2, 3), **window)
        g.add("ConvTranspose", image, g.floats(2, 3, 3, 3), **window)
        g.add("AveragePool", image, kernel_shape=[2, 3], **window)
    g.add("ConvTranspose", image, g.floats(2, 3, 3, 3), strides=[2, 2], output_shape=[10, 8])
    if g.opset < 11:
        g.add("Clip", x, min=-0.5)
        g.add("Clip", np.float32([np.inf, -np.inf, 1]))
        g.add("Pad", x, pads=[0, 0, 2, 1, 0, -1], value=1.5)
        g.add("Pad", x, pads=[0, 0, 2, 0, 0, 1], mode="reflect")
    if g.opset < 10:
        g.add("Slice", x, starts=[1, -4], ends=[9, -1], axes=[0, 2])
        g.add("TopK", x, k=2, outputs=(0, 1))
    for mode in "nearest", "linear":
        scales = [1.0, 1.0, 1.7, 3.0]
        if g.opset < 9:
            g.add("Upsample", image, scales=scales, mode=mode)
        elif g.opset == 9:
            g.add("Upsample", image, g.weight(np.float32(scales)), mode=mode)
        elif g.opset == 10:
            g.add("Resize", image, g.weight(np.float32([1, 1, 0.7, 2.5])), mode=mode)
        else:
            region, scales = g.weight(np.float32([])), g.weight(np.float32(scales))
            g.add("Resize", image, region, scales, mode=mode)
    if g.opset < 9:
        each = [np.abs(g.floats(2, 5, 4)) for _ in range(4)]
        g.add("BatchNormalization", image, *each, spatial=0)
    if g.opset in (9, 10):
        g.add("Scatter", x, np.int64([[[4, 0]]]), g.floats(1, 1, 2), axis=2)
        g.add("OneHot", np.int64([1, 2, 5]), g.weight(np.int64([3])), np.float32([2, 7]))
    if g.opset >= 10:
        g.add("RoiAlign", image, np.float32([[0, 1, 3, 3]]), np.int64([0]), sampling_ratio=2)


def forms_since_16(g):
    image = g.floats(1, 4, 5, 4)
    g.add("GridSample", image, g.floats(1, 2, 3, 2), mode="bicubic")
    g.add("GridSample", image, g.floats(1, 2, 3, 2), mode="bilinear")
    g.add("DFT", g.floats(2, 6, 3, 1))
    g.add("GroupNormalization", image, g.floats(2), g.floats(2), num_groups=2)
    g.add("BatchNormalization", image, *np.abs(g.floats(4, 4)), training_mode=1, outputs=(0, 1, 2))


@pytest.mark.parametrize(
    ("family", "opset"),
    [
        (before_opset_6, 4),
        (opset_6, 6),
        (withdrawn_ops, 7),
        *((attributes_that_became_inputs, opset) for opset in (7, 9, 10, 11, 12)),
        (forms_since_16, 18),
    ],
)
def test_family(weft, tmp_path, family, opset):
    """Only the importer looks at the opset, so the reference evaluator will do."""
    graph = Graph(opset, domain="")
    family(graph)
    graph.check(weft, tmp_path, "cpu")
