"""A published model, beside transformers and llama.cpp."""

import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest
import torch
import transformers

import checkpoints
from weft.llm import LanguageModel

NAME = "HuggingFaceTB/SmolLM2-135M-Instruct"
TOOLS = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft/llama.cpp/bin"


def llama_cpp(tool, *words):
    done = subprocess.run(
        [TOOLS / f"llama-{tool}", *map(str, words)], capture_output=True, text=True, check=True
    )
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def published():
    model = transformers.AutoModelForCausalLM.from_pretrained(NAME, dtype=torch.float32)
    return model, transformers.AutoTokenizer.from_pretrained(NAME)


def test_greedy_tokens_by_name(published, device):
    model, tokenizer = published
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "Name a colour."},
    ]
    inputs = tokenizer.apply_chat_template(
        messages, add_generation_prompt=True, return_tensors="pt"
    )
    expected = model.generate(**inputs, max_new_tokens=8, do_sample=False)[0].tolist()
    own = LanguageModel(NAME, device, context=64)
    prompt = own.encode_chat(messages)
    assert (
        prompt + [each.token for each in own.generate(prompt, max_tokens=8, temperature=0)]
        == expected
    )


def test_tokens_and_perplexity_of_a_quantised_file(published, device, tmp_path, pytestconfig):
    context = 64
    full, quantised, text_file = tmp_path / "f32.gguf", tmp_path / "q4_k_m.gguf", tmp_path / "text"
    checkpoints.write_gguf(published[0], full, tokenizer=published[1])
    llama_cpp("quantize", full, quantised, "Q4_K_M")
    full.unlink()
    text = (
        " ".join((pytestconfig.rootpath / "LICENSE").read_text().split())[300:3000]
        + " \u00e9\u6771 12.5\n\n ok"
    )
    text_file.write_text(text, "utf-8")
    own = LanguageModel(quantised, device, context=context)
    tokens = own.encode(text)
    assert str(tokens) in llama_cpp("tokenize", "-m", quantised, "-f", text_file, "--ids")

    # llama.cpp scores the second half of each chunk. Its matmuls round their activations to 8 bits.
    chunks, losses = 4, []
    for chunk in np.reshape(tokens[: chunks * context], (chunks, context)):
        logits = torch.tensor(own.logits(chunk)[context // 2 : -1])
        losses.append(
            torch.nn.functional.cross_entropy(
                logits, torch.tensor(chunk[context // 2 + 1 :])
            ).item()
        )
    report = llama_cpp(
        "perplexity", "-m", quantised, "-f", text_file, "-c", context, "--chunks", chunks, "-ngl", 0
    )
    assert np.exp(np.mean(losses)) == pytest.approx(
        float(re.search(r"PPL = ([\d.]+)", report)[1]), rel=0.01
    )
