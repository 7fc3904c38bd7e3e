"""Times single ops on the GPU, against PyTorch CUDA and the roofline, to find cliffs in speed."""

import argparse
import importlib
import json
import multiprocessing
import os
import sys
import tempfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from bench.measurement import (
    ERROR_LIMITS,
    REPOSITORY,
    Measurement,
    MeasurementError,
    checked,
    error_of,
    output_of,
)
from bench.suite import Workload
from bench.sweep_cases import CASES

CORES = os.cpu_count() or 1
LAUNCHES = 10
TIMEOUT_S = 300


def export(workload: Workload) -> None:
    """Writes the model, its inputs, and its output in float32 on the CPU."""
    if workload.expected_file.exists():
        return
    torch.set_num_threads(2)
    module, inputs = CASES[workload.name].build()
    names = [f"x{i}" for i in range(len(inputs))]
    workload.input_folder.mkdir(parents=True, exist_ok=True)
    for name, x in zip(names, inputs, strict=True):
        np.save(workload.input_folder / f"{name}.npy", x.numpy())
    path = workload.onnx_file()
    path.parent.mkdir(exist_ok=True)
    torch.onnx.export(module, tuple(inputs), path, input_names=names, verbose=False)
    with torch.inference_mode():
        wide = [x.float() if x.is_floating_point() else x for x in inputs]
        np.save(workload.expected_file, module.float()(*wide).numpy())


def export_all(workloads: list[Workload]) -> None:
    importlib.import_module("onnxscript")  # Slow to import, so it happens before the workers fork.
    with ProcessPoolExecutor(CORES, multiprocessing.get_context("fork")) as pool:
        jobs = {workload: pool.submit(export, workload) for workload in workloads}
    for workload, job in jobs.items():
        if error := job.exception():
            print(f"cannot export {workload.name}: {error}", file=sys.stderr)


def call_weft(arguments: argparse.Namespace, workload: Workload, *command: str | Path) -> str:
    flags = [f"--input={name}={path}" for name, path in workload.input_files().items()]
    line = [arguments.weft, *command, workload.onnx_file(), *flags, "--device", arguments.device]
    return output_of(line, TIMEOUT_S)


def find_error(arguments: argparse.Namespace, workload: Workload) -> float:
    output = workload.folder / "output.npy"
    call_weft(arguments, workload, "run", "--output", output)
    limit = ERROR_LIMITS["f16" if CASES[workload.name].dtype == torch.float16 else "f32"]
    return checked(error_of(workload, np.load(output)), limit)


def time_weft(arguments: argparse.Namespace, workload: Workload) -> Measurement:
    flags = ["--json", "--iterations", "5", "--warmup", "2"]
    profile = json.loads(call_weft(arguments, workload, "profile", *flags))
    return {"weft_ms": profile["total_ms"], "profile": profile}


def gpu_ms(launch: Callable[[], object]) -> float:
    start, end = (torch.cuda.Event(enable_timing=True) for _ in range(2))
    launch()
    start.record()
    launch()
    end.record()
    end.synchronize()
    return float(start.elapsed_time(end))


@torch.inference_mode()
def time_torch(name: str) -> float:
    """As a CUDA graph, which leaves out the host's time, unless the op must wait for the host."""
    module, inputs = CASES[name].build()
    layout = torch.channels_last if CASES[name].channels_last else torch.preserve_format
    module.to("cuda", memory_format=layout)  # type: ignore[call-overload]
    forward: Callable[[], Tensor] = partial(module, *(x.cuda() for x in inputs))

    def launch() -> None:
        for _ in range(LAUNCHES):
            forward()

    eager_ms = gpu_ms(launch)
    torch.cuda.set_sync_debug_mode("error")
    try:
        forward()
    except RuntimeError:
        return eager_ms / LAUNCHES
    finally:
        torch.cuda.set_sync_debug_mode("default")
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        launch()
    return min(eager_ms, gpu_ms(graph.replay)) / LAUNCHES


def time_over_torch(result: Measurement) -> float:
    return float(result.get("weft_ms", np.inf) / result.get("torch_ms", np.inf))


def table(results: dict[str, Measurement]) -> str:
    """The worst case first."""
    lines = [
        "| Case | Weft, ms | PyTorch, ms | Ratio | Share of the roofline | Kernels |",
        "|---|--:|--:|--:|--:|--:|",
    ]
    for name, result in sorted(results.items(), key=lambda entry: -time_over_torch(entry[1])):
        if "failure" in result:
            lines.append(f"| {name} | {result['failure']} | | | | |")
            continue
        has_peer, profile = "torch_ms" in result, result["profile"]
        peer = f"{result['torch_ms']:.3f} | {time_over_torch(result):.2f}" if has_peer else "|"
        lines.append(
            f"| {name} | {result['weft_ms']:.3f} | {peer} "
            f"| {profile['roofline_share']:.0%} | {len(profile['kernels'])} |"
        )
    return "\n".join(lines)


def measure(arguments: argparse.Namespace, workloads: list[Workload]) -> dict[str, Measurement]:
    with ThreadPoolExecutor(max(1, CORES // 2)) as pool:
        errors = [pool.submit(find_error, arguments, workload) for workload in workloads]
    torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    results: dict[str, Measurement] = {}
    for workload, error in zip(workloads, errors, strict=True):
        try:
            result = {"error": error.result(), **time_weft(arguments, workload)}
        except MeasurementError as failure:
            result = {"failure": str(failure)}
        if torch.cuda.is_available():
            result["torch_ms"] = time_torch(workload.name)
        results[workload.name] = result
    return results


def main() -> int:
    parser = argparse.ArgumentParser(prog="bench.sweep", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", default=["*"], metavar="PATTERN", help="to run, as 'conv_*'")
    add("--weft", type=Path, default=REPOSITORY / "build/weft", help="the program to time")
    add("--device", default="vulkan")
    add("--cache", type=Path, help="keeps the exported cases in this folder")
    add("--json", type=Path, help="saves every figure and profile here")
    arguments = parser.parse_args()
    arguments.weft = arguments.weft.resolve()
    names = [name for name in CASES if any(fnmatch(name, each) for each in arguments.cases)]
    if not names:
        parser.error(f"no case matches; they are {', '.join(CASES)}")

    with tempfile.TemporaryDirectory() as scratch:
        workloads = [Workload(Path(arguments.cache or scratch).resolve() / name) for name in names]
        export_all(workloads)
        results = measure(arguments, workloads)
    if arguments.json:
        arguments.json.write_text(json.dumps(results, indent=1) + "\n")
    print(table(results))
    return int(any("failure" in result for result in results.values()))


if __name__ == "__main__":
    sys.exit(main())
