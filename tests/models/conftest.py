import fcntl
import hashlib
import os
import subprocess
from pathlib import Path

import pytest

import zoo

# These tests need a driver with matrix units, which `./dev test-matrix` installs.
collect_ignore = ["test_matrix_units.py"]


@pytest.fixture(autouse=True)
def _environment(monkeypatch):
    """For the tests that use the Python package."""
    monkeypatch.setenv("WEFT_CACHE_DIR", "off")
    monkeypatch.setenv("MESA_GLES_VERSION_OVERRIDE", os.getenv("MESA_GLES_VERSION_OVERRIDE", "3.0"))


@pytest.fixture(scope="session")
def weft(pytestconfig):
    """Runs `build/weft` in the repository's root and returns what it printed."""

    def run(*arguments, status=0):
        child = subprocess.run(
            [pytestconfig.rootpath / "build/weft", *arguments],
            cwd=pytestconfig.rootpath,
            env={
                "WEFT_VULKAN_VALIDATE": "1",
                "MESA_GLES_VERSION_OVERRIDE": "3.0",
                **os.environ,
                "WEFT_CACHE_DIR": "off",
            },
            capture_output=True,
            text=True,
            check=False,
        )
        assert status in (None, child.returncode), child.stdout + child.stderr
        return child.stdout

    return run


@pytest.fixture(scope="session")
def case_folder(pytestconfig):
    """Gives the folder of a model of the zoo, cached under a digest of all that decides it."""
    writers = ("zoo", "exporting", "decoders", "minilm_variants", "whisper")
    recipe = [f"tests/models/{name}.py" for name in writers]
    recipe += ["bench/llama.py", "scripts/requirements/models.txt"]
    digest = hashlib.sha256(b"".join((pytestconfig.rootpath / f).read_bytes() for f in recipe))
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    root = cache / "weft/models" / digest.hexdigest()[:12]
    root.mkdir(parents=True, exist_ok=True)

    def folder_of(name):
        # Tests run in several processes.
        with (root / f"{name}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return zoo.materialise(name, root)

    return folder_of
