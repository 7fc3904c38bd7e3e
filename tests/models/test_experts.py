"""Mixtures of experts give ONNX Runtime's CPU results, or NumPy's where it has no kernel."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

import weft as package
from graphs import Graph

EXPERTS, HIDDEN, INNER = 4, 32, 48
SWIGLU = {
    "activation_type": "swiglu",
    "swiglu_fusion": 1,
    "activation_alpha": 1.702,
    "activation_beta": 1.0,
    "swiglu_limit": 1.5,
}


def layer(g, outputs, inputs):
    return g.floats(EXPERTS, outputs, inputs) / 6, g.floats(EXPERTS, outputs)


def tokens(g, *rows):
    return g.floats(*rows, HIDDEN), g.floats(int(np.prod(rows)), EXPERTS)


def add_experts(g, x, logits, *parameters, **options):
    g.add("MoE", x, logits, *(p if p is None else g.weight(p) for p in parameters), **options)


def float_experts(g):
    up, down = layer(g, INNER, HIDDEN), layer(g, HIDDEN, INNER)
    add_experts(g, *tokens(g, 1), *up, *down, k=2, activation_type="gelu")
    x, logits = tokens(g, 2, 19)
    logits[:, 1] -= 9  # An expert without tokens.
    logits[:3] = 0  # Ties.
    add_experts(g, x, logits, up[0], None, down[0], k=2, normalize_routing_weights=1)
    add_experts(g, *tokens(g, 3), *layer(g, 2 * INNER, HIDDEN), *down, k=2, **SWIGLU)


def further_forms(g):
    up, down = layer(g, INNER, HIDDEN), layer(g, HIDDEN, INNER)
    add_experts(g, *tokens(g, 70), *up, *down, k=4, activation_type="silu")
    add_experts(g, *tokens(g, 9), *up, *down, activation_type="identity")
    transposed = up[0].reshape(EXPERTS, HIDDEN, INNER), None, down[0].reshape(up[0].shape)
    add_experts(g, *tokens(g, 2), *transposed)
    for bits, block, zeros in (8, 0, False), (8, 0, True), (4, 0, False), (2, 16, True):
        add_quantised_experts(g, 3, bits, block, zeros, k=2)
    for normalises in 0, 1:
        shares = np.abs(g.floats(3, EXPERTS))
        add_quantised_experts(g, 3, 4, 0, False, shares, k=2, normalize_routing_weights=normalises)


def add_quantised_experts(g, rows, bits, block, has_zeros, shares=None, **options):
    parameters, zeros = [], []
    width = INNER * (2 if "swiglu_fusion" in options else 1)
    for outputs, inputs in (width, HIDDEN), (HIDDEN, INNER):
        scales = np.abs(g.floats(EXPERTS, outputs, *[inputs // block] if block else [])) / 2**bits
        weights = g.bytes(EXPERTS, outputs, inputs * bits // 8)
        parameters += map(g.weight, (weights, scales / 3, g.floats(EXPERTS, outputs)))
        packed = g.bytes(*scales.shape[:-1], -(-scales.shape[-1] * bits // 8))
        zeros.append(g.weight(packed) if has_zeros else None)
    options |= {"expert_weight_bits": bits} | ({"block_size": block} if block else {})
    g.add("QMoE", *tokens(g, rows), *parameters, *[None] * 3, *zeros, None, shares, **options)


def quantised_experts(g):
    add_quantised_experts(g, 1, 4, 16, True, k=2, **SWIGLU)
    add_quantised_experts(g, 21, 4, 0, True, k=2, activation_type="silu")


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


def forms_without_a_cpu_kernel(g):
    gate, linear, down = layer(g, INNER, HIDDEN), layer(g, INNER, HIDDEN), layer(g, HIDDEN, INNER)
    x, logits = tokens(g, 9)
    logits[0] = 1, 1.01, -1, 1.005
    a, b = (np.einsum("th,eih->tei", x, w) + bias for w, bias in (gate, linear))
    order = np.argsort(-logits)

    def mixed(inner, shares):
        each = np.einsum("tei,ehi->teh", inner, down[0]) + down[1]
        return np.einsum("tk,tkh->th", shares, np.take_along_axis(each, order[:, :2, None], 1))

    best = np.take_along_axis(logits, order, 1)
    top = softmax(best)[:, :2]
    gated = a / (1 + np.exp(-a)) * b
    options = {"k": 2, "activation_type": "silu"}
    add_experts(g, x, logits, *gate, *down, *linear, **options, expect=mixed(gated, top))

    def sparse_share(rest):
        is_far = rest[:, :1] - rest > 0.02 * np.maximum(np.abs(rest), rest[:, :1])
        return softmax(np.where(is_far, -np.inf, rest))[:, 0]

    sparse = mixed(gated, np.stack([sparse_share(best), sparse_share(best[:, 1:])], 1))
    add_experts(g, x, logits, *gate, *down, *linear, **options, use_sparse_mixer=1, expect=sparse)

    a = np.minimum(a, 1.5)
    expect = mixed(a / (1 + np.exp(-1.702 * a)) * (b.clip(-1.5, 1.5) + 1), top)
    options = SWIGLU | {"k": 2, "expect": expect}
    add_experts(g, x, logits, *gate, *down, *linear, **options | {"swiglu_fusion": 0})
    halves = (np.concatenate(pair, 1) for pair in zip(gate, linear, strict=True))
    add_experts(g, x, logits, *halves, *down, **options | {"swiglu_fusion": 2})


@pytest.mark.parametrize(
    ("family", "device"),
    [
        *((f, d) for f in (float_experts, quantised_experts) for d in ("gl", "vulkan", "webgpu")),
        (further_forms, "cpu"),
        (forms_without_a_cpu_kernel, "cpu"),
    ],
)
def test_family(weft, tmp_path, family, device):
    graph = Graph()
    family(graph)
    graph.check(weft, tmp_path, device)


@pytest.mark.parametrize("rows", [1, 64])
def test_products_read_their_weights_packed(weft, tmp_path, rows):
    graph = Graph()
    add_quantised_experts(graph, rows, 4, 16, False, k=2)
    model, *_ = graph.save(tmp_path)
    kernels = json.loads(weft("explain", model, "--device", "webgpu", "--json"))["kernels"]
    readers = [k for k in kernels if any(x["dtype"] == "uint8" for x in k["inputs"])]
    assert len(readers) == 2
    assert all(kernel["kind"] != "map" for kernel in readers)


def run_at_several_lengths(model, inputs_of):
    file = model.SerializeToString()
    ours, theirs = package.Model(file, "vulkan"), onnxruntime.InferenceSession(file)
    for length in 1, 13, 9:
        feed = inputs_of(length)
        (actual,), (expected,) = ours.run(feed).values(), theirs.run(None, feed)
        np.testing.assert_allclose(actual, expected, 1e-5, 1e-5, strict=True)


def test_float16_with_a_dynamic_length():
    """ONNX Runtime's float16 kernel contradicts its float32 one, so the latter is the reference."""
    g = Graph()
    parts = *tokens(g, 1), *layer(g, 2 * INNER, HIDDEN), *layer(g, HIDDEN, INNER)

    def file_of(dtype):
        graph = Graph()
        add_experts(graph, *(p.astype(np.float16).astype(dtype) for p in parts), k=2, **SWIGLU)
        model = graph.model()
        for value in model.graph.input:
            value.type.tensor_type.shape.dim[0].dim_param = "tokens"
        return model.SerializeToString()

    ours = package.Model(file_of(np.float16), "vulkan")
    theirs = onnxruntime.InferenceSession(file_of(np.float32))
    for length in 1, 13, 9:
        feed = {x.name: g.floats(length, x.shape[1], dtype=np.float16) for x in ours.info.inputs}
        (actual,) = ours.run(feed).values()
        (expected,) = theirs.run(None, {name: np.float32(x) for name, x in feed.items()})
        np.testing.assert_allclose(actual, np.float16(expected), 4e-3, 4e-3, strict=True)


