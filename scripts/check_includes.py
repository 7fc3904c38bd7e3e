"""Holds the includes of the given C++ files to the layers of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC_API = "include/weft"

# What each layer may include: other layers, or single public headers. A layer may also include
# whatever those may.
LAYERS = {
    PUBLIC_API: [],
    "src/base": [
        "include/weft/error.h",
        "include/weft/dtype.h",
        "include/weft/array.h",
        "include/weft/precision.h",
    ],
    "src/ir": ["src/base"],
    "src/ops": ["src/ir"],
    "src/onnx": ["src/ops"],
    "src/schedule": ["src/ops"],
    "src/kernel": ["src/ir"],
    "src/codegen": ["src/schedule", "src/kernel"],
    "src/render": ["src/kernel"],
    "src/plan": ["src/base"],
    "src/compile": ["src/onnx", "src/codegen", "src/render", "src/plan"],
    "src/device": ["src/base", "include/weft/device_info.h"],
    "src/runtime": ["src/plan", "src/device", "include/weft/measure.h"],
    "src/reference": ["src/ops"],
    "src/api": ["src/compile", "src/runtime", "src/reference", PUBLIC_API],
    "cli": [PUBLIC_API, "src/base"],
    "python": ["cli"],
    "web/test": ["web", "tests"],
    # The public API waits for the device, which a browser forbids.
    "web": ["src/api"],
    "cmake": [],
    "examples": [PUBLIC_API],
    "tests": ["src/api", "cli"],
}

SEARCH_PATH = [Path(folder) for folder in ("src", "include", "tests", ".")]
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
GPU_HEADER = re.compile(r"(webgpu|vulkan|EGL|GLES\w*)/|(webgpu|wgpu)\.h")


def layer_of(file: Path) -> str | None:
    return next((layer for layer in LAYERS if file.is_relative_to(layer)), None)


def reachable(layer: str) -> set[str]:
    return {layer}.union(*map(reachable, LAYERS.get(layer, [])))


def resolve(header: str, includer: Path, root: Path) -> Path | None:
    """The project's file that an include names, or None for a header from outside."""
    for folder in (includer.parent, *SEARCH_PATH):
        candidate = (root / folder / header).resolve()
        if candidate.is_file() and candidate.is_relative_to(root):
            return candidate.relative_to(root)
    return None


def violations(file: Path, root: Path) -> Iterator[str]:
    layer = layer_of(file)
    if layer is None:
        yield f"{file}: is in no layer; add its folder to scripts/check_includes.py"
        return
    allowed = reachable(layer)
    for number, line in enumerate((root / file).read_text().splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        header = match[1]
        if target := resolve(header, file, root):
            if not any(target.is_relative_to(path) for path in allowed):
                yield f"{file}:{number}: {layer} may not include {target}"
        elif GPU_HEADER.match(header) and layer != "src/device":
            yield f"{file}:{number}: only src/device may include the GPU header {header}"


def main() -> int:
    found = [line for file in sys.argv[1:] for line in violations(Path(file), Path.cwd())]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
