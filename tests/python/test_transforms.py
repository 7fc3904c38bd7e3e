import copy
import gc
import weakref
from collections import namedtuple

import numpy as np
import pytest
from numpy.testing import assert_allclose

import weft
from weft import Tensor

Pair = namedtuple("Pair", ["left", "right"])


def plain(tree):
    """With lists of numbers in place of tensors."""
    if isinstance(tree, dict):
        return {key: plain(part) for key, part in tree.items()}
    if isinstance(tree, list | tuple):
        return [plain(part) for part in tree]
    return tree.tolist() if isinstance(tree, Tensor) else tree


def test_a_gradient_has_the_form_of_its_variables():
    def function(tree, scale, *, power):
        left, right = tree["pair"]
        return (left * right**power).sum() * scale + tree["list"][0]

    tree = {"pair": Pair(Tensor([1.0, 2]), Tensor(3.0)), "list": [Tensor(1.0), None]}
    value, gradient = weft.value_and_grad(function)(tree, 2, power=2)
    assert value.item() == 55
    assert plain(gradient) == {"pair": [[18, 18], 36], "list": [1, None]}
    assert isinstance(gradient["pair"], Pair)
    assert weft.grad(function, -1)(tree, Tensor(2.0), power=2).item() == 27


def test_gradients_nest_and_take_several_arguments_and_aux():
    x = Tensor(2.0)
    assert weft.grad(weft.grad(lambda x: x * x * x))(x).item() == 12
    assert plain(weft.grad(lambda a, b: a * a * b.detach() + b, (1, 0))(x, x)) == [1, 8]
    both = weft.value_and_grad(lambda: (x * x, {"next": x + 1}, "text"), [x], has_aux=True)
    assert plain(both()) == [[4, {"next": 3}, "text"], [4]]
    assert plain(weft.grad(lambda x: (x * x, x + 1), has_aux=True)(x)) == [4, 3]


def test_vjp_and_custom_gradient():
    result, pullback = weft.vjp(lambda a, b: {"p": a * b, "q": a + b}, Tensor(2.0), Tensor(3.0))
    assert plain(result) == {"p": 6, "q": 5}
    assert plain(pullback({"q": None, "p": Tensor(10.0)})) == [30, 20]

    def backward(args, result, cotangent):
        return cotangent * args[2] + result, None, None

    function = weft.custom_gradient(lambda a, b, factor: a * b, backward)
    gradient = weft.grad(lambda a, b: 2 * function(a, b, 100), (0, 1))
    assert plain(gradient(Tensor(2.0), Tensor(3.0))) == [206, 0]


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda x: weft.grad(lambda x: x)(2.0), TypeError, "not for a float"),
        (lambda x: weft.grad(lambda x: x, 1)(x), TypeError, "no positional argument 1"),
        (lambda x: weft.grad(lambda x: (x, x))(x), TypeError, "has_aux"),
        (lambda x: weft.grad(lambda x: x)(x), ValueError, r"\[2\]"),
        (lambda x: weft.grad(lambda x: {}["key"])(x), KeyError, "key"),
        (lambda x: weft.compile(lambda x: {}["key"])(x), KeyError, "key"),
        (lambda x: weft.compile(lambda x: x.numpy())(x), ValueError, "compile"),
        (lambda x: weft.compile(lambda x: x)(np.ones(2)), TypeError, "weft.Tensor"),
        (lambda x: weft.vjp(lambda x: [x], x)[1](x), TypeError, "a list or a tuple of 1"),
    ],
)
def test_misuse_is_an_error_that_leaves_no_trace(call, error, message):
    x = Tensor([1.0, 2])
    with pytest.raises(error, match=message):
        call(x)
    assert weft.compile(weft.grad(lambda x: (x * x).sum()))(x).tolist() == [2, 4]


def test_compile_captures_once_for_each_signature(device):
    total, captured = Tensor(0.0), []

    @weft.compile
    def add(tree, *, scale):
        captured.append(repr(tree["x"]))
        total.assign(total + tree["x"].sum() * scale)
        return {"total": total + 0, "shape": tree["x"].shape}

    calls = [([1.0], 1), ([2.0], 1), ([1.0, 1], 1), ([3.0], 10), ([4.0], 1)]
    results = [plain(add({"x": Tensor(x)}, scale=scale)) for x, scale in calls]
    assert [result["total"] for result in results] == [1, 3, 5, 35, 39]
    assert [result["shape"] for result in results] == [[1], [1], [2], [1], [1]]
    assert len(captured) == 3
    assert "shape=(1,)" in captured[0]
    assert add.explain({"x": Tensor([1.0])}, scale=1).kernels
    assert total.item() == 39


