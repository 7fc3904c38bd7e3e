"""Exports the suite, checks each runtime's outputs, and times them from host to host in f32."""

import argparse
import hashlib
import json
import os
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from importlib.metadata import version
from pathlib import Path

from bench import report
from bench.measurement import (
    REPOSITORY,
    Measurement,
    MeasurementError,
    Settings,
    output_of,
    python_module,
)
from bench.runners import peer, weft
from bench.suite import MATMUL, WORKLOADS, Workload

TORCH_RUNNER = "bench.runners.torch_cuda"
ORT_RUNNER = "bench.runners.ort_webgpu"


def default_cache() -> Path:
    """A folder named after all that decides the exports, so that none is ever stale."""
    recipe = [(REPOSITORY / "bench" / name).read_text() for name in ("models.py", "export.py")]
    recipe += [version(package) for package in ("torch", "torchvision", "transformers")]
    digest = hashlib.sha256("\n".join(recipe).encode()).hexdigest()[:12]
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft/bench" / digest


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="bench", description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    runners = list(report.RUNNERS)
    add("--weft", type=Path, default=REPOSITORY / "build/weft", help="the program to time")
    add("--device", default="webgpu", help="Weft's device")
    add("--models", nargs="+", choices=WORKLOADS, default=WORKLOADS, metavar="NAME", help="to run")
    add("--runners", nargs="+", choices=runners, default=runners, help="runtimes to time")
    add("--iterations", type=int, default=40, help="timed runs")
    add("--warmup", type=int, default=10, help="runs before those")
    add("--timeout", type=float, default=120, help="seconds allowed for one measurement")
    add("--export-only", action="store_true", help="fill the cache and stop")
    add("--cache", type=Path, default=default_cache(), help="folder of the exported models")
    add("--output", type=Path, default=REPOSITORY / "build/bench", help="folder of the results")
    arguments = parser.parse_args()
    if arguments.iterations < 1 or arguments.warmup < 0:
        parser.error("--iterations must be positive and --warmup not negative")
    if "weft" in arguments.runners and not arguments.export_only and not arguments.weft.is_file():
        parser.error(f"{arguments.weft} does not exist: build it, or name it with --weft")
    return arguments


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def export_missing(workloads: list[Workload]) -> None:
    cores = os.cpu_count() or 1
    environment = {"OMP_NUM_THREADS": str(max(1, cores // 4)), **os.environ}

    def export(workload: Workload) -> None:
        start = time.monotonic()
        try:
            output_of([*python_module("bench.export"), workload.folder], None, environment)
        except MeasurementError as error:
            sys.exit(f"cannot export {workload.name}: {error}")
        progress(f"exported {workload.folder} in {time.monotonic() - start:.0f} s")

    missing = [workload for workload in workloads if not workload.expected_file.exists()]
    with ThreadPoolExecutor(max(1, cores // 2)) as pool:
        list(pool.map(export, missing))


def measure(runner: str, workload: Workload, settings: Settings) -> Measurement | None:
    """Returns None where the runner has no way to measure the workload."""
    match runner, workload.name == MATMUL:
        case "weft", _:
            try:
                return weft.measure(workload, settings)
            except MeasurementError as error:
                return {"failure": str(error)}
        case "ort", False:
            return peer.best_variant(ORT_RUNNER, ("plain", "capture"), workload, settings)
        case "torch", False:
            return peer.best_variant(TORCH_RUNNER, ("eager", "graph"), workload, settings)
        case "torch", True:
            return peer.measure_variant(TORCH_RUNNER, "kernels", workload, settings)
    return None


def save(results: report.Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    (folder / "results.md").write_text(report.markdown(results))


def main() -> int:
    arguments = parse_arguments()
    workloads = [Workload(arguments.cache.resolve() / name) for name in arguments.models]
    export_missing(workloads)
    if arguments.export_only:
        return 0

    settings = Settings(
        weft=arguments.weft.resolve(),
        device=arguments.device,
        iterations=arguments.iterations,
        warmup=arguments.warmup,
        timeout_s=arguments.timeout,
    )
    results: report.Results = {workload.name: {} for workload in workloads}
    for runner in arguments.runners:
        for workload in workloads:
            if measurement := measure(runner, workload, settings):
                results[workload.name][runner] = measurement
                # After every cell, so that a run cut short keeps what it measured.
                save(results, arguments.output)
                progress(f"{workload.name}, {runner}: {report.outcome(measurement)}")
    print(report.markdown(results), end="")
    return int(any("failure" in row.get("weft", {}) for row in results.values()))


if __name__ == "__main__":
    sys.exit(main())
