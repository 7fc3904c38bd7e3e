"""The less common forms of the attention ops give ONNX Runtime's CPU results."""

import json

import numpy as np
import pytest
from onnx import TensorProto

from graphs import Graph
from test_contrib import add_grouped, ints


class AttentionGraph(Graph):
    def __init__(self):
        super().__init__(opset=24)

    def model(self):
        """ONNX Runtime cannot infer the type of the scores, which are each op's fourth output."""
        model = super().model()
        for output in model.graph.output:
            if output.name.endswith("_3"):
                output.type.tensor_type.elem_type = TensorProto.FLOAT
        return model


def grouped(g, queries, past, lengths, *, added=None, cache=None, outputs=(0, 1, 2), **options):
    """Four heads of queries over two of keys. The optional inputs are given by name."""
    f, batch = g.floats, len(lengths)
    added = queries if added is None else added
    names = "cosines", "sines", "positions", "bias", "sinks", "key_scale", "value_scale"
    optional = [options.pop(name, None) for name in names]
    g.add(
        "GroupQueryAttention",
        *(f(batch, queries, 64), f(batch, added, 32), f(batch, added, 32)),
        *((cache or f)(batch, 2, past, 16) for _ in range(2)),
        ints(lengths) - 1,
        g.weight(ints(max(lengths))),
        *optional,
        num_heads=4,
        kv_num_heads=2,
        outputs=outputs,
        **options,
    )


def sinks_and_scores(g):
    f = g.floats
    grouped(g, 1, 9, [7, 3], sinks=f(4) * 3, local_window_size=4)
    grouped(g, 5, 0, [5], smooth_softmax=1)
    grouped(g, 3, 4, [7], sinks=f(4), bias=f(1, 1, 3, 7), softcap=1.5)
    grouped(g, 4, 0, [4, 2], causal=0)
    for stage in 1, 2:
        options = {"local_window_size": 3, "qk_output": stage, "outputs": range(4)}
        grouped(g, 2, 8, [6], bias=f(1, 4, 2, 6), sinks=f(4), **options)


