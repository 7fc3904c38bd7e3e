"""PyTorch on CUDA, never in TF32.

The variants are `eager`, a replayed CUDA `graph`, such a graph of what torch.compile made
(`compiled`), and `kernels` for GPU time alone.
"""

from collections.abc import Callable
from functools import lru_cache, partial

import numpy as np
import torch
from torch import Tensor

from bench import models, training
from bench.measurement import Measurement, MeasurementError
from bench.runners import steps
from bench.runners.peer import Request, Run, serve, time_runs
from bench.suite import STREAMS, TRAININGS, Feed, Workload

Forward = Callable[..., Tensor]


@lru_cache(maxsize=1)
def load_module(workload: Workload, precision: str) -> Forward:
    module: torch.nn.Module = torch.load(workload.torch_file, "cuda", weights_only=False)
    # The ONNX files spell attention out; PyTorch itself is at its best with its fused kernel.
    if isinstance(module, models.LastPosition):
        module.use_fused_attention()
    if precision == "f32":
        return module
    # Matrix units are fastest with channels innermost.
    module.half().to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def halve(x: Tensor) -> Tensor:
        layout = torch.channels_last if x.ndim == 4 else torch.preserve_format
        return x.to(torch.half, memory_format=layout) if x.is_floating_point() else x

    return lambda *inputs: module(*map(halve, inputs))


def upload(inputs: Feed) -> list[Tensor]:
    return [torch.from_numpy(value).cuda() for value in inputs.values()]


def download(output: Tensor) -> np.ndarray:
    return output.cpu().numpy()


def run_eagerly(forward: Forward) -> Run:
    return lambda inputs: download(forward(*upload(inputs)))


class GraphReplay:
    def __init__(self, forward: Forward, example: Feed) -> None:
        # The graph holds only the addresses of the weights, so the module must outlive it.
        self.forward = forward
        self.inputs = upload(example)
        # cuDNN tries out its algorithms on the first call, which cannot be captured.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            forward(*self.inputs)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.output = forward(*self.inputs)

    def __call__(self, inputs: Feed) -> np.ndarray:
        for buffer, value in zip(self.inputs, inputs.values(), strict=True):
            buffer.copy_(torch.from_numpy(value))
        self.graph.replay()
        return download(self.output)


def gpu_ms(launch: Callable[[], object], request: Request) -> float:
    """The mean of launches that follow each other with no gap."""
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    for _ in range(request.warmup):
        launch()
    start.record()
    for _ in range(request.iterations):
        launch()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end)) / request.iterations


def time_kernels(forward: Forward, request: Request) -> Measurement:
    inputs = upload(request.workload.inputs())
    timing = {"error": request.checked_error(download(forward(*inputs)))}
    timing["gpu_ms"] = gpu_ms(partial(forward, *inputs), request)
    if request.workload.name in STREAMS:
        timing["copy_ms"] = gpu_ms(partial(torch.empty_like(inputs[0]).copy_, inputs[0]), request)
    return timing


@torch.inference_mode()
def time_inference(request: Request) -> Measurement:
    forward = load_module(request.workload, request.precision)
    if request.variant == "kernels":
        return time_kernels(forward, request)
    if request.variant == "compiled":
        torch.compiler.reset()  # Past its limit of recompilations, Dynamo silently runs eagerly.
        forward = torch.compile(forward, dynamic=False)
    if request.variant in ("graph", "compiled"):
        return time_runs(partial(GraphReplay, forward, request.workload.inputs()), request)
    return time_runs(partial(run_eagerly, forward), request)


def time_training(request: Request) -> Measurement:
    load_module.cache_clear()
    torch.cuda.empty_cache()
    model = training.build(request.workload.name)
    with np.load(request.workload.weights_file) as weights:
        model.load_state_dict({name: torch.from_numpy(x) for name, x in weights.items()})
    return steps.time_training(training.trainer(model, "cuda"), request, torch.cuda.memory_reserved)


def measure(request: Request) -> Measurement:
    if not torch.cuda.is_available():
        raise MeasurementError("PyTorch found no CUDA device")
    timing = (time_training if request.workload.name in TRAININGS else time_inference)(request)
    return {"version": torch.__version__, "device": torch.cuda.get_device_name(), **timing}


def main() -> None:
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    # The models are being exported meanwhile, so this is the time to load the libraries.
    if torch.cuda.is_available():
        models.import_libraries()
        for dtype in (torch.float, torch.half):
            x = torch.ones(8, 8, 8, 8, dtype=dtype, device="cuda")
            torch.conv2d(x @ x, x)
        torch.cuda.synchronize()
    serve(measure)


if __name__ == "__main__":
    main()
