"""The benchmark refuses wrong outputs, survives crashes, and reports what it measured."""

import json
import subprocess
import sys
from contextlib import closing
from xml.etree import ElementTree

import numpy as np
import pytest

from bench import chart, report, session
from bench.measurement import MeasurementError, output_of
from bench.runners import steps
from bench.runners.peer import Peer, Request, time_runs
from bench.suite import MODELS, Cell, Column, Workload

INPUT = np.arange(8, dtype=np.float32)


@pytest.fixture
def doubling(tmp_path):
    workload = Workload(tmp_path)
    workload.input_folder.mkdir()
    np.save(workload.input_folder / "x.npy", INPUT)
    np.save(workload.expected_file, 2 * INPUT)
    return Request(str(tmp_path), "static", "f32", "plain", iterations=3, warmup=0)


def test_a_right_output_is_timed(doubling):
    measurement = time_runs(lambda: lambda inputs: 2 * inputs["x"], doubling)
    assert measurement["error"] == 0
    assert measurement["min_ms"] <= measurement["median_ms"] <= measurement["max_ms"]


@pytest.mark.parametrize("output", [2.001 * INPUT, np.nan * INPUT, 2 * INPUT[None]])
def test_a_wrong_output_is_not_timed(doubling, output):
    with pytest.raises(MeasurementError, match="output"):
        time_runs(lambda: lambda inputs: output, doubling)


def test_a_replay_of_stale_inputs_is_not_timed(doubling):
    captured = {}
    with pytest.raises(MeasurementError, match="wrong output"):
        time_runs(lambda: lambda inputs: 2 * captured.setdefault("x", inputs["x"]), doubling)


def test_a_peers_error_in_f16_widens_wefts_limit(tmp_path):
    def limit(name, precision):
        results = {"bert": {"torch-f16": {"error": 0.03}, "ort-f16": {"failure": "wrong output"}}}
        cell = Cell(Workload(tmp_path / name), Column("vulkan", precision))
        return session.error_limit(cell, results)

    assert [limit("bert", "f16"), limit("gpt2", "f16"), limit("bert", "f32")] == [0.03, 1e-2, 1e-4]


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


def test_a_peer_serves_many_requests_and_outlives_a_crash(doubling):
    script = """
import os
from bench.runners.peer import serve
def measure(request):
    print("noise from a library")
    return os._exit(3) if request.variant == "crash" else {"id": os.getpid()}
serve(measure)
"""
    with closing(Peer([sys.executable, "-c", script], timeout_s=600)) as peer:
        first, second, crash, third = (
            peer.ask(doubling._replace(variant=variant)) for variant in ("a", "b", "crash", "c")
        )
    assert first["id"] == second["id"] != third["id"]
    assert crash == {"variant": "crash", "failure": "exit status 3"}


def test_a_peer_that_hangs_is_ended(doubling):
    with closing(Peer(["sleep", "60"], timeout_s=0.1)) as peer:
        assert "timed out" in peer.ask(doubling)["failure"]


def times(**columns):
    return {name.replace("_", "-"): {"median_ms": time} for name, time in columns.items()}


def test_the_mean_says_when_models_are_missing():
    text = report.markdown(
        {
            "bert": times(webgpu_f32=1.0, ort_f32=8.0),
            "gpt2": times(webgpu_f32=2.0, ort_f32=1.0),
            "minilm": times(webgpu_f32=1.0) | {"ort-f32": {"failure": "crashed"}},
        }
    )
    assert "| 1.00 | failed |" in text
    assert "speed-up over ORT | at least 5.00 | 2.00 (2 of 15) |" in text
    assert "ORT WebGPU f32 failed on minilm: crashed" in text


def test_targets_are_judged_tuned_and_untuned():
    row = times(vulkan_f16=1.5, vulkan_f16_tuned=1.2, vulkan_f16_dynamic=1.65, torch_f16=1.5)
    results = dict.fromkeys(MODELS, row) | {
        "matmul_f16": {"vulkan-f16": {"gpu_ms": 0.4}},
        "softmax": {"vulkan-f32": {"gpu_ms": 0.2}, "torch-f32": {"gpu_ms": 0.3, "copy_ms": 0.1}},
    }
    text = report.markdown(results)
    assert "speed-up over PyTorch | at least 1.10 | 1.00, missed | 1.25, met |" in text
    assert "over static | at most 1.15 | 1.10, met |" in text
    assert "TFLOP/s | at least 450 | 344, missed |" in text
    assert "| Softmax | 50% | 33% |" in text


