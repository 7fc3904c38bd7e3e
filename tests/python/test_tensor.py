"""The library's own tests check the arithmetic. These check that names and keywords reach it."""

import copy
import operator
import pickle

import numpy as np
import pytest
import safetensors.numpy
import torch
import torch.nn.functional as F  # noqa: N812
from numpy.testing import assert_allclose, assert_array_equal

import weft
from weft import Tensor

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(0.1, 0.9, (2, 4, 6)).astype(np.float32)
Y = RANDOM.uniform(0.1, 0.9, (4, 6)).astype(np.float32)
N = RANDOM.integers(1, 4, (2, 4, 6))


@pytest.fixture(autouse=True)
def _on_the_reference():
    weft.set_default_device("cpu")
    yield
    weft.set_default_device(None)


def check(actual, expected):
    if isinstance(expected, list | tuple):
        for pair in zip(actual, expected, strict=True):
            check(*pair)
        return
    assert isinstance(actual, Tensor)
    assert actual.shape == np.shape(expected)
    assert actual.dtype.kind == np.asarray(expected).dtype.kind
    assert_allclose(actual, expected, rtol=2e-5, atol=2e-6)


def evaluate(expression, convert, **names):
    return eval(
        expression, {"x": convert(X), "y": convert(Y), "n": convert(N), "X": X, "N": N, **names}
    )


UNARY = """negative abs sign square floor ceil round exp expm1 log log1p log2 log10 sqrt sin cos tan
    asin acos atan sinh cosh tanh asinh atanh isnan isinf isfinite zeros_like ones_like"""
BINARY = """add subtract multiply divide floor_divide remainder pow equal not_equal less less_equal
    greater greater_equal fmod minimum maximum atan2"""
BITWISE = "bitwise_and bitwise_or bitwise_xor left_shift right_shift"
OPERATORS = "+ - * / // % ** & | ^ << >>"
COMPARISONS = "== != < <= > >="
TYPES = "bool int8 int16 int32 int64 uint8 uint16 uint32 uint64 float16 bfloat16 float32 float64"
REDUCTIONS = "sum prod mean min max all any var std argmin argmax"

