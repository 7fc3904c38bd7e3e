"""The operator tests of the `onnx` package."""

import fnmatch
import os
import re

import pytest

import node_cases


def check(weft, folders, device, *flags):
    """Exactly the cases that are listed as failures fail."""
    expected = node_cases.expected_failures(device) & {folder.name for folder in folders}
    report = weft("check", *folders, "--device", device, *flags, status=None)
    failed = dict(re.findall(r"^FAIL .*?/(test_[\w-]+): (.*)", report, re.MULTILINE))
    assert {name: cause for name, cause in failed.items() if name not in expected} == {}
    assert expected - failed.keys() == set(), "these pass now"
    assert f"{len(folders) - len(expected)} passed, {len(expected)} failed" in report


def test_scope_and_failures_are_as_documented():
    scope, beyond = node_cases.folders("scope"), node_cases.folders("beyond")
    assert len(scope) == 1928
    for device in "cpu", "gl", "vulkan", "webgpu":
        for pattern in node_cases.listed_failures(device):
            assert fnmatch.filter([folder.name for folder in scope + beyond], pattern), pattern
        assert len(node_cases.expected_failures(device) & {folder.name for folder in scope}) <= 8


def test_cases_in_scope_on_the_host(weft):
    check(weft, node_cases.folders("scope"), "cpu")


@pytest.mark.parametrize(("turn", "device"), list(enumerate(["gl", "vulkan", "webgpu"])))
def test_cases_in_scope(weft, turn, device):
    """The devices take turns at the expanded cases, which spell out an op as many kernels."""
    step = int(os.getenv("WEFT_CASE_STEP", "3"))
    folders = node_cases.folders("scope")
    plain = [folder for folder in folders if "_expanded" not in folder.name]
    expanded = [folder for folder in folders if "_expanded" in folder.name]
    check(weft, plain + expanded[turn % step :: step], device)


@pytest.mark.parametrize("device", ["cpu", "gl", "vulkan", "webgpu"])
def test_cases_beyond_it(weft, device):
    # On a GPU, a CastLike runs the kernel of one of the Cast cases.
    folders = node_cases.folders("beyond")
    check(weft, [f for f in folders if device == "cpu" or "castlike" not in f.name], device)


@pytest.mark.parametrize(("device", "first"), [("vulkan", 0), ("webgpu", 5)])
def test_sample_within_default_limits(weft, device, first):
    check(weft, node_cases.folders("scope")[first::10], device, "--default-limits")
