"""Checks and times the workloads whose steps carry on from each other, for any runtime."""

import statistics
import time
from collections.abc import Callable, Iterator
from itertools import cycle, islice

import numpy as np

from bench import decoding
from bench.measurement import Measurement, MeasurementError
from bench.runners.peer import Request, summary
from bench.suite import CHECKED_STEPS, EARLY_STEP, Feed

# From a batch and its labels on the host to the loss there.
Trainer = Callable[[np.ndarray, np.ndarray], float]


def capacity_for(request: Request) -> int:
    """How many tokens the cache must hold."""
    return sum(map(len, request.workload.inputs().values()))


def time_decoding(decode: decoding.Decoder, request: Request) -> Measurement:
    """Each time is the mean over the tokens of one text. Choosing a token is not counted."""
    inputs = request.workload.inputs()
    prompt, continuation = inputs["prompt"].tolist(), inputs["continuation"].tolist()
    # Other tokens first expose a cache that is not reset, and a graph that replays stale inputs.
    decoding.forced(decode, prompt[::-1], continuation[:2])
    error = request.checked_error(decoding.forced(decode, prompt, continuation))

    def timed(tokens: list[int], past: int) -> tuple[float, int]:
        began = time.perf_counter()
        logits = decode(tokens, past)
        return 1e3 * (time.perf_counter() - began), int(logits.argmax())

    prompts_ms, tokens_ms = [], []
    for _ in range(request.iterations):
        prompt_ms, token = timed(prompt, 0)
        total_ms = 0.0
        for past in range(len(prompt), len(prompt) + len(continuation)):
            step_ms, token = timed([token], past)
            total_ms += step_ms
        prompts_ms.append(prompt_ms)
        tokens_ms.append(total_ms / len(continuation))
    return {**summary(tokens_ms), "prompt_ms": statistics.median(prompts_ms), "error": error}


def losses(train: Trainer, batches: Feed) -> Iterator[float]:
    """Goes round the batches without end."""
    return (train(x, y) for x, y in cycle(zip(batches["x"], batches["y"], strict=True)))


def time_training(
    train: Trainer, request: Request, memory: Callable[[], int], last_step: int = 0
) -> Measurement:
    """Times the steps after `EARLY_STEP`, and takes at least `last_step` in all."""
    steps = losses(train, request.workload.inputs())
    began = time.perf_counter()
    first = [next(steps)]
    first_result_ms = 1e3 * (time.perf_counter() - began)
    first += islice(steps, CHECKED_STEPS - 1)
    error = request.checked_error(np.array(first))
    *_, loss = islice(steps, EARLY_STEP - CHECKED_STEPS)
    early_bytes = memory()
    times_ms = []
    for _ in range(max(request.iterations, last_step - EARLY_STEP)):
        began = time.perf_counter()
        loss = next(steps)
        times_ms.append(1e3 * (time.perf_counter() - began))
    if not loss < first[0]:
        raise MeasurementError(f"the loss went from {first[0]:.3g} to {loss:.3g}")
    return {
        **summary(times_ms),
        "first_result_ms": first_result_ms,
        "error": error,
        "losses": first,
        "last_loss": loss,
        "steps": EARLY_STEP + len(times_ms),
        "early_bytes": early_bytes,
        "last_bytes": memory(),
    }
