"""An infinity reaches only the results that read it: no zero of Weft's own making multiplies it."""

import numpy as np
import pytest
import torch

import weft as package
from graphs import Graph

# Taps, strides, dilations and groups.
WINDOWS = [
    ([3, 3], [2, 2], [1, 1], 1),
    ([2, 5], [3, 3], [1, 1], 2),
    ([3, 2], [1, 2], [2, 2], 1),
    ([4, 3], [3, 4], [2, 6], 2),
]


def spiked(g, *shape):
    x = g.floats(*shape)
    x[0, 0, 1, 1], x[0, -1, -1, 0] = np.inf, np.inf
    return x


@pytest.mark.parametrize("device", ["cpu", "gl", "vulkan"])
def test_transposed_convolution(weft, tmp_path, device):
    g = Graph(domain="")
    x = spiked(g, 1, 2, 4, 3)
    for taps, strides, dilations, groups in WINDOWS:
        filters = g.weight(np.abs(g.floats(2, 2, *taps)))
        options = {"strides": strides, "dilations": dilations, "group": groups}
        g.add("ConvTranspose", x, filters, pads=[1, 0, 0, 1], **options)
    assert not any(np.isnan(y).any() for y in g.oracle().values())
    g.check(weft, tmp_path, device)


@pytest.mark.parametrize("device", ["cpu", "webgpu"])
def test_resize(weft, tmp_path, device):
    g = Graph(domain="")
    x, sizes = np.float32([1, np.inf, 3, 5]), g.weight(np.int64([7]))
    expected = np.float32([1, np.inf, np.inf, np.inf, 3, 4, 5])
    options = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    g.add("Resize", x, None, None, sizes, expect=expected, **options)
    g.check(weft, tmp_path, device)


def pulled_back(function, x, cotangent):
    x, cotangent = (package.Tensor(v, device="cpu") for v in (x, cotangent))
    return package.grad(lambda v: (function(v) * cotangent).sum())(x).numpy()


@pytest.mark.parametrize(("taps", "strides", "dilations", "groups"), WINDOWS)
def test_gradient_of_a_convolution(taps, strides, dilations, groups):
    g = Graph()
    x, filters = g.floats(1, 2, 14, 22), np.abs(g.floats(2, 2 // groups, *taps))
    options = {"stride": strides, "dilation": dilations, "groups": groups}
    theirs = torch.tensor(x, dtype=torch.float64, requires_grad=True)
    y = torch.nn.functional.conv2d(theirs, torch.tensor(filters).double(), **options)
    cotangent = spiked(g, *y.shape)
    y.backward(torch.tensor(cotangent))
    weights = package.Tensor(filters, device="cpu")
    actual = pulled_back(lambda v: package.conv(v, weights, **options), x, cotangent)
    np.testing.assert_allclose(actual, theirs.grad, atol=1e-5, equal_nan=False)


def test_gradient_of_a_running_maximum():
    x, cotangent = np.float32([1, 0, 2, 3]), np.float32([1, 2, np.inf, 4])
    assert pulled_back(lambda v: v.cummax(0), x, cotangent).tolist() == [3, 0, np.inf, 4]
