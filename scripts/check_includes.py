"""Holds the includes of the given C++ files to the layers of docs/architecture.md."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC_API = "include/weft"


def public(*names: str) -> list[str]:
    return [f"{PUBLIC_API}/{name}.h" for name in names]


# What each layer may include: other layers, or single headers. A layer may also include whatever
# those may. A file belongs to the first entry that holds it.
LAYERS = {
    PUBLIC_API: [],
    "src/base": public("error", "dtype", "array", "precision"),
    "src/graph/ir": ["src/base"],
    "src/graph/ops": ["src/graph/ir"],
    "src/graph/reference": ["src/graph/ops"],
    "src/compiler/select": ["src/graph/ops"],
    "src/compiler/schedule": ["src/compiler/select"],
    "src/compiler/kernel": ["src/graph/ir"],
    "src/compiler/codegen": ["src/compiler/schedule", "src/compiler/kernel"],
    "src/compiler/render": ["src/compiler/kernel"],
    "src/compiler": ["src/compiler/codegen", "src/compiler/render"],
    "src/runtime/device": ["src/base", *public("device_info")],
    "src/runtime": ["src/runtime/device", *public("measure")],
    "src/engine": ["src/compiler", "src/runtime", "src/graph/reference"],
    "src/formats": ["src/base", *public("io")],
    "src/model": ["src/engine", *public("model_info")],
    "src/onnx": ["src/model"],
    "src/llm": ["src/model", "src/formats", *public("llm_types")],
    "src/tensor": ["src/onnx", "src/llm", PUBLIC_API],
    "src/tools": ["src/tensor"],
    "cli": [PUBLIC_API, "src/base"],
    "python": ["cli"],
    "provider": ["src/onnx"],
    "web/test": ["web", "tests"],
    "web": ["src/onnx", "src/llm"],
    "bench": ["src/engine"],
    "cmake": [],
    "examples": [PUBLIC_API],
    "tests": ["src/tools", "cli"],
}

# These reach a device through src/engine alone.
ABOVE_THE_ENGINE = ("src/model", "src/onnx", "src/llm", "src/tensor", "src/tools")

SEARCH_PATH = [Path(folder) for folder in ("src", "include", "tests", ".")]
INCLUDE = re.compile(r'\s*#\s*include\s*[<"]([^>"]+)[>"]')
GPU_HEADER = re.compile(r"(webgpu|vulkan|EGL|GLES\w*)/|(webgpu|wgpu)\.h")
OS_HEADER = re.compile(
    r"sys/|(dirent|dlfcn|fcntl|poll|pthread|sched|spawn|unistd|windows|io|shellapi)\.h"
)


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
    allowed = (
        reachable(layer) - {"src/runtime", "src/runtime/device"}
        if layer in ABOVE_THE_ENGINE
        else reachable(layer)
    )
    for number, line in enumerate((root / file).read_text().splitlines(), start=1):
        if not (match := INCLUDE.match(line)):
            continue
        header = match[1]
        if target := resolve(header, file, root):
            if not {layer_of(target), str(target)} & allowed:
                yield f"{file}:{number}: {layer} may not include {target}"
        elif GPU_HEADER.match(header) and layer != "src/runtime/device":
            yield f"{file}:{number}: only src/runtime/device may include the GPU header {header}"
        elif (
            OS_HEADER.match(header) and layer != "tests" and not file.is_relative_to("src/base/os")
        ):
            yield f"{file}:{number}: only src/base/os may include the system header {header}"


def main() -> int:
    found = [line for file in sys.argv[1:] for line in violations(Path(file), Path.cwd())]
    for line in found:
        print(line, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
