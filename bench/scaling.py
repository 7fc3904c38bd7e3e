"""Shows how the time to a first result grows with a graph: `python3 -m bench.scaling --help`."""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import onnx

from bench.large_graphs import FORMS, Graph

DYNAMIC_SIZE = 4


def write_case(form: str, size: int, folder: Path) -> None:
    graph = Graph(size)
    onnx.save(graph.model(FORMS[form](graph)), folder / "model.onnx")
    inputs = {}
    for declared in graph.inputs:
        tensor = declared.type.tensor_type
        shape = [axis.dim_value or DYNAMIC_SIZE for axis in tensor.shape.dim]
        inputs[declared.name] = np.ones(
            shape, onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        )
    np.savez(folder / "inputs.npz", allow_pickle=False, **inputs)


def processor_seconds(command: list[str | Path]) -> float:
    """This time depends less than the clock's on what else the machine is doing."""
    before = os.times()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    after = os.times()
    if done.returncode != 0:
        raise SystemExit(done.stderr or f"weft ended with status {done.returncode}")
    return (after.children_user + after.children_system) - (
        before.children_user + before.children_system
    )


def time_case(form: str, size: int, weft: Path, device: str) -> float:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_case(form, size, folder)
        files: list[str | Path] = [
            "--input",
            folder / "inputs.npz",
            "--output",
            folder / "outputs.npz",
        ]
        return processor_seconds([weft, "run", folder / "model.onnx", "--device", device, *files])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--weft", type=Path, default=Path("build/weft"))
    parser.add_argument("--device", default="auto")
    parser.add_argument("--forms", nargs="+", choices=FORMS, default=list(FORMS))
    parser.add_argument("--nodes", nargs=2, type=int, default=[5_000, 50_000])
    args = parser.parse_args()

    small, large = args.nodes
    print(f"| Graph | {small:,} nodes, s | {large:,} nodes, s | Ratio |\n|---|--:|--:|--:|")
    for form in args.forms:
        # The first run leaves the shaders in the caches, for both of the others.
        _, less, more = (
            time_case(form, size, args.weft, args.device) for size in (small, small, large)
        )
        print(f"| {form} | {less:.2f} | {more:.2f} | {more / less:.1f} |", flush=True)


if __name__ == "__main__":
    main()
