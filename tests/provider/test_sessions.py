"""Sessions of the stock onnxruntime package that name the provider."""

import gc
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from weft import onnxruntime_ep

AFFINE = """
    affine (float[batch, 2] x) => (float[batch, 2] y) <float[2, 2] w = {1, 2, 3, 4}> {
        product = MatMul(x, w)
        y = Relu(product)
    }"""

LOOP = """
    loop (float[n] x, int64 trips, bool flag) => (float[n] y) <float two = {2}, bool go = {1}> {
        doubled = Mul(x, two)
        y = Loop(trips, go, x) <body = body (int64 i, bool c, float[n] a) => (bool d, float[n] b) {
            d = Identity(c)
            b = If(flag) <
                then_branch = then () => (float[n] sum) { sum = Add(a, doubled) },
                else_branch = else () => (float[n] scaled) { OTHER }>
        }>
    }"""


def floats(*shape):
    return np.random.default_rng(sum(shape)).standard_normal(shape, np.float32)


def affine(x):
    return np.maximum(x @ np.float32([[1, 2], [3, 4]]), 0)


@pytest.fixture
def compare(open_session, groups_of):
    """Holds Weft's outputs to those of the CPU provider, and returns where the nodes ran."""

    def compare(model, *feeds):
        session, oracle = open_session(model), open_session(model, on_cpu=True)
        for feed in feeds:
            for actual, expected in zip(
                session.run(None, feed), oracle.run(None, feed), strict=True
            ):
                if np.asarray(expected).dtype.kind == "f":
                    np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)
                else:
                    np.testing.assert_array_equal(actual, expected, strict=True)
        return groups_of(session)

    return compare


def test_each_listed_device_runs_a_model(provider, log):
    assert onnxruntime_ep.register() == provider
    devices = [each for each in onnxruntime.get_ep_devices() if each.ep_name == provider]
    names = [each.ep_metadata["device"] for each in devices]
    assert names[0] == "auto"
    assert {"vulkan", "webgpu", "cpu"} <= set(names)
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["" : 21]> {AFFINE}')
    for device, name in zip(devices, names, strict=True):
        options = onnxruntime.SessionOptions()
        options.log_severity_level = 1
        options.add_provider_for_devices([device], {})
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        assert ("Weft runs 2 nodes" if name == "auto" else f"({name})") in log()
        x = floats(3, 2)
        np.testing.assert_allclose(session.run(None, {"x": x})[0], affine(x), 1e-5)


def test_gl_runs_when_it_is_named(open_session):
    x = floats(3, 2)
    result = open_session(AFFINE, device="gl").run(None, {"x": x})[0]
    np.testing.assert_allclose(result, affine(x), 1e-5)


def test_a_session_leaves_no_llvm_among_the_global_symbols():
    """Mesa 22's GL driver makes LLVM's symbols global, and importing Triton then crashes."""
    text = f'<ir_version: 10, opset_import: ["" : 21]> {AFFINE}'
    script = f"""if True:
        import ctypes, sys
        sys.path = {sys.path!r}
        import onnx, onnxruntime
        from weft import onnxruntime_ep
        model = onnx.parser.parse_model({text!r}).SerializeToString()
        providers = [onnxruntime_ep.register()]
        onnxruntime.InferenceSession(model, None, providers, enable_fallback=False)
        assert not hasattr(ctypes.CDLL(None), "LLVMContextCreate")
    """
    subprocess.run([sys.executable, "-c", script], check=True)


def test_sizes_may_change_and_be_zero(compare):
    feeds = [{"x": floats(batch, 2)} for batch in (1, 5, 0, 3000, 5)]
    assert compare(AFFINE, *feeds) == ([["MatMul", "Relu"]], [])


def test_precision_f16_rounds_the_weights(open_session):
    weight, x = floats(64, 64), floats(16, 64)
    model = onnx.parser.parse_model("""<ir_version: 10, opset_import: ["" : 21]>
        product (float[16, 64] x) => (float[16, 64] y) { y = MatMul(x, w) }""")
    model.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    errors = [
        np.abs(open_session(model, precision=name).run(None, {"x": x})[0] - x @ weight).max()
        for name in ("f32", "f16")
    ]
    assert errors[0] < 1e-4 < errors[1] < 5e-2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"device": "cuda"}, "there is no device 'cuda'"),
        ({"precision": "f8"}, "is f32 or f16, not 'f8'"),
        ({"adapter": "first"}, "is an index, not 'first'"),
        ({"adapter": 99}, "adapter 99"),
        ({"precison": "f16"}, "has no option 'precison'"),
    ],
)
def test_a_bad_option_is_named(open_session, options, message):
    with pytest.raises(Exception, match=message):
        open_session(AFFINE, **options)


