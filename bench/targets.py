"""The speed that Weft aims at, and how the results compare."""

import statistics
from collections.abc import Callable, Collection
from dataclasses import dataclass, replace

from bench.measurement import Results
from bench.suite import MAIN_PATHS, MATMUL_SIZE, MODELS, PRECISIONS, STREAMS, WEFT_COLUMNS, Column

# One number for a column on a workload, if what it takes was measured.
Figure = Callable[[Results, str, Column], float | None]


def value(results: Results, name: str, column: Column, key: str = "median_ms") -> float | None:
    found: float | None = results.get(name, {}).get(column.name, {}).get(key)
    return found


def ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above and below else None


def speedup_over(peer: str) -> Figure:
    return lambda results, name, column: ratio(
        value(results, name, Column(peer, column.precision)), value(results, name, column)
    )


def time_over_torch(results: Results, name: str, column: Column) -> float | None:
    return ratio(1, speedup_over("torch")(results, name, column))


def tokens_per_second(results: Results, name: str, column: Column) -> float | None:
    return ratio(1e3, value(results, name, column))


def speedup_over_fastest_ort(results: Results, name: str, column: Column) -> float | None:
    """In whichever precision it is faster."""
    times = [value(results, name, Column("ort", precision)) for precision in PRECISIONS]
    return ratio(min(filter(None, times), default=None), value(results, name, column))


def memory_growth(results: Results, name: str, column: Column) -> float | None:
    return ratio(*(value(results, name, column, key) for key in ("last_bytes", "early_bytes")))


def teraflops(results: Results, name: str, column: Column) -> float | None:
    return ratio(2 * MATMUL_SIZE**3 / 1e9, value(results, name, column, "gpu_ms"))


def share_of_copy(results: Results, name: str, column: Column) -> float | None:
    """Each of the streams reads and writes what a copy does."""
    copy_ms = value(results, name, Column("torch", "f32"), "copy_ms")
    return ratio(copy_ms, value(results, name, column, "gpu_ms"))


def cold_ms(results: Results, name: str, column: Column) -> float | None:
    return value(results, name, column._replace(mode="cold"), "first_result_ms")


def warm_ms(results: Results, name: str, column: Column) -> float | None:
    if column.runner == "ort":
        return value(results, name, column._replace(mode="cold"), "warm_result_ms")
    return value(results, name, column, "first_result_ms")


def warm_over_ort(results: Results, name: str, column: Column) -> float | None:
    return ratio(warm_ms(results, name, column), warm_ms(results, name, Column("ort", "f32")))


def dynamic_over_static(results: Results, name: str, column: Column) -> float | None:
    dynamic = value(results, name, column._replace(mode="dynamic"))
    return ratio(dynamic, value(results, name, column))


@dataclass(frozen=True)
class Target:
    column: Column
    subject: str
    figure: Figure
    relation: str  # "at least" or "at most".
    bound: float
    summary: Callable[[list[float]], float] = statistics.geometric_mean
    workloads: Collection[str] = tuple(MODELS)
    format: str = "{:.2f}"
    has_tuned: bool = True

    def verdict(self, results: Results, mode: str) -> str:
        """A target is neither met nor missed while a workload is missing."""
        if mode and not self.has_tuned:
            return ""
        column = self.column._replace(mode=mode)
        figures = [x for name in self.workloads if (x := self.figure(results, name, column))]
        if not figures:
            return ""
        reached = self.summary(figures)
        if len(figures) < len(self.workloads):
            return f"{self.format.format(reached)} ({len(figures)} of {len(self.workloads)})"
        is_met = reached >= self.bound if self.relation == "at least" else reached <= self.bound
        return f"{self.format.format(reached)}, {'met' if is_met else 'missed'}"


def path_targets(path: Column) -> list[Target]:
    def target(subject: str, figure: Figure, bound: float, format: str = "{:.2f}") -> Target:
        return Target(path, subject, figure, "at most", bound, format=format, has_tuned=False)

    return [
        replace(target("slowest first result, cold, ms", cold_ms, 2500, "{:.0f}"), summary=max),
        target("first result with warm caches, over ORT's", warm_over_ort, 1),
        target("time with dynamic axes, over static", dynamic_over_static, 1.15),
    ]


def speedup_targets(
    column: Column, peer: str, title: str, mean: float, least: float
) -> list[Target]:
    return [
        Target(column, f"speed-up over {title}", speedup_over(peer), "at least", mean),
        Target(column, f"least speed-up over {title}", speedup_over(peer), "at least", least, min),
    ]


def decoding_target(column: Column) -> Target:
    subject, bound = "tokens a second, over ORT's best", {"vulkan": 3, "webgpu": 2}[column.runner]
    figure = speedup_over_fastest_ort
    return Target(column, subject, figure, "at least", bound, min, ["decode_1b"], has_tuned=False)


def training_target(subject: str, figure: Figure, bound: float) -> Target:
    workloads = ["train_gpt", "train_resnet18"]
    return Target(VULKAN, subject, figure, "at most", bound, max, workloads, has_tuned=False)


VULKAN, VULKAN_F16, WEBGPU = MAIN_PATHS
TARGETS = [
    *speedup_targets(WEBGPU, "ort", "ORT", mean=5, least=2.2),
    *speedup_targets(VULKAN, "torch", "PyTorch", mean=1.8, least=1),
    *speedup_targets(VULKAN_F16, "torch", "PyTorch", mean=1.1, least=0.6),
    Target(VULKAN_F16, "speed-up over ORT", speedup_over("ort"), "at least", 5),
    Target(
        VULKAN_F16, "matmul, TFLOP/s", teraflops, "at least", 450, min, ["matmul_f16"], "{:.0f}"
    ),
    *(
        Target(
            path,
            "least share of copy bandwidth",
            share_of_copy,
            "at least",
            0.8,
            min,
            STREAMS,
            "{:.0%}",
        )
        for path in (VULKAN, WEBGPU)
    ),
    *(target for path in MAIN_PATHS for target in path_targets(path)),
    *(decoding_target(column) for column in WEFT_COLUMNS if column.runner != "gl"),
    training_target("greatest training time over PyTorch's", time_over_torch, 1.5),
    training_target("greatest memory after training, over that after step 10", memory_growth, 1),
]
