"""`weft verify` raises no false alarm on whole models, masks and all."""

import json

import pytest

CASES = [
    ("small_bert_sdpa_dynamo", 2, "gl", "f16"),
    ("small_gpt2_masked_sdpa_dynamo", 2, "gl", "f32"),
    ("small_gpt2_masked_eager_torchscript", 2, "webgpu", "f16"),
    ("small_vit_eager_dynamo", 0, "vulkan", "f16"),
    ("minilm", 2, "vulkan", "f32"),
]


@pytest.mark.parametrize(("name", "index", "device", "precision"), CASES)
def test_finds_nothing_in_a_right_model(weft, case_folder, name, index, device, precision):
    folder = case_folder(name)
    inputs = [f"--input={file}" for file in folder.glob(f"test_data_set_{index}/input_*.pb")]
    assert inputs  # Or the command would make up its own.
    flags = ["--device", device, "--precision", precision, "--json"]
    report = json.loads(weft("verify", folder / "model.onnx", *inputs, *flags))

    assert report["kernels"] > 10
    assert report["unchecked_kernels"] == 0
    limit = 1e-4 if precision == "f32" else 1e-2
    assert 0 < max(output["relative_error"] for output in report["outputs"]) < limit
