"""Decoders whose cache stays on the device give ONNX Runtime's greedy tokens."""

import os
import subprocess
import sys
from itertools import islice

import numpy as np
import onnxruntime
import pytest

import decoders
import weft
from bench import decoding
from real_models import DEVICES, THOROUGH, relative_error, runs


def compare(folder, device, count):
    """The worst error of any step's logits, and both runtimes' tokens."""
    model, prompt = folder / "model.onnx", decoders.prompt_for(folder)
    expected, actual = (
        np.stack(list(islice(decoding.greedy(decode, prompt), count)))
        for decode in (
            decoding.through_host(onnxruntime.InferenceSession(model)),
            decoding.through_stream(weft.Stream(weft.Model(model, device))),
        )
    )
    error = max(map(relative_error, actual, expected))
    print(f"{folder.name} on {device}: error {error:.1e} over {count} tokens")
    return error, actual.argmax(axis=1).tolist(), expected.argmax(axis=1).tolist()


@pytest.mark.parametrize(
    ("name", "device"),
    runs(
        tiny_llama_q4="gl",
        tiny_llama_q4f16="vulkan",
        tiny_llama_torch_eager="vulkan",
        tiny_llama_torch_sdpa="webgpu",
    ),
)
def test_small_decoder(case_folder, name, device):
    error, actual, expected = compare(case_folder(name), device, 12 if "f16" in name else 70)
    assert actual == expected
    assert error < (1e-2 if "f16" in name else 1e-4)


@pytest.mark.parametrize(("name", "device"), runs(smollm2="vulkan", smollm2_q4="webgpu"))
def test_smollm2(case_folder, name, device):
    error, actual, expected = compare(case_folder(name), device, 32 if THOROUGH else 6)
    assert actual == expected
    assert error < 1e-4


def test_written_decoder_is_that_of_transformers(case_folder):
    import torch
    import transformers

    folder = case_folder("smollm2")
    prompt = decoders.prompt_for(folder)
    original = transformers.AutoModelForCausalLM.from_pretrained(decoders.SMOLLM2, dtype="float32")
    with torch.no_grad():
        expected = original(torch.tensor([prompt])).logits[0, -1].numpy()
    actual = decoding.through_host(onnxruntime.InferenceSession(folder / "model.onnx"))(prompt, 0)
    assert relative_error(actual, expected) < 1e-4


def test_chat_example_answers(pytestconfig, case_folder):
    command = [sys.executable, pytestconfig.rootpath / "examples/python/chat.py"]
    options = ["--device=vulkan", "--temperature=0", "--max-tokens=8"]
    replies = subprocess.run(
        [*command, case_folder("smollm2_q4"), *options],
        input="What is the capital of France?\n" + THOROUGH * "And of Italy?\n",
        env={**os.environ, "PYTHONPATH": os.pathsep.join(sys.path)},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    ).stdout.splitlines()
    assert replies[0] == "The capital of France is Paris."
    assert not THOROUGH or "Rome" in replies[1]


@pytest.mark.parametrize("device", DEVICES if THOROUGH else ["vulkan"])
def test_memory_stays_flat_over_many_texts(case_folder, device):
    own = weft.Device(device, shared=False)
    model = weft.Model(case_folder("tiny_llama_q4") / "model.onnx", own)
    decode = decoding.through_stream(weft.Stream(model))

    def use_after(texts):
        for _ in range(texts):
            list(islice(decoding.greedy(decode, [1]), 50))
        return own.memory.current_bytes, model.statistics().programs

    assert use_after(2) == use_after(200 if THOROUGH else 10)
