"""Whole models on each GPU device give ONNX Runtime's CPU results."""

import numpy as np
import onnx
import pytest

import zoo

DATA_SETS = [(name, index) for name, case in zoo.CASES.items() for index in range(len(case.feeds))]


def check_outputs(weft, folder, tmp_path, index, *flags):
    data_set = folder / f"test_data_set_{index}"
    inputs = [f"--input={onnx.load_tensor(f).name}={f}" for f in data_set.glob("input_*.pb")]
    expected = {
        tensor.name: onnx.numpy_helper.to_array(tensor)
        for tensor in map(onnx.load_tensor, data_set.glob("output_*.pb"))
    }

    output_file = tmp_path / "outputs.npz"
    weft("run", folder / "model.onnx", *inputs, "--output", output_file, *flags)

    actual = dict(np.load(output_file))
    assert actual.keys() == expected.keys()
    for output, values in expected.items():
        assert (actual[output].dtype, actual[output].shape) == (values.dtype, values.shape)
        exact = values.astype(np.float64)
        assert np.linalg.norm(actual[output] - exact) / np.linalg.norm(exact) < 1e-4


@pytest.mark.parametrize("device", ["gl", "vulkan", "webgpu"])
@pytest.mark.parametrize(("name", "index"), DATA_SETS)
def test_matches_onnx_runtime(weft, case_folder, tmp_path, name, index, device):
    check_outputs(weft, case_folder(name), tmp_path, index, "--device", device)


@pytest.mark.parametrize(
    ("name", "device"),
    [("minilm", "webgpu"), ("resnet18", "vulkan"), ("small_gpt2_sdpa_dynamo", "gl")],
)
def test_matches_within_default_limits(weft, case_folder, tmp_path, name, device):
    check_outputs(weft, case_folder(name), tmp_path, 0, "--device", device, "--default-limits")