def cache_formats(g):
    def nibbles(*shape):
        return g.bytes(*shape[:3], shape[3] // 2)

    def signed(*shape):
        return g.bytes(*shape).view(np.int8)

    def quantised(mode, bits, scale):
        modes = {"k_quant_type": mode, "v_quant_type": mode, "kv_cache_bit_width": bits}
        return {"key_scale": scale, "value_scale": scale * 2, **modes}

    by_channel = np.abs(g.floats(1, 2, 1, 16)) / 4 + np.float32(0.1)
    grouped(g, 3, 4, [7], cache=signed, **quantised("PER_TENSOR", 8, np.float32([0.01])))
    grouped(g, 1, 6, [4, 6], cache=nibbles, **quantised("PER_CHANNEL", 4, by_channel))
    tables = {"cosines": g.floats(16, 8), "sines": g.floats(16, 8), "do_rotary": 1}
    grouped(g, 2, 6, [5], added=0, **tables)
    # The rows of a sliding cache beyond its tokens are unspecified, so only full ones are compared.
    sliding = {"sliding_window_cache": 1, "local_window_size": 3}
    grouped(g, 1, 3, [9, 3], bias=g.floats(2, 1, 1, 9), **sliding, **tables)
    grouped(g, 7, 5, [11], **sliding)
    grouped(g, 1, 5, [6, 2], **sliding)
    del g.outputs[-2:]


def multi_head_buffers(g):
    f = g.floats

    def add(tokens, *rest, **options):
        projections = (f(4, tokens, 16) for _ in range(3))
        g.add("MultiHeadAttention", *projections, None, *rest, num_heads=2, **options)

    add(3, None, f(1, 2, 3, 3), unidirectional=1, outputs=range(4))
    add(3, ints([3, 1, 2, 3, *range(0, 15, 3), *range(0, 15, 3)]))
    buffers = f(4, 2, 7, 8), f(4, 2, 7, 8)
    add(2, None, None, *buffers, ints([3]), outputs=range(4))
    origins = g.random.integers(0, 2, (2, 2, 7), np.int32)
    add(1, None, None, *buffers, ints([4]), origins, outputs=range(3))


def wide_rotary_tables(g):
    x, positions = g.floats(2, 3, 16), np.array([[0, 5, 2], [7, 1, 1]])
    tables = g.floats(8, 4), g.floats(8, 4)
    g.add("RotaryEmbedding", x, positions, *tables, num_heads=2, rotary_embedding_dim=4)
    g.add("RotaryEmbedding", x, positions, *tables, scale=2.0, is_packed_batching=1)


def static_caches(g):
    f = g.floats

    def add(queries, mask, filled, **options):
        inputs = f(2, 4, queries, 8), f(2, 2, 12, 8), f(2, 2, 12, 8), mask, None, None
        g.add("Attention", *inputs, np.int64(filled), domain="", **options)

    add(1, None, [5, 10], is_causal=1)
    add(3, f(3, 12), [3, 12], is_causal=1, softcap=2.0)
    add(4, None, [2, 9], is_causal=1)  # The first two queries see no key.


FAMILIES = [sinks_and_scores, cache_formats, multi_head_buffers, wide_rotary_tables, static_caches]


@pytest.mark.parametrize("device", ["cpu", "gl", "vulkan"])
@pytest.mark.parametrize("family", FAMILIES)
def test_matches_onnx_runtime(weft, tmp_path, family, device):
    graph = AttentionGraph()
    family(graph)
    graph.check(weft, tmp_path, device, atol=3e-5)


def test_query_and_key_norms_are_those_of_separate_nodes(weft, tmp_path):
    """ONNX Runtime takes these inputs only on a GPU."""
    graph = Graph()
    queries, keys, values = (graph.floats(1, 3, width) for width in (64, 32, 32))
    weights, tables = graph.floats(2, 16), (graph.floats(3, 8), graph.floats(3, 8))

    def normalised(x, weight):
        heads = x.reshape(1, 3, -1, 16)
        size = np.sqrt((heads**2).mean(-1, keepdims=True) + np.float32(0.25))
        return (heads / size * weight).reshape(x.shape)

    rest = values, None, None, ints([2]), graph.weight(ints(3)), *tables
    options = {"num_heads": 4, "kv_num_heads": 2, "do_rotary": 1, "qk_norm_epsilon": 0.25}
    graph.add("GroupQueryAttention", *map(normalised, (queries, keys), weights), *rest, **options)
    (expected,) = graph.oracle().values()
    graph.add(
        "GroupQueryAttention",
        queries,
        keys,
        *rest,
        *[None] * 5,
        *weights,
        expect=expected,
        **options,
    )
    graph.check(weft, tmp_path, "cpu")


def test_a_masked_row_is_zero_but_a_nan_stays(weft, tmp_path):
    graph = AttentionGraph()
    queries, ones = np.ones((1, 1, 3, 4), np.float32), np.ones((1, 1, 2, 4), np.float32)
    queries[0, 0, 2] = np.nan
    mask = np.float32([[-np.inf, -np.inf], [0, -np.inf], [0, 0]])
    expected = np.float32([0, 1, np.nan])[:, None] * np.ones_like(queries)
    graph.add("Attention", queries, ones, ones, mask, domain="", expect=expected)
    graph.check(weft, tmp_path, "vulkan")


def test_head_sinks_keep_attention_one_kernel(weft, tmp_path):
    graph = Graph()
    add_grouped(graph, 1, 8, [9], *[None] * 4, graph.floats(4))
    model, *_ = graph.save(tmp_path)
    report = json.loads(weft("explain", model, "--device", "vulkan", "--json"))
    assert "attention_rows" in json.dumps(report["kernels"])
    assert "matmul" not in json.dumps(report["kernels"])
