"""Exports workloads in their forms: `python3 -m bench.export CACHE/bert/static CACHE/bert/half`."""

import importlib
import multiprocessing
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch

from bench import decoding, llama, models, training
from bench.runners.steps import losses
from bench.suite import CHECKED_STEPS, DECODER_SHAPES, DECODERS, MODELS, TRAININGS, Feed, Workload

CORES = os.cpu_count() or 1
THREADS_PER_EXPORT = min(CORES, 4)


@contextmanager
def finished(path: Path) -> Iterator[Path]:
    """Gives where to write the file. Its folder appears only once that is done."""
    unfinished = path.parent.with_suffix(".unfinished")
    shutil.rmtree(unfinished, ignore_errors=True)
    unfinished.mkdir(parents=True)
    yield unfinished / path.name
    unfinished.rename(path.parent)


def write_onnx(example: models.Example, path: Path, **options: Any) -> None:
    module, inputs = example
    torch.onnx.export(
        module,
        tuple(inputs.values()),
        path,
        input_names=list(inputs),
        output_names=["output"],
        dynamo=True,
        verbose=False,
        **options,
    )


def save_inputs(workload: Workload, inputs: Feed) -> None:
    workload.input_folder.mkdir(exist_ok=True)
    for name, value in inputs.items():
        np.save(workload.input_folder / f"{name}.npy", value)


def write_static(workload: Workload, path: Path) -> None:
    module, inputs = models.build(workload.name)
    save_inputs(workload, {name: value.numpy() for name, value in inputs.items()})
    torch.save(module, workload.torch_file)
    write_onnx((module, inputs), path)
    with torch.inference_mode():
        wide = [x.float() if x.is_floating_point() else x for x in inputs.values()]
        np.save(workload.expected_file, module(*wide).numpy())


def write_dynamic(workload: Workload, path: Path) -> None:
    module, inputs = models.build(workload.name)
    x = inputs["x"]
    if x.is_floating_point():
        axes = {0: "batch"}
    else:
        axes, x = {0: "batch", 1: "sequence"}, x[:, :16]
    # The exporter takes an axis of one for static.
    write_onnx((module, {"x": torch.cat([x[:1], x[:1]])}), path, dynamic_shapes=(axes,))


def write_half(workload: Workload, path: Path) -> None:
    from onnxruntime.transformers.float16 import convert_float_to_float16

    # The exporter has recorded every value's type, and inferring them again takes seconds.
    model = convert_float_to_float16(
        onnx.load(workload.onnx_file()), keep_io_types=True, disable_shape_infer=True
    )
    onnx.save(model, path, save_as_external_data=True, location="model.onnx.data")


def write_decoder(workload: Workload, path: Path, precision: str = "f16") -> None:
    shape, _ = DECODER_SHAPES[workload.name]
    llama.write(path, llama.SHAPES[shape], llama.RandomWeights(), precision=precision)
    padded = llama.with_padded_mask(onnx.load(path, load_external_data=False))
    onnx.save(padded, path.with_name(workload.padded_onnx_file("static").name))


def write_decoder_and_text(workload: Workload, path: Path) -> None:
    write_decoder(workload, path, "f32")
    shape, length = DECODER_SHAPES[workload.name]
    prompt = np.random.default_rng(0).integers(llama.SHAPES[shape].vocabulary, size=length)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = min(CORES, 8)
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    steps = decoding.greedy(decoding.through_host(session), prompt.tolist())
    logits = np.stack(list(islice(steps, length + 1)))
    save_inputs(workload, {"prompt": prompt, "continuation": logits[:-1].argmax(axis=1)})
    np.save(workload.expected_file, logits)


def write_training(workload: Workload, path: Path) -> None:
    model, batches = training.build(workload.name), training.batches(workload.name)
    weights = {name: value.numpy() for name, value in model.state_dict().items()}
    np.savez(path.with_name(workload.weights_file.name), **weights)
    save_inputs(workload, batches)
    steps = losses(training.trainer(model, "cpu"), batches)
    np.save(workload.expected_file, list(islice(steps, CHECKED_STEPS)))


def writers_of(workload: Workload) -> dict[str, Callable[[Workload, Path], None]]:
    if workload.name in DECODERS:
        return {"static": write_decoder_and_text, "half": write_decoder}
    if workload.name in TRAININGS:
        return {"static": write_training}
    return {"static": write_static, "dynamic": write_dynamic, "half": write_half}


def export(workload: Workload, forms: list[str]) -> None:
    torch.set_num_threads(THREADS_PER_EXPORT)
    for form in forms:
        # One that fails loses its own cells, when they find no file.
        try:
            with finished(workload.onnx_file(form)) as path:
                writers_of(workload)[form](workload, path)
        except Exception as error:
            print(f"cannot export {workload.name} ({form}): {error}", file=sys.stderr)


def main() -> None:
    wanted = {(Workload(path.parent), path.name) for path in map(Path, sys.argv[1:])}
    workloads = sorted({workload for workload, _ in wanted}, key=lambda workload: workload.name)
    jobs = [
        (workload, forms)
        for chain in (("static", "half"), ("dynamic",))
        for workload in workloads
        if (forms := [form for form in chain if (workload, form) in wanted])
    ]
    # Importing takes longer than most exports, so it happens once, before the workers fork.
    importlib.import_module("onnxscript")
    importlib.import_module("torch._dynamo")
    if any(workload.name in MODELS for workload in workloads):
        models.import_libraries()
    with ProcessPoolExecutor(min(CORES, len(jobs)), multiprocessing.get_context("fork")) as pool:
        list(pool.map(export, *zip(*jobs, strict=True)))


if __name__ == "__main__":
    main()
