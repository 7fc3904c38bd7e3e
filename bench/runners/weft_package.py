"""Weft through its Python package, for decoding and training. The variant names the device."""

import sys
from collections.abc import Callable
from functools import partial

import weft
from bench import decoding
from bench.measurement import Measurement
from bench.runners import steps, weft_training
from bench.runners.peer import Request, serve
from bench.suite import DECODERS


def print_profile(device: weft.Device, title: str, step: Callable[[], object]) -> None:
    monitor = device.monitor
    monitor.clear()
    monitor.enabled = True
    step()
    monitor.enabled = False
    kernels = monitor.history()
    total_ms = sum(kernel.duration_ms for kernel in kernels)
    print(f"{title}: {len(kernels)} dispatches, {total_ms:.3f} ms", file=sys.stderr)
    print(monitor.report(), file=sys.stderr, flush=True)


def measure_decoding(device: weft.Device, request: Request) -> Measurement:
    model = weft.Model(request.onnx_file, device=device)
    decode = decoding.through_stream(weft.Stream(model))
    timing = steps.time_decoding(decode, request)
    timing["dispatches"] = model.statistics().dispatches
    if request.profile:
        prompt = request.workload.inputs()["prompt"].tolist()
        print_profile(device, "The prompt", partial(decode, prompt, 0))
        print_profile(device, "A token", partial(decode, prompt[:1], len(prompt)))
    return timing


def measure_training(device: weft.Device, request: Request) -> Measurement:
    train = weft_training.trainer(request.workload)
    timing = steps.time_training(
        train, request, lambda: device.memory.current_bytes, request.training_steps
    )
    if request.profile:
        print_profile(device, "A step", steps.losses(train, request.workload.inputs()).__next__)
    return timing


def measure(request: Request) -> Measurement:
    measure_on = measure_decoding if request.workload.name in DECODERS else measure_training
    device = weft.Device(request.variant)
    weft.set_default_device(device)
    timing = measure_on(device, request)
    return {"device": device.info.name, "peak_bytes": device.memory.peak_bytes, **timing}


if __name__ == "__main__":
    serve(measure)
