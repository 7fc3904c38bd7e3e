"""A Piper voice, whose audio is as long as it decides, gives ONNX Runtime's CPU results."""

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download

# The voice's phoneme ids for "hi" and "hello", each followed by its padding.
WORDS = {"hi": [20, 120, 14, 74], "hello": [20, 59, 24, 120, 27, 100, 3, 10]}


@pytest.mark.parametrize("word", WORDS)
def test_matches_onnx_runtime(weft, tmp_path, word):
    model = hf_hub_download(
        "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    )
    ids = [1, 0, *(id_ for phoneme in WORDS[word] for id_ in (phoneme, 0)), 2]
    feed = {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.float32([0, 1, 0]),  # No noise, at the usual speed.
    }
    (expected,) = onnxruntime.InferenceSession(model).run(None, feed)

    inputs, outputs = tmp_path / "inputs.npz", tmp_path / "outputs.npz"
    np.savez(inputs, **feed)
    weft("run", model, "--input", inputs, "--output", outputs, "--device", "vulkan")

    actual = np.load(outputs)["output"]
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) / np.linalg.norm(expected) < 1e-4