def test_strings_and_trees_go_to_the_cpu(compare, log):
    model = """
        split (string[n] words, float[n, 2] x) => (float[n, 1] y, string[n] names)
        <float[3, 2] table = {1, -2, 3, 4, -5, 6}> {
            ids = ai.onnx.ml.LabelEncoder<
                keys_strings = ["a", "b"], values_int64s = [1, 2], default_int64 = 0>(words)
            rows = Gather(table, ids)
            features = Mul(rows, x)
            [tree] score = ai.onnx.ml.TreeEnsembleRegressor<
                n_targets = 1, nodes_treeids = [0, 0, 0], nodes_nodeids = [0, 1, 2],
                nodes_featureids = [0, 0, 0], nodes_modes = ["BRANCH_LEQ", "LEAF", "LEAF"],
                nodes_values = [0.0, 0.0, 0.0], nodes_truenodeids = [1, 0, 0],
                nodes_falsenodeids = [2, 0, 0], target_treeids = [0, 0], target_nodeids = [1, 2],
                target_ids = [0, 0], target_weights = [-1.0, 2.0]>(features)
            best = ReduceMax(features)
            y = Add(score, best)
            [label] names = Cast<to = 8>(ids)
        }"""
    feeds = [{"words": np.array(["b", "?", "a"] * n), "x": floats(3 * n, 2)} for n in (1, 2, 1, 1)]
    assert compare(model, *feeds) == (
        [["Gather", "Mul", "ReduceMax"], ["Add"]],
        ["Cast", "LabelEncoder", "TreeEnsembleRegressor"],
    )
    logged = log()
    assert "leaves node 'tree' (ai.onnx.ml.TreeEnsembleRegressor): Weft lacks the op" in logged
    assert "leaves node 'label' (Cast): Weft lacks type string" in logged


def test_a_node_that_the_importer_refuses_is_not_claimed(compare, log):
    """Weft has Einsum, but not with this many operands."""
    count = 70
    equation, operands = ",".join(["ij"] * count), ", ".join(["signs"] * count)
    model = f"""
        refused (float[n, 4] x) => (float[n, 4] y) {{
            signs = Sign(x)
            [many] y = Einsum<equation = "{equation}->ij">({operands})
        }}"""
    assert compare(model, {"x": floats(3, 4)}) == ([["Sign"]], ["Einsum"])
    assert re.search(r"leaves node 'many' .* operands are not supported", log())


def test_a_group_may_have_no_inputs_or_no_outputs(open_session):
    model = """
        idle (float[2] x) => (float[2] y, float[3] z) <int64[1] three = {3}> {
            z = ConstantOfShape<value = float[1] {7}>(three)
            text = Cast<to = 8>(z)
            back = Cast<to = 1>(text)
            unused = Neg(back)
            y = Identity(x)
        }"""
    y, z = open_session(model, optimise=False).run(None, {"x": np.float32([1, 2])})
    assert (y.tolist(), z.tolist()) == ([1, 2], [7, 7, 7])


def test_nested_control_flow_is_one_group(compare):
    feeds = [
        {"x": floats(size), "trips": np.array(trips), "flag": np.array(flag)}
        for size, trips, flag in [(3, 4, True), (5, 2, False), (3, 0, True)]
    ]
    ours, _ = compare(LOOP.replace("OTHER", "scaled = Mul(a, two)"), *feeds)
    assert ours == [["Loop", "Mul"]]


def test_a_body_is_split_if_its_loop_cannot_be_taken(compare):
    other = """
        floor = Floor(a)
        text = Cast<to = 8>(floor)
        number = Cast<to = 1>(text)
        scaled = Mul(number, doubled)"""
    feeds = [{"x": floats(3), "trips": np.array(3), "flag": np.array(x)} for x in (True, False)]
    ours, others = compare(LOOP.replace("OTHER", other), *feeds)
    assert {"Add", "Floor", "Mul"} <= {op for group in ours for op in group}
    assert {"Cast", "If", "Loop"} <= set(others)


def test_a_sequence_stays_within_a_group_or_on_the_cpu(compare):
    model = """
        sequences (float[4] x) => (float[4] y, seq(float[4]) z) <int64 one = {1}> {
            negated = Neg(x)
            pair = SequenceConstruct(x, negated)
            y = SequenceAt(pair, one)
            z = SequenceConstruct(y, x)
        }"""
    assert compare(model, {"x": floats(4)}) == (
        [["Neg", "SequenceAt", "SequenceConstruct"]],
        ["SequenceConstruct"],
    )


