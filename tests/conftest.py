"""Refuses a misspelt switch, which would otherwise pass with less tested, or nothing."""

import os

import pytest

CHOICES = {
    "WEFT_TEST_DEVICES": ["webgpu", "vulkan", "gl", "cpu"],
    "WEFT_TEST_THOROUGH": ["0", "1"],
    "WEFT_VERIFY": ["0", "1"],
    "WEFT_VULKAN_VALIDATE": ["0", "1"],
}


def pytest_configure():
    for name, choices in CHOICES.items():
        if name in os.environ and not set(os.environ[name].split(",")) <= set(choices):
            raise pytest.UsageError(
                f"{name} is {os.environ[name]!r}, but takes only {', '.join(choices)}"
            )
