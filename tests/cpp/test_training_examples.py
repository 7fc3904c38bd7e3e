"""The examples that train, on the default device."""

import re
import subprocess
import sys


def test_digit_network_reaches_97_percent(program, pytestconfig, tmp_path):
    data = tmp_path / "digits.npz"
    subprocess.run(
        [sys.executable, pytestconfig.rootpath / "examples/digits/export.py", data], check=True
    )
    assert float(program("train_digits", data).split("held-out accuracy")[1]) >= 0.97


def test_mamba_learns_a_text_and_continues_it(program, pytestconfig, tmp_path):
    source = tmp_path / "text"
    source.write_text(" ".join((pytestconfig.rootpath / "LICENSE").read_text().split()[100:200]))
    printed = program("mamba", source, "of such")

    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert losses[-1] < losses[0] / 5
    # Symbols come one at a time, so they form words only if the memories carry over.
    words = printed.splitlines()[-1].split()[2:]
    known = set(source.read_text().split())
    assert sum(word in known for word in words) > 0.7 * len(words)
