"""The benchmark refuses wrong outputs, survives crashes, and reports what it measured."""

import json
import subprocess
import sys

import numpy as np
import pytest

from bench import report
from bench.measurement import MeasurementError, output_of
from bench.runners.peer import time_runs
from bench.suite import Workload

INPUT = np.arange(8, dtype=np.float32)


@pytest.fixture
def doubling(tmp_path):
    workload = Workload(tmp_path)
    workload.input_folder.mkdir()
    np.save(workload.input_folder / "x.npy", INPUT)
    np.save(workload.expected_file, 2 * INPUT)
    return workload


def test_a_right_output_is_timed(doubling):
    measurement = time_runs(lambda: lambda inputs: 2 * inputs["x"], doubling, 3, 0)
    assert measurement["error"] == 0
    assert measurement["min_ms"] <= measurement["median_ms"] <= measurement["max_ms"]


@pytest.mark.parametrize("output", [2.001 * INPUT, np.nan * INPUT, 2 * INPUT[None]])
def test_a_wrong_output_is_not_timed(doubling, output):
    with pytest.raises(MeasurementError, match="output"):
        time_runs(lambda: lambda inputs: output, doubling, 3, 0)


def test_a_replay_of_stale_inputs_is_not_timed(doubling):
    captured = {}
    with pytest.raises(MeasurementError, match="wrong output"):
        time_runs(lambda: lambda inputs: 2 * captured.setdefault("x", inputs["x"]), doubling, 3, 0)


@pytest.mark.parametrize(
    ("script", "timeout_s", "cause"),
    [
        ("echo no adapter >&2; exit 3", None, "exit status 3: no adapter"),
        ("kill -KILL $$", None, "killed by signal 9"),
        ("exec sleep 60", 0.1, "timed out"),
    ],
)
def test_a_failed_child_names_its_cause(script, timeout_s, cause):
    with pytest.raises(MeasurementError, match=cause):
        output_of(["sh", "-c", script], timeout_s)


def test_the_mean_says_when_models_are_missing():
    table = report.speed_table(
        {
            "bert": {"weft": {"median_ms": 1.0}, "ort": {"median_ms": 8.0}},
            "gpt2": {"weft": {"median_ms": 2.0}, "ort": {"median_ms": 1.0}},
            "minilm": {"weft": {"median_ms": 1.0}, "ort": {"failure": "crashed"}},
        }
    )
    assert "| 1.00 | failed |" in table
    assert "2.00x (2 of 7 models)" in table


def test_weft_is_measured_end_to_end(pytestconfig, tmp_path):
    flags = ["--models=minilm", "--runners=weft", "--iterations=1", "--warmup=0", "--timeout=900"]
    command = [sys.executable, "-m", "bench", *flags, "--output", tmp_path]
    subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
    measurement = json.loads((tmp_path / "results.json").read_text())["minilm"]["weft"]
    assert measurement["error"] < 1e-4
    assert 0 < measurement["dispatches"] <= 65
    assert "MiniLM" in (tmp_path / "results.md").read_text()
