"""What the tests of pretrained models share. docs/models.md lists their errors."""

import os

import numpy as np

DEVICES = ["gl", "vulkan", "webgpu"]

# Software drivers take minutes over large models, so by default each runs on one device, briefly.
THOROUGH = os.environ.get("WEFT_TEST_THOROUGH") == "1"


def runs(**usual_devices: str | None) -> list[tuple[str, str]]:
    """Pairs of a model and a device. A model without a usual one runs only in a thorough test."""
    return [
        (name, device)
        for name, usual in usual_devices.items()
        for device in DEVICES
        if THOROUGH or device == usual
    ]


def relative_error(actual: np.ndarray, expected: np.ndarray) -> float:
    """In the L2 norm."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape)
    exact = expected.astype(np.float64)
    return float(np.linalg.norm(actual - exact) / np.linalg.norm(exact))
