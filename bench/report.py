"""Prints the results as Markdown. Rows and columns that were not measured are left out."""

import statistics
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

from bench import targets
from bench.measurement import Measurement, Results
from bench.suite import (
    COLUMNS,
    DECODERS,
    EARLY_STEP,
    MAIN_PATHS,
    MATMUL_SIZE,
    MATMULS,
    MODELS,
    PEERS,
    PRECISIONS,
    PROVIDER_COLUMNS,
    RUNNERS,
    STEPPED,
    STREAM_SHAPE,
    STREAMS,
    TRAININGS,
    WEFT_COLUMNS,
    Column,
)
from bench.targets import Figure, value

WEFT_TIMED = [column._replace(mode=mode) for column in WEFT_COLUMNS for mode in ("", "tuned")]
PEERS_TIMED = [Column(peer, precision) for precision in PRECISIONS for peer in PEERS]
TIMED = WEFT_TIMED + PROVIDER_COLUMNS + PEERS_TIMED


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    rule = ["---"] + ["--:"] * (len(header) - 1)
    return "\n".join(f"| {' | '.join(row)} |" for row in (header, rule, *rows))


def outcome(column: Column, measurement: Measurement) -> str:
    """A few words for the progress log."""
    if "failure" in measurement:
        return str(measurement["failure"])
    keys = ["first_result_ms"] if column.mode == "cold" else ["median_ms", "gpu_ms"]
    time_ms = next(measurement[key] for key in keys if key in measurement)
    variant = f" ({measurement['variant']})" if "variant" in measurement else ""
    return f"{time_ms:.3f} ms{variant}, error {measurement['error']:.1e}"


def figure_table(
    results: Results,
    title: str,
    figure: Figure,
    columns: Sequence[Column],
    *,
    show: Callable[[float], str] = "{:.2f}".format,
    names: Mapping[str, str] = MODELS,
    with_mean: bool = False,
) -> str:
    def cell(name: str, column: Column) -> str:
        if (number := figure(results, name, column)) is not None:
            return show(number)
        return "failed" if "failure" in results.get(name, {}).get(column.name, {}) else ""

    def numbers(column: Column) -> list[float]:
        return [number for name in names if (number := figure(results, name, column))]

    def mean(column: Column) -> str:
        found = numbers(column)
        count = "" if len(found) == len(names) else f" ({len(found)} of {len(names)})"
        return show(statistics.geometric_mean(found)) + count

    shown = [column for column in columns if numbers(column)]
    rows = [[label, *(cell(name, column) for column in shown)] for name, label in names.items()]
    rows = [row for row in rows if any(row[1:])]
    if with_mean:
        rows.append(["Geometric mean", *map(mean, shown)])
    return table([title, *(column.title for column in shown)], rows) if shown else ""


def target_table(results: Results) -> str:
    rows = [
        [
            f"{target.column.title}: {target.subject}",
            f"{target.relation} {target.format.format(target.bound)}",
            *verdicts,
        ]
        for target in targets.TARGETS
        if any(verdicts := [target.verdict(results, mode) for mode in ("", "tuned")])
    ]
    return table(["By geometric mean", "Target", "Untuned", "Tuned"], rows) if rows else ""


def untuned_over_tuned(results: Results, name: str, column: Column) -> float | None:
    tuned = value(results, name, column._replace(mode="tuned"))
    return targets.ratio(value(results, name, column), tuned)


def provider_over_command(results: Results, name: str, column: Column) -> float | None:
    own = value(results, name, column._replace(runner="vulkan"))
    return targets.ratio(value(results, name, column), own)


def peak_over_needed(results: Results, name: str, column: Column) -> float | None:
    of = partial(value, results, name, column)
    needed = (of("weight_bytes") or 0) + (of("live_activation_bytes") or 0)
    return targets.ratio(of("peak_bytes"), needed)


def mebibytes(size: float) -> str:
    return f"{size / 2**20:.0f}"


def decoding_tables(results: Results) -> Iterator[str]:
    of = partial(figure_table, results, names=DECODERS)
    yield of("Tokens a second", targets.tokens_per_second, TIMED, show="{:.0f}".format)
    yield of("Speed-up over ORT's best", targets.speedup_over_fastest_ort, WEFT_COLUMNS)
    yield of("The prompt, ms", partial(value, key="prompt_ms"), TIMED)


