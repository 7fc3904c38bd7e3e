"""PyTorch on CUDA in full f32: `eager`, a replayed `graph`, or `kernels` for GPU time alone."""

import statistics
from functools import partial

import numpy as np
import torch

from bench.measurement import Measurement, MeasurementError, checked_error
from bench.models import LastPosition
from bench.runners.peer import Run, serve, time_runs
from bench.suite import Feed, Workload


def load_module(workload: Workload) -> torch.nn.Module:
    module: torch.nn.Module = torch.load(workload.torch_file, "cuda", weights_only=False)
    # The ONNX files spell attention out; PyTorch itself is at its best with its fused kernel.
    if isinstance(module, LastPosition):
        module.use_fused_attention()
    return module


def upload(inputs: Feed) -> dict[str, torch.Tensor]:
    return {name: torch.from_numpy(value).cuda() for name, value in inputs.items()}


def download(output: torch.Tensor) -> np.ndarray:
    return output.cpu().numpy()


def load_eager(workload: Workload) -> Run:
    module = load_module(workload)
    return lambda inputs: download(module(**upload(inputs)))


class GraphReplay:
    def __init__(self, workload: Workload) -> None:
        # The graph holds only the addresses of the weights, so the module must outlive it.
        self.module = load_module(workload)
        self.inputs = upload(workload.inputs())
        # cuDNN tries out its algorithms on the first call, which cannot be captured.
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):
            self.module(**self.inputs)
        self.graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(self.graph, stream=stream):
            self.output = self.module(**self.inputs)

    def __call__(self, inputs: Feed) -> np.ndarray:
        for name, value in inputs.items():
            self.inputs[name].copy_(torch.from_numpy(value))
        self.graph.replay()
        return download(self.output)


def time_kernels(workload: Workload, iterations: int, warmup: int) -> Measurement:
    run = partial(load_module(workload), **upload(workload.inputs()))
    error = checked_error(workload, download(run()))
    times_ms = []
    for _ in range(warmup + iterations):
        start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
        start.record()
        run()
        end.record()
        end.synchronize()
        times_ms.append(start.elapsed_time(end))
    return {"gpu_ms": statistics.mean(times_ms[warmup:]), "error": error}


def measure(workload: Workload, variant: str, iterations: int, warmup: int) -> Measurement:
    if not torch.cuda.is_available():
        raise MeasurementError("PyTorch found no CUDA device")
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    with torch.inference_mode():
        if variant == "kernels":
            timing = time_kernels(workload, iterations, warmup)
        else:
            load = GraphReplay if variant == "graph" else load_eager
            timing = time_runs(lambda: load(workload), workload, iterations, warmup)
    return {"version": torch.__version__, "device": torch.cuda.get_device_name(), **timing}


if __name__ == "__main__":
    serve(measure)
