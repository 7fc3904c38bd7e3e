"""ONNX Runtime's WebGPU provider: `plain` runs, or `capture` for a replayed graph."""

from functools import partial

import numpy as np
import onnxruntime
import onnxruntime_ep_webgpu as webgpu

from bench.measurement import Measurement, MeasurementError
from bench.runners.peer import Run, serve, time_runs
from bench.suite import Feed, Workload

# Without `enableInt64`, index arithmetic falls back to the CPU in the middle of a transformer.
FASTEST_OPTIONS = {
    "enableInt64": "1",
    "validationMode": "disabled",
    "enableRobustness": "0",
    "powerPreference": "high-performance",
}


def open_session(workload: Workload, *, capture: bool) -> onnxruntime.InferenceSession:
    onnxruntime.register_execution_provider_library("webgpu", webgpu.get_library_path())
    devices = [d for d in onnxruntime.get_ep_devices() if d.ep_name == webgpu.get_ep_name()]
    if not devices:
        raise MeasurementError("ONNX Runtime found no WebGPU device")
    options = onnxruntime.SessionOptions()
    options.enable_mem_pattern = not capture
    options.add_provider_for_devices(
        devices[:1], {**FASTEST_OPTIONS, "enableGraphCapture": str(int(capture))}
    )
    # The fallback would quietly time the CPU provider instead.
    return onnxruntime.InferenceSession(workload.onnx_file, options, enable_fallback=False)


def load_plain(workload: Workload) -> Run:
    session = open_session(workload, capture=False)
    return lambda inputs: np.asarray(session.run(None, inputs)[0])


def load_captured(workload: Workload) -> Run:
    session = open_session(workload, capture=True)
    binding = session.io_binding()
    allocate = partial(session.create_ortvalue_from_shape_and_type, device_type="webgpu")
    buffers = {name: allocate(x.shape, x.dtype) for name, x in workload.inputs().items()}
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


def measure(workload: Workload, variant: str, iterations: int, warmup: int) -> Measurement:
    load = {"plain": load_plain, "capture": load_captured}[variant]
    timing = time_runs(partial(load, workload), workload, iterations, warmup)
    return {"version": onnxruntime.__version__, **timing}


if __name__ == "__main__":
    serve(measure)
