"""KV caches that stay on the device through IOBinding."""

import numpy as np
import onnxruntime
import pytest
from onnxruntime import OrtValue

from bench import decoding, llama

VENDOR = 0x5746
APPENDING = """
    step (float[1, length, 4] past, float[1, n, 4] x, int64[1] pick)
    => (float[1, total, 4] present, float[1, 1, 4] y) <int64[1] axis = {1}> {
        tokens = Gather<axis = 1>(x, pick)
        present = Concat<axis = 1>(past, tokens)
        y = ReduceSum(present, axis)
    }"""


def step(session, past, token, pick=0):
    """The present, and the sum of its tokens."""
    binding = session.io_binding()
    binding.bind_ortvalue_input("past", past)
    binding.bind_cpu_input("x", np.full((1, 1, 4), token, np.float32))
    binding.bind_cpu_input("pick", np.array([pick]))
    present = OrtValue.ortvalue_from_shape_and_type(
        [1, past.shape()[1] + 1, 4], np.float32, "gpu", 0, VENDOR
    )
    binding.bind_ortvalue_output("present", present)
    binding.bind_output("y")
    session.run_with_iobinding(binding)
    return present, binding.get_outputs()[1].numpy()[0, 0, 0]


def tokens_of(cache):
    return cache.numpy()[0, :, 0].tolist()


def grown(session, length):
    caches = [OrtValue.ortvalue_from_numpy(np.zeros((1, 0, 4), np.float32))]
    for token in range(length):
        cache, total = step(session, caches[-1], token)
        assert total == sum(range(token + 1))
        caches.append(cache)
    return caches


@pytest.mark.parametrize("device", ["vulkan", "gl"])
def test_every_step_of_a_growing_cache_keeps_its_value(open_session, device):
    caches = grown(open_session(APPENDING, device=device), 260)  # It outgrows its first buffer.
    for length in 1, 7, 256, 257, 260:
        assert tokens_of(caches[length]) == list(range(length))


def test_only_a_branch_copies_the_cache(open_session, log):
    session = open_session(APPENDING)
    trunk = grown(session, 5)[-1]
    log()
    first, _ = step(session, trunk, 10)
    assert "1 caches in place, and copied 0" in log()
    second, total = step(session, trunk, 20)
    assert "0 caches in place, and copied 1" in log()
    assert total == 30
    assert tokens_of(step(session, first, 11)[0]) == [0, 1, 2, 3, 4, 10, 11]
    assert tokens_of(step(session, second, 21)[0]) == [0, 1, 2, 3, 4, 20, 21]
    assert tokens_of(trunk) == [0, 1, 2, 3, 4]


def test_a_failed_step_leaves_the_cache_usable(open_session):
    session = open_session(APPENDING)
    cache = grown(session, 4)[-1]
    with pytest.raises(Exception, match="out of range"):
        step(session, cache, 9, pick=5)
    assert tokens_of(step(session, cache, 7)[0]) == [0, 1, 2, 3, 7]


@pytest.mark.parametrize("is_shared", [True, False])
def test_a_llama_decodes_as_on_the_cpu(open_session, groups_of, log, tmp_path, is_shared):
    """GroupQueryAttention may overwrite its past only if that is bound as its present too."""
    path = tmp_path / "model.onnx"
    llama.write(path, llama.SHAPES["tiny"], llama.RandomWeights())
    session = open_session(path)
    assert groups_of(session)[1] == []
    blanks = decoding.blank_cache(session, 16 if is_shared else 0)
    cache = {name: OrtValue.ortvalue_from_numpy(x, "gpu", 0, VENDOR) for name, x in blanks.items()}

    def decode(tokens, past):
        binding = session.io_binding()
        for name, value in decoding.feed_for(tokens, past).items():
            binding.bind_cpu_input(name, value)
        binding.bind_output("logits")
        for name, value in cache.items():
            binding.bind_ortvalue_input(name, value)
            if not is_shared:
                shape = np.add(value.shape(), [0, 0, len(tokens), 0]).tolist()
                cache[name] = OrtValue.ortvalue_from_shape_and_type(
                    shape, np.float32, "gpu", 0, VENDOR
                )
            binding.bind_ortvalue_output(decoding.present_of(name), cache[name])
        session.run_with_iobinding(binding)
        return binding.get_outputs()[0].numpy()[0, -1]

    oracle = decoding.through_host(onnxruntime.InferenceSession(path))
    text = [7, 300, 41, 8], [511, 3, 90]
    expected = decoding.forced(oracle, *text)
    assert np.abs(decoding.forced(decode, *text) - expected).max() < 1e-4 * np.abs(expected).max()
    in_place, copied = (len(cache), 0) if is_shared else (0, len(cache))
    assert log().endswith(f"updated {in_place} caches in place, and copied {copied}")
