"""The atan2 that exporters spell out, alone and as the phase of an STFT."""

import itertools

import numpy as np
import pytest

from graphs import Graph


def spelled_atan2(g, y, x, dtype=np.float32):
    zero, pi = g.weight(dtype(0)), g.weight(dtype(np.pi))
    angle = g.node("Atan", g.node("Div", y, x))
    turned = g.node("Add", angle, pi), g.node("Sub", angle, pi)
    return g.node("Less", x, zero), g.node("Where", g.node("Greater", y, zero), *turned), angle


@pytest.mark.parametrize("device", ["cpu", "gl"])
def test_gives_the_true_value(weft, tmp_path, device):
    g = Graph(domain="")
    values = [0.0, -0.0, 1, -2, np.inf, -np.inf, np.nan]
    for dtype in np.float32, np.float16:
        y, x = np.array(list(itertools.product(values, values)), dtype).T.copy()
        g.add("Where", *spelled_atan2(g, y, x, dtype), expect=np.arctan2(y, x))
    row = np.float32(values)
    column = row[:, None]
    g.add("Where", *spelled_atan2(g, column, row), expect=np.arctan2(column, row))
    # With another condition it is another function.
    _, turned, angle = spelled_atan2(g, row, column)
    g.add("Where", g.node("Less", row, g.weight(np.float32(0))), turned, angle)
    g.check(weft, tmp_path, device)


@pytest.mark.parametrize(
    ("length", "device"), [(20, "cpu"), (20, "gl"), (20, "vulkan"), (20, "webgpu"), (1030, "cpu")]
)
def test_phase_of_a_spectrum_is_numpys(weft, tmp_path, length, device):
    g = Graph(domain="")
    noise, step = g.floats(3 * length), length // 2
    silence = np.zeros(2 * length, np.float32)
    signal = np.concatenate([noise, silence, -np.abs(noise), -silence])
    window = np.hanning(length + 1)[:-1].astype(np.float32)
    spectrum = g.node("STFT", signal[None], g.weight(np.int64(step)), g.weight(window))
    real, imaginary = (g.node("Gather", spectrum, g.weight(np.int64(i)), axis=3) for i in (0, 1))
    g.add("Where", *spelled_atan2(g, imaginary, real))
    ((phase,),) = g.run(weft, tmp_path, device).values()

    frames = np.lib.stride_tricks.sliding_window_view(signal, length)[::step]
    expected = np.angle(np.fft.rfft(frames * window.astype(float)) + 0)  # Adding clears a -0.
    assert {0, np.pi} == set(expected[:, [0, -1]].flat)
    np.testing.assert_allclose(phase, expected, atol=1e-3)
