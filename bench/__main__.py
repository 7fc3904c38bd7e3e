"""Exports the suite, checks each runtime's outputs, times them, and reports against the targets."""

import argparse
import json
import sys
import tempfile
import time
from datetime import UTC, datetime
from fnmatch import fnmatch
from pathlib import Path

from bench import chart, report, session
from bench.measurement import REPOSITORY, Results, Settings
from bench.suite import COLUMNS, DEFAULT_WORKLOADS, PEERS, SERVED, WORKLOADS, Cell, Workload


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="bench",
        description=__doc__,
        epilog=f"Workloads: {', '.join(WORKLOADS)}. Columns: {', '.join(c.name for c in COLUMNS)}.",
    )
    add = parser.add_argument
    add("--weft", type=Path, default=REPOSITORY / "build/weft", help="the program to time")
    add("--provider", type=Path, help="the library for ONNX Runtime, if it is not beside that")
    add("--models", nargs="+", choices=WORKLOADS, default=DEFAULT_WORKLOADS, metavar="NAME")
    add("--columns", nargs="+", default=["*"], metavar="PATTERN", help="to run, as 'vulkan-*'")
    add("--skip", nargs="+", default=[], metavar="PATTERN", help="columns to leave out")
    add("--tune", type=float, default=0, metavar="SECONDS", help="run the tuned columns too")
    add("--iterations", type=int, default=40, help="timed runs (40), a quarter if they are long")
    add("--warmup", type=int, default=10, help="runs before those (10)")
    add("--training-steps", type=int, default=1000, help="that Weft takes in all (1000)")
    add("--profile", action="store_true", help="print Weft's kernels for decoding and training")
    add("--timeout", type=float, default=300, help="seconds allowed for one measurement (300)")
    add("--add-to", nargs="+", type=Path, default=[], metavar="JSON", help="results to start from")
    add("--export-only", action="store_true", help="fill the cache and stop")
    add("--report-only", action="store_true", help="measure nothing, and report on --add-to")
    add("--cache", type=Path, help="folder of the exported models")
    add("--output", type=Path, default=REPOSITORY / "build/bench", help="folder of the results")
    return parser


def choose_cells(arguments: argparse.Namespace) -> list[Cell]:
    cache = (arguments.cache or session.default_cache()).resolve()
    return [
        Cell(Workload(cache / name), column)
        for column in COLUMNS
        if any(fnmatch(column.name, pattern) for pattern in arguments.columns)
        and not any(fnmatch(column.name, pattern) for pattern in arguments.skip)
        and (column.mode != "tuned" or arguments.tune > 0)
        for name in arguments.models
        if column.covers(name)
    ]


def load(files: list[Path]) -> Results:
    results: Results = {}
    for file in files:
        for name, row in json.loads(file.read_text()).items():
            results.setdefault(name, {}).update(row)
    return results


def save(results: Results, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "results.json").write_text(json.dumps(results, indent=2) + "\n")
    (folder / "results.md").write_text(report.markdown(results))
    (folder / "chart.svg").write_text(chart.svg(results))


def measure(cells: list[Cell], arguments: argparse.Namespace, results: Results) -> bool:
    """Adds to `results`, and returns whether all of Weft's cells succeeded."""
    began, run = time.monotonic(), datetime.now(UTC).isoformat(timespec="seconds")
    succeeded = True
    with tempfile.TemporaryDirectory() as scratch:
        settings = Settings(
            weft=arguments.weft.resolve(),
            scratch=Path(scratch),
            iterations=arguments.iterations,
            warmup=arguments.warmup,
            timeout_s=arguments.timeout,
            tuning_s=arguments.tune,
            training_steps=arguments.training_steps,
            profile=arguments.profile,
            provider=arguments.provider and arguments.provider.resolve(),
        )
        for (workload, column), measurement in session.measure_all(cells, settings, results):
            results.setdefault(workload.name, {})[column.name] = {**measurement, "run": run}
            succeeded &= column.runner in PEERS or "failure" not in measurement
            # After every cell, so that a run cut short keeps what it measured.
            save(results, arguments.output)
            where = f"[{time.monotonic() - began:3.0f} s] {workload.name}, {column.name}"
            print(f"{where}: {report.outcome(column, measurement)}", file=sys.stderr, flush=True)
    return succeeded


def main() -> int:
    parser = make_parser()
    arguments = parser.parse_args()
    if arguments.iterations < 1 or arguments.warmup < 0:
        parser.error("--iterations must be positive and --warmup not negative")
    for pattern in [*arguments.columns, *arguments.skip]:
        if not any(fnmatch(column.name, pattern) for column in COLUMNS):
            parser.error(f"no column matches '{pattern}'")
    try:
        results = load(arguments.add_to)
    except (OSError, ValueError) as error:
        parser.error(f"cannot read --add-to: {error}")

    succeeded = True
    if arguments.report_only:
        if not results:
            parser.error("--report-only needs results from --add-to")
        save(results, arguments.output)
    else:
        if not (cells := choose_cells(arguments)):
            parser.error("there is nothing to measure; tuned columns need --tune")
        if arguments.export_only:
            session.export_missing(cells)
            return int(not all(map(session.is_exported, cells)))
        if any(cell.column.runner not in SERVED for cell in cells) and not arguments.weft.is_file():
            parser.error(f"{arguments.weft} does not exist: build it, or name it with --weft")
        succeeded = measure(cells, arguments, results)
    print(report.markdown(results), end="")
    return int(not succeeded)


if __name__ == "__main__":
    sys.exit(main())
