"""Batching, the cache and sampling, through the Python API."""

from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import gguf
import numpy as np
import pytest
import torch
import transformers

import checkpoints
import weft
from bench import random_gguf
from weft.llm import LanguageModel

GREEDY = {"temperature": 0, "stop_tokens": []}


def prompt_of(length, seed=0):
    return np.random.default_rng(seed).integers(3, 384, length).tolist()


def answer(model, prompt, **options):
    return [each.token for each in model.generate(prompt, **options)]


@pytest.mark.parametrize("name", ["llama", "qwen3_5"])
def test_a_crowd_in_a_small_cache_gets_the_answers_of_lone_requests(name, saved, device):
    _, folder = saved(name)
    model = LanguageModel(folder, device, context=64, max_sequences=4, cache_tokens=112)
    programs = model.statistics().programs
    shared = prompt_of(20)
    requests = [
        (shared[: i % 3 * 10] + prompt_of(1 + i, i), options | {"max_tokens": 18 + i})
        for i, options in enumerate([GREEDY, {"seed": 1, "top_k": 9, "frequency_penalty": 0.5}] * 5)
    ]
    alone = [answer(model, prompt, **options) for prompt, options in requests]
    with ThreadPoolExecutor(len(requests)) as pool:
        assert list(pool.map(lambda each: answer(model, each[0], **each[1]), requests)) == alone
    assert model.statistics().programs == programs


@pytest.fixture
def poison(tmp_path):
    """A token whose embedding is NaN, in the model that this saves to `tmp_path`."""
    broken, token = checkpoints.make_model("qwen2"), 9
    broken.model.embed_tokens.weight.data[token] = float("nan")
    broken.save_pretrained(tmp_path)
    return token


@pytest.mark.parametrize("on", ["cpu", "vulkan"])
def test_logits_that_are_not_finite_fail_only_their_request(tmp_path, poison, on):
    model = LanguageModel(tmp_path, on, context=64, max_sequences=3)

    def outcome(prompt):
        try:
            return answer(model, prompt, max_tokens=20, seed=1, top_k=2, stop_tokens=[poison])
        except RuntimeError as error:
            return str(error)

    prompts = [[5, 6], [7, 8, 10], [5, 6, poison, 4], [11], [poison], [12, 13]]
    alone = [outcome(prompt) for prompt in prompts]
    assert ["logits are not finite" in each for each in alone] == [poison in p for p in prompts]
    with ThreadPoolExecutor(len(prompts)) as pool:
        assert list(pool.map(outcome, prompts)) == alone


def test_a_call_of_logits_outlasts_the_failures_of_other_requests(tmp_path, poison, device):
    model = LanguageModel(tmp_path, device, context=1024, max_sequences=2)
    prompt = [token for token in prompt_of(700) if token != poison]
    alone = model.logits(prompt)
    with ThreadPoolExecutor(1) as pool:
        call = pool.submit(model.logits, prompt)
        for _ in range(4):
            with pytest.raises(RuntimeError, match="not finite"):
                answer(model, [poison], max_tokens=1)
        np.testing.assert_array_equal(call.result(), alone)


def test_packed_weights_take_no_more_memory_than_their_file(tmp_path):
    path, shape = tmp_path / "model.gguf", random_gguf.SHAPES["tiny"]._replace(is_tied=False)
    random_gguf.write(path, shape, "q4_k_m")
    device = weft.Device("vulkan", shared=False)
    model = LanguageModel(path, device, context=2)
    answer(model, [5], max_tokens=1)
    (weights,) = (each for each in device.memory.usage() if each.label == "weights")
    stored = sum(tensor.n_bytes for tensor in gguf.GGUFReader(path).tensors)
    # The rest is rope's frequencies, and rounding.
    assert stored <= weights.current_bytes < stored + 2048


def test_the_cache_takes_no_more_memory_than_its_tokens(saved):
    reference, folder = saved("llama")
    device, tokens = weft.Device("vulkan", shared=False), 257 * 16  # Just above a size class.
    model = LanguageModel(folder, device, context=64, cache_tokens=tokens)
    answer(model, [5, 6], max_tokens=3)
    config = reference.config
    needed = (
        tokens * config.num_hidden_layers * 2 * config.num_key_value_heads * config.head_dim * 4
    )
    (held,) = (each.current_bytes for each in device.memory.usage() if each.label == "tensors")
    assert needed <= held < 1.01 * needed


