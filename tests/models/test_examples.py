"""The examples that the README shows."""

import re
import subprocess

import numpy as np
import pytest
from PIL import Image
from sklearn.datasets import load_digits

DIGITS_MODEL = "examples/digits/digits.onnx"


def printed_by(*command):
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def test_dev_run_names_the_bundled_digit_first(pytestconfig):
    labels = (pytestconfig.rootpath / "examples/digits/labels.txt").read_text().split()
    words = re.findall(r"[\w.]+", printed_by(pytestconfig.rootpath / "dev", "run"))
    assert next(word for word in words if word in labels) == "three"


@pytest.mark.parametrize("device", ["cpu", "webgpu"])
def test_digit_model_classifies_held_out_pictures(weft, tmp_path, device):
    data = load_digits()
    held_out = np.float32(data.images[:360] / data.images.max())
    enlarged = [Image.fromarray(x).resize((16, 16), Image.Resampling.BILINEAR) for x in held_out]
    inputs, outputs = tmp_path / "pictures.npy", tmp_path / "outputs.npz"
    np.save(inputs, np.stack(enlarged)[:, None])

    weft("run", DIGITS_MODEL, "--input", inputs, "--output", outputs, "--device", device)

    answers = np.load(outputs)["probabilities"].argmax(axis=1)
    assert np.mean(answers == data.target[:360]) > 0.98
