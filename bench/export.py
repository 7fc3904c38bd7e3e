"""Exports one workload, named by its folder: `python3 -m bench.export CACHE/resnet50`."""

import sys
from pathlib import Path

import numpy as np
import onnxruntime
import torch

from bench import models
from bench.suite import Workload


def export(workload: Workload) -> None:
    module, inputs = models.build(workload.name)
    workload.input_folder.mkdir(parents=True, exist_ok=True)
    for name, value in inputs.items():
        np.save(workload.input_folder / f"{name}.npy", value.numpy())
    torch.save(module, workload.torch_file)
    torch.onnx.export(
        module,
        tuple(inputs.values()),
        workload.onnx_file,
        input_names=list(inputs),
        output_names=["output"],
        dynamo=True,
        verbose=False,
    )
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(
        workload.onnx_file, options, providers=["CPUExecutionProvider"]
    )
    np.save(workload.expected_file, session.run(None, workload.inputs())[0])


if __name__ == "__main__":
    export(Workload(Path(sys.argv[1])))
