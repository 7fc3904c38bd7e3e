"""Prints the results as Markdown."""

import statistics
from collections.abc import Callable, Iterator, Sequence

from bench.measurement import Measurement
from bench.suite import MATMUL, MATMUL_SIZE, MODELS

# Workload name -> runner name -> measurement. A runner that was not asked for is absent.
Results = dict[str, dict[str, Measurement]]

RUNNERS = {"weft": "Weft", "ort": "ORT WebGPU", "torch": "PyTorch CUDA"}
PEERS = ("ort", "torch")


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def cell(measurement: Measurement | None, show: Callable[[Measurement], str]) -> str:
    if measurement is None:
        return ""
    return "failed" if "failure" in measurement else show(measurement)


def median(measurement: Measurement) -> str:
    variant = f" ({measurement['variant']})" if "variant" in measurement else ""
    return f"{measurement['median_ms']:.2f}{variant}"


def outcome(measurement: Measurement) -> str:
    """A few words for the progress log."""
    if "failure" in measurement:
        return str(measurement["failure"])
    return f"{measurement.get('median_ms') or measurement['gpu_ms']:.2f} ms"


def speedup(row: dict[str, Measurement], peer: str) -> float | None:
    """How many times faster than the peer Weft is."""
    if any("median_ms" not in row.get(runner, {}) for runner in ("weft", peer)):
        return None
    return float(row[peer]["median_ms"] / row["weft"]["median_ms"])


def mean_speedup(models: Results, peer: str) -> str:
    ratios = [ratio for row in models.values() if (ratio := speedup(row, peer))]
    if not ratios:
        return ""
    partial = "" if len(ratios) == len(MODELS) else f" ({len(ratios)} of {len(MODELS)} models)"
    return f"{statistics.geometric_mean(ratios):.2f}x{partial}"


def speed_table(models: Results) -> str:
    header = ["Model", *(f"{title}, ms" for title in RUNNERS.values())]
    header += [f"Speed-up over {RUNNERS[peer]}" for peer in PEERS]
    rows = [
        [
            MODELS[name],
            *(cell(row.get(runner), median) for runner in RUNNERS),
            *(f"{ratio:.2f}x" if (ratio := speedup(row, peer)) else "" for peer in PEERS),
        ]
        for name, row in models.items()
    ]
    means = [mean_speedup(models, peer) for peer in PEERS]
    return table(header, [*rows, ["Geometric mean", *[""] * len(RUNNERS), *means]])


def detail_table(models: Results) -> str:
    columns: dict[str, Callable[[Measurement], str]] = {
        "Dispatches": lambda m: str(m["dispatches"]),
        "Programs": lambda m: str(m["programs"]),
        "Peak, MiB": lambda m: f"{m['peak_bytes'] / 2**20:.0f}",
        "Peak / (weights + live activations)": lambda m: (
            f"{m['peak_bytes'] / (m['weight_bytes'] + m['live_activation_bytes']):.2f}"
        ),
        "First result, ms": lambda m: f"{m['first_result_ms']:.0f}",
        "Relative error": lambda m: f"{m['error']:.1e}",
    }
    rows = [
        [MODELS[name], *(cell(row.get("weft"), show) for show in columns.values())]
        for name, row in models.items()
    ]
    return table(["Weft on", *columns], rows)


def matmul_table(row: dict[str, Measurement]) -> str:
    def teraflops(measurement: Measurement) -> str:
        return f"{2 * MATMUL_SIZE**3 / measurement['gpu_ms'] / 1e9:.1f}"

    rows = [[RUNNERS[runner], cell(measurement, teraflops)] for runner, measurement in row.items()]
    return table([f"f32 matmul, {MATMUL_SIZE} cubed", "TFLOP/s"], rows)


def setup_lines(results: Results) -> list[str]:
    """Each runner's version and device."""
    lines = {}
    for row in results.values():
        for runner, measurement in row.items():
            if facts := [measurement[key] for key in ("version", "device") if key in measurement]:
                lines[runner] = f"- {RUNNERS[runner]}: {', '.join(facts)}"
    return list(lines.values())


def failure_lines(results: Results) -> Iterator[str]:
    for name, row in results.items():
        for runner, measurement in row.items():
            for attempt in measurement.get("variants", [measurement]):
                if "failure" in attempt:
                    variant = f" ({attempt['variant']})" if "variant" in attempt else ""
                    yield f"- {RUNNERS[runner]}{variant} failed on {name}: {attempt['failure']}"


def markdown(results: Results) -> str:
    models = {name: row for name, row in results.items() if name in MODELS}
    sections = [
        "\n".join(setup_lines(results)),
        speed_table(models) if models else "",
        detail_table(models) if any("weft" in row for row in models.values()) else "",
        matmul_table(results[MATMUL]) if results.get(MATMUL) else "",
        "\n".join(failure_lines(results)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
