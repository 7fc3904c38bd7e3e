"""Checks the language models that `bench.llm` times: a prompt against llama.cpp, and decoding
against Weft's own result for the same text as a prompt.

An error is the root mean square of the differences in log probability, as a share of the standard
deviation of the expected ones. Unrelated answers have about 1.4.
"""

import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.measurement import checked
from weft.llm import LanguageModel

LENGTH, DECODED = 128, 8
# llama.cpp rounds activations to 8 bits, and a mixture's routers magnify any rounding.
ERROR_LIMIT = 0.1
# llama.cpp saves no log probability that is further below the highest.
SAVED_RANGE = 16


class Reference(NamedTuple):
    tokens: list[int]
    logprobs: np.ndarray  # After each token of the second half but the last.


def ask_llama_cpp(path: Path, tools: Path) -> Reference:
    letters = np.random.default_rng(0).choice(list("cdefghijklmnopqrstuvwxyz"), 4 * LENGTH)
    with tempfile.TemporaryDirectory() as folder:
        saved = Path(folder, "logits")
        command: list[object] = [tools / "llama-perplexity", "-m", path, "-ngl", 999]
        command += ["-p", "".join(letters), "-c", LENGTH, "-b", LENGTH, "--chunks", 1]
        command += ["--save-all-logits", saved]
        subprocess.run([str(word) for word in command], capture_output=True, check=True)
        # A magic of 8 bytes, the length, the vocabulary, the count of chunks, and the tokens.
        words = np.fromfile(saved, np.int32, 3 + LENGTH, offset=8)
        vocabulary = int(words[1])
        row = [("step", "f4"), ("least", "f4"), ("codes", "u2", vocabulary + vocabulary % 2)]
        rows = np.fromfile(saved, row, offset=8 + words.nbytes)
    logprobs = rows["least"][:, None] + rows["step"][:, None] * rows["codes"][:, :vocabulary]
    return Reference(words[3:].tolist(), logprobs)


def log_probabilities(model: LanguageModel, tokens: list[int], rows: slice) -> np.ndarray:
    logits = model.logits(tokens)[rows]
    return np.asarray(logits - np.logaddexp.reduce(logits, 1, np.float64, keepdims=True))


def checked_error(differences: np.ndarray, expected: np.ndarray) -> float:
    return checked(float(np.sqrt(np.mean(differences**2)) / expected.std()), ERROR_LIMIT)


def prompt_error(model: LanguageModel, reference: Reference) -> float:
    own = log_probabilities(model, reference.tokens, slice(LENGTH // 2, -1))
    own = np.maximum(own, own.max(1, keepdims=True) - SAVED_RANGE)
    return checked_error(own - reference.logprobs, reference.logprobs)


def decoding_error(model: LanguageModel, sequences: int) -> float:
    """Compares the most likely tokens of each step, while `sequences` run together."""
    prompts = np.random.default_rng(1).integers(model.info.vocabulary, size=(sequences, LENGTH))
    options = {"max_tokens": DECODED * sequences, "temperature": 0, "stop_tokens": []}
    with ThreadPoolExecutor(sequences) as pool:
        answers = list(
            pool.map(lambda x: list(model.generate(x.tolist(), logprobs=20, **options)), prompts)
        )
    text = prompts[0].tolist() + [each.token for each in answers[0]]
    expected = log_probabilities(model, text, slice(LENGTH - 1, -1))
    differences = [
        logprob - row[token]
        for each, row in zip(answers[0], expected, strict=True)
        for token, logprob in each.top_logprobs
    ]
    return checked_error(np.array(differences), expected)
