"""MiniLM in float16, in 8-bit integers and with 4-bit weights."""

import onnxruntime
import pytest

import weft
from minilm_variants import SENTENCES, feed
from real_models import relative_error, runs

LEVELS = onnxruntime.GraphOptimizationLevel


def open_session(model, level=LEVELS.ORT_DISABLE_ALL):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = level
    return onnxruntime.InferenceSession(model, options)


def error_of(model, session, inputs):
    return relative_error(model.run(inputs)["last_hidden_state"], session.run(None, inputs)[0])


@pytest.mark.parametrize(
    ("name", "device"),
    runs(minilm_fp16="vulkan", minilm_q4="gl", minilm_q4f16="webgpu", minilm_bnb4="vulkan"),
)
def test_variant_with_float_activations(case_folder, name, device):
    path = case_folder(name) / "model.onnx"
    error = error_of(weft.Model(path, device), open_session(path), feed())
    print(f"{name} on {device}: error {error:.1e}")
    assert error < (5e-3 if "16" in name else 1e-4)


@pytest.mark.parametrize(("name", "device"), runs(minilm_quantized="webgpu", minilm_uint8="vulkan"))
def test_variant_with_quantised_activations(case_folder, name, device):
    """A last bit can round an activation to the next level, and later layers amplify that.

    In a short sentence that often happens nowhere, and then the outputs must agree. Where it does,
    they may be as far apart as those of ONNX Runtime's own optimisation levels on a long text.
    """
    path = case_folder(name) / "model.onnx"
    model, plain = weft.Model(path, device), open_session(path)
    fused = open_session(path, LEVELS.ORT_ENABLE_ALL)
    texts = [feed([" ".join(SENTENCES[start:] + SENTENCES)]) for start in range(len(SENTENCES))]
    spread = max(relative_error(fused.run(None, x)[0], plain.run(None, x)[0]) for x in texts)

    errors = [error_of(model, plain, feed([sentence])) for sentence in SENTENCES]
    errors.append(error_of(model, plain, texts[-1]))

    print(f"{name} on {device}: errors", *(f"{x:.1e}" for x in errors), f"spread {spread:.1e}")
    assert min(errors) < 1e-5
    assert max(errors) < 1.5 * spread
