"""Greedy decoding with a KV cache, by any runtime."""

from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from bench.suite import Feed

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

    import weft

# From new tokens, and the number before them, to the logits of the next. At zero it starts afresh.
Decoder = Callable[[Sequence[int], int], np.ndarray]

CACHE_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16}


def feed_for(tokens: Sequence[int], past: int) -> Feed:
    return {
        "input_ids": np.array([tokens], np.int64),
        "attention_mask": np.ones((1, past + len(tokens)), np.int64),
    }


def blank_cache(session: "InferenceSession", length: int = 0) -> Feed:
    return {
        x.name: np.zeros((1, x.shape[1], length, x.shape[3]), CACHE_TYPES[x.type])
        for x in session.get_inputs()
        if x.name.startswith("past_key_values")
    }


def present_of(past: str) -> str:
    return past.replace("past_key_values", "present")


def through_host(session: "InferenceSession") -> Decoder:
    """The cache leaves ONNX Runtime and comes back on every step."""
    cache: Feed = {}

    def decode(tokens: Sequence[int], past: int) -> np.ndarray:
        if past == 0:
            cache.update(blank_cache(session))
        names = ["logits", *map(present_of, cache)]
        logits, *present = session.run(names, feed_for(tokens, past) | cache)
        cache.update(zip(list(cache), present, strict=True))
        return np.asarray(logits[0, -1])

    return decode


def through_stream(stream: "weft.Stream") -> Decoder:
    def decode(tokens: Sequence[int], past: int) -> np.ndarray:
        if past == 0:
            stream.reset()
        return np.asarray(stream.run(feed_for(tokens, past))["logits"][0, -1])

    return decode


def greedy(decode: Decoder, prompt: Sequence[int]) -> Iterator[np.ndarray]:
    """The logits after the prompt, and then after each most likely token, without end."""
    tokens, past = prompt, 0
    while True:
        logits = decode(tokens, past)
        yield logits
        tokens, past = [int(logits.argmax())], past + len(tokens)


def forced(decode: Decoder, prompt: Sequence[int], continuation: Sequence[int]) -> np.ndarray:
    """The logits after the prompt and after each given token, which no near tie can derail."""
    rows = [decode(prompt, 0).copy()]
    rows += [decode([token], past).copy() for past, token in enumerate(continuation, len(prompt))]
    return np.stack(rows)
