"""A misspelt switch fails the Python suites. tests/CMakeLists.txt checks the native ones."""

import os
import subprocess
import sys


def test_a_misspelt_device_fails(pytestconfig):
    child = subprocess.run(
        [sys.executable, "-m", "pytest", "--collect-only", __file__],
        cwd=pytestconfig.rootpath,
        env={**os.environ, "WEFT_TEST_DEVICES": "gl,vulcan"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert child.returncode != 0
    assert "WEFT_TEST_DEVICES is 'gl,vulcan'" in child.stderr
