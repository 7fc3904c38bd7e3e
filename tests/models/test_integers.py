"""Integer results that fit their type are exact, though a sum on the way, or a float, is not."""

import math
from fractions import Fraction

import numpy as np
import pytest

import weft as package
from graphs import Graph

WIDE = np.int32, np.uint32, np.int64, np.uint64


def by_rows(function, x):
    return np.array([function(row) for row in x.tolist()], x.dtype)


def means(g):
    for dtype in WIDE:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        rows = [[high] * 3, [high, high - 1, high], [low] * 3, [low, low, low + 1], [low, high, 5]]
        rows += [[-7, 2, 0], [-(2**31), -(2**30), 1], [low, 2, 0]] if low else []
        rows += [[-(2**32)] * 2 + [1 - 2**32]] if dtype is np.int64 else []
        x = np.array(rows, dtype)
        expected = by_rows(lambda row: int(Fraction(sum(row), 3)), x)
        g.add("ReduceMean", x, g.weight(np.int64([1])), keepdims=0, expect=expected)
    large = np.float16([60000, -60000])
    g.add("Mean", large, large, expect=large)


def norms(g):
    for dtype, bits in zip(WIDE, (31, 32, 53, 53), strict=True):
        unit = 2**bits // 5 - 1
        rows = [[3 * unit, 4 * unit], [3 * unit, 4 * unit - 1], [2**bits - 1, 9], [0, 0], [1, 1]]
        x = np.array(rows + g.random.integers(0, unit, (20, 2)).tolist(), dtype)
        x[::2] *= dtype(-1 if np.iinfo(dtype).min else 1)
        expected = by_rows(lambda row: math.isqrt(sum(v * v for v in row)), x)
        g.add("ReduceL2", x, g.weight(np.int64([1])), keepdims=0, expect=expected)


def powers(g):
    bases, exponents = np.int64([3, -7, 2**53 + 1, 2, -1, 0]), np.float32([39, 21, 1, -1, -3, 0])
    g.add("Pow", bases, exponents, expect=np.int64([3**39, -(7**21), 2**53 + 1, 0, -1, 1]))
    bases = np.int32([46340**2, 46340**2 - 1, 7**8, 1289**2, 2])
    roots = np.int32([46340, 46339, 49, 1289**3, 1518500249])
    g.add("Pow", bases, np.float32([0.5, 0.5, 0.25, 1.5, 30.5]), expect=roots)
    g.add("Pow", np.int32([0, -1]), np.int64([2**32, 2**32 + 1]), expect=np.int32([0, -1]))


def shifts_and_scales(g):
    x = np.int64([2**60 + 1, -(2**60) - 1, 1, -1, 2, -2])
    g.add("Shrink", x, bias=1.0, lambd=1.5, expect=np.int64([2**60, -(2**60), 0, 0, 1, -1]))
    g.add("Shrink", x, bias=2.5, lambd=1.0, expect=np.int64([2**60 - 2, 2 - 2**60, 0, 0, 0, 0]))
    g.add("Shrink", np.uint8([0, 1, 255]), bias=0.5, expect=np.uint8([0, 0, 254]))
    g.add("Erf", np.int32([0, 3, -7, 2**31 - 1]), expect=np.int32([0, 0, -1, 1]))
    a, b, c = np.int32([[2**30 + 1, 2**30]]), np.int32([[3], [3]]), np.int32([1])
    g.add("Gemm", a, b, c, alpha=0.25, beta=0.25, expect=np.int32([[3 * 2**29 + 1]]))
    g.add("Gemm", a, b, a[:, :1], beta=-5.0, expect=np.int32([[2**30 - 2]]))
    ends = (g.weight(np.int32(v)) for v in (-(2**31), 2**31 - 1, 2**30))
    g.add("Range", *ends, expect=np.int32([-(2**31), -(2**30), 0, 2**30]))


def interpolation(g):
    x, between = np.int32([[[[2**30 + 1, 2**30 + 7]]]]), np.int32([[[[1, 4, 7]]]]) + 2**30
    options = {"mode": "linear", "coordinate_transformation_mode": "align_corners"}
    g.add("Resize", x, None, None, g.weight(np.int64([1, 1, 1, 3])), expect=between, **options)
    grid = np.float32([[[[-1, 0], [0, 0], [1, 0]]]])
    g.add("GridSample", x, grid, align_corners=1, expect=between)


@pytest.mark.parametrize(
    ("family", "gpu"),
    [
        (means, "gl"),
        (norms, "vulkan"),
        (powers, "vulkan"),
        (shifts_and_scales, "webgpu"),
        (interpolation, "webgpu"),
    ],
)
def test_onnx_ops(weft, tmp_path, family, gpu):
    graph = Graph(domain="")
    family(graph)
    for device in "cpu", gpu:
        graph.check(weft, tmp_path, device)


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_statistics_of_tensors(device):
    for dtype, start in (np.int32, 1_800_000_000), (np.int64, -(2**62)), (np.uint64, 2**63):
        x = package.Tensor(np.array([start, start + 60], dtype), device=device)
        assert (x.var().item(), x.std().item()) == (900, 30)
        assert x.mean().item() == np.float32(start + 30)
    assert package.Tensor([2**40 + 1, -(2**40)], device=device).mean().item() == 0.5


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_integers_compare_exactly_with_floats(device):
    integers = np.int32([[10**9 + 1], [10**9], [2**31 - 1], [-(2**31)], [0], [-1]])
    floats = np.float32([1e9, 2**31, -0.5, 0, np.nan, np.inf, -1e30])
    x, y = package.Tensor(integers, device=device), package.Tensor(floats, device=device)
    for name in "equal", "not_equal", "less", "greater_equal":
        ours, exact = getattr(package, name), getattr(np, name)
        assert ours(x, y).tolist() == exact(integers, floats.astype(float)).tolist()
        assert ours(1e9 + 0.5, x).tolist() == exact(1e9 + 0.5, integers).tolist()
