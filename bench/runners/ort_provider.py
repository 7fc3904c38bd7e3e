"""Weft's Vulkan device as a provider of ONNX Runtime. WEFT_PROVIDER is the path of the library."""

import os
from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime

from bench.measurement import Measurement, MeasurementError
from bench.runners.peer import Request, Run, serve, time_runs

NAME = "WeftExecutionProvider"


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


def measure(request: Request) -> Measurement:
    return {"version": onnxruntime.__version__, **time_runs(partial(load, request), request)}


if __name__ == "__main__":
    serve(measure)
