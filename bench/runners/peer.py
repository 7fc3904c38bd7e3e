"""Both ends of measuring a peer in a process of its own, where a crash costs one variant."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from bench.measurement import (
    Measurement,
    MeasurementError,
    Settings,
    checked_error,
    output_of,
    python_module,
)
from bench.suite import Feed, Workload

# Takes a host input to a host output.
Run = Callable[[Feed], np.ndarray]


def measure_variant(
    module: str, variant: str, workload: Workload, settings: Settings
) -> Measurement:
    """Starts `module`, which answers through `serve`."""
    arguments = [workload.folder, variant, settings.iterations, settings.warmup]
    try:
        printed = output_of([*python_module(module), *map(str, arguments)], settings.timeout_s)
    except MeasurementError as error:
        return {"variant": variant, "failure": str(error)}
    return {"variant": variant, **json.loads(printed.splitlines()[-1])}


def best_variant(
    module: str, variants: Sequence[str], workload: Workload, settings: Settings
) -> Measurement:
    """The fastest of the variants whose output is right, with all of them under `variants`."""
    tried = [measure_variant(module, variant, workload, settings) for variant in variants]
    right = [measurement for measurement in tried if "failure" not in measurement]
    best = min(right, key=lambda measurement: measurement["median_ms"], default=tried[0])
    return {**best, "variants": tried}


def time_runs(
    load: Callable[[], Run], workload: Workload, iterations: int, warmup: int
) -> Measurement:
    inputs = workload.inputs()
    # Warming up on other values exposes a captured graph that replays stale inputs.
    decoys = {name: np.flip(value).copy() for name, value in inputs.items()}
    start = time.perf_counter()
    run = load()
    run(decoys)
    first_result_ms = 1e3 * (time.perf_counter() - start)
    for _ in range(warmup):
        run(decoys)
    error = checked_error(workload, run(inputs))
    times_ms = []
    for _ in range(iterations):
        start = time.perf_counter()
        run(inputs)
        times_ms.append(1e3 * (time.perf_counter() - start))
    return {
        "median_ms": statistics.median(times_ms),
        "min_ms": min(times_ms),
        "max_ms": max(times_ms),
        "first_result_ms": first_result_ms,
        "error": error,
    }


def serve(measure: Callable[[Workload, str, int, int], Measurement]) -> None:
    """The child's `main`."""
    folder, variant, iterations, warmup = sys.argv[1:]
    try:
        measurement = measure(Workload(Path(folder)), variant, int(iterations), int(warmup))
    except MeasurementError as error:
        measurement = {"failure": str(error)}
    print(json.dumps(measurement), flush=True)
