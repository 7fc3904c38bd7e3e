"""Compares what cases.cpp computes with the Python expression that names each of its results."""

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
import safetensors.torch
import torch

DTYPES = [
    *(np.bool_, np.int8, np.uint8, np.int16, np.uint16, np.int32, np.uint32, np.int64, np.uint64),
    *(np.float16, ml_dtypes.bfloat16, np.float32, np.float64),
]


def to_torch(value):
    return torch.tensor(value) if isinstance(value, np.ndarray) else value


def on_arrays(function):
    def call(*arguments, **options):
        return function(*map(to_torch, arguments), **{k: to_torch(v) for k, v in options.items()})

    return call


class OnArrays:
    """A namespace of PyTorch whose functions take NumPy arrays."""

    def __init__(self, namespace):
        self.namespace = namespace

    def __getattr__(self, name):
        return on_arrays(getattr(self.namespace, name))


def put(x, subscript, values, combine=None):
    x = x.copy()
    if combine:
        combine.at(x, subscript, values)
    else:
        x[subscript] = values
    return x


def slope(function, x):
    x = torch.tensor(x, requires_grad=True)
    return torch.autograd.grad(function(x).sum(), x)[0]


def descend(optimizer_class, start, max_norm=None, **options):
    parameter = torch.tensor(start)
    optimizer = optimizer_class([parameter], **options)
    for _ in range(4):
        parameter.grad = torch.sin(3 * parameter) + 0.5
        if max_norm:
            torch.nn.utils.clip_grad_norm_([parameter], max_norm)
        optimizer.step()
        optimizer.param_groups[0]["lr"] *= 0.5
    return parameter


def scope_of(inputs):
    def load(name, module, *trained_on):
        """`module` with the state saved as `name`: in training, or after it if given batches."""
        prefix = name + "."
        state = {k.removeprefix(prefix): v for k, v in inputs.items() if k.startswith(prefix)}
        module.load_state_dict({key: torch.tensor(value) for key, value in state.items()})
        for batch in trained_on:
            module(torch.tensor(batch))
        return on_arrays(module.train(not trained_on))

    names = {"np": np, "s_": np.s_, "torch": torch, "nn": torch.nn, "optim": torch.optim}
    helpers = {function.__name__: function for function in (put, slope, descend, load)}
    return {"F": OnArrays(torch.nn.functional), "T": OnArrays(torch), **names, **helpers, **inputs}


def difference(actual, expected):
    expected = expected.detach().numpy() if torch.is_tensor(expected) else np.asarray(expected)
    if expected.dtype == np.float64:  # Nothing in Weft becomes float64 unasked.
        expected = expected.astype(np.float32)
    try:
        np.testing.assert_allclose(actual, expected, rtol=1e-5, atol=2e-6, strict=True)
    except AssertionError as error:
        return str(error)
    return None


@pytest.mark.parametrize("device", ["cpu", "webgpu", "vulkan", "gl"])
def test_results_are_those_of_numpy_and_pytorch(program, tmp_path, device):
    program("cases", "compute", device, cwd=tmp_path)
    scope = scope_of(safetensors.numpy.load_file(tmp_path / "inputs.safetensors"))
    with safetensors.safe_open(tmp_path / "results.safetensors", "numpy") as file:
        results, printed = (
            {name: file.get_tensor(name) for name in file.offset_keys()},
            file.metadata(),
        )

    assert len(results) > 100
    with np.errstate(all="ignore"):
        wrong = {name: difference(array, eval(name, scope)) for name, array in results.items()}
    assert not any(wrong.values()), "\n".join(f"{k}{v}" for k, v in wrong.items() if v)
    assert printed == {name: str(eval(name, scope)) for name in printed}


def test_safetensors_go_both_ways(program, tmp_path):
    arrays = {np.dtype(t).name: np.arange(-7, 8).reshape(3, 5).astype(t) for t in DTYPES}
    arrays |= {"": np.array(2.5), 'em"pty\n\u00e9': np.zeros((0, 3), np.int16)}
    metadata = {"format": "pt", "note": "line\none \u2713"}
    safetensors.numpy.save_file(arrays, tmp_path / "in", metadata)

    program("cases", "copy", tmp_path / "in", tmp_path / "out")

    with safetensors.safe_open(tmp_path / "out", "torch") as file:
        assert file.metadata() == metadata
    before, after = (safetensors.torch.load_file(tmp_path / name) for name in ("in", "out"))
    assert after.keys() == arrays.keys()
    torch.testing.assert_close(after, before, rtol=0, atol=0)