AS_NUMPY = [
    *(f"m.{name}(x)" for name in UNARY.split()),
    *(f"m.{name}(x, y), m.{name}(0.5, x)" for name in BINARY.split()),
    *(f"m.{name}(n, 2)" for name in BITWISE.split()),
    *(f"m.{name}(x), x.{name}(axis=1, keepdims=True)" for name in REDUCTIONS.split()),
    *(f"n {sign} 2, 7 {sign} n, N {sign} n" for sign in OPERATORS.split()),
    *(f"n {sign} 2, 2 {sign} n, N {sign} n" for sign in COMPARISONS.split()),
    "-x, +x, abs(-x), ~n, m.invert(n), m.acosh(x + 1), m.add(1, 2), x * X[0, 0, 0], x + [1] * 6",
    "x @ y.T, X @ y.T, m.matmul(x, x.mT), m.einsum('bij,kj->bik', x, y)",
    "m.zeros(3), m.ones((2, 3), dtype=bool), m.full(2, 7), m.full([2], 0.5), m.full_like(x, 2)",
    "m.arange(5), m.arange(7, 1, -2, dtype='float32'), m.linspace(0, 1, num=5)",
    "m.linspace(0, 2**30 + 4, 5, dtype='int64') % 8, m.linspace(9, -4, 6, dtype='int32')",
    "m.einsum('...i->...', x.reshape([1] * 20 + [-1]))",
    "m.eye(3), m.eye(2, 4, k=1), m.tri(3, k=-1), m.tril(x, k=1), m.triu(x)",
    "x.reshape(4, -1), x.reshape((-1,)), m.reshape(x, [8, 6]), x.flatten(), x.astype(m.int32)",
    "x.transpose(), x.transpose(1, 0, 2), x.transpose((2, 0, 1)), m.transpose(x, axes=(0, 2, 1))",
    "x.swapaxes(0, 1), m.moveaxis(x, 0, -1), m.expand_dims(x, axis=1), x[:1].squeeze(axis=0)",
    "m.flip(x), m.flip(x, axis=(0, 2)), m.roll(x, 2), m.roll(x, shift=-1, axis=1)",
    "m.repeat(x, repeats=2, axis=1), m.tile(y, 2), m.broadcast_to(y, (3, 4, 6)), m.diagonal(y, 1)",
    "m.pad(y, 1), m.pad(y, (1, 2), constant_values=3), m.pad(y, [(0, 1), (2, 0)])",
    "[m.pad(y, 2, mode=mode) for mode in ('edge', 'reflect', 'wrap')]",
    "m.concat([x, x]), m.concatenate((x, x), axis=-1), m.stack([y, y], axis=1)",
    "m.split(x, 2, axis=1), m.split(x, [1, 4], axis=2), list(x)",
    "m.take(x, [5, 0]), m.take(x, n, axis=2), m.take_along_axis(x, N, axis=1)",
    "m.sort(x, axis=1), m.argsort(x), x.cumsum(), m.cumprod(x, axis=1)",
    "x.sum(axis=(0, -1)), x.var(axis=1, ddof=1), x.sum(N[0, 0, 0] - 1)",
    "m.where(x > 0.5, x, 0), m.where(X > 0.5, 1, y), m.clip(x, 0.3, y + 0.3), x.clip(max=0.5)",
    "x[1], x[-1, 2], x[..., ::-2], x[:, None, 1:3], x[()], x[None], x[:, -(10**30) : 10**30]",
    "x[[1, 0]], x[:, n[0, 0], N[0, 1]], x[x > 0.5], x[[True, False]], x[N[0, 0, 0] - 2], x[[]]",
]


@pytest.mark.parametrize("expression", AS_NUMPY)
def test_as_numpy(expression):
    check(evaluate(expression, Tensor, m=weft), evaluate(expression, np.array, m=np))


