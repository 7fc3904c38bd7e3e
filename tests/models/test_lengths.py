"""New sequence lengths compile nothing new, and repeated runs take no more memory."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import weft
from bench import decoding, llama
from real_models import DEVICES, THOROUGH, relative_error

# Small enough for a software driver to run thousands of times.
SPECK = llama.Config(layers=1, width=32, heads=2, kv_heads=1, mlp_width=32, vocabulary=32)


@pytest.fixture(scope="module")
def speck(tmp_path_factory):
    path = tmp_path_factory.mktemp("speck") / "model.onnx"
    llama.write(path, SPECK, llama.RandomWeights())
    return path


@pytest.mark.parametrize("device", DEVICES if THOROUGH else ["vulkan"])
def test_lengths_up_to_512_share_a_few_programs(speck, device):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Others would spin between runs, on the driver's cores.
    model, session = weft.Model(speck, device), onnxruntime.InferenceSession(speck, options)
    tokens = np.random.default_rng(0).integers(SPECK.vocabulary, size=512).tolist()
    programs, compiling_lengths = 0, []
    for length in range(1, 513):
        feed = decoding.feed_for(tokens[:length], 0) | decoding.blank_cache(session)
        assert relative_error(model.run(feed)["logits"], session.run(["logits"], feed)[0]) < 1e-4
        if model.statistics().programs > programs:
            programs = model.statistics().programs
            compiling_lengths.append(length)
    print(f"{device}: {programs} programs, compiled at the lengths {compiling_lengths}")
    # One token; and four ranges of lengths, each with and without the multiples of four.
    assert len(compiling_lengths) <= 9


def resident_bytes():
    return int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")


@pytest.mark.parametrize("device", DEVICES)
def test_memory_stays_flat_over_10000_runs(device):
    graph = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21]>
        attend (float[length, 8] x) => (float[length, 8] y) {
            keys = Transpose(x)
            scores = MatMul(x, keys)
            weights = Softmax(scores)
            y = MatMul(weights, x)
        }""")
    own = weft.Device(device, shared=False)
    model = weft.Model(graph.SerializeToString(), own)

    def use_after(runs):
        for run in range(runs):
            model.run({"x": np.ones((5 + run % 10, 8), np.float32)})
        return own.memory.current_bytes, resident_bytes()

    device_before, host_before = use_after(500)
    device_after, host_after = use_after(10_000)
    print(
        f"{device}: {device_after} bytes on the device; the process grew {host_after - host_before}"
    )
    assert device_after == device_before
    assert host_after - host_before < 2**22