def training_tables(results: Results) -> Iterator[str]:
    of = partial(figure_table, results, names=TRAININGS)
    yield of("A training step, ms", value, TIMED)
    yield of("Time over PyTorch's", targets.time_over_torch, WEFT_COLUMNS)
    early, last = (partial(value, key=key) for key in ("early_bytes", "last_bytes"))
    yield of(f"Memory after step {EARLY_STEP}, MiB", early, TIMED, show=mebibytes)
    yield of("Memory after the last step, MiB", last, TIMED, show=mebibytes)
    yield of("Steps taken", partial(value, key="steps"), TIMED, show="{:.0f}".format)


def figure_tables(results: Results) -> Iterator[str]:
    of = partial(figure_table, results)
    whole = "{:.0f}".format
    for precision in PRECISIONS:
        yield of("Time, ms", value, [column for column in TIMED if column.precision == precision])
    for peer in PEERS:
        speedup = targets.speedup_over(peer)
        yield of(f"Speed-up over {RUNNERS[peer]}", speedup, WEFT_TIMED, with_mean=True)
    yield of("Time over the command's", provider_over_command, PROVIDER_COLUMNS, with_mean=True)
    over_package = partial(value, key="over_package")
    yield of("Time over the Python package's", over_package, PROVIDER_COLUMNS, with_mean=True)
    yield of("Untuned time over tuned", untuned_over_tuned, WEFT_COLUMNS, with_mean=True)
    yield of(
        "Dynamic axes' time over static", targets.dynamic_over_static, MAIN_PATHS, with_mean=True
    )
    yield of(
        f"Matmul, {MATMUL_SIZE} cubed, TFLOP/s", targets.teraflops, TIMED, show=whole, names=MATMULS
    )
    streams = "Share of copy bandwidth, {} x {}".format(*STREAM_SHAPE)
    yield of(streams, targets.share_of_copy, TIMED, show="{:.0%}".format, names=STREAMS)
    yield of(
        "GPU time, ms", partial(value, key="gpu_ms"), TIMED, show="{:.3f}".format, names=STREAMS
    )
    yield from decoding_tables(results)
    yield from training_tables(results)
    starters = [*WEFT_COLUMNS, Column("ort", "f32")]
    yield of("First result with cold caches, ms", targets.cold_ms, starters, show=whole)
    yield of("First result with warm caches, ms", targets.warm_ms, starters, show=whole)
    untuned = [column for column in TIMED if not column.mode]
    of_all = partial(of, names=MODELS | STEPPED)
    yield of_all("Relative L2 error", partial(value, key="error"), untuned, show="{:.1e}".format)
    yield of_all("Dispatches", partial(value, key="dispatches"), WEFT_COLUMNS, show=whole)
    yield of_all("Peak memory, MiB", partial(value, key="peak_bytes"), WEFT_COLUMNS, show=mebibytes)
    yield of("Peak / (weights + live activations)", peak_over_needed, WEFT_COLUMNS)


def measurements(results: Results) -> Iterator[tuple[str, Column, Measurement]]:
    for column in COLUMNS:
        for name, row in results.items():
            if column.name in row:
                yield name, column, row[column.name]


def setup_lines(results: Results) -> list[str]:
    """Each runner's versions and devices, and whether all comes from one run."""
    lines = [
        f"- {RUNNERS[column.runner]}: {', '.join(facts)}"
        for _, column, measurement in measurements(results)
        if (facts := [measurement[key] for key in ("version", "device") if key in measurement])
    ]
    runs = {measurement.get("run") for _, _, measurement in measurements(results)}
    if len(runs) > 1:
        lines.append(f"- These figures come from {len(runs)} runs.")
    return list(dict.fromkeys(lines))


def failure_lines(results: Results) -> Iterator[str]:
    for name, column, measurement in measurements(results):
        for attempt in measurement.get("variants", [measurement]):
            if "failure" in attempt:
                variant = f" ({attempt['variant']})" if "variant" in attempt else ""
                yield f"- {column.title}{variant} failed on {name}: {attempt['failure']}"


def markdown(results: Results) -> str:
    sections = [
        "\n".join(setup_lines(results)),
        target_table(results),
        *figure_tables(results),
        "\n".join(failure_lines(results)),
    ]
    return "\n\n".join(filter(None, sections)) + "\n"
