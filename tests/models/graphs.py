"""Small ONNX models for tests, and their results from Weft and from ONNX Runtime."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

Array = np.ndarray[Any, Any]
Operand = Array | str | None
Command = Callable[..., str]


class Graph:
    """Independent nodes in one model, so that a family of cases costs one process."""

    def __init__(self, opset: int = 21, domain: str = "com.microsoft") -> None:
        self.opset, self.domain = opset, domain
        self.random = np.random.default_rng(0)
        self.nodes: list[onnx.NodeProto] = []
        self.weights: list[onnx.TensorProto] = []
        self.outputs: list[str] = []
        self.feed: dict[str, Any] = {}
        self.expected: dict[str, Array] = {}

    def floats(self, *shape: int, dtype: type = np.float32) -> Array:
        return self.random.standard_normal(shape).astype(dtype)

    def bytes(self, *shape: int) -> Array:
        return self.random.integers(0, 256, shape, np.uint8)

    def weight(self, array: Array) -> str:
        self.weights.append(numpy_helper.from_array(array, f"weight_{len(self.weights)}"))
        return self.weights[-1].name

    def name_of(self, value: Operand) -> str:
        if not isinstance(value, np.ndarray):
            return value or ""
        name = next((k for k, v in self.feed.items() if v is value), f"input_{len(self.feed)}")
        self.feed[name] = value
        return name

    def node(
        self,
        op: str,
        *inputs: Operand,
        outputs: Iterable[int] = (0,),
        domain: str | None = None,
        **attributes: Any,
    ) -> str:
        """Arrays become the model's inputs, and None leaves an input out."""
        label = f"{op}_{len(self.nodes)}"
        results = [f"{label}_{i}" if i in outputs else "" for i in range(max(outputs) + 1)]
        names = list(map(self.name_of, inputs))
        domain = self.domain if domain is None else domain
        self.nodes.append(helper.make_node(op, names, results, label, domain=domain, **attributes))
        return results[0]

    def add(self, op: str, *inputs: Operand, expect: Any = None, **options: Any) -> None:
        """A node whose results are outputs. `expect` stands in for ONNX Runtime's first one."""
        first = self.node(op, *inputs, **options)
        self.outputs += filter(None, self.nodes[-1].output)
        if expect is not None:
            self.expected[first] = np.asarray(expect)

    def model(self) -> onnx.ModelProto:
        inputs = [
            helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
            for name, x in self.feed.items()
        ]
        outputs = [onnx.ValueInfoProto(name=name) for name in self.outputs]
        return helper.make_model(
            helper.make_graph(self.nodes, "cases", inputs, outputs, self.weights),
            ir_version=10,
            opset_imports=[
                helper.make_opsetid("", self.opset),
                helper.make_opsetid("ai.onnx.ml", 4),
                helper.make_opsetid("com.microsoft", 1),
            ],
        )

    def save(self, folder: Path) -> tuple[Path, str, Path]:
        onnx.save(self.model(), folder / "model.onnx")
        np.savez(folder / "inputs.npz", **self.feed)
        return folder / "model.onnx", "--input", folder / "inputs.npz"

    def run(self, weft: Command, folder: Path, device: str, *flags: str) -> dict[str, Array]:
        file = folder / "outputs.npz"
        weft("run", *self.save(folder), "--output", file, "--device", device, *flags)
        return {name: np.load(file)[name] for name in self.outputs}

    def oracle(self) -> dict[str, Array]:
        """The expected outputs. ONNX Runtime sees only the nodes that it is asked about."""
        asked = [name for name in self.outputs if name not in self.expected]
        if not asked:
            return self.expected
        model, needed = self.model(), set(asked)
        nodes: list[onnx.NodeProto] = []
        for node in reversed(self.nodes):
            if needed & set(node.output):
                needed |= set(filter(None, node.input))
                nodes.insert(0, node)
        graph = model.graph
        inputs = [x for x in graph.input if x.name in needed]
        outputs = [x for x in graph.output if x.name in needed]
        weights = [x for x in self.weights if x.name in needed]
        graph.CopyFrom(helper.make_graph(nodes, "cases", inputs, outputs, weights))
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        results = session.run(asked, {x.name: self.feed[x.name] for x in inputs})
        return self.expected | dict(zip(asked, results, strict=True))

    def check(
        self,
        weft: Command,
        folder: Path,
        device: str,
        *flags: str,
        rtol: float = 1e-5,
        atol: float = 1e-5,
    ) -> None:
        """Integers must be exact. A float16 may be off by two units in its last place."""
        expected, failures = self.oracle(), []
        for name, actual in self.run(weft, folder, device, *flags).items():
            try:
                if actual.dtype.kind != "f":
                    np.testing.assert_array_equal(actual, expected[name], strict=True)
                    continue
                relative = 2e-3 if actual.dtype == np.float16 else rtol
                np.testing.assert_allclose(actual, expected[name], relative, atol, strict=True)
            except AssertionError as error:
                failures.append(f"{name}: {error}")
        assert not failures, "\n".join(failures)
