"""Weft, through its command line or its Python package. Each cell has caches of its own."""

import json
from contextlib import closing
from pathlib import Path

import numpy as np

from bench.measurement import Measurement, Settings, checked, error_of, output_of, python_module
from bench.runners import peer
from bench.suite import MODELS, Cell


class Weft:
    def __init__(self, cell: Cell, settings: Settings) -> None:
        self.cell = cell
        self.settings = settings
        self.name = f"{cell.workload.name}-{cell.column.name}"

    def call(self, subcommand: str, *flags: str | Path) -> str:
        workload, column = self.cell
        command = [self.settings.weft, subcommand, workload.onnx_file(self.cell.form), *flags]
        for name, path in workload.input_files().items():
            command += ["--input", f"{name}={path}"]
        command += ["--device", column.runner, "--precision", column.precision]
        timeout_s = self.settings.timeout_s + self.settings.tuning_s
        return output_of(command, timeout_s, self.settings.environment(self.name))

    def tune(self) -> None:
        self.call("tune", "--budget", f"{self.settings.tuning_s:g}")

    def find_error(self) -> float:
        """Runs the model once, which also fills the caches."""
        output_file = self.settings.scratch / f"{self.name}.npy"
        self.call("run", "--output", output_file)
        output = np.load(output_file)
        output_file.unlink()
        return error_of(self.cell.workload, output)

    def time(self, error: float, limit: float) -> Measurement:
        """A cell that has not run yet starts with cold caches."""
        checked(error, limit)
        is_cold = self.cell.column.mode == "cold"
        iterations, warmup = (1, 0) if is_cold else self.settings.counts(self.cell.workload)
        flags = ["--json", "--iterations", str(iterations), "--warmup", str(warmup)]
        if self.cell.workload.name in MODELS:
            return {**json.loads(self.call("bench", *flags)), "error": error}
        profile = json.loads(self.call("profile", *flags))
        return {"gpu_ms": profile["total_ms"], "device": profile["device"], "error": error}

    def time_steps(self, limit: float) -> Measurement:
        """For decoding and training, which a command that runs a model once cannot do."""
        cell, settings = self.cell, self.settings
        request = peer.request_for(
            cell, cell.column.runner, settings.counts(cell.workload)
        )._replace(
            error_limit=limit, training_steps=settings.training_steps, profile=settings.profile
        )
        command = python_module("bench.runners.weft_package")
        environment = settings.environment(self.name)
        with closing(peer.Peer(command, settings.timeout_s, environment)) as child:
            return child.exchange(request)
