"""Weft's Vulkan device as a provider of ONNX Runtime. WEFT_PROVIDER is the path of the library."""

import os
import statistics
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime

import weft
from bench.measurement import Measurement, MeasurementError
from bench.runners.peer import Request, Run, serve, time_calls, time_runs
from bench.suite import Feed

NAME = "WeftExecutionProvider"
TURNS = 7


@cache
def register_provider() -> None:
    library = os.environ["WEFT_PROVIDER"]
    if not Path(library).is_file():
        raise MeasurementError(f"{library} does not exist: build it, or name it with --provider")
    onnxruntime.register_execution_provider_library(NAME, library)


def load(request: Request) -> Run:
    register_provider()
    devices = [device for device in onnxruntime.get_ep_devices() if device.ep_name == NAME]
    options = onnxruntime.SessionOptions()
    options.add_provider_for_devices(
        devices[:1], {"device": "vulkan", "precision": request.precision}
    )
    # Either fallback would quietly time the CPU provider instead.
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    session = onnxruntime.InferenceSession(request.onnx_file, options, enable_fallback=False)
    return lambda inputs: np.asarray(session.run(None, inputs)[0])


def time_over_package(run: Run, request: Request) -> float:
    """Over `weft.Model` in this process. They take turns, as a host's speed drifts by a tenth."""
    model = weft.Model(request.onnx_file, device="vulkan", precision=request.precision)
    inputs = request.workload.inputs()

    def median_ms(each: Callable[[Feed], object]) -> float:
        return statistics.median(time_calls(partial(each, inputs), request.iterations))

    return statistics.median(median_ms(run) / median_ms(model.run) for _ in range(TURNS))


def measure(request: Request) -> Measurement:
    session = cache(partial(load, request))
    timing = time_runs(session, request)
    over_package = time_over_package(session(), request)
    return {"version": onnxruntime.__version__, **timing, "over_package": over_package}


if __name__ == "__main__":
    serve(measure)
