"""What every runner shares: settings, the check of outputs, and child processes."""

import math
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.suite import DECODERS, HEAVY_MODELS, MODELS, Workload

REPOSITORY = Path(__file__).resolve().parent.parent

# Of the relative L2 error. In f16, Weft may be as far off as a peer is.
ERROR_LIMITS = {"f32": 1e-4, "f16": 1e-2}
# A peer's own error in f16 is the yardstick, unless its output is plainly wrong.
PEER_ERROR_LIMITS = {"f32": 1e-4, "f16": 0.5}

# One column on one workload: `median_ms`, `error` and whatever else it reports, or `failure`.
Measurement = dict[str, Any]
# Workload name -> column name -> measurement. What was not asked for is absent.
Results = dict[str, dict[str, Measurement]]

PROVIDER_LIBRARY = "libonnxruntime_providers_weft.so"


class MeasurementError(Exception):
    """Loses one cell of the table, not the run."""


@dataclass(frozen=True)
class Settings:
    weft: Path
    scratch: Path
    iterations: int
    warmup: int
    timeout_s: float
    tuning_s: float
    training_steps: int
    profile: bool
    provider: Path | None = None  # By default, the library is beside `weft`.

    def counts(self, workload: Workload) -> tuple[int, int]:
        """The timed runs and the warm-up runs. Long runs vary less, and need fewer."""
        share = 1 if workload.name in MODELS and workload.name not in HEAVY_MODELS else 4
        if workload.name in DECODERS:
            share = 16  # A run is a whole text.
        return math.ceil(self.iterations / share), math.ceil(self.warmup / share)

    def environment(self, caches: str) -> dict[str, str]:
        """Gives Weft and the driver the caches of this name, which are empty at first."""
        folder = self.scratch / caches
        (folder / "driver").mkdir(parents=True, exist_ok=True)
        # The package that was built with the program comes before any that is installed.
        packages = [str(self.weft.parent / "python"), os.environ.get("PYTHONPATH")]
        return {
            **os.environ,
            "PYTHONPATH": os.pathsep.join(filter(None, packages)),
            "WEFT_PROVIDER": str(self.provider or self.weft.with_name(PROVIDER_LIBRARY)),
            "WEFT_CACHE_DIR": str(folder / "weft"),
            "MESA_SHADER_CACHE_DIR": str(folder / "driver"),
            "__GL_SHADER_DISK_CACHE": "1",
            "__GL_SHADER_DISK_CACHE_PATH": str(folder / "driver"),
        }


def error_of(workload: Workload, output: np.ndarray) -> float:
    """The relative L2 error of `output`."""
    expected = np.load(workload.expected_file).astype(np.float64)
    if output.shape != expected.shape:
        raise MeasurementError(f"the output has shape {output.shape}, not {expected.shape}")
    return float(np.linalg.norm(output - expected) / np.linalg.norm(expected))


def checked(error: float, limit: float) -> float:
    """A wrong result is never timed."""
    if not error < limit:
        raise MeasurementError(f"wrong output: relative error {error:.1e}, limit {limit:.1e}")
    return error


def cause_of(status: int) -> str:
    return f"killed by signal {-status}" if status < 0 else f"exit status {status}"


def python_module(name: str) -> list[str]:
    return [sys.executable, "-m", name]


def output_of(
    command: Sequence[str | Path],
    timeout_s: float | None,
    environment: Mapping[str, str] | None = None,
) -> str:
    """Runs a command in the repository's root and returns what it printed."""
    try:
        child = subprocess.run(
            command,
            cwd=REPOSITORY,
            env=environment,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=timeout_s,
            check=False,
        )
    except subprocess.TimeoutExpired:
        raise MeasurementError(f"timed out after {timeout_s:g} s") from None
    if child.returncode != 0:
        cause = cause_of(child.returncode)
        print(child.stderr, end="", file=sys.stderr)
        raise MeasurementError(": ".join([cause, *child.stderr.strip().splitlines()[-1:]]))
    return child.stdout
