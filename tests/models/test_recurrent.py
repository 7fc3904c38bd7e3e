"""Recurrences that loop on the device give the results of ONNX Runtime, or of their definition."""

import numpy as np
import onnx
import onnxruntime
import pytest

import weft

RANDOM = np.random.default_rng(0)
GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
FEATURES = 5


def floats(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def model_of(node, inputs, weights, opset):
    """`inputs` gives each one's type and axes."""
    graph = onnx.helper.make_graph(
        [node],
        "recurrence",
        [onnx.helper.make_tensor_value_info(name, *rest) for name, rest in inputs.items()],
        [onnx.helper.make_empty_tensor_value_info(name) for name in node.output],
        [onnx.numpy_helper.from_array(array, name) for name, array in weights.items()],
    )
    imports = [onnx.helper.make_opsetid("", opset)]
    return onnx.helper.make_model(graph, opset_imports=imports, ir_version=10).SerializeToString()


@pytest.mark.parametrize(
    ("op", "hidden", "attributes", "device"),
    [
        ("LSTM", 6, {"direction": "bidirectional"}, "vulkan"),
        ("LSTM", 300, {"direction": "bidirectional", "input_forget": 1}, "vulkan"),
        ("LSTM", 132, {"direction": "reverse", "clip": 0.7}, "webgpu"),
        ("GRU", 7, {"direction": "bidirectional"}, "webgpu"),
        ("GRU", 260, {"direction": "reverse"}, "vulkan"),
        ("GRU", 129, {"linear_before_reset": 1}, "vulkan"),
        ("GRU", 8, {"direction": "bidirectional", "linear_before_reset": 1}, "gl"),
        ("RNN", 33, {"direction": "bidirectional", "activations": ["Tanh", "Relu"]}, "vulkan"),
    ],
)
def test_layers_match_onnx_runtime(op, hidden, attributes, device):
    directions = 2 if attributes.get("direction") == "bidirectional" else 1
    width = GATES[op] * hidden
    states = ["h", "c"] if op == "LSTM" else ["h"]
    weights = {
        "w": floats(directions, width, FEATURES) / 2,
        "r": floats(directions, width, hidden) / np.float32(2 * hidden**0.5),
        "b": floats(directions, 2 * width) / 2,
        **({"p": floats(directions, 3 * hidden) / 2} if op == "LSTM" else {}),
    }
    inputs = {
        "x": (onnx.TensorProto.FLOAT, ["steps", "batch", FEATURES]),
        "lengths": (onnx.TensorProto.INT32, ["batch"]),
        **dict.fromkeys(states, (onnx.TensorProto.FLOAT, [directions, "batch", hidden])),
    }
    names = ["x", "w", "r", "b", "lengths", *states, *list(weights)[3:]]
    outputs = ["y", *(f"last_{state}" for state in states)]
    node = onnx.helper.make_node(op, names, outputs, hidden_size=hidden, **attributes)
    file = model_of(node, inputs, weights, 21)
    model, peer = weft.Model(file, device=device), onnxruntime.InferenceSession(file)

    for steps, batch in [(1, 1), (70, 3), (67, 5)]:
        feeds = {
            "x": floats(steps, batch, FEATURES),
            "lengths": np.linspace(steps, 1, batch).astype(np.int32),
            **{state: floats(directions, batch, hidden) for state in states},
        }
        results = model.run(feeds)
        for name, expected in zip(outputs, peer.run(None, feeds), strict=True):
            np.testing.assert_allclose(results[name], expected, rtol=1e-4, atol=1e-5, err_msg=name)


def delta_rule(queries, keys, values, decays, rates):
    """Each is [batch, steps, heads, features]; two heads of queries share a state."""
    state = np.zeros((len(keys), keys.shape[2], keys.shape[3], values.shape[3]))
    outputs = []
    for step in range(keys.shape[1]):
        key = keys[:, step, ..., None]
        state *= np.exp(decays[:, step, ..., None])
        change = rates[:, step] * (values[:, step] - (state * key).sum(2))
        state += key * change[:, :, None]
        outputs.append((state.repeat(2, axis=1) * queries[:, step, ..., None]).sum(2))
    return np.stack(outputs, 1) / keys.shape[3] ** 0.5, state


@pytest.mark.parametrize("device", ["vulkan", "webgpu"])
def test_linear_attention_takes_any_length_with_one_set_of_programs(device):
    shapes = {"q": (4, 12), "k": (2, 12), "v": (2, 10), "decay": (2, 12), "beta": (2, 1)}
    inputs = {
        name: (onnx.TensorProto.FLOAT, [2, "steps", heads * features])
        for name, (heads, features) in shapes.items()
    }
    names = ["q", "k", "v", "", "decay", "beta"]
    node = onnx.helper.make_node(
        "LinearAttention", names, ["y", "state"], q_num_heads=4, kv_num_heads=2
    )
    model = weft.Model(model_of(node, inputs, {}, 27), device=device)

    programs = []
    for steps in (1101, 1203):
        arrays = {name: floats(2, steps, *shape) for name, shape in shapes.items()}
        arrays["k"] /= np.linalg.norm(arrays["k"], axis=-1, keepdims=True)
        arrays["decay"] = -np.abs(arrays["decay"]) / 20
        arrays["beta"] = np.abs(np.tanh(arrays["beta"]))
        results = model.run({name: x.reshape(2, steps, -1) for name, x in arrays.items()})
        y, state = delta_rule(*arrays.values())
        np.testing.assert_allclose(results["y"], y.reshape(2, steps, -1), rtol=1e-4, atol=1e-5)
        np.testing.assert_allclose(results["state"], state, rtol=1e-4, atol=1e-5)
        programs.append(model.statistics().programs)
    assert programs[0] == programs[1]
