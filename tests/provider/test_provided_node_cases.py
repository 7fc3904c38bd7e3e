"""The operator tests of the `onnx` package, through ONNX Runtime. WEFT_CASE_STEP=1 runs all."""

import collections
import json
import os

import numpy as np
import onnx
import onnxruntime
from onnx import numpy_helper
from onnxruntime.capi import _pybind_state

import node_cases

# ONNX Runtime reads nothing later, and most later ops differ only in the types that they take.
NEWEST_IR_VERSION, NEWEST_OPSET = 13, 26
REDEFINED_SINCE = {"HammingWindow"}


def tensors(folder, role):
    count = len(list(folder.glob(f"{role}_*.pb")))
    return [
        numpy_helper.to_array(onnx.load_tensor(folder / f"{role}_{i}.pb")) for i in range(count)
    ]


def check(session, folder):
    tolerances = json.loads((folder / "data.json").read_text())
    for data_set in folder.glob("test_data_set_*"):
        names = [each.name for each in session.get_inputs()]
        results = session.run(None, dict(zip(names, tensors(data_set, "input"), strict=True)))
        for actual, expected in zip(results, tensors(data_set, "output"), strict=True):
            if expected.dtype.kind == "f":
                np.testing.assert_allclose(actual, expected, **tolerances, strict=True)
            else:
                np.testing.assert_array_equal(actual, expected, strict=True)


def loadable_model(folder):
    """None if ONNX Runtime refuses the file before it asks any provider, as for an op it lacks."""
    model = onnx.load(folder / "model.onnx")
    is_later = any(opset.version > NEWEST_OPSET for opset in model.opset_import)
    if is_later and any(node.op_type in REDEFINED_SINCE for node in model.graph.node):
        return None
    model.ir_version = min(model.ir_version, NEWEST_IR_VERSION)
    for opset in model.opset_import:
        opset.version = min(opset.version, NEWEST_OPSET)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 3
    try:
        _pybind_state.InferenceSession(options, model.SerializeToString(), False, False)
    except (_pybind_state.Fail, _pybind_state.InvalidGraph, _pybind_state.InvalidArgument):
        return None
    return model


def test_cases_run_on_weft_and_pass_as_they_do_directly(open_session, groups_of):
    device = os.getenv("WEFT_TEST_DEVICES", "vulkan").split(",")[0]
    folders = node_cases.folders("scope")[:: int(os.getenv("WEFT_CASE_STEP", "16"))]
    known = node_cases.expected_failures(device)
    counts, failures = collections.Counter(), {}
    for folder in folders:
        if folder.name in known or not (model := loadable_model(folder)):
            counts["known to fail" if folder.name in known else "unloadable"] += 1
            continue
        try:
            session = open_session(model, optimise=False, device=device)
            check(session, folder)
            ours, others = groups_of(session)
            # The nodes within a group's control flow are listed as the CPU's too.
            has_bodies = any({"If", "Loop", "Scan", "SequenceMap"} & set(ops) for ops in ours)
            assert len(ours) <= 1, f"it was split into {ours}"
            assert has_bodies or not others, f"{others} ran on the CPU"
            counts["passed"] += 1
        except Exception as error:
            failures[folder.name] = " ".join(str(error).split())[:300]
    print(dict(counts))
    assert not failures, "\n".join(f"{name}: {cause}" for name, cause in failures.items())
    assert counts["passed"] > 0.8 * len(folders)