def test_bars_are_as_long_as_their_times():
    drawing = ElementTree.fromstring(chart.svg({"bert": times(vulkan_f16=1.0, ort_f32=4.0)}))
    *_, short, long = (float(bar.get("width")) for bar in drawing.iterfind("{*}rect"))
    assert long == 4 * short


def test_weft_is_measured_end_to_end(pytestconfig, tmp_path):
    def bench(*flags):
        command = [sys.executable, "-m", "bench", *flags, "--output", tmp_path]
        subprocess.run(command, cwd=pytestconfig.rootpath, check=True)
        return (tmp_path / "results.md").read_text()

    saved = tmp_path / "results.json"
    quick = ["--models=minilm", "--iterations=1", "--warmup=0", "--timeout=900"]
    bench(*quick, "--columns", "vulkan-f16", "vulkan-f16-cold", "vulkan-f16-dynamic")
    text = bench(*quick, "--columns", "webgpu-f32", "provider-f16", "--add-to", saved)

    row = json.loads(saved.read_text())["minilm"]
    assert row["webgpu-f32"]["error"] < 1e-4
    assert 1e-5 < row["vulkan-f16-dynamic"]["error"] < 1e-2
    assert 0 < row["webgpu-f32"]["dispatches"] <= 65
    assert row["provider-f16"]["over_package"] > 0
    assert "Time over the Python package's" in text
    assert "First result with cold caches" in text
    assert "from 2 runs" in text
    assert bench("--report-only", "--add-to", saved) == text


def test_decoding_and_training_are_measured_end_to_end(pytestconfig, tmp_path):
    workloads = ["decode_tiny", "train_gpt_tiny", "train_resnet_tiny"]
    flags = ["--columns=vulkan-f32", "--iterations=2", "--training-steps=20", "--timeout=900"]
    child = subprocess.run(
        [
            sys.executable,
            "-m",
            "bench",
            "--models",
            *workloads,
            *flags,
            "--profile",
            "--output",
            tmp_path,
        ],
        cwd=pytestconfig.rootpath,
        capture_output=True,
        text=True,
        check=False,
    )
    assert child.returncode == 0, child.stderr
    assert "Tokens a second" in child.stdout
    assert child.stderr.count("A step: ") == 2
    results = json.loads((tmp_path / "results.json").read_text())
    assert all(results[name]["vulkan-f32"]["error"] < 1e-4 for name in workloads)
    for name in workloads[1:]:
        training = results[name]["vulkan-f32"]
        assert (training["steps"], training["last_bytes"]) == (20, training["early_bytes"])


def test_a_decoder_that_keeps_an_earlier_text_is_not_timed(tmp_path):
    workload = Workload(tmp_path)
    workload.input_folder.mkdir()
    np.save(workload.input_folder / "prompt.npy", [1, 2])
    np.save(workload.input_folder / "continuation.npy", [3, 4])
    np.save(workload.expected_file, [[3], [6], [10]])
    request = Request(str(tmp_path), "static", "f32", "plain", iterations=1, warmup=0)

    def summing(forgets):
        text = []

        def decode(tokens, past):
            text[past if forgets else len(text) :] = tokens
            return np.array([sum(text)])

        return decode

    assert steps.time_decoding(summing(forgets=True), request)["error"] == 0
    with pytest.raises(MeasurementError, match="wrong output"):
        steps.time_decoding(summing(forgets=False), request)


def test_decoding_is_judged_against_orts_faster_precision():
    text = report.markdown(
        {"decode_1b": times(vulkan_f32=1.0, webgpu_f32=2.5, ort_f32=8.0, ort_f16=4.0)}
    )
    assert "Vulkan f32: tokens a second, over ORT's best | at least 3.00 | 4.00, met |" in text
    assert "WebGPU f32: tokens a second, over ORT's best | at least 2.00 | 1.60, missed |" in text
    assert "| Llama 1B, 4-bit | 1000 | 400 | 125 | 250 |" in text
