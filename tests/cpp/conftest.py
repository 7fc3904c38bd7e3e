import fcntl
import os
import subprocess

import pytest

import doc_snippets

ENVIRONMENT = {
    "WEFT_VULKAN_VALIDATE": "1",
    "MESA_GLES_VERSION_OVERRIDE": "3.0",
    **os.environ,
    "WEFT_CACHE_DIR": "off",
}


def printed_by(*command, cwd=None):
    child = subprocess.run(
        command, cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, check=False
    )
    assert child.returncode == 0, child.stdout + child.stderr
    return child.stdout


@pytest.fixture(scope="session")
def program(pytestconfig):
    """Builds a program against an installed Weft, runs it, and gives its output."""
    root = pytestconfig.rootpath
    folder = (root / "build").resolve() / "cpp-tests"
    folder.mkdir(exist_ok=True)

    def build(name):
        printed_by("cmake", "--install", root / "build", "--prefix", folder / "prefix")
        source, text = folder / "snippets.cpp", doc_snippets.translation_unit(root)
        if not source.exists() or source.read_text() != text:
            source.write_text(text)
        prefix = f"-DCMAKE_PREFIX_PATH={folder / 'prefix'}"
        printed_by("cmake", "-S", root / "tests/cpp", "-B", folder, "-G", "Ninja", prefix)
        printed_by("cmake", "--build", folder, "--target", name)

    def run(name, *arguments, cwd=None):
        # Tests run in several processes.
        with (folder / "lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            build(name)
        return printed_by(folder / name, *arguments, cwd=cwd)

    return run
