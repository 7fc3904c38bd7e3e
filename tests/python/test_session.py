"""The same script runs on ONNX Runtime and on Weft."""

import pickle

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_equal

import weft

X = np.float32([[1, 0], [0, 30]])


def script(ort, source):
    ort.set_default_logger_severity(3)
    options = ort.SessionOptions()
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.execution_mode = ort.ExecutionMode.ORT_SEQUENTIAL
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    session = ort.InferenceSession(source, sess_options=options, providers=["CPUExecutionProvider"])
    assert session.get_providers()[0] in ort.get_available_providers()
    meta = session.get_modelmeta()
    return [
        [(value.name, value.type, value.shape) for value in session.get_inputs()],
        [(value.name, value.type, value.shape) for value in session.get_outputs()],
        (meta.producer_name, meta.graph_name, meta.domain, meta.description, meta.version),
        meta.custom_metadata_map,
        session.run(None, {"x": X, "on": np.array(True)}),
        session.run([], {"x": X.tolist(), "on": np.array(False)}),
        session.run(
            ["half", "y"], input_feed={"x": X, "on": np.array(True)}, run_options=ort.RunOptions()
        ),
    ]


@pytest.mark.parametrize("read", [str, lambda path: path, lambda path: path.read_bytes()])
@pytest.mark.parametrize(
    "header",
    [
        "",
        ', producer_name: "maker", producer_version: "2", domain: "org.example", model_version: 7,'
        ' doc_string: "Négates", metadata_props: ["names": "a,b", "stride": "32"]',
    ],
)
def test_a_script_switches_by_its_import(make_model, read, header):
    path = make_model(
        """negate (float[batch, 2] x, bool on) => (float[batch, 2] y, float16[batch, 2] half) {
            negated = Neg(x)
            y = Where(on, negated, x)
            half = Cast<to = 10>(x)
        }""",
        header,
    )
    assert_equal(script(weft, read(path)), script(onnxruntime, read(path)))


def test_its_own_provider_chooses_the_device(affine):
    provider = "WeftExecutionProvider"
    session = weft.InferenceSession(affine, providers=[(provider, {"device": "cpu"})])
    assert session.model.device == weft.Device("cpu")
    session.set_providers([provider], [{"device": "vulkan", "precision": "f16"}])
    session = pickle.loads(pickle.dumps(session))
    assert session.get_provider_options() == {provider: {"device": "vulkan", "precision": "f16"}}
    assert session.run(["best"], {"x": X})[0].tolist() == [0, 1]


def test_nothing_is_dropped_in_silence(affine):
    with pytest.raises(ValueError, match="no output 'z'; it has y, best"):
        weft.InferenceSession(affine).run(["z"], {"x": X})
    with pytest.raises(ValueError, match="'vulkan' is no provider"):
        weft.InferenceSession(affine, providers=["vulkan"])
    with pytest.raises(ValueError, match="not 'device_id'"):
        weft.InferenceSession(affine, providers=[("WeftExecutionProvider", {"device_id": 1})])
    with pytest.warns(RuntimeWarning, match="optimized_model_filepath"):
        weft.InferenceSession(affine, weft.SessionOptions(optimized_model_filepath="out.onnx"))
