import copy
import gc
import pickle
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import ml_dtypes
import numpy as np
import onnx
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal

import weft

X = np.float32([[1, 0], [0, 20], [3, 5]])
Y = X @ np.float32([[1, 2], [3, 4]]) + np.float32([10, -10])


def test_run_returns_a_dict_in_the_order_of_the_file(affine, device):
    outputs = weft.Model(affine, device=device).run({"x": X})
    assert list(outputs) == ["y", "best"]
    assert_array_equal(outputs["y"], Y, strict=True)
    assert_array_equal(outputs["best"], Y.argmax(axis=1), strict=True)


@pytest.mark.parametrize(
    "given",
    [
        np.asfortranarray(X),
        X[::-1].copy()[::-1],
        np.repeat(X, 2, axis=1)[:, ::2],
        X.astype(">f4"),
        np.frombuffer(b"\0" + X.tobytes(), np.float32, offset=1).reshape(X.shape),
        X.tolist(),
        X.astype(int).tolist(),
        torch.tensor(X.T.copy()).T,
    ],
)
def test_inputs_may_have_any_layout(affine, given):
    assert_array_equal(weft.Model(affine).run({"x": given})["y"], Y, strict=True)


def test_outputs_are_writable_and_share_nothing(make_model, device):
    model = weft.Model(
        make_model("""
        passing (float[2] x) => (float[2] same, float[2] twin, float[2] w, int64[1] size)
        <float[2] w = {1, 2}> { same = Identity(x) twin = Identity(x) size = Shape(x) }""")
    )
    x = np.float32([5, 6])
    for _ in range(3):
        outputs = model.run({"x": x})
        for name, expected in {"same": [5, 6], "twin": [5, 6], "w": [1, 2], "size": [2]}.items():
            assert outputs[name].tolist() == expected
            outputs[name][:] = 0


def test_bfloat16_and_empty_arrays_cross(make_model):
    path = make_model("twice (bfloat16[n] x) => (bfloat16[n] y) { y = Add(x, x) }")
    for values in ([1.5, -3], []):
        x = np.array(values, ml_dtypes.bfloat16)
        assert_array_equal(weft.Model(path).run({"x": x})["y"], x + x, strict=True)


@pytest.mark.parametrize(
    ("inputs", "error", "message"),
    [
        ({}, ValueError, "'x'"),
        ({"x": X, "z": X}, ValueError, "'z'"),
        ({"x": np.full(X.shape, 1e300)}, ValueError, "cannot hold the float64 value 1e"),
        ({"x": X.T}, ValueError, "'x'"),
        ({"x": X.astype(np.complex64)}, TypeError, "complex64"),
        ({"x": [["a", "b"]]}, ValueError, "'x' must be float32"),
        ({"x": None}, TypeError, "object"),
        ({0: X}, TypeError, "must be a str"),
        (X, TypeError, "must be a dict of 'x'"),
    ],
)
def test_wrong_inputs_leave_the_model_working(affine, inputs, error, message):
    model = weft.Model(affine)
    with pytest.raises(error, match=message):
        model.run(inputs)
    assert_array_equal(model.run({"x": X})["y"], Y)


def test_arrays_of_another_type_are_converted_with_a_warning(affine):
    model = weft.Model(affine, weft.Device("cpu", shared=False))
    with pytest.warns(RuntimeWarning, match="converted from float64 to float32 for input 'x'"):
        assert_array_equal(model.run({"x": X.astype(np.float64)})["y"], Y, strict=True)


def test_errors_of_loading_have_pythons_types(affine, make_model, tmp_path):
    unknown = make_model("unknown (float[1] x) => (float[1] y) { y = com.example.Swish(x) }")
    assert weft.Model.inspect(unknown).unsupported == ["com.example.Swish"]
    for arguments, error, message in [
        ((tmp_path / "absent.onnx",), FileNotFoundError, "absent.onnx"),
        ((tmp_path,), IsADirectoryError, "folder"),
        ((b"not a model",), ValueError, "model"),
        (("a\0b",), ValueError, "null byte"),
        ((unknown,), NotImplementedError, "Swish"),
        ((affine, "cuda"), ValueError, "no device 'cuda'"),
        ((affine, 0), TypeError, "a device is"),
    ]:
        with pytest.raises(error, match=message):
            weft.Model(*arguments)
    with pytest.raises(ValueError, match="'f32', 'f16', not 'half'"):
        weft.Model(affine, precision="half")
    with pytest.raises(RuntimeError, match="adapter"):
        weft.Device("vulkan", adapter=99)