AS_TORCH = [
    ("m.rsqrt(x), m.erf(x), m.sigmoid(x)", "m.rsqrt(x), m.erf(x), m.sigmoid(x)"),
    ("m.relu(x - y), m.leaky_relu(x - y, 0.2)", "F.relu(x - y), F.leaky_relu(x - y, 0.2)"),
    ("m.silu(x), m.softplus(x), m.gelu(x)", "F.silu(x), F.softplus(x), F.gelu(x)"),
    (
        "m.gelu_tanh(3 * x), m.one_hot(n, 5)",
        "F.gelu(3 * x, approximate='tanh'), 1.0 * F.one_hot(n, 5)",
    ),
    ("m.softmax(x), m.log_softmax(x, axis=1)", "x.softmax(-1), x.log_softmax(1)"),
    ("x.logsumexp(1), x.cummin(1), x.cummax(2)", "x.logsumexp(1), x.cummin(1)[0], x.cummax(2)[0]"),
    ("m.top_k(x, 2, axis=1, largest=False)", "x.topk(2, 1, largest=False)"),
    ("m.sort(x, descending=True), x.flatten(1)", "x.sort(descending=True)[0], x.flatten(1)"),
    (
        "m.layer_norm(x, eps=1), m.rms_norm(x, eps=1)",
        "F.layer_norm(x, [6], eps=1), F.rms_norm(x, [6], eps=1)",
    ),
    (
        "m.group_norm(x, 2), m.batch_norm(x, y[:, 0], y[:, 1])",
        "F.group_norm(x, 2), F.batch_norm(x, y[:, 0], y[:, 1])",
    ),
    (
        "m.conv(x, x[:, :2, :2], stride=2, padding=1, dilation=3, groups=2)",
        "F.conv1d(x, x[:, :2, :2], None, 2, 1, 3, 2)",
    ),
    (
        "m.conv_transpose(x, y.reshape(4, 2, 3), stride=3, padding=1, output_padding=2)",
        "F.conv_transpose1d(x, y.reshape(4, 2, 3), None, 3, 1, 2)",
    ),
    (
        "m.max_pool(x[None], 2), m.avg_pool(x[None], (2, 3), stride=1)",
        "F.max_pool2d(x[None], 2), F.avg_pool2d(x[None], (2, 3), 1)",
    ),
    (
        "m.attention(x, x, x, causal=True, scale=2)",
        "F.scaled_dot_product_attention(x, x, x, is_causal=True, scale=2)",
    ),
    ("m.attention(x, x, x, mask=y[:, :4])", "F.scaled_dot_product_attention(x, x, x, y[:, :4])"),
    ("m.put_along_axis(x, n, x, axis=1, mode='add')", "x.scatter_add(1, n, x)"),
    ("m.put(y, [0, 0], 1, mode='add')", "y.index_add(0, m.tensor([0, 0]), m.ones(2, 6))"),
    ("m.linear_scan(x, x, axis=0, initial=y)[1]", "x[1] * (x[0] * y + x[0]) + x[1]"),
    (
        "m.nn.cross_entropy(y, N[0, :, 0], ignore_index=1, label_smoothing=0.1, reduction='none')",
        "F.cross_entropy(y, n[0, :, 0], ignore_index=1, label_smoothing=0.1, reduction='none')",
    ),
    (
        "m.nn.mse_loss(x[0], y), m.nn.l1_loss(x[0], y, reduction='sum')",
        "F.mse_loss(x[0], y), F.l1_loss(x[0], y, reduction='sum')",
    ),
    (
        "m.nn.binary_cross_entropy_with_logits(x[0], y)",
        "F.binary_cross_entropy_with_logits(x[0], y)",
    ),
]


@pytest.mark.parametrize(("expression", "in_torch"), AS_TORCH)
def test_as_torch(expression, in_torch):
    expected = evaluate(in_torch, torch.tensor, m=torch, F=F)
    check(evaluate(expression, Tensor, m=weft), expected)


@pytest.mark.parametrize(
    ("expression", "error", "message"),
    [
        ("x + x.T", ValueError, r"add.*\[2, 4, 6\].*\[6, 4, 2\]"),
        ("x + 'a'", TypeError, "unsupported operand"),
        ("x + 2**70", OverflowError, "64 bits"),
        ("x + x.to('vulkan')", ValueError, "device"),
        ("x.sum(axis=3)", ValueError, "axis"),
        ("x.reshape(2.0, -1)", TypeError, "integers"),
        ("x.astype('complex64')", TypeError, "astype"),
        ("x[2]", IndexError, "2"),
        ("x[2**70]", IndexError, "index"),
        ("x[True]", IndexError, "True"),
        ("x[0.5]", IndexError, "0.5"),
        ("x[0, 0, 0, 0]", IndexError, "4"),
        ("bool(x)", ValueError, "48 elements"),
        ("len(x.sum())", TypeError, "no length"),
        ("m.pad(x, [1, 2, 3])", ValueError, "do not fit 3 axes"),
        ("m.pad(x, 1, mode='mean')", ValueError, "'constant', not 'mean'"),
        ("m.pad(x, 2**63)", OverflowError, "width"),
        ("m.ones([1] * 200).numpy()", (ValueError, NotImplementedError), "200"),
        ("m.split(x[:0], 2**40)", NotImplementedError, "pieces"),
        ("m.arange(2**32).argmax()", NotImplementedError, "argmax.*4294967296 positions"),
        ("m.random.uniform(2**33)", NotImplementedError, "uniform.*positions"),
        ("m.random.seed(1.5)", TypeError, "integer"),
        ("m.optim.SGD([x])", TypeError, "not a list"),
        ("m.Buffer(2**70, 'cpu')", OverflowError, "too big"),
        ("m.Tensor([[1], [2, 3]])", ValueError, "inhomogeneous"),
        ("m.Tensor([1j])", TypeError, "complex128"),
    ],
)
def test_errors_come_at_the_call(expression, error, message):
    with pytest.raises(error, match=message):
        evaluate(expression, Tensor, m=weft)


