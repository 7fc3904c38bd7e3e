"""Weft, through its command line."""

import json
import tempfile
from pathlib import Path

import numpy as np

from bench.measurement import Measurement, Settings, checked_error, output_of
from bench.suite import MATMUL, Workload


def measure(workload: Workload, settings: Settings) -> Measurement:
    def weft(subcommand: str, *flags: str | Path) -> str:
        command: list[str | Path] = [settings.weft, subcommand, workload.onnx_file, *flags]
        for name, path in workload.input_files().items():
            command += ["--input", f"{name}={path}"]
        return output_of([*command, "--device", settings.device], settings.timeout_s)

    with tempfile.TemporaryDirectory() as folder:
        output_file = Path(folder) / "output.npz"
        weft("run", "--output", output_file)
        with np.load(output_file) as outputs:
            error = checked_error(workload, outputs["output"])

    if workload.name == MATMUL:
        kernels = json.loads(weft("profile", "--json"))["kernels"]
        return {"gpu_ms": sum(kernel["mean_ms"] for kernel in kernels), "error": error}
    counts = ["--iterations", str(settings.iterations), "--warmup", str(settings.warmup)]
    return {**json.loads(weft("bench", "--json", *counts)), "error": error}
