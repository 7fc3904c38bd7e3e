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
    """Unlike the clock's, this time does not depend on what else the machine is doing."""
    before = os.times()
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    after = os.times()
    if done.returncode != 0:
        raise SystemExit(done.stderr or f"weft ended with status {done.returncode}")
    return (after.children_user + after.children_system) - (
        before.children_user + before.children_system
    )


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
        times = []
        for size in args.nodes:
            with tempfile.TemporaryDirectory() as name:
                folder = Path(name)
                write_case(form, size, folder)
                run = [args.weft, "run", folder / "model.onnx", "--device", args.device]
                files = ["--input", folder / "inputs.npz", "--output", folder / "outputs.npz"]
                times.append(processor_seconds(run + files))
        print(
            f"| {form} | {times[0]:.2f} | {times[1]:.2f} | {times[1] / times[0]:.1f} |", flush=True
        )


if __name__ == "__main__":
    main()
