"""Fits the GEMM cost model to the output of `time_tilings`, and prints the rows of its table.

`estimate` is `estimate_time` of src/compiler/select/matmul_cost.cpp.
"""

import argparse
import json
import math
import statistics
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

Timing = dict[str, Any]

MAX_RESIDENT = 8
TIMESTAMP_US = 2  # What timing a kernel alone adds to it.


class Cost(NamedTuple):
    resident: int
    busy: float
    latency: float
    extra_steps: float


def estimate(timing: Timing, cost: Cost) -> float:
    (rows, columns, depth), splits = timing["sizes"], timing["splits"]
    tile_rows, tile_columns, tile_depth = timing["tile"]
    groups = splits * math.ceil(rows / tile_rows) * math.ceil(columns / tile_columns)
    on_busiest_unit = math.ceil(groups / timing["compute_units"])
    full_waves, rest = divmod(on_busiest_unit - 1, cost.resident)

    def step_of_wave(count: int) -> float:
        return math.hypot(count * cost.busy, cost.latency)

    step = full_waves * step_of_wave(cost.resident) + step_of_wave(rest + 1)
    time = (math.ceil(depth / (splits * tile_depth)) + cost.extra_steps) * step
    if splits > 1:
        is_plain = timing["tiling"].startswith("MatmulTiling")
        dispatch_time, element_time = (4, 8e-5) if is_plain else (3, 1.2e-4)
        time += (
            dispatch_time + rows * columns * (splits + 1) * element_time / timing["compute_units"]
        )
    return float(time)


def fit(timings: list[Timing]) -> Cost:
    """Least squares in log time: Levenberg-Marquardt, for each number of resident workgroups."""

    def errors(resident: int, logs: np.ndarray) -> np.ndarray:
        cost = Cost(resident, *np.exp(logs))
        return np.log([(estimate(x, cost) + TIMESTAMP_US) / x["microseconds"] for x in timings])

    fits = []
    for resident in range(1, MAX_RESIDENT + 1):
        logs = np.log([0.2, 0.4, 2])
        for _ in range(30):
            now = errors(resident, logs)
            slopes = np.array([errors(resident, logs + h) - now for h in 1e-4 * np.eye(3)]) / 1e-4
            logs -= np.linalg.solve(slopes @ slopes.T + 0.3 * np.eye(3), slopes @ now)
        fits.append((np.linalg.norm(errors(resident, logs)), Cost(resident, *np.exp(logs))))
    return min(fits)[1]


def regret(timings: list[Timing], costs: dict[str, Cost]) -> float:
    """The time of the model's choice among `costs` over the best time, by geometric mean."""
    by_shape = defaultdict(list)
    for timing in timings:
        by_shape[tuple(timing["sizes"])].append(timing)
    ratios = []
    for tried in by_shape.values():
        if not (known := [x for x in tried if x["tiling"] in costs]):
            return math.inf
        chosen = min(known, key=lambda x: estimate(x, costs[x["tiling"]]))
        ratios.append(chosen["microseconds"] / min(x["microseconds"] for x in tried))
    return statistics.geometric_mean(ratios)


def prune(timings: list[Timing], costs: dict[str, Cost], most: int) -> dict[str, Cost]:
    """Drops the tiling that is missed least, until `most` are left."""
    while len(costs) > most:
        without = [{name: costs[name] for name in costs if name != gone} for gone in costs]
        costs = min(without, key=lambda rest: regret(timings, rest))
    return costs


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench.fit_tilings", description=__doc__)
    parser.add_argument("timings", type=Path, help="what time_tilings printed")
    parser.add_argument("--keep", type=int, default=16, help="how many tilings (16)")
    arguments = parser.parse_args()
    timings = [json.loads(line) for line in arguments.timings.read_text().splitlines()]
    by_tiling = defaultdict(list)
    for timing in timings:
        by_tiling[timing["tiling"]].append(timing)
    costs = prune(timings, {name: fit(own) for name, own in by_tiling.items()}, arguments.keep)
    for name, (resident, busy, latency, extra_steps) in costs.items():
        print(f"    {{{name}, {resident}, {busy:.3f}, {latency:.3f}, {extra_steps:.1f}}},")
    shapes = len({tuple(x["sizes"]) for x in timings})
    behind = regret(timings, costs) - 1
    print(f"{len(timings)} timings, {shapes} shapes; the choice is {behind:.1%} behind the best")


if __name__ == "__main__":
    main()
