"""ONNX Runtime's WebGPU provider: `plain` runs, or `capture` for a replayed graph; and decoding."""

from functools import cache, partial
from pathlib import Path

import numpy as np
import onnxruntime
import onnxruntime_ep_webgpu as webgpu

from bench.decoding import Decoder
from bench.measurement import Measurement, MeasurementError
from bench.runners import ort_decoders, steps
from bench.runners.peer import Request, Run, serve, time_runs
from bench.suite import DECODERS, Feed

# Without `enableInt64`, index arithmetic falls back to the CPU in the middle of a transformer.
FASTEST_OPTIONS = {
    "enableInt64": "1",
    "validationMode": "disabled",
    "enableRobustness": "0",
    "powerPreference": "high-performance",
}


@cache
def register_provider() -> None:
    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())


def open_session(model: Path, *, capture: bool) -> onnxruntime.InferenceSession:
    register_provider()
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == webgpu.get_ep_name()]
    if not devices:
        raise MeasurementError("ONNX Runtime found no WebGPU device")
    options = onnxruntime.SessionOptions()
    options.enable_mem_pattern = not capture
    options.add_provider_for_devices(
        devices[:1], {**FASTEST_OPTIONS, "enableGraphCapture": str(int(capture))}
    )
    # The fallback would quietly time the CPU provider instead.
    return onnxruntime.InferenceSession(model, options, enable_fallback=False)


def load_plain(request: Request) -> Run:
    session = open_session(request.onnx_file, capture=False)
    return lambda inputs: np.asarray(session.run(None, inputs)[0])


def load_captured(request: Request) -> Run:
    session = open_session(request.onnx_file, capture=True)
    binding = session.io_binding()
    allocate = partial(session.create_ortvalue_from_shape_and_type, device_type="webgpu")
    buffers = {name: allocate(x.shape, x.dtype) for name, x in request.workload.inputs().items()}
    for name, buffer in buffers.items():
        binding.bind_ortvalue_input(name, buffer)
    (output,) = session.get_outputs()
    binding.bind_ortvalue_output(output.name, allocate(output.shape, np.float32))

    def run(inputs: Feed) -> np.ndarray:
        for name, value in inputs.items():
            buffers[name].update_inplace(value)
        session.run_with_iobinding(binding)
        return np.asarray(binding.copy_outputs_to_cpu()[0])

    return run


def load_decoder(request: Request) -> Decoder:
    capture = request.variant == "capture"
    model = request.workload.padded_onnx_file(request.form) if capture else request.onnx_file
    session = open_session(model, capture=capture)
    return ort_decoders.VARIANTS[request.variant](session, steps.capacity_for(request))


def measure(request: Request) -> Measurement:
    if request.workload.name in DECODERS:
        timing = steps.time_decoding(load_decoder(request), request)
    else:
        load = {"plain": load_plain, "capture": load_captured}[request.variant]
        timing = time_runs(partial(load, request), request)
    return {"version": onnxruntime.__version__, **timing}


if __name__ == "__main__":
    serve(measure)
