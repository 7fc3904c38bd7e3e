"""Measures cells. Whatever is not timed runs side by side first; timings have the machine alone."""

import hashlib
import os
import subprocess
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing
from importlib.metadata import version
from pathlib import Path

from bench.measurement import (
    ERROR_LIMITS,
    REPOSITORY,
    Measurement,
    MeasurementError,
    Results,
    Settings,
    python_module,
)
from bench.runners import peer
from bench.runners.weft import Weft
from bench.suite import PEERS, SERVED, STEPPED, Cell, Column


def default_cache() -> Path:
    """A folder named after all that decides the exports, so that none is ever stale."""
    sources = ("models.py", "networks.py", "export.py", "suite.py", "llama.py", "training.py")
    inputs = [(REPOSITORY / "bench" / name).read_text() for name in sources]
    inputs += [version(package) for package in ("torch", "torchvision", "transformers")]
    digest = hashlib.sha256("\n".join(inputs).encode()).hexdigest()[:12]
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "weft/bench" / digest


def export_missing(cells: Sequence[Cell]) -> None:
    folders = {cell.workload.folder / form for cell in cells for form in ("static", cell.form)}
    if missing := sorted(str(folder) for folder in folders if not folder.exists()):
        command = [*python_module("bench.export"), *missing]
        subprocess.run(command, cwd=REPOSITORY, stdout=2, check=True)


def is_exported(cell: Cell) -> bool:
    return all(cell.workload.has(form) for form in ("static", cell.form))


def error_limit(cell: Cell, results: Results) -> float:
    """For Weft. `results` may hold the peers' errors."""
    precision = cell.column.precision
    row = results.get(cell.workload.name, {})
    peers = [row.get(Column(name, precision).name, {}).get("error", 0.0) for name in PEERS]
    return float(max(ERROR_LIMITS[precision], *peers))


def checked_by(cell: Cell) -> Cell:
    """A cold cell runs the kernels of the plain one, and must not run before it is timed."""
    is_cold = cell.column.mode == "cold"
    return cell._replace(column=cell.column._replace(mode="")) if is_cold else cell


def find_errors(cells: Sequence[Cell], settings: Settings) -> dict[Cell, Future[float]]:
    untuned = dict.fromkeys(
        checked_by(cell)
        for cell in cells
        if cell.column.runner not in SERVED and cell.column.mode != "tuned"
        if cell.workload.name not in STEPPED and is_exported(cell)
    )
    with ThreadPoolExecutor(max(1, (os.cpu_count() or 1) // 2)) as pool:
        return {cell: pool.submit(Weft(cell, settings).find_error) for cell in untuned}


def measure_all(
    cells: Sequence[Cell], settings: Settings, results: Results
) -> Iterator[tuple[Cell, Measurement]]:
    """The caller adds each measurement to `results` before it takes the next."""

    def measure(cell: Cell) -> Measurement:
        runner, _, mode = cell.column
        if not is_exported(cell):
            raise MeasurementError("the export failed")
        if runner in PEERS and mode == "cold":
            return peer.measure_first_results(cell, settings)
        if runner in PEERS:
            return peer.measure(peers[runner], cell, settings)
        if runner in SERVED:
            return peer.measure(peers[runner], cell, settings, error_limit(cell, results))
        weft = Weft(cell, settings)
        if cell.workload.name in STEPPED:
            return weft.time_steps(error_limit(cell, results))
        if mode == "tuned":
            weft.tune()
        error = weft.find_error() if mode == "tuned" else errors[checked_by(cell)].result()
        return weft.time(error, error_limit(cell, results))

    last_cells = {cell.column.runner: cell for cell in cells if not cell.column.mode}
    with ExitStack() as stack:
        peers = {
            name: stack.enter_context(closing(peer.start(name, settings, name)))
            for name in SERVED
            if name in last_cells
        }
        export_missing(cells)
        errors = find_errors(cells, settings)
        for started in peers.values():
            started.wait_until_ready()
        for cell in cells:
            try:
                yield cell, measure(cell)
            except MeasurementError as failure:
                yield cell, {"failure": str(failure)}
            runner = cell.column.runner
            if runner in peers and cell == last_cells[runner]:
                peers[runner].close()
