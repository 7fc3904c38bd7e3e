"""Graphs of any number of nodes, in the forms that could make a compiler quadratic."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

WIDTH = 8


class Graph:
    """Values are [rows, WIDTH] floats unless a form says otherwise."""

    def __init__(self, size: int) -> None:
        self.size = size
        self.nodes: list[onnx.NodeProto] = []
        self.inputs: list[onnx.ValueInfoProto] = []
        self.initializers: list[onnx.TensorProto] = []
        self.random = np.random.default_rng(0)

    def has_room(self, share: float = 1) -> bool:
        return len(self.nodes) < self.size * share

    def input(self, *shape: int | str, dtype: int = TensorProto.FLOAT) -> str:
        name = f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, dtype, shape or (4, WIDTH)))
        return name

    def constant(self, values: Any) -> str:
        name = f"w{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(np.asarray(values), name))
        return name

    def weight(self, *shape: int) -> str:
        return self.constant(self.random.uniform(0.1, 0.2, shape or WIDTH).astype(np.float32))

    def op(self, op: str, *inputs: str, **attributes: Any) -> str:
        name = f"v{len(self.nodes)}"
        self.nodes.append(helper.make_node(op, inputs, [name], name, **attributes))
        return name

    def repeat(self, step: Callable[[str], str], x: str, share: float = 1) -> list[str]:
        """Applies `step` to its own result until the graph is full, and gives every result."""
        results = [x]
        while self.has_room(share):
            results.append(step(results[-1]))
        return results[1:]

    def layer(self, x: str) -> str:
        return self.op("Tanh", self.op("MatMul", x, self.weight(WIDTH, WIDTH)))

    def model(self, outputs: list[str]) -> onnx.ModelProto:
        declared = [helper.make_tensor_value_info(y, TensorProto.FLOAT, None) for y in outputs]
        graph = helper.make_graph(self.nodes, "graph", self.inputs, declared, self.initializers)
        return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=9)


def elementwise(g: Graph) -> list[str]:
    return g.repeat(lambda x: g.op("Relu", g.op("Add", x, g.weight())), g.input())[-1:]


def views(g: Graph) -> list[str]:
    shape = g.constant([4, WIDTH])
    return g.repeat(lambda x: g.op("Reshape", g.op("Transpose", x), shape), g.input())[-1:]


def convolutions(g: Graph) -> list[str]:
    def block(x: str) -> str:
        y = g.op("Conv", x, g.weight(WIDTH, WIDTH, 3, 3), pads=[1] * 4)
        y = g.op("BatchNormalization", y, *(g.weight() for _ in range(4)))
        return g.op("Sigmoid", g.op("Add", x, y))

    return g.repeat(block, g.input(1, WIDTH, 4, 4))[-1:]


def transformer(g: Graph) -> list[str]:
    def block(x: str) -> str:
        normed = g.op("LayerNormalization", x, g.weight(), g.weight())
        q, k, v = (g.op("MatMul", normed, g.weight(WIDTH, WIDTH)) for _ in range(3))
        scores = g.op("Softmax", g.op("MatMul", q, g.op("Transpose", k, perm=[0, 2, 1])))
        return g.op("Add", x, g.layer(g.op("MatMul", scores, v)))

    return g.repeat(block, g.input(1, "length", WIDTH))[-1:]


def shape_arithmetic(g: Graph) -> list[str]:
    first, rest = g.constant([0]), g.constant([-1])

    def block(x: str) -> str:
        rows = g.op("Gather", g.op("Shape", x), first)
        return g.op("Tanh", g.op("Reshape", x, g.op("Concat", rows, rest, axis=0)))

    return g.repeat(block, g.input("length", WIDTH))[-1:]


def branches(g: Graph) -> list[str]:
    x = g.input()
    return [g.op("Concat", *g.repeat(lambda _: g.layer(x), x), axis=0)]


def skips(g: Graph) -> list[str]:
    """As in a U-Net, the first values stay alive until the end."""
    down = g.repeat(g.layer, g.input(), share=0.4)
    y = down[-1]
    for skip in reversed(down):
        y = g.op("Add", g.layer(y), skip)
    return [y]


def many_inputs(g: Graph) -> list[str]:
    return g.repeat(lambda x: g.op("Add", g.layer(x), g.input()), g.input())[-1:]


def dynamic_inputs(g: Graph) -> list[str]:
    """Only the sums show that their lengths are the same."""

    def block(x: str) -> str:
        return g.op("Add", g.layer(x), g.input(f"length{len(g.inputs)}", WIDTH))

    return g.repeat(block, g.input("length", WIDTH))[-1:]


def many_outputs(g: Graph) -> list[str]:
    return g.repeat(g.layer, g.input())


def lookups(g: Graph) -> list[str]:
    """Each may find an index out of range, and then has to name its node."""
    indices = g.input(4, dtype=TensorProto.INT64)

    def block(x: str) -> str:
        return g.op("Add", x, g.op("Gather", g.weight(16, WIDTH), indices))

    return g.repeat(block, g.input())[-1:]


def derived_weights(g: Graph) -> list[str]:
    """Each layer's weights are computed from those of the layer before."""
    x, weights = g.input(), g.weight(16, WIDTH)
    while g.has_room():
        weights = g.layer(weights)
        x = g.op("MatMul", g.op("MatMul", x, g.op("Transpose", weights)), weights)
    return [x]


def conditions(g: Graph) -> list[str]:
    """Each depends on data, and so ends a stage."""
    zero = g.constant(np.float32(0))

    def branch(op: str, x: str) -> onnx.GraphProto:
        result = helper.make_tensor_value_info(f"{op}_{x}", TensorProto.FLOAT, None)
        return helper.make_graph([helper.make_node(op, [x], [result.name])], op, [], [result])

    def block(x: str) -> str:
        for _ in range(20):
            x = g.layer(x)
        test = g.op("Greater", g.op("ReduceSum", x), zero)
        return g.op("If", test, then_branch=branch("Neg", x), else_branch=branch("Abs", x))

    return g.repeat(block, g.input())[-1:]


FORMS = {
    form.__name__: form
    for form in (
        elementwise,
        views,
        convolutions,
        transformer,
        shape_arithmetic,
        branches,
        skips,
        many_inputs,
        dynamic_inputs,
        many_outputs,
        lookups,
        derived_weights,
        conditions,
    )
}
