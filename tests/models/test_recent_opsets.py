"""What opsets 24 to 29 added and ONNX's node tests leave out, against ONNX's reference."""

import re

import numpy as np
import pytest
from ml_dtypes import float6_e2m3fn, float6_e3m2fn
from onnx import TensorProto, helper
from onnx.reference import ReferenceEvaluator

from graphs import Graph

# The elements and the bytes of a block.
BLOCK_FORMATS = {
    "q1_0": (128, 18),
    "q2_0": (64, 18),
    "q4_0": (32, 18),
    "q4_1": (32, 20),
    "q5_0": (32, 22),
    "q5_1": (32, 24),
    "q8_0": (32, 34),
    "q8_1": (32, 36),
    "q2_k": (256, 84),
    "q3_k": (256, 110),
    "q4_k": (256, 144),
    "q5_k": (256, 176),
    "q6_k": (256, 210),
    "q8_k": (256, 292),
    "iq4_nl": (32, 18),
    "iq4_xs": (256, 136),
    "tq1_0": (256, 54),
    "tq2_0": (256, 66),
    "mxfp4": (32, 17),
    "nvfp4": (64, 36),
}


class SpecifiedGraph(Graph):
    """ONNX Runtime lacks these opsets."""

    def __init__(self, opset=29):
        super().__init__(opset, domain="")

    def oracle(self):
        results = ReferenceEvaluator(self.model()).run(self.outputs, self.feed)
        return dict(zip(self.outputs, results, strict=True)) | self.expected


def block_formats(g):
    for name, (elements, size) in BLOCK_FORMATS.items():
        g.add("DequantizePacked", g.bytes(3 * size), format=f"gguf:{name}", shape=[3, elements])


def packed_codes(g):
    for radix, size, storage in (32, 1, np.uint32), (3, 5, np.uint8), (251, 7, np.uint32):
        codes = g.random.integers(0, radix, (2, 11, 3), np.uint8)
        options = {"radix": radix, "group_size": size, "axis": 1}
        g.add(
            "Pack", codes, output_type=helper.np_dtype_to_tensor_dtype(np.dtype(storage)), **options
        )
        g.add("Unpack", g.outputs[-1], g.weight(np.array(11)), **options)


def six_bit_floats(g):
    x = g.floats(40) * 9
    for dtype, to in (
        (float6_e2m3fn, TensorProto.FLOAT6E2M3),
        (float6_e3m2fn, TensorProto.FLOAT6E3M2),
    ):
        g.add("Cast", g.node("Cast", x, to=to), to=TensorProto.FLOAT)
        g.add("Cast", g.weight(x[:7].astype(dtype)), to=TensorProto.FLOAT)
        g.weights.append(helper.make_tensor(f"typed_{to}", to, [5], x[:5].astype(dtype)))
        g.add("Cast", f"typed_{to}", to=TensorProto.FLOAT)


def scattered_means(g):
    at = np.int64([0, 0, 1])
    for dtype in np.int8, np.int64, np.uint64:
        low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
        data, updates = np.array([high, low, 5], dtype), np.array([high, high - 1, low + 1], dtype)
        expected = np.array([high - 1, low, 5], dtype)
        g.add("ScatterElements", data, at, updates, reduction="mean", expect=expected)
    large = np.full(3, 3e38, np.float32)
    g.add("ScatterElements", large, at, large, reduction="mean", expect=large)
    g.add(
        "ScatterND", g.floats(2, 3), np.zeros((2, 0), np.int32), g.floats(2, 2, 3), reduction="mean"
    )


def running_sums(g):
    x = g.floats(2, 300) * 50
    x[0, :3], x[1, 200] = -np.inf, np.inf
    g.add("LogCumSumExp", x, axis=1)


def corrected_specifications(g):
    g.add("Einsum", g.floats(2, 3), g.floats(3, 4), equation="aA,AB")
    signal = g.floats(1, 8, 2)
    spectrum = np.fft.fft((signal @ [1, 1j]).reshape(1, 2, 4))[..., :3]
    expected = np.stack([spectrum.real, spectrum.imag], -1).astype(np.float32)
    four = g.weight(np.array(4))
    g.add("STFT", signal, four, g.weight(np.ones(4, np.float32)), four, expect=expected)


FAMILIES = [
    block_formats,
    packed_codes,
    six_bit_floats,
    scattered_means,
    running_sums,
    corrected_specifications,
]


@pytest.mark.parametrize("device", ["cpu", "webgpu"])
@pytest.mark.parametrize("family", FAMILIES)
def test_matches_the_reference(weft, tmp_path, family, device):
    graph = SpecifiedGraph()
    with np.errstate(all="ignore"):
        family(graph)
        graph.check(weft, tmp_path, device)


def test_a_later_opset_runs_and_names_what_is_unchecked(weft, tmp_path):
    graph = Graph(opset=99, domain="")
    graph.add("Relu", graph.node("Neg", np.float32([1, -2])), expect=np.float32([0, 2]))
    graph.check(weft, tmp_path, "cpu")
    report = weft("info", tmp_path / "model.onnx")
    assert re.search("unsupported: none\nwarning: opset 99 .* as in opset 29 .*: Neg, Relu", report)


@pytest.mark.parametrize(
    ("extra", "options", "message"),
    [([], {"ceiling": 6.0}, "attribute 'ceiling'"), ([np.float32([6])], {}, "input 1")],
)
def test_a_later_opset_excuses_nothing_unknown(weft, tmp_path, extra, options, message):
    graph = Graph(opset=99, domain="")
    graph.add("Relu", graph.floats(2), *extra, **options)
    with pytest.raises(AssertionError, match=f"(?s)warning: .*opset 99.*Relu_0.*{message}"):
        graph.run(weft, tmp_path, "cpu")


def test_a_format_with_a_codebook_is_refused_by_name(weft, tmp_path):
    graph = SpecifiedGraph()
    graph.add("DequantizePacked", graph.bytes(66), format="gguf:iq2_xxs", shape=[256])
    with pytest.raises(AssertionError, match="format 'gguf:iq2_xxs' is not supported"):
        graph.run(weft, tmp_path, "cpu")
