"""The operator tests that ship in the `onnx` package."""

import re

import pytest

import node_cases


def check(weft, names, device, *flags):
    """Exactly the cases that are listed as failures fail."""
    folders = [node_cases.FOLDER / name for name in names]
    expected = node_cases.expected_failures(device) & set(names)
    report = weft("check", *folders, "--device", device, *flags, status=None)
    failed = dict(re.findall(r"^FAIL .*?/(test_\w+): (.*)", report, re.MULTILINE))
    assert {name: cause for name, cause in failed.items() if name not in expected} == {}
    assert expected - failed.keys() == set(), "these pass now"
    assert f"{len(names) - len(expected)} passed, {len(expected)} failed" in report


def test_scope_and_failures_are_as_documented():
    scope, beyond = node_cases.select()
    assert len(scope) == 1492
    for device in "cpu", "gl", "vulkan", "webgpu":
        assert node_cases.expected_failures(device) <= {*scope, *beyond}


@pytest.mark.parametrize("device", ["cpu", "gl", "vulkan", "webgpu"])
def test_cases_in_scope(weft, device):
    check(weft, node_cases.select()[0], device)


@pytest.mark.parametrize("device", ["cpu", "gl", "vulkan", "webgpu"])
def test_cases_beyond_it(weft, device):
    # On a GPU, a CastLike runs the kernel of one of the Cast cases.
    names = node_cases.select()[1]
    check(weft, [name for name in names if device == "cpu" or "castlike" not in name], device)


@pytest.mark.parametrize(("device", "first"), [("vulkan", 0), ("webgpu", 5)])
def test_sample_within_default_limits(weft, device, first):
    check(weft, node_cases.select()[0][first::10], device, "--default-limits")
