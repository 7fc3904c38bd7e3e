"""What every runner shares: settings, the check of outputs, and child processes."""

import subprocess
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from bench.suite import Workload

REPOSITORY = Path(__file__).resolve().parent.parent
TOLERANCE = 1e-4

# One runtime on one workload: `median_ms`, `error` and whatever else it reports, or `failure`.
Measurement = dict[str, Any]


class MeasurementError(Exception):
    """Loses one cell of the table, not the run."""


@dataclass(frozen=True)
class Settings:
    weft: Path
    device: str
    iterations: int
    warmup: int
    timeout_s: float


def checked_error(workload: Workload, output: np.ndarray) -> float:
    """The relative L2 error of `output`. A wrong result is never timed."""
    expected = np.load(workload.expected_file).astype(np.float64)
    if output.shape != expected.shape:
        raise MeasurementError(f"the output has shape {output.shape}, not {expected.shape}")
    error = float(np.linalg.norm(output - expected) / np.linalg.norm(expected))
    if not error < TOLERANCE:
        raise MeasurementError(f"wrong output: relative error {error:.1e}")
    return error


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
        status = child.returncode
        cause = f"killed by signal {-status}" if status < 0 else f"exit status {status}"
        print(child.stderr, end="", file=sys.stderr)
        raise MeasurementError(": ".join([cause, *child.stderr.strip().splitlines()[-1:]]))
    return child.stdout