def test_compiled_methods_nest_and_are_freed_with_their_objects():
    class Scaler:
        def __init__(self, factor):
            self.factor = Tensor(factor)

        @weft.compile
        def scale(self, x):
            return weft.compile(weft.negative)(x) * self.factor

    scalers = [Scaler(2.0), Scaler(3.0)]
    assert [scaler.scale(Tensor(1.0)).item() for scaler in scalers * 2] == [-2, -3, -2, -3]
    twin = copy.copy(scalers[0])
    twin.factor = Tensor(5.0)
    assert twin.scale(Tensor(1.0)).item() == -5
    alive = weakref.ref(scalers.pop())
    gc.collect()
    assert alive() is None


SCALE = """
struct Parameters { factor: f32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> parameters: Parameters;
@compute @workgroup_size(2)
fn main(@builtin(global_invocation_id) id: vec3<u32>) {
  if (id.x < arrayLength(&x)) { y[id.x] = x[id.x] * parameters.factor; }
}"""


@pytest.mark.parametrize("backend", ["webgpu", "gl"])
def test_a_kernel_is_an_op(backend):
    kernel = weft.Kernel(SCALE, glsl="float output0(int i) { return input0(i) * factor; }")
    x = weft.arange(3, dtype="float32", device=backend)
    for output in (x, (3, "float32")):
        (y,) = kernel([x + 1], outputs=[output], workgroups=2, parameters={"factor": 2.0})
        assert (y - 1).tolist() == [1, 3, 5]


def test_a_pipeline_is_dispatched_by_hand():
    x, y = weft.Buffer(np.float32([1, 2, 3])), weft.Buffer(16)
    factor = weft.Buffer(np.float32([10]).tobytes(), uniform=True)
    x.write(np.float32([5]), offset=8)
    weft.Pipeline(SCALE).dispatch([x, (y, 0, 12), factor], weft.workgroup_count(3, 2))
    assert (y.size, factor.uniform) == (16, True)
    assert y.read().tolist() == [10, 20, 50, 0]
    assert y.read(offset=4, count=2).tolist() == [20, 50]
    assert_allclose(weft.Buffer(y.to_tensor((2, 2)).T).read(), [10, 50, 20, 0])
    assert np.prod(weft.fold_workgroups(1 << 20, "webgpu")) >= 1 << 20
    with pytest.raises(ValueError, match="16 bytes"):
        y.read(count=5)
    with pytest.raises(ValueError, match="line 8"):
        weft.Pipeline(SCALE.replace("y[id.x]", "z[id.x]"))


def test_a_gradient_flows_through_a_copy_to_another_device(device):
    def function(x):
        return (x + Tensor(x.to("cpu") ** 2, device=device)).sum()

    assert weft.grad(function)(Tensor([1.0, 2])).tolist() == [3, 5]


@pytest.mark.parametrize(
    "term",
    [
        np.sin,
        np.asarray,
        np.from_dlpack,
        lambda x: float(np.linalg.norm(x)),
        lambda x: Tensor([x[0], x[1]]),
        lambda x: Tensor(x.numpy()),
        lambda x: np.tanh(x.numpy()).sum(),
        lambda x: np.concatenate([x.numpy()]),
    ],
)
def test_a_term_that_passes_through_numpy_is_an_error(term):
    with pytest.raises(ValueError, match="no gradient flows through"):
        weft.grad(lambda x: (x + term(x)).sum())(Tensor([1.0, 2]))


def test_values_can_be_logged_and_detached_within_a_gradient():
    log = []

    def function(x):
        log.extend([f"{x} {x.sum():.1f}", x.sum().item(), np.mean(x.detach()), np.argmax(x)])
        log.extend([round(x.numpy().mean(), 1), x.numpy()])
        return (x * np.square(x.detach()) * (x.numpy() > 0)).sum()

    assert weft.grad(function)(Tensor([1.0, 2])).tolist() == [1, 4]
    assert log[:5] == ["[1. 2.] 3.0", 3, 1.5, 1, 1.5]
    assert weft.grad(lambda x: (x * log[5]).sum())(Tensor([0.0, 0])).tolist() == [1, 2]


def test_a_forward_pass_from_before_the_gradient_is_an_error():
    layer, x = weft.nn.Linear(1, 1), Tensor([[1.0]])
    for earlier in (layer(x), layer(x).realize(), weft.compile(layer)(x)):
        with pytest.raises(ValueError, match="before the call"):
            weft.grad(earlier.sum, layer)()
    for constant in (layer.weight.detach(), copy.deepcopy(layer.weight)):
        gradients = weft.grad(lambda c: (c * layer.weight).sum(), layer)(constant)
        assert plain(gradients) == {"weight": layer.weight.tolist(), "bias": [0]}
