import os
import re

import onnx
import onnxruntime
import pytest

from weft import onnxruntime_ep

# The second is what the Python package prints before it quietly runs a session on the CPU.
RELEVANT = re.compile(r" Weft\] |Falling back")
OPSETS = '["" : 21, "ai.onnx.ml" : 3, "com.microsoft" : 1]'


@pytest.fixture(scope="session")
def provider():
    """The provider's name. WEFT_TEST_PROVIDER is the path of another build, as with sanitizers."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("WEFT_CACHE_DIR", "off")
        if path := os.environ.get("WEFT_TEST_PROVIDER"):
            onnxruntime.register_execution_provider_library("weft", path)
        yield onnxruntime_ep.register()


@pytest.fixture
def open_session(provider):
    """Takes a path, a ModelProto, or a graph in ONNX's text format."""

    def open_session(model, *, on_cpu=False, optimise=True, **options):
        if isinstance(model, str):
            model = onnx.parser.parse_model(f"<ir_version: 10, opset_import: {OPSETS}> {model}")
        if isinstance(model, onnx.ModelProto):
            model = model.SerializeToString()
        settings = onnxruntime.SessionOptions()
        settings.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        if not optimise:
            settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        chosen = "CPUExecutionProvider" if on_cpu else (provider, {"device": "vulkan", **options})
        return onnxruntime.InferenceSession(model, settings, [chosen], enable_fallback=False)

    return open_session


@pytest.fixture
def groups_of(provider):
    """The ops of each group of nodes that a session runs on Weft, and all the other ops."""

    def groups_of(session):
        ours, others = [], []
        for part in session.get_provider_graph_assignment_info():
            ops = [node.op_type for node in part.get_nodes()]
            if part.ep_name == provider:
                ours.append(sorted(ops))
            else:
                others += ops
        return ours, sorted(others)

    return groups_of


@pytest.fixture
def log(capfd):
    """Gives what Weft has logged since the last call."""
    onnxruntime.set_default_logger_severity(0)
    yield lambda: "\n".join(filter(RELEVANT.search, "".join(capfd.readouterr()).splitlines()))
    onnxruntime.set_default_logger_severity(2)