@pytest.mark.parametrize(("name", "reused"), [("llama", 32), ("mamba", 39)])
def test_a_conversation_reuses_what_was_computed(name, reused, saved):
    model, fresh = (LanguageModel(saved(name)[1], "cpu", context=64) for _ in range(2))
    first = prompt_of(35)
    second = first + answer(model, first, max_tokens=5, **GREEDY) + [7, 8]
    tokens = list(model.generate(second, max_tokens=4, **GREEDY))
    assert tokens[0].reused_tokens == reused
    assert [each.token for each in tokens] == answer(fresh, second, max_tokens=4, **GREEDY)


@pytest.mark.parametrize("name", ["mistral", "mamba"])
def test_a_prompt_of_several_chunks(name, saved, device):
    reference, folder = saved(name)
    prompt = prompt_of(600)
    (token,) = LanguageModel(folder, device, context=1024).generate(
        prompt, max_tokens=1, logprobs=0, **GREEDY
    )
    with torch.no_grad():
        expected = reference(torch.tensor([prompt])).logits[0, -1].log_softmax(0)
    assert (token.token, token.logprob) == (
        expected.argmax(),
        pytest.approx(expected.max().item(), abs=1e-4),
    )


@pytest.fixture(scope="module")
def model(saved, device):
    return LanguageModel(saved("llama")[1], device, context=64, max_sequences=4, cache_tokens=112)


@pytest.mark.parametrize(
    ("options", "warpers"),
    [
        ({"temperature": 0.3}, []),
        ({"temperature": 2.0, "top_k": 6}, [transformers.TopKLogitsWarper(6)]),
        (
            {"temperature": 0.6, "top_k": 30, "top_p": 0.6},
            [transformers.TopKLogitsWarper(30), transformers.TopPLogitsWarper(0.6)],
        ),
        ({"temperature": 1.0, "min_p": 0.4}, [transformers.MinPLogitsWarper(0.4)]),
    ],
)
def test_samples_follow_the_distribution(options, warpers, model):
    draws = 400
    scores = torch.tensor(model.logits([5, 6])[-1:]) / options["temperature"]
    expected = transformers.LogitsProcessorList(warpers)(None, scores).softmax(1)[0].numpy()
    counts = Counter(
        answer(model, [5, 6], max_tokens=1, seed=seed, **options)[0] for seed in range(draws)
    )
    assert all(expected[token] > 0 for token in counts)
    for token in np.flatnonzero(expected > 0.02):
        mean = draws * expected[token]
        assert abs(counts[token] - mean) < 4 * mean**0.5


def test_penalties(model):
    prompt = prompt_of(12)
    penalties = {"repetition_penalty": 1.3, "presence_penalty": 0.4, "frequency_penalty": -1.1}
    tokens = answer(model, prompt, max_tokens=30, **GREEDY, **penalties)
    assert max(Counter(tokens).values()) > 1
    for i, row in enumerate(model.logits(prompt + tokens)[len(prompt) - 1 : -1].copy()):
        seen, counts = list(set(prompt + tokens[:i])), np.bincount(tokens[:i], minlength=len(row))
        row[seen] *= np.where(row[seen] > 0, 1 / 1.3, 1.3)
        assert tokens[i] == np.argmax(row - 0.4 * (counts > 0) + 1.1 * counts)


def test_how_answers_end(model):
    prompt = prompt_of(58)
    whole = list(model.generate(prompt, **GREEDY))
    assert [each.finish_reason for each in whole] == [None] * 5 + ["length"]
    (stopped,) = model.generate(prompt, temperature=0, stop_tokens=[whole[0].token])
    assert (stopped.token, stopped.finish_reason) == (whole[0].token, "stop")
    assert answer(model, [5], max_tokens=20) != answer(model, [5], max_tokens=20)


@pytest.mark.parametrize(
    ("prompt", "options", "message"),
    [
        ([], {}, "prompt is empty"),
        ([1] * 64, {}, "64 tokens, which leaves no room in a context of 64"),
        ([384], {}, "token must be from 0 to 383, not 384"),
        ([1], {"top_p": float("nan")}, "top_p must be from 0 to 1"),
        ([1], {"max_tokens": 0}, "max_tokens"),
    ],
)
def test_a_bad_request_is_refused(prompt, options, message, model):
    with pytest.raises(ValueError, match=message):
        answer(model, prompt, **options)