def test_experts_as_pytorch_spells_them():
    """Each expert picks its tokens, which may be none, and adds its results at their places."""
    experts = "".join(
        f"""number{i} = Constant<value_int = {i}>()
            is_chosen{i} = Equal(chosen, number{i})
            found{i} = NonZero(is_chosen{i})
            places{i} = Transpose(found{i})
            token{i} = Gather<axis = 1>(places{i}, first)
            rows{i} = GatherND(x, token{i})
            matrix{i} = Gather(weights, number{i})
            result{i} = MatMul(rows{i}, matrix{i})
            share{i} = GatherND(shares, token{i})
            part{i} = Mul(result{i}, share{i})
            sum{i + 1} = ScatterND<reduction = "add">(sum{i}, token{i}, part{i})
        """
        for i in range(2)
    )
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 18]>
        mixture (float[n, 2] x) => (float[n, 2] sum2)
            <float[2, 2, 2] weights = {{1, 2, 3, 4, -1, 5, 0, 2}}, int64[1] first = {{0}},
             int64[1] k = {{1}}> {{
            probabilities = Softmax(x)
            shares, chosen = TopK(probabilities, k)
            sum0 = Identity(x)
            {experts}
        }}""")
    g = Graph()
    run_at_several_lengths(model, lambda n: {"x": g.floats(n, 2)})


def test_more_experts_than_there_are_is_refused(weft, tmp_path):
    g = Graph()
    add_experts(g, *tokens(g, 1), *layer(g, INNER, HIDDEN), *layer(g, HIDDEN, INNER), k=5)
    with pytest.raises(AssertionError, match="k 5 does not fit 4 experts"):
        weft("run", *g.save(tmp_path), "--device", "cpu")
