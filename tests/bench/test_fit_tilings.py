"""The fit finds the costs that made its timings, and keeps the tilings that are needed."""

import itertools

import pytest

from bench.fit_tilings import TIMESTAMP_US, Cost, estimate, fit, prune, regret

SMALL, LARGE, SLOW = Cost(4, 0.05, 0.2, 2), Cost(2, 0.5, 0.6, 3), Cost(2, 0.9, 1.1, 3)


def timings(name, side, cost):
    made = []
    for sizes in itertools.product((64, 700, 3000, 9000), (96, 1024, 4096), (64, 512, 4096)):
        timing = {"tiling": name, "sizes": sizes, "tile": (side, side, 32), "splits": 1}
        timing["compute_units"] = 100
        made.append({**timing, "microseconds": estimate(timing, cost) + TIMESTAMP_US})
    return made


def test_the_fit_recovers_the_costs():
    assert fit(timings("large", 128, LARGE)) == pytest.approx(LARGE, rel=0.02)


def test_pruning_drops_a_tiling_that_never_wins():
    measured = timings("small", 32, SMALL) + timings("large", 128, LARGE)
    measured += timings("slow", 128, SLOW)
    kept = prune(measured, {"small": SMALL, "large": LARGE, "slow": SLOW}, 2)
    assert kept == {"small": SMALL, "large": LARGE}
    assert regret(measured, kept) == pytest.approx(1)
    assert regret(measured, {"large": LARGE}) > 1.1