def test_functions_are_inlined_and_defaults_can_be_overridden(compare):
    model = onnx.parser.parse_model("""
        <ir_version: 10, opset_import: ["" : 21, "local" : 1]>
        main (float[2] x, float[2] b) => (float[2] y) <float[2] b = {1, 2}> { y = local.Step(x, b) }
        <domain: "local", opset_import: ["" : 21]>
        Step (x, b) => (y) { sum = Add(x, b)  y = Tanh(sum) }""")
    feeds = [{"x": floats(2)}, {"x": floats(2), "b": np.float32([5, -5])}, {"x": floats(2)}]
    assert compare(model, *feeds) == ([["Add", "Tanh"]], [])


def test_a_failed_run_is_a_status_and_the_session_goes_on(open_session):
    session = open_session("""
        lookup (int64[n] ids) => (float[n] y) <float[3] table = {5, 7, 8}> {
            [pick] y = Gather(table, ids)
        }""")
    with pytest.raises(Exception, match=r"pick.*out of range|out of range.*pick"):
        session.run(None, {"ids": np.array([0, 3])})
    assert session.run(None, {"ids": np.array([2, 0])})[0].tolist() == [8, 5]


def test_threads_share_sessions(open_session):
    sessions = [open_session(AFFINE), open_session(AFFINE)]

    def run(turn):
        x = floats(2 + turn % 7, 2) + turn
        np.testing.assert_allclose(sessions[turn % 2].run(None, {"x": x})[0], affine(x), 1e-5, 1e-5)

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(run, range(400)))


def test_a_bound_value_moves_between_sessions_and_devices(open_session, provider):
    device = next(each for each in onnxruntime.get_ep_devices() if each.ep_name == provider)
    vendor = device.device.vendor_id
    x = floats(2000, 2)
    value = onnxruntime.OrtValue.ortvalue_from_numpy(x, "gpu", 0, vendor)
    for name in "vulkan", "vulkan", "webgpu", "cpu":
        session = open_session(AFFINE, device=name)
        binding = session.io_binding()
        binding.bind_ortvalue_input("x", value)
        value = onnxruntime.OrtValue.ortvalue_from_shape_and_type(
            x.shape, x.dtype, "gpu", 0, vendor
        )
        binding.bind_ortvalue_output("y", value)
        session.run_with_iobinding(binding)
        x = affine(x)
        del session, binding
        gc.collect()
    np.testing.assert_allclose(value.numpy(), x, 1e-5, 1e-4)


RESIDENT = """
import sys, numpy as np, onnxruntime
from weft import onnxruntime_ep

def peak():
    return next(int(x.split()[1]) << 10 for x in open("/proc/self/status") if "VmHWM" in x)

def run(path):
    providers = [(onnxruntime_ep.register(), {"device": "vulkan"})]
    session = onnxruntime.InferenceSession(path, providers=providers, enable_fallback=False)
    return session, session.run(None, {"ids": np.array([1, 1000])})[0]

warm, _ = run(sys.argv[1])
before = peak()
_, y = run(sys.argv[2])
print(peak() - before, *y[:, 0])
"""


def write_tables(path, count, rows):
    """Sums a row of each of some tables, which lie in a sparse file. Row 1 of table i is i + 1."""
    size = rows * 1024 * 4
    nodes, tables = [], []
    with path.with_suffix(".data").open("wb") as file:
        file.truncate(count * size)
        for i in range(count):
            file.seek(i * size + 4096)
            file.write(np.full(1024, i + 1, np.float32).tobytes())
            table = onnx.TensorProto(name=f"t{i}", data_type=1, dims=[rows, 1024], data_location=1)
            entries = {"location": f"{path.stem}.data", "offset": i * size, "length": size}
            for key, value in entries.items():
                table.external_data.add(key=key, value=str(value))
            tables.append(table)
            nodes.append(helper.make_node("Gather", [table.name, "ids"], [f"r{i}"]))
    nodes.append(helper.make_node("Sum", [f"r{i}" for i in range(count)], ["y"]))
    ids = helper.make_tensor_value_info("ids", onnx.TensorProto.INT64, ["n"])
    y = helper.make_tensor_value_info("y", onnx.TensorProto.FLOAT, ["n", 1024])
    graph = helper.make_graph(nodes, "tables", [ids], [y], tables)
    onnx.save(
        helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 21)]), path
    )
    return count * size


def test_a_model_beyond_2_gb_is_held_only_by_the_device(tmp_path):
    write_tables(tmp_path / "small.onnx", 2, 1024)
    size = write_tables(tmp_path / "large.onnx", 18, 30_000)
    assert size > 2**31
    command = [sys.executable, "-c", RESIDENT, tmp_path / "small.onnx", tmp_path / "large.onnx"]
    child = subprocess.run(command, capture_output=True, text=True, check=False)
    assert child.returncode == 0, child.stderr
    growth, *sums = map(float, child.stdout.split())
    assert sums == [sum(range(1, 19)), 0]
    # A software device's memory is the host's.
    assert growth < 1.25 * size