def test_a_warning_points_at_the_caller(make_model):
    path = make_model("narrow (float[n] x) => (float[n] y) { y = Add(x, x) }")
    with pytest.warns(RuntimeWarning, match="float64") as caught:
        weft.Model(path, weft.Device("vulkan", shared=False)).run({"x": np.ones(2)})
    assert [warning.filename for warning in caught] == [__file__]

    model = weft.Model(path, weft.Device("vulkan", shared=False))
    with warnings.catch_warnings(action="error"), pytest.raises(RuntimeWarning):
        model.run({"x": np.ones(2)})
    assert model.run({"x": np.ones(2)})["y"].tolist() == [2, 2]


def test_information_and_measurement(affine):
    device = weft.Device("vulkan", shared=False)
    model = weft.Model(affine, device)
    assert model.info.inputs == [weft.ValueInfo("x", np.float32, ("batch", 2), "float32[batch, 2]")]
    assert model.info.op_counts == {"Add": 1, "ArgMax": 1, "MatMul": 1}
    assert device.info.backend == "vulkan"
    assert {"vulkan", "cpu"} <= {info.backend for info in weft.devices()}

    explanation = model.explain({"x": (3, 2)}, passes=True)
    assert explanation.passes
    assert explanation.kernels[0].reads[0].dtype == np.float32
    device.monitor.enabled = True
    assert len(weft.benchmark(lambda: model.run({"x": X}), 3, 0).times_ms) == 3
    assert model.statistics().dispatches == len(explanation.kernels)
    assert {kernel.name for kernel in device.monitor.history()} == {
        kernel.name for kernel in explanation.kernels
    }
    assert {total.count for total in device.monitor.statistics()} == {3}

    def weight_bytes():
        return sum(use.current_bytes for use in device.memory.usage() if use.label == "weights")

    assert weight_bytes() > 0
    model = None
    assert weight_bytes() == 0


def test_progress_comes_on_the_calling_thread(affine):
    seen = []
    model = weft.Model(affine, on_progress=lambda it: seen.append((it, threading.get_ident())))
    model.run({"x": X})
    assert "generating kernels" in [progress.stage for progress, _ in seen]
    assert {thread for _, thread in seen} == {threading.get_ident()}
    with pytest.raises(ZeroDivisionError):
        weft.Model(affine, on_progress=lambda _: 1 / 0).run({"x": X})


def test_should_stop_ends_tuning(make_model):
    path = make_model("square (float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, x) }")
    model = weft.Model(path, weft.Device("vulkan", shared=False))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEFT_CACHE_DIR", str(path.parent))
        result = model.tune({"x": np.eye(64, dtype=np.float32)}, should_stop=lambda: True)
    assert not result.complete


def test_verify_names_the_node_that_makes_a_nan(make_model):
    model = weft.Model(make_model("root (float[2] x) => (float[2] y) { y = Sqrt(x) }"))
    assert model.verify({"x": [1, 4]}).passed
    assert [finding.kind for finding in model.verify({"x": [1, -4]}).findings] == ["nan"]


def test_threads_share_a_model(affine):
    model = weft.Model(affine, on_progress=lambda _: gc.collect(0))

    def work(rows):
        x = np.resize(X, (rows, 2))
        return model.run({"x": x})["y"], (weft.Tensor(x) + 1).numpy() - x

    with ThreadPoolExecutor(4) as pool:
        for y, ones in pool.map(work, list(range(1, 9)) * 8):
            assert_array_equal(y, np.resize(Y, y.shape))
            assert_array_equal(ones, 1)


