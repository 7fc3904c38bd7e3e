"""Ctrl-C, the GIL, and the end of the interpreter."""

import signal
import subprocess
import sys
import threading

import numpy as np
import pytest

import weft

# On the `cpu` device, it runs for hours.
ENDLESS = """endless (float[n] x) => (float[1, 1] y) <int64[2] size = {4096, 4096}> {
    a = Expand(x, size)
    b = MatMul(a, a)
    c = MatMul(b, b)
    d = MatMul(c, c)
    y = ReduceMax<keepdims = 1>(d)
}"""


def test_ctrl_c_ends_a_long_run_while_other_threads_go_on(make_model, run_script):
    child = run_script(
        """
        import os, signal, sys, threading, weft
        model = weft.Model(sys.argv[1], "cpu", on_progress=lambda _: timer.start())
        timer = threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT))
        model.run({"x": [1]})
        """,
        make_model(ENDLESS),
    )
    assert child.stderr.endswith("KeyboardInterrupt\n")
    assert child.returncode == -signal.SIGINT


# Adds one to `past` until it has reached `end`.
COUNTING = """counting (float end, float past) => (float y, float present) {
    yes = Equal(end, end)
    present = Loop("", yes, past) <body = body (int64 i, bool go, float s) => (bool more, float t) {
        one = Constant<value_float = 1.0>()
        t = Add(s, one)
        more = Less(t, end)
    }>
    y = Neg(present)
}"""


def test_another_thread_cancels_a_run(make_model):
    stream = weft.Stream(weft.Model(make_model(COUNTING)))
    stop = threading.Event()
    threading.Timer(0.1, stop.set).start()
    with pytest.raises(weft.CancelledError):
        stream.run({"end": np.inf}, should_stop=stop.is_set)
    assert stream.run({"end": 2}, should_stop=lambda: False)["y"] == -2


def test_terminate_cancels_the_runs_of_a_session(make_model):
    session = weft.InferenceSession(make_model(COUNTING))
    options = weft.RunOptions()
    threading.Timer(0.1, setattr, (options, "terminate", True)).start()
    for end in (np.inf, 1):
        with pytest.raises(weft.CancelledError):
            session.run(None, {"end": end, "past": 0}, options)
    assert session.run(["y"], {"end": 3, "past": 0}) == [-3]


def test_ctrl_c_stops_the_work_itself(make_model, run_script):
    child = run_script(
        """
        import os, signal, sys, threading, weft
        stream = weft.Stream(weft.Model(sys.argv[1]))
        try:
            threading.Timer(0.2, os.kill, (os.getpid(), signal.SIGINT)).start()
            stream.run({"end": float("inf")})
        except KeyboardInterrupt:
            print(stream.run({"end": 2})["y"])
        """,
        make_model(COUNTING),
    )
    assert (child.stdout, child.returncode) == ("-2.0\n", 0)


def test_ctrl_c_leaves_the_output_of_the_command_untouched(make_model, tmp_path):
    np.save(tmp_path / "x.npy", np.ones(1, np.float32))
    output = tmp_path / "y.npy"
    output.write_text("old")
    arguments = [make_model(ENDLESS), "--input", tmp_path / "x.npy", "--output", output]
    before = sorted(tmp_path.iterdir())
    with subprocess.Popen(
        [sys.executable, "-m", "weft", "run", "--device=cpu", *arguments]
    ) as child:
        with pytest.raises(subprocess.TimeoutExpired):
            child.wait(1.5)
        child.send_signal(signal.SIGINT)
        assert child.wait() == -signal.SIGINT
    assert (output.read_text(), sorted(tmp_path.iterdir())) == ("old", before)


@pytest.mark.parametrize("call", ["load", "tune"])
def test_a_model_works_after_ctrl_c(make_model, run_script, call):
    child = run_script(
        """
        import signal, sys, numpy as np, weft
        path, call = sys.argv[1:]
        inputs = {"x": np.eye(64, dtype=np.float32)}
        def interrupt(progress):
            if progress.stage in ("generating kernels", "tuning"):
                signal.raise_signal(signal.SIGINT)
        model = weft.Model(path, "vulkan")
        try:
            if call == "load":
                weft.Model(path, "vulkan", on_progress=interrupt)
            else:
                model.tune(inputs, budget_seconds=3600, on_progress=interrupt)
        except KeyboardInterrupt:
            print(model.run(inputs)["y"].sum())
        """,
        make_model("square (float[64, 64] x) => (float[64, 64] y) { y = MatMul(x, x) }"),
        call,
    )
    assert (child.stdout, child.stderr, child.returncode) == ("64.0\n", "", 0)


def test_exit_waits_for_work_that_nothing_reads(run_script, device):
    child = run_script(
        """
        import ctypes, sys, weft
        weft.set_default_device(weft.Device(sys.argv[1], shared=False))
        layer = weft.nn.Linear(2, 2)
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(layer))  # Leaked, so the device stays open.
        weft.softmax(layer(weft.ones((64, 2)))).realize()
        """,
        device.info.backend,
    )
    assert (child.stderr, child.returncode) == ("", 0)


def test_exit_is_clean_with_live_objects_and_a_busy_daemon(affine, run_script, device):
    child = run_script(
        """
        import sys, threading, weft
        weft.set_default_device(weft.Device(sys.argv[2], shared=False))
        model = weft.Model(sys.argv[1])
        layer = weft.nn.Linear(2, 2)
        layer.cycle = layer, weft.compile(layer), model
        pending = layer.cycle[1](weft.ones((1, 2))) + 1
        started = threading.Event()
        def serve():
            while True:
                model.run({"x": [[1, 2]]})
                started.set()
        threading.Thread(target=serve, daemon=True).start()
        started.wait()
        """,
        affine,
        device.info.backend,
    )
    assert (child.stderr, child.returncode) == ("", 0)


def test_the_module_is_the_command_too(affine, pytestconfig):
    for arguments in (["info", affine], ["info", "absent.onnx"], ["--version"], ["--nonsense"]):
        module, executable = (
            subprocess.run([*command, *arguments], capture_output=True, check=False)
            for command in ([sys.executable, "-m", "weft"], [pytestconfig.rootpath / "build/weft"])
        )
        assert module.stdout + module.stderr == executable.stdout + executable.stderr != b""
        assert module.returncode == executable.returncode
