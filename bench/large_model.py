"""A model of 5.4 GB, which shows how much memory a browser's tab needs to load one."""

import numpy as np
import onnx
from onnx import TensorProto, helper

from bench.suite import Workload

NAME = "matmuls_5gb"
TITLE = "20 matmuls, 5.4 GB"
LAYERS, WIDTH = 20, 8192


def write(workload: Workload) -> None:
    random = np.random.default_rng(0)
    matrix = random.standard_normal((WIDTH, WIDTH), np.float32) / np.float32(WIDTH**0.5)
    x = random.standard_normal((1, WIDTH), np.float32)
    workload.input_folder.mkdir(parents=True, exist_ok=True)
    np.save(workload.input_folder / "x.npy", x)

    path = workload.onnx_file()
    path.parent.mkdir(exist_ok=True)
    names = ["x", *(f"hidden{i}" for i in range(1, LAYERS)), "output"]
    nodes, weights = [], []
    with path.with_name("model.onnx.data").open("wb") as data:
        for i in range(LAYERS):
            weight = TensorProto(name=f"weight{i}", data_type=TensorProto.FLOAT, dims=matrix.shape)
            weight.data_location = TensorProto.EXTERNAL
            place = {"location": "model.onnx.data", "offset": data.tell(), "length": matrix.nbytes}
            for key, value in place.items():
                weight.external_data.add(key=key, value=str(value))
            weights.append(weight)
            nodes.append(helper.make_node("MatMul", [names[i], weight.name], [names[i + 1]]))
            # Rolling makes each layer different, in far less time than drawing its numbers.
            layer = np.roll(matrix, i, axis=0)
            layer.tofile(data)
            x = x @ layer
    rows = [helper.make_tensor_value_info(name, TensorProto.FLOAT, x.shape) for name in names]
    graph = helper.make_graph(nodes, NAME, rows[:1], rows[-1:], weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 21)]), path)
    np.save(workload.expected_file, x)
