"""A GPU driver does not survive fork: the child is told so, and can exit."""

import textwrap

import weft

PRELUDE = """
import gc, multiprocessing, os, signal, sys, threading, warnings, weft
warnings.simplefilter("ignore", DeprecationWarning)
path, backend = sys.argv[1:]
FEED = {"x": [[1, 1]]}

def in_child(work):
    "The child ends as a script does, with its destructors and exit handlers."
    sys.stdout.flush()
    if (child := os.fork()) == 0:
        signal.alarm(60)
        work()
        sys.exit(7)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == 7

def outcome(work):
    try:
        return work()
    except RuntimeError as error:
        return "spawn" if "spawn" in str(error) else error

def answer(model):
    return model.run(FEED)["y"].tolist()
"""
ANSWER = "[[14.0, -4.0]]"


def lines_of(run_script, source, path, device):
    child = run_script(PRELUDE + textwrap.dedent(source), path, device.info.backend)
    assert (child.returncode, child.stderr) == (0, "")
    return child.stdout.splitlines()


def test_a_child_is_told_to_use_spawn_and_exits(device, affine, run_script):
    source = """
        own = weft.Device(backend, shared=False)
        model, tensor = weft.Model(path, own), weft.ones(4, device=own) + 1
        answer(model), tensor.numpy()

        def use_and_drop():
            global own, model, tensor
            print(outcome(lambda: answer(model)))
            print(outcome(lambda: (tensor + 1).numpy().tolist()))
            print(outcome(lambda: answer(weft.Model(path, backend))))
            print(answer(weft.Model(path, "cpu")))
            del own, model, tensor
            gc.collect()

        def in_pool():
            return answer(model)

        in_child(lambda: None)
        in_child(use_and_drop)
        with multiprocessing.get_context("fork").Pool(1) as pool:
            print(outcome(lambda: pool.apply_async(in_pool).get(60)))
        print(answer(model))
        """
    lines = lines_of(run_script, source, affine, device)
    if device.info.backend == "cpu":
        assert lines == [ANSWER, "[3.0, 3.0, 3.0, 3.0]", *4 * [ANSWER]]
    else:
        assert lines == ["spawn", "spawn", "spawn", ANSWER, "spawn", ANSWER]


def test_a_fork_before_any_gpu_was_opened_works(device, affine, run_script):
    source = """
        answer(weft.Model(path, "cpu"))
        in_child(lambda: print(answer(weft.Model(path, backend))))
        """
    assert lines_of(run_script, source, affine, device) == [ANSWER]


def test_a_child_does_not_wait_for_the_threads_of_its_parent(affine, run_script):
    source = """
        model, done = weft.Model(path, backend), threading.Event()
        answer(model)

        def keep_running():
            while not done.is_set():
                answer(model)

        threads = [threading.Thread(target=keep_running) for _ in range(2)]
        for thread in threads:
            thread.start()
        try:
            for _ in range(5):
                in_child(lambda: print(outcome(lambda: answer(model))))
        finally:
            done.set()
        """
    assert lines_of(run_script, source, affine, weft.Device("vulkan")) == 5 * ["spawn"]
