"""The ops of the com.microsoft domain give ONNX Runtime's CPU results."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest

from graphs import Graph


def ints(values):
    return np.array(values, np.int32)


def add_quantised_product(g, rows, inner, columns, bits, block, zeros=None, bias=None):
    blocks = -(-inner // block)
    zero_points = {
        "packed": g.bytes(columns, -(-blocks * bits // 8)),
        "float": g.floats(columns, blocks) + 8,
    }
    g.add(
        "MatMulNBits",
        g.floats(*rows, inner),
        g.weight(g.bytes(columns, blocks, block * bits // 8)),
        g.weight(g.floats(columns, blocks)),
        zeros and g.weight(zero_points[zeros]),
        None,
        bias,
        K=inner,
        N=columns,
        bits=bits,
        block_size=block,
    )


def quantised(g):
    add_quantised_product(g, (1,), 128, 24, 4, 32)
    add_quantised_product(g, (2, 9), 75, 7, 4, 16, "packed", g.floats(7))
    add_quantised_product(g, (3,), 96, 8, 4, 32, "float")
    add_quantised_product(g, (1, 5), 64, 12, 8, 32)
    add_quantised_product(g, (4,), 40, 5, 8, 16, "packed")
    add_quantised_product(g, (4,), 80, 5, 2, 16, "packed")
    for kind in (0, 1):
        codes, scales = g.weight(g.bytes(88)), g.weight(g.floats(11))
        g.add(
            "MatMulBnb4", g.floats(3, 35), codes, scales, K=35, N=5, block_size=16, quant_type=kind
        )
    for bits, zero_points in (4, None), (4, g.bytes(10, 2)), (8, g.bytes(10, 3)):
        g.add(
            "GatherBlockQuantized",
            g.weight(g.bytes(10, 48 * bits // 8)),
            np.array([[3, -1, 4], [0, 9, -10]]),
            g.weight(g.floats(10, 3)),
            None if zero_points is None else g.weight(zero_points),
            bits=bits,
            block_size=16,
        )


def norms(g):
    f = g.floats
    g.add("SkipLayerNormalization", f(2, 3, 8), f(2, 3, 8), f(8))
    g.add("SkipLayerNormalization", f(2, 3, 8), f(3, 8), f(8), f(8), f(8), outputs=(0, 3))
    g.add("SkipSimplifiedLayerNormalization", f(3, 8), f(3, 8), f(8), epsilon=0.5)
    g.add("SkipSimplifiedLayerNormalization", f(2, 3, 8), f(2, 3, 8), f(8), f(8), outputs=(0, 3))
    g.add("SimplifiedLayerNormalization", f(2, 3, 8), f(3, 8), domain="", axis=1, epsilon=0.1)
    tokens, flags = ints([[4, 0, 2], [1, 1, 3]]), ints([[1, 1, 0], [1, 0, 0]])
    embed = "EmbedLayerNormalization"
    g.add(embed, tokens, flags, f(5, 8), f(6, 8), f(2, 8), f(8), f(8), flags, outputs=(0, 1, 2))
    places = ints([[5, 1, 0]])
    g.add(embed, tokens, None, f(5, 8), f(6, 8), None, f(8), f(8), None, places, outputs=(0, 1))


def activations_and_products(g):
    f = g.floats
    g.add("Gelu", f(3, 5))
    g.add("BiasGelu", f(3, 5), f(5))
    g.add("FastGelu", f(3, 5))
    g.add("FastGelu", f(3, 5), f(5))
    g.add("QuickGelu", f(3, 5))
    g.add("QuickGelu", f(3, 5), alpha=1.0)
    g.add("FusedMatMul", f(2, 4, 3), f(5, 4), transA=1, transB=1, alpha=0.5)
    g.add(
        "FusedGemm", f(3, 4), f(5, 4), f(5), transB=1, activation="LeakyRelu", activation_alpha=0.3
    )
    image, filters = f(1, 2, 5, 5), f(3, 2, 3, 3)
    g.add("FusedConv", image, filters, f(3), f(1, 3, 3, 3), activation="Relu")
    g.add("FusedConv", image, filters, activation="Clip", activation_params=[-1.0, 2.0])
    g.add("FusedConv", image, filters, activation="HardSigmoid", activation_params=[0.2, 0.5])
    g.add("FusedMatMul", f(4), f(4, 5), transA=1)
    g.add("FusedMatMul", f(3, 2, 6, 4), f(5, 2, 6, 4), transBatchA=1, transBatchB=1, transB=1)


def rotary(g):
    f, op = g.floats, "RotaryEmbedding"
    positions = np.array([[0, 5, 2], [7, 1, 1]])
    g.add(op, f(2, 3, 16), positions, f(8, 4), f(8, 4))
    g.add(op, f(2, 2, 3, 8), np.array([4]), f(8, 4), f(8, 4), interleaved=1)
    g.add(op, f(2, 3, 16), positions, f(8, 2), f(8, 2), num_heads=2, rotary_embedding_dim=4)
    streams = np.stack([positions, positions[::-1], 7 - positions])

    def add(x, **options):
        g.add("MRotaryEmbedding", x, streams, f(8, 8), f(8, 8), **options)

    add(f(2, 3, 32), mrope_section=[2, 3, 3], num_heads=2)
    add(f(2, 2, 3, 16), mrope_section=[5, 2, 1], mrope_layout=1, interleaved=1, scale=0.5)
    add(f(2, 3, 48), mrope_section=[0, 4, 4], mrope_layout=1, num_heads=2, rotary_embedding_dim=16)


def attention(g):
    f = g.floats

    def add(*rest, width=48, **options):
        g.add("Attention", f(2, 3, 6), f(6, width) / 2, f(width), *rest, num_heads=2, **options)

    add()
    add(ints([3, 1]), width=40, qkv_hidden_sizes=[16, 16, 8], scale=0.2)
    add(ints([3, 2, 1, 0]), None, f(1, 2, 3, 3))
    add(ints([[1, 0, 1], [1, 1, 0]]), mask_filter_value=-2.0)
    add(ints([[0, 1, 1], [1, 1, 0]]), unidirectional=1, mask_filter_value=-2.0)
    add(ints([np.tri(3), np.eye(3)]))
    add(ints([[0, 1, 1, 1, 1], [1] * 5]), f(2, 2, 2, 2, 8), unidirectional=1, outputs=(0, 1))


def multi_head_attention(g):
    f = g.floats

    def add(*inputs, **options):
        g.add("MultiHeadAttention", f(2, 3, 16), *inputs, num_heads=2, **options)

    add(f(2, 5, 16), f(2, 5, 8), f(40), ints([5, 2]))
    add(f(2, 2, 5, 8), f(2, 2, 5, 8), f(48), scale=0.2)
    add(f(2, 3, 16), f(2, 3, 16), None, ints([[1, 0, 1], [1, 1, 0]]), f(2, 1, 3, 3))
    past = f(2, 2, 4, 8), f(2, 2, 4, 8)
    add(f(2, 3, 16), f(2, 3, 16), f(48), None, None, *past, unidirectional=1, outputs=(0, 1, 2))


def add_grouped(g, added, past, lengths, *rest, packed=False, **options):
    f, batch = g.floats, len(lengths)
    if packed:
        projections = f(batch, added, 128), None, None
    else:
        projections = f(batch, added, 64), f(batch, added, 32), f(batch, added, 32)
    g.add(
        "GroupQueryAttention",
        *projections,
        *(None if past is None else f(batch, 2, past, 16) for _ in range(2)),
        ints(lengths) - 1,
        g.weight(ints(options.pop("total", max(lengths)))),
        *rest,
        num_heads=4,
        kv_num_heads=2,
        outputs=(0, 1, 2),
        **options,
    )


def grouped_prompts(g):
    tables = g.floats(12, 8), g.floats(12, 8)
    add_grouped(g, 5, None, [5])
    add_grouped(g, 5, 0, [5, 2], *tables, do_rotary=1, local_window_size=2, packed=True)
    add_grouped(g, 3, 4, [7], None, None, None, g.floats(1, 4, 3, 7), softcap=1.5, scale=0.5)
    add_grouped(g, 3, 0, [3], *tables, np.array([[2, 3, 4]]), do_rotary=1)


def grouped_decoding(g):
    tables = g.floats(12, 8), g.floats(12, 8)
    add_grouped(g, 1, 6, [7, 3], *tables, do_rotary=1, rotary_interleaved=1)
    add_grouped(g, 1, 9, [6, 4], None, None, None, g.floats(2, 1, 1, 6), local_window_size=3)
    add_grouped(g, 1, 4, [5, 5], *tables, np.array([[9], [2]]), do_rotary=1)


FAMILIES = [
    quantised,
    norms,
    activations_and_products,
    rotary,
    attention,
    multi_head_attention,
    grouped_prompts,
    grouped_decoding,
]


@pytest.mark.parametrize("device", ["gl", "webgpu"])
@pytest.mark.parametrize("family", FAMILIES)
def test_matches_onnx_runtime(weft, tmp_path, family, device):
    graph = Graph()
    family(graph)
    model, *inputs = graph.save(tmp_path)
    session = onnxruntime.InferenceSession(model, providers=["CPUExecutionProvider"])
    expected = session.run(graph.outputs, graph.feed)

    weft("run", model, *inputs, "--output", tmp_path / "outputs.npz", "--device", device)

    actual = np.load(tmp_path / "outputs.npz")
    for name, values in zip(graph.outputs, expected, strict=True):
        tolerance = 1e-5 * np.abs(values).max()
        np.testing.assert_allclose(actual[name], values, 0, tolerance, err_msg=name, strict=True)


def test_packed_projections_attend_as_separate_ones(weft, tmp_path):
    """ONNX Runtime takes the packed forms only on a GPU."""
    graph = Graph()
    packed, bias = graph.floats(2, 3, 2, 3, 8), graph.floats(48)
    separate = [packed[:, :, :, i].reshape(2, 3, 16) for i in range(3)]
    for inputs in separate, (packed, None, None), (separate[0], packed[:, :, :, 1:].copy(), None):
        graph.add("MultiHeadAttention", *inputs, bias, num_heads=2)
    expected, *others = graph.run(weft, tmp_path, "webgpu").values()
    for actual in others:
        np.testing.assert_allclose(actual, expected, 0, 1e-6, strict=True)


@pytest.mark.parametrize("rows", [1, 64])
def test_product_reads_its_weights_packed(weft, tmp_path, rows):
    graph = Graph()
    add_quantised_product(graph, (rows,), 1024, 512, 4, 32)
    model, *_ = graph.save(tmp_path)
    (kernel,) = json.loads(weft("explain", model, "--device", "webgpu", "--json"))["kernels"]
    assert ("uint8", [512, 32, 16]) in [(x["dtype"], x["shape"]) for x in kernel["inputs"]]


@pytest.mark.parametrize("dtype", ["float", "float16"])
@pytest.mark.parametrize(("added", "past"), [(3, 0), (1, 6)])
def test_decoder_with_dynamic_axes(weft, tmp_path, dtype, added, past):
    model = onnx.parser.parse_model(f"""
        <ir_version: 10, opset_import: ["" : 21, "com.microsoft" : 1]>
        layer ({dtype}[batch, added, 64] x, {dtype}[batch, 1, past, 16] cache,
               int32[batch, total] mask)
            => ({dtype}[batch, added, 32] y, {dtype}[batch, 1, total, 16] keys)
            <int64[1] axis = {{1}}, int32 one = {{1}}> {{
            lengths = ReduceSum<keepdims = 0>(mask, axis)
            last = Sub(lengths, one)
            size = Shape<start = 1>(mask)
            length = Cast<to = 6>(size)
            y, keys, values = com.microsoft.GroupQueryAttention<num_heads = 2, kv_num_heads = 1>(
                x, "", "", cache, cache, last, length)
        }}""")
    graph = Graph()
    numpy_type, tolerance = {"float": (np.float32, 1e-5), "float16": (np.float16, 4e-3)}[dtype]
    feed = {
        "x": graph.floats(2, added, 64, dtype=numpy_type),
        "cache": graph.floats(2, 1, past, 16, dtype=numpy_type),
        "mask": np.ones((2, past + added), np.int32),
    }
    path, inputs, outputs = (tmp_path / f for f in ("model.onnx", "in.npz", "out.npz"))
    onnx.save(model, path)
    np.savez(inputs, **feed)
    y, keys = onnxruntime.InferenceSession(path).run(None, feed)

    weft("run", path, "--input", inputs, "--output", outputs, "--device", "webgpu")

    np.testing.assert_allclose(np.load(outputs)["y"], y, 0, tolerance, strict=True)
    np.testing.assert_array_equal(np.load(outputs)["keys"], keys, strict=True)


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda g: add_grouped(g, 1, 4, [9]), "total_sequence_length 9 does not fit"),
        (lambda g: add_grouped(g, 1, 4, [6], total=5), "GroupQueryAttention_0.*out of range"),
        (lambda g: add_grouped(g, 1, 4, [0], total=5), "GroupQueryAttention_0.*out of range"),
        (lambda g: g.add("MultiHeadAttention", g.floats(1, 2, 2, 4, 8), num_heads=2), "packed"),
        (lambda g: add_quantised_product(g, (1,), 32, 4, 3, 32), "bits 3 is not supported"),
    ],
)
def test_refusal_names_its_cause(weft, tmp_path, add, message):
    graph = Graph()
    add(graph)
    with pytest.raises(AssertionError, match=message):
        weft("run", *graph.save(tmp_path), "--device", "webgpu")