def test_assignment_is_seen_by_the_same_tensor_alone():
    x = alias = Tensor(X)
    others = [x[:], Tensor(x), +x, copy.copy(x), copy.deepcopy(x), x.astype(x.dtype), x.to("cpu")]
    expected = X.copy()
    for array in (x, expected):
        array += 1
        array[0, [1, 2]] *= 2
        array[array > 1.8] = -1
        array[1] = Y
        assert operator.itruediv(array, 2) is array
    check(alias, expected)
    check(others, [X] * len(others))
    assert weft.asarray(x) is x


@pytest.mark.parametrize(
    "statements",
    [
        "x[0][1] = 5; x[1][2][3] += 1; x[0, 1:][::2][..., 0] *= 2",
        "for row in x: row += 1",
        "for row in list(x[0]): row *= 2",
        "for element in x[0, 0]: element += 1",
        "total = x[0, 0, 0]; total += 1",
        "row = x[0]; x += 1; row *= 2; row[0] = 0",
        "x.T[0] = 5; x.transpose(1, -1, 0)[1] += 1; x.mT[0][0] = 7; x.swapaxes(0, 1)[2] = 8",
        "x.reshape(-1)[7] = 5; x[1].reshape(-1)[3] = 6; x.T.reshape(2, 3, 4, 2)[0] = 7",
        "x.T.reshape(-1)[3] = 5; x.flatten()[0] = 6; x[[0, 1]][0] = 7; x[x > 0][0] = 8",
        "m.flip(x, 1)[0, 0] = 5; m.moveaxis(x, 0, 2)[1] = 6; m.expand_dims(x, 0)[0, 1, 1] = 7",
        "a, b = m.split(x, 2, axis=-1); a += 1; b[0] = 0; m.split(x, [1], axis=1)[1][0] = 3",
        "x = (x + 0).reshape(4, 12); x[0][1] = 5",
        "for i in m.arange(2): x[i][0] = 5",
        "y = x; x = y[1]; x[0][1] = 5",
    ],
)
def test_assignment_to_a_view_is_as_in_numpy(statements):
    ours, theirs = {"m": weft, "x": Tensor(X)}, {"m": np, "x": X.copy()}
    for names in (ours, theirs):
        exec(statements, names)
    check(ours["x"], theirs["x"])


def test_views_reach_their_base_under_transforms():
    x = weft.zeros((2, 2))
    bump = weft.compile(lambda row: row.assign(row + 1))
    clear = weft.compile(lambda: x[0][:1].assign(0))
    for _ in range(2):
        for row in x:
            bump(row)
        clear()
    assert x.tolist() == [[0, 2], [2, 2]]

    def total(y):
        for row in y:
            row *= row
        return y.sum()

    assert weft.grad(total)(x).tolist() == [[0, 4], [4, 4]]
    with pytest.raises(ValueError, match="would change a parameter"):
        weft.grad(lambda: total(x), x)()
    assert x.tolist() == [[0, 2], [2, 2]]


def test_a_tensor_shares_nothing_with_numpy(device):
    source = np.arange(1 << 20, dtype=np.float32)
    x = Tensor(source)
    source[:] = -1
    x.numpy()[:] = -2
    np.from_dlpack(x)[:] = -3
    assert_array_equal(x, np.arange(1 << 20))


