"""Both ends of measuring a peer in a process of its own, where a crash costs one variant.

Starting PyTorch takes longer than most measurements, so one process serves many: it reads a request
and writes a measurement, each as a line of JSON.
"""

import gc
import json
import os
import select
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from bench.measurement import (
    PEER_ERROR_LIMITS,
    REPOSITORY,
    Measurement,
    MeasurementError,
    Settings,
    cause_of,
    checked,
    error_of,
    python_module,
)
from bench.suite import DECODERS, MODELS, TRAININGS, Cell, Feed, Precision, Workload

# Takes a host input to a host output.
Run = Callable[[Feed], np.ndarray]

# A GPU that idled while a model loaded runs several times slower for a while.
WAKE_UP_S = 0.5

MODULES = {
    "ort": "bench.runners.ort_webgpu",
    "torch": "bench.runners.torch_cuda",
    "provider": "bench.runners.ort_provider",
}
VARIANTS = {
    "ort": ("plain", "capture"),
    "torch": ("eager", "graph", "compiled"),
    "provider": ("plain",),
}
DECODER_VARIANTS = ("growing", "shared", "capture")


class Request(NamedTuple):
    folder: str
    form: str
    precision: Precision
    variant: str
    iterations: int
    warmup: int
    error_limit: float | None = None  # By default, a peer's.
    training_steps: int = 0
    profile: bool = False

    @property
    def workload(self) -> Workload:
        return Workload(Path(self.folder))

    @property
    def onnx_file(self) -> Path:
        return self.workload.onnx_file(self.form)

    def checked_error(self, output: np.ndarray) -> float:
        limit = self.error_limit or PEER_ERROR_LIMITS[self.precision]
        return checked(error_of(self.workload, output), limit)


class Peer:
    """A child that answers through `serve`. It starts at once, and again after it has died."""

    def __init__(
        self, command: Sequence[str], timeout_s: float, environment: Mapping[str, str] | None = None
    ) -> None:
        self.command = command
        self.timeout_s = timeout_s
        self.environment = environment
        self.child = self.start()

    def start(self) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        return subprocess.Popen(
            self.command, bufsize=0, stdin=pipe, stdout=pipe, cwd=REPOSITORY, env=self.environment
        )

    def ask(self, request: Request) -> Measurement:
        return {"variant": request.variant, **self.exchange(request)}

    def wait_until_ready(self) -> None:
        self.exchange(None)

    def exchange(self, request: Request | None) -> Measurement:
        if self.child.returncode is not None:
            self.child = self.start()
        requests, answers = self.child.stdin, self.child.stdout
        assert requests is not None
        assert answers is not None
        with suppress(BrokenPipeError):
            requests.write(json.dumps(request).encode() + b"\n")
        if not select.select([answers], [], [], self.timeout_s)[0]:
            failure = f"timed out after {self.timeout_s:g} s"
        elif answer := answers.readline():
            return dict(json.loads(answer))
        else:
            failure = cause_of(self.child.wait())
        self.close()
        return {"failure": failure}

    def close(self) -> None:
        """Lets the child end by itself if it can, since a driver saves its cache then."""
        if self.child.returncode is None:
            with suppress(subprocess.TimeoutExpired):
                self.child.communicate(timeout=min(self.timeout_s, 5))
        with self.child:
            self.child.kill()


def start(runner: str, settings: Settings, caches: str) -> Peer:
    return Peer(python_module(MODULES[runner]), settings.timeout_s, settings.environment(caches))


def request_for(cell: Cell, variant: str, counts: tuple[int, int]) -> Request:
    return Request(str(cell.workload.folder), cell.form, cell.column.precision, variant, *counts)


def variants_of(cell: Cell) -> Sequence[str]:
    if cell.workload.name in MODELS:
        return VARIANTS[cell.column.runner]
    if cell.workload.name in DECODERS:
        return DECODER_VARIANTS
    return ["eager" if cell.workload.name in TRAININGS else "kernels"]


def measure(
    peer: Peer, cell: Cell, settings: Settings, error_limit: float | None = None
) -> Measurement:
    """The fastest of the variants whose output is right, with all of them under `variants`."""
    counts = settings.counts(cell.workload)
    requests = [request_for(cell, name, counts) for name in variants_of(cell)]
    tried = [peer.ask(request._replace(error_limit=error_limit)) for request in requests]
    if len(tried) == 1:
        return tried[0]
    right = [measurement for measurement in tried if "failure" not in measurement]
    best = min(right, key=lambda measurement: measurement["median_ms"], default=tried[0])
    return {**best, "variants": tried}


def measure_first_results(cell: Cell, settings: Settings) -> Measurement:
    """In two new processes, which must open the device as Weft's do: cold, and then warm."""

    def first_result() -> Measurement:
        runner = cell.column.runner
        with closing(start(runner, settings, f"{cell.workload.name}-{cell.column.name}")) as peer:
            return peer.ask(request_for(cell, VARIANTS[runner][0], (1, 0)))

    cold, warm = first_result(), first_result()
    return warm if "failure" in warm else {**cold, "warm_result_ms": warm["first_result_ms"]}


def summary(times_ms: Sequence[float]) -> Measurement:
    median_ms = statistics.median(times_ms)
    return {"median_ms": median_ms, "min_ms": min(times_ms), "max_ms": max(times_ms)}


def time_calls(call: Callable[[], object], count: int) -> list[float]:
    """In milliseconds."""
    times_ms = []
    for _ in range(count):
        began = time.perf_counter()
        call()
        times_ms.append(1e3 * (time.perf_counter() - began))
    return times_ms


def time_runs(load: Callable[[], Run], request: Request) -> Measurement:
    inputs = request.workload.inputs()
    # Warming up on other values exposes a captured graph that replays stale inputs.
    decoys = {name: np.flip(value).copy() for name, value in inputs.items()}
    began = time.perf_counter()
    run = load()
    run(decoys)
    first_result_ms = 1e3 * (time.perf_counter() - began)
    for _ in range(request.warmup):
        run(decoys)
    awake_at = time.perf_counter() + WAKE_UP_S
    while request.warmup > 0 and time.perf_counter() < awake_at:
        run(decoys)
    output = run(inputs).copy()
    times_ms = time_calls(partial(run, inputs), request.iterations)
    # The check comes last, as it leaves NumPy's threads spinning on every core.
    error = request.checked_error(output)
    return {**summary(times_ms), "first_result_ms": first_result_ms, "error": error}


def serve(measure_one: Callable[[Request], Measurement]) -> None:
    """The child's `main`. Any other exception ends it, as the device's state is then unknown."""
    # What the libraries print must not get among the answers.
    answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
    os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
    gc.freeze()
    for line in sys.stdin:
        try:
            measurement = measure_one(Request(*fields)) if (fields := json.loads(line)) else {}
        except MeasurementError as error:
            measurement = {"failure": str(error)}
        gc.collect()
        print(json.dumps(measurement), file=answers, flush=True)
