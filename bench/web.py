"""Times Weft and onnxruntime-web in Chromium. docs/performance.md has the method."""

import argparse
import gzip
import json
import statistics
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from urllib.parse import quote

import numpy as np

from bench import browser, large_model
from bench.measurement import (
    ERROR_LIMITS,
    REPOSITORY,
    Measurement,
    MeasurementError,
    Results,
    checked,
    error_of,
)
from bench.report import table
from bench.session import default_cache, export_missing
from bench.suite import DECODERS, MODELS, Cell, Column, Workload

PAGE = REPOSITORY / "web/bench"
RUNTIMES = {"/dist/": REPOSITORY / "web/dist", "/ort/": PAGE / "node_modules/onnxruntime-web/dist"}
DEFAULT_MODELS = [
    *("resnet50", "mobilenet_v2", "vit_b16", "minilm", "gpt2", "detector", "whisper_encoder"),
    "decode_1b",
    large_model.NAME,
]
TITLES = MODELS | DECODERS | {large_model.NAME: large_model.TITLE}
# As in web/bench/contestants.js.
PEERS = ["ort-jspi-capture", "ort-jspi", "ort-capture", "ort", "ort-nchw", "ort-jsep-capture"]
CONTESTANTS = ["weft", *PEERS, "weft-f16", "weft-webgl2"]


def takes_part(contestant: str, name: str) -> bool:
    if name == large_model.NAME:
        return contestant == "weft"
    # A captured graph has fixed shapes, which a decoder's cache has not.
    return name not in DECODERS or contestant in ("weft", "ort-jspi", "ort")


@cache
def gzipped_size(file: Path) -> int:
    return len(gzip.compress(file.read_bytes(), compresslevel=6))


def measure(workload: Workload, contestant: str, arguments: argparse.Namespace) -> Measurement:
    inputs = workload.inputs()
    expected = np.load(workload.expected_file, mmap_mode="r")
    job = {
        "contestant": contestant,
        "isDecoder": workload.name in DECODERS,
        "runs": arguments.runs,
        "inputs": {name: {"dtype": x.dtype.name, "shape": x.shape} for name, x in inputs.items()},
        "dataFiles": [file.name for file in workload.onnx_file().parent.glob("*.data")],
        "outputShape": expected.shape,
    }
    visit = browser.visit(
        {"/": PAGE, "/workload/": workload.folder, **RUNTIMES},
        f"/index.html#{quote(json.dumps(job))}",
        browser.SOFTWARE_FLAGS if arguments.software else browser.GPU_FLAGS,
        arguments.timeout,
    )
    report = visit.report
    if "failure" in report:
        raise MeasurementError(report["failure"])
    output = np.frombuffer(visit.posted["/output"], np.float32)
    if output.size == expected.size:
        output = output.reshape(expected.shape)
    scripts = [file for file in visit.fetched if file.parent in RUNTIMES.values()]
    limit = ERROR_LIMITS["f16" if contestant == "weft-f16" else "f32"]
    return report | {
        "error": checked(error_of(workload, output), limit),
        "tab_bytes": visit.tab_bytes,
        "download_bytes": sum(map(gzipped_size, scripts)),
    }


def best_peer(row: dict[str, Measurement], key: str) -> float | None:
    return min((row[peer][key] for peer in PEERS if key in row.get(peer, {})), default=None)


def summary(results: Results) -> Iterator[str]:
    """Each figure of Weft stands beside the best that any of the peer's settings gave."""
    rows, speedups = [], []
    for name, row in results.items():
        weft, peer = row.get("weft", {}), best_peer(row, "median_ms")
        if "median_ms" not in weft or peer is None:
            continue
        speedup = peer / weft["median_ms"]
        speedups += [speedup] if name in MODELS else []
        figures = [weft["median_ms"], peer, speedup, weft["first_s"], best_peer(row, "first_s")]
        rows.append([TITLES[name], *(f"{figure:.2f}" for figure in figures)])
    header = ["", "Weft, ms", "Peer, ms", "Speed-up", "First result, s", "Peer's, s"]
    yield table(header, rows)
    if speedups:
        mean = statistics.geometric_mean(speedups)
        yield f"Speed-up on the networks: geometric mean {mean:.2f}, least {min(speedups):.2f}."


def describe(measurement: Measurement) -> str:
    if "failure" in measurement:
        return f"failed: {measurement['failure']}"
    return (
        "{median_ms:.2f} ms ({blocked_ms:.2f} before the call returns), error {error:.0e}, "
        "first result after {first_s:.2f} s, "
        "{download_bytes} bytes gzipped, {tab_bytes} in the tab, on {adapter}".format(**measurement)
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("./dev bench-web", description=__doc__)
    add = parser.add_argument
    add("--models", nargs="+", choices=TITLES, default=DEFAULT_MODELS, metavar="NAME")
    add("--only", nargs="+", choices=CONTESTANTS, default=CONTESTANTS, help="who is timed")
    add("--runs", type=int, default=50, help="the most timed runs; they also end after a second")
    add("--timeout", type=float, default=120, help="seconds for one contestant on one model")
    add("--software", action="store_true", help="use SwiftShader, to try the benchmark itself")
    add("--cache", type=Path, help="folder of the exported models")
    add("--output", type=Path, help="a JSON file for all measurements")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    folder = (arguments.cache or default_cache()).resolve()
    workloads = [Workload(folder / name) for name in arguments.models]
    large = Workload(folder / large_model.NAME)
    if large in workloads and not large.expected_file.exists():
        large_model.write(large)
    export_missing([Cell(workload, Column("webgpu", "f32")) for workload in workloads])
    results: Results = {workload.name: {} for workload in workloads}
    for workload in workloads:
        for contestant in filter(lambda each: takes_part(each, workload.name), arguments.only):
            try:
                measurement = measure(workload, contestant, arguments)
            except MeasurementError as error:
                measurement = {"failure": str(error)}
            results[workload.name][contestant] = measurement
            print(f"{workload.name}, {contestant}: {describe(measurement)}", file=sys.stderr)
    if arguments.output:
        arguments.output.write_text(json.dumps(results, indent=1))
    print(*summary(results), sep="\n\n")
    own = [row[each] for row in results.values() for each in row if each not in PEERS]
    return any("failure" in measurement for measurement in own)


if __name__ == "__main__":
    sys.exit(main())