@pytest.mark.parametrize("name", TYPES.split())
def test_every_type_crosses_dlpack_and_pickle(name):
    source = torch.tensor(N - 1).to(getattr(torch, name)).mT[:, ::2]
    x = pickle.loads(pickle.dumps(weft.from_dlpack(source)))
    assert x.dtype == getattr(weft, name.replace("bool", "bool_")) == x.numpy().dtype
    assert x.tolist() == source.tolist()
    assert torch.from_dlpack(x).dtype == source.dtype
    assert torch.from_dlpack(x).tolist() == source.tolist()
    assert Tensor(source[:0]).shape == torch.from_dlpack(x[:0]).shape == (0, 3, 4)


def test_iteration_makes_rows_as_it_goes_of_the_value_at_its_start():
    assert next(iter(weft.zeros((2**40, 3)))).shape == (3,)
    x = weft.arange(2)
    rows = iter(x)
    x += 5
    assert [row.item() for row in rows] == [0, 1]


def test_an_index_may_be_another_librarys_array_or_anything_with_index():
    class One:
        def __index__(self):
            return 1

    x = Tensor([5, 6])
    indices = [torch.tensor([1]), np.array([1, 0]), np.uint8(1), One()]
    assert [x[index].tolist() for index in indices] == [[6], [6, 5], 6, 6]


def test_python_values():
    assert [Tensor(it).dtype for it in (1.5, [1], [True], np.zeros(1))] == ["f4", "i8", "?", "f8"]
    assert (Tensor([1], "float16") * 2.5 * np.float32(2)).dtype == weft.float16
    assert Tensor([0.1], weft.float64).item() == 0.1
    x = Tensor([[2.5]])
    assert (float(x), int(x), bool(x), f"{x:.2f}", len(x), x.ndim) == (2.5, 2, True, "2.50", 1, 2)
    assert repr(weft.eye(2, dtype=int)) == (
        "Tensor([[1 0]\n        [0 1]], dtype=int64, device='cpu')"
    )


def test_numpys_own_functions_compute_on_the_host():
    x = Tensor(Y)
    assert_array_equal(np.mean(x, axis=0), Y.mean(axis=0), strict=True)
    assert_array_equal(np.concatenate([np.exp(x), x]), np.concatenate([np.exp(Y), Y]))
    assert Y[1, 2] in x
    assert 2 not in x
    with pytest.raises(ValueError, match="read-only"):
        np.copyto(x, 0)


def test_realize_and_explain_take_trees(device):
    x = Tensor(X)
    tree = {"a": [weft.label(x + 1, "first")], "b": (x * 2, None)}
    assert "first" in weft.explain(tree).kernels[0].sources
    assert not tree["b"][0].is_realized
    weft.realize(tree)
    assert tree["b"][0].is_realized


def test_files(tmp_path, pytestconfig):
    path = tmp_path / "arrays"
    weft.save_safetensors(path, {"x": Tensor(X), "n": N.T}, {"note": "é"})
    assert_array_equal(safetensors.numpy.load_file(path)["n"], N.T, strict=True)
    assert (weft.detect_format(path), weft.load_metadata(path)) == ("safetensors", {"note": "é"})
    mapped = weft.load_arrays(path)["x"]
    weft.save_npz(path, {"y": Y})
    assert not mapped.flags.writeable
    assert_array_equal(mapped, X, strict=True)
    assert_array_equal(weft.load_arrays(path)["y"], Y, strict=True)
    weft.save_npy(path, N)
    assert_array_equal(weft.load_array(path), np.load(path), strict=True)
    with pytest.raises(FileNotFoundError, match="absent"):
        weft.save_npy(tmp_path / "absent/x.npy", X)

    picture = pytestconfig.rootpath / "examples/digits/three.png"
    plain = weft.load_image(picture, height=4, width=6)
    shifted = weft.load_image(picture, height=4, width=6, mean=[0, 1, 2], std=2, channels_last=True)
    assert_allclose(shifted, (plain.transpose(1, 2, 0) - [0, 1, 2]) / 2, atol=1e-6)
