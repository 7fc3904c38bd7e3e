import pytest


def test_mandelbrot_set_has_its_known_area(program):
    assert float(program("custom_kernel").split("area")[1]) == pytest.approx(1.507, abs=0.1)
