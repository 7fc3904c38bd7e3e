"""An input whose default is an initializer may be fed or left out."""

import numpy as np
import onnx
import onnxruntime
import pytest

import weft as package

X = np.float32([1, 2, 3])
OTHER = np.float32([7, 8, 9])


def model_with_defaults(ir_version=10):
    model = onnx.parser.parse_model(f"""
        <ir_version: {ir_version}, opset_import: ["" : 13]>
        scaled (float[3] w = {{2, 3, 5}}, float[3] x, int64[2] shape = {{1, 3}})
            => (float[a, b] y, int64[1, count] places) {{
            product = Mul(x, w)
            places = NonZero(product)
            sum = Add(product, w)
            y = Reshape(sum, shape)
        }}""")
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "n"
    return model


@pytest.mark.parametrize("device", ["cpu", "vulkan"])
def test_session_runs_as_onnx_runtime(device):
    file = model_with_defaults().SerializeToString()
    ours = package.InferenceSession(file, providers=[("WeftExecutionProvider", {"device": device})])
    theirs = onnxruntime.InferenceSession(file)
    assert [x.name for x in ours.get_inputs()] == ["x"]
    assert [(x.name, x.type) for x in ours.get_overridable_initializers()] == [
        (x.name, x.type) for x in theirs.get_overridable_initializers()
    ]
    shape = np.int64([3, 1])
    for given in {}, {"w": OTHER}, {"w": OTHER[:1]}, {"shape": shape}, {"w": X, "shape": shape}, {}:
        feed = {"x": X, **given}
        for actual, expected in zip(ours.run(None, feed), theirs.run(None, feed), strict=True):
            np.testing.assert_array_equal(actual, expected, strict=True)
    with pytest.raises(ValueError, match=r"input 'shape' must be int64\[2\]"):
        ours.run(None, {"x": X, "shape": np.int64([3])})


def test_inputs_of_one_shape_are_told_apart():
    file = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 13]>
        difference (float[3] a = {1, 1, 2}, float[3] b = {4, 0, 1}) => (float[3] y) {
            y = Sub(a, b)
        }""")
    model = package.Model(file.SerializeToString(), "cpu")
    for run in model.run, model:
        np.testing.assert_array_equal(run({"a": OTHER})["y"], [3, 8, 8])
        np.testing.assert_array_equal(run({"b": OTHER})["y"], [-6, -7, -7])


def test_weights_of_ir_version_3_are_constants():
    model = package.Model(model_with_defaults(3).SerializeToString(), "cpu")
    assert model.info.overridable_inputs == []
    np.testing.assert_array_equal(model.run({"x": X})["y"], [[4, 9, 20]])


def test_stream_starts_from_the_default():
    file = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 13]>
        total (float[3] past = {1, 0, 2}, float gain = {1}, float[3] x)
            => (float[3] present, float[3] y) {
            present = Add(past, x)
            y = Mul(present, gain)
        }""")
    model = package.Model(file.SerializeToString(), "vulkan")
    stream = package.Stream(model)
    np.testing.assert_array_equal(stream.run({"x": X})["y"], [2, 2, 5])
    np.testing.assert_array_equal(stream.run({"x": X, "gain": 10})["y"], [30, 40, 80])
    np.testing.assert_array_equal(stream.run({"x": X})["y"], [4, 6, 11])
    held = package.Stream(model, initial={"gain": 2, "past": OTHER})
    np.testing.assert_array_equal(held.run({"x": X})["y"], [16, 20, 24])


def test_command_line(weft, tmp_path):
    model, data = tmp_path / "model.onnx", tmp_path / "test_data_set_0"
    onnx.save(model_with_defaults(), model)
    data.mkdir()
    expected = (X * OTHER + OTHER)[None]
    files = {
        "input_0": (OTHER, "w"),
        "input_1": (X, "x"),
        "output_0": (expected, "y"),
        "output_1": (np.int64([[0, 1, 2]]), "places"),
    }
    for stem, tensor in files.items():
        onnx.save_tensor(onnx.numpy_helper.from_array(*tensor), data / f"{stem}.pb")
    weft("check", tmp_path, "--device", "cpu")
    inputs = "--input", data / "input_1.pb", "--input", f"w={data / 'input_0.pb'}"
    weft("run", model, *inputs, "--output", tmp_path / "y.npz", "--device", "cpu")
    np.testing.assert_array_equal(np.load(tmp_path / "y.npz")["y"], expected)
    assert "inputs with a default:" in weft("info", model)


def test_last_of_repeated_initializers_counts():
    model = model_with_defaults()
    model.graph.initializer.append(onnx.numpy_helper.from_array(OTHER, "w"))
    file = model.SerializeToString()
    (expected,) = onnxruntime.InferenceSession(file).run(["y"], {"x": X})
    np.testing.assert_array_equal(package.Model(file, "cpu").run({"x": X})["y"], expected)
