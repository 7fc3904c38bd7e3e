"""The examples, the snippets of the documents, and the type stubs."""

import dataclasses
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import weft
import write_stubs

ROOT = Path(__file__).resolve().parents[2]
SNIPPET = re.compile(r"^```python\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def printed_by(example, *arguments, **environment):
    child = subprocess.run(
        [sys.executable, ROOT / "examples/python" / example, *arguments],
        env={**os.environ, **environment},
        capture_output=True,
        text=True,
        check=False,
    )
    assert child.returncode == 0, child.stderr
    return child.stdout


@pytest.mark.parametrize(
    ("query", "nearest"),
    [("What should I cook tonight?", "Fry the onions"), ("Do I need an umbrella?", "heavy rain")],
)
def test_sentence_search_ranks_by_meaning(query, nearest):
    assert nearest in printed_by("sentence_search.py", query).splitlines()[1]


def test_ray_spreads_batches_over_actors():
    # Ray's sockets need a shorter path than pytest's folders have.
    with tempfile.TemporaryDirectory() as folder:
        # Without this file, Ray asks the clouds' metadata servers where it is, even with its usage
        # statistics off. The example sees to that too, but the test must not depend on it.
        Path(folder, "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        printed = printed_by(
            "ray_batch_inference.py",
            HOME=folder,
            RAY_TMPDIR=folder,
            RAY_USAGE_STATS_ENABLED="0",
            RAY_worker_niceness="0",  # Or the other tests would starve the actors.
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",  # Keeps it to the loopback address.
        )
    correct, actors = re.search(r"(\d+) of 1797 correct, on (\d+) actors", printed).groups()
    assert int(correct) > 0.98 * 1797
    assert actors == "2"


def test_the_custom_kernel_agrees_with_the_ops():
    kernels, *errors = printed_by("custom_kernel.py").splitlines()
    assert "snake" in kernels
    assert [float(line.split()[-1]) < 1e-4 for line in errors] == [True, True]


def test_the_training_loop_learns():
    assert float(printed_by("train_spirals.py").split()[-1].rstrip("%")) > 97


@pytest.mark.parametrize(
    "page", [page for page in PAGES if SNIPPET.search(page.read_text())], ids=lambda page: page.name
)
def test_the_snippets_of_a_page_run_as_one_script(page, tmp_path, monkeypatch, run_script):
    """A comment after a `print` is the line that it must print."""
    script = "".join(SNIPPET.findall(page.read_text()))
    shutil.copytree(ROOT / "examples/digits", tmp_path / "examples/digits")
    monkeypatch.chdir(tmp_path)
    child = run_script(script)
    assert child.returncode == 0, child.stderr
    printed = iter(child.stdout.splitlines())
    for promised in re.findall(r"^ *print\(.*\)  # (.*)$", script, re.MULTILINE):
        assert promised in printed, child.stdout


def test_the_stubs_are_those_of_the_module():
    for name, text in write_stubs.stubs().items():
        assert (ROOT / "python/weft/_core" / name).read_text() == text, "run ./dev stubs"


def test_every_op_of_the_library_is_bound():
    renamed = {
        "is_finite": "isfinite",
        "is_inf": "isinf",
        "is_nan": "isnan",
        "move_axis": "moveaxis",
        "split_at": "split",
        "stddev": "std",
        "swap_axes": "swapaxes",
        "unsqueeze": "expand_dims",
    }
    declared = set(re.findall(r"^Tensor (\w+)\(", (ROOT / "include/weft/ops.h").read_text(), re.M))
    declared -= {"at", "slice"}  # Those are subscripts.
    assert len(declared) > 100
    assert [name for name in declared if not hasattr(weft, renamed.get(name, name))] == []


@pytest.mark.parametrize("name", weft._records.__all__)
def test_a_record_has_every_field_of_its_struct(name):
    headers = "".join(header.read_text() for header in ROOT.glob("include/weft/*.h"))
    body = re.search(rf"^struct {name} {{(.*?)^}};", headers, re.MULTILINE | re.DOTALL)[1]
    declared = set(re.findall(r"^  \w[^(/\n]*? (\w+)(?: = [^;]+)?;", body, re.MULTILINE))
    assert declared
    renamed = {"pass", "other_type"}
    assert declared - renamed <= {field.name for field in dataclasses.fields(getattr(weft, name))}