@pytest.mark.parametrize("kind", ["external data", "bytes"])
def test_a_pickle_loads_in_another_process(affine, run_script, tmp_path, monkeypatch, kind):
    source = affine.read_bytes()
    if kind == "external data":
        proto = onnx.load(affine)
        for tensor in proto.graph.initializer:
            tensor.CopyFrom(
                onnx.numpy_helper.from_array(onnx.numpy_helper.to_array(tensor), tensor.name)
            )
        monkeypatch.chdir(tmp_path)
        source = "split.onnx"
        onnx.save(proto, source, save_as_external_data=True, location="weights", size_threshold=0)
    affine.unlink()
    device = weft.Device("vulkan", power="low")
    model = weft.Model(source, device, fuse=False, on_progress=lambda _: None)
    model.run({"x": X})
    (tmp_path / "pickle").write_bytes(pickle.dumps(model))
    monkeypatch.chdir("/")

    child = run_script(
        """
        import pickle, sys, weft
        model = pickle.load(open(sys.argv[1], "rb"))
        assert model.device == weft.Device("vulkan", power="low") != weft.Device("vulkan")
        print(model.run({"x": [[1, 0], [0, 20], [3, 5]]})["y"].tolist())
        print(model.statistics().dispatches)
        """,
        tmp_path / "pickle",
    )
    assert child.stdout == f"{Y.tolist()}\n{model.statistics().dispatches}\n", child.stderr


def test_a_model_is_fine_tuned_and_keeps_that_in_a_copy(affine):
    model = weft.Model(affine)
    assert_array_equal(model.run_on_device({"x": X})["y"], Y)
    gradients = weft.grad(lambda: model({"x": X})["y"].sum(), model)()
    weft.optim.SGD(model, lr=1).step({"b": gradients["b"]})
    for tuned in (model, copy.copy(model), pickle.loads(pickle.dumps(model))):
        assert_array_equal(tuned.run({"x": X})["y"], Y - 3)


def test_a_custom_op_gets_inputs_and_attributes(make_model):
    path = make_model("""swish (float[n] x) => (float[n] y) {
        y = com.example.Swish<beta = 2.0, axes = [0], mode = "plain">(x, , x) }""")

    def swish(inputs, attributes):
        assert inputs[1] is None
        assert attributes == {"beta": 2, "axes": [0], "mode": "plain"}
        return inputs[0] * weft.sigmoid(attributes["beta"] * inputs[2])

    def run(op):
        return weft.Model(path, custom_ops={"com.example.Swish": op}).run({"x": X[2]})["y"]

    assert_allclose(run(swish), X[2] / (1 + np.exp(-2 * X[2])), rtol=1e-6)
    with pytest.raises(KeyError, match="alpha"):
        run(lambda inputs, attributes: attributes["alpha"])
    with pytest.raises(TypeError, match="must return tensors"):
        run(lambda inputs, attributes: None)


def test_a_stream_carries_forks_and_resets(make_model, device):
    model = weft.Model(
        make_model("""
        running (float[1] x, float[n] past) => (float[1] total, float[m] present) {
            present = Concat<axis = 0>(past, x)
            total = ReduceSum(present)
        }""")
    )
    stream = weft.Stream(model)
    x = np.float32([1])
    assert stream.run({"x": x}) == {"total": [1]}
    x[0] = 2
    assert stream.run({"x": x}) == {"total": [3]}
    assert stream.copied_bytes() <= 8
    fork = weft.Stream(model, carried={"present": "past"}, initial=stream.state())
    stream.state()["past"][:] = 0
    with pytest.raises(ValueError, match="'x'"):
        stream.run({})
    assert stream.run({"x": [10]}) == {"total": [13]}
    assert fork.run({"x": [20]}) == {"total": [23]}
    stream.reset()
    assert stream.run({"x": [5]}) == {"total": [5]}
    total = stream.run_on_device({"x": weft.Tensor(x, device=device)})["total"]
    assert stream.run_on_device({"x": total})["total"].numpy().tolist() == [14]


def test_names_of_any_bytes_survive_and_stay_text_in_errors(make_model, device):
    source = make_model(
        "names (float[AAAAAAA] XXXXXXX) => (float[?] YYYYYYY) { YYYYYYY = Neg(XXXXXXX) }"
    )
    file = source.read_bytes()
    tail = b"\n\x1b\0\xff\xc2\x9b"
    for letter in (b"A", b"X", b"Y"):
        file = file.replace(letter * 7, letter + tail)
    x, y = ((letter + tail).decode(errors="surrogateescape") for letter in (b"X", b"Y"))
    model = weft.Model(file, device)
    assert model.info.inputs[0].name == x
    assert model.run({x: [1.0]})[y].tolist() == [-1.0]
    with pytest.raises(ValueError, match=r"input 'X\\x0a\\x1b\\x00\\xff\\xc2\\x9b'") as caught:
        model.run({})
    assert str(caught.value).isprintable()
