"""Writes GGUF files of published shapes with random weights, in llama-quantize's types."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import gguf
import numpy as np
from gguf import GGMLQuantizationType as Type
from tokenizers.pre_tokenizers import ByteLevel


class Shape(NamedTuple):
    layers: int
    width: int
    inner: int
    heads: int
    cached_heads: int
    head_size: int
    vocabulary: int
    is_tied: bool
    experts: int = 0  # With them it is Qwen3's mixture, of which a token takes eight.


SHAPES = {
    "1b": Shape(16, 2048, 8192, 32, 8, 64, 128256, is_tied=True),  # Llama 3.2
    "8b": Shape(32, 4096, 14336, 32, 8, 128, 128256, is_tied=False),  # Llama 3.1
    "30b-a3b": Shape(48, 2048, 768, 32, 4, 128, 151936, is_tied=False, experts=128),
    "tiny": Shape(2, 256, 512, 4, 2, 64, 1024, is_tied=True),
}
MIXES = {"q4_0": Type.Q4_0, "q4_k_m": Type.Q4_K}


def random_blocks(kind: Type, shape: tuple[int, ...], random: np.random.Generator) -> np.ndarray:
    """Random bytes, but for float16 scales that keep activations near one."""
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    # The place of the scales in a block, and their multiples of 1 / sqrt(inputs).
    offset, scales = {
        Type.Q4_0: (0, [0.2]),
        Type.Q4_K: (0, [4e-3, 3e-2]),
        Type.Q6_K: (208, [7e-4]),
    }[kind]
    pool = random.integers(256, size=(65537, size), dtype=np.uint8)
    signs = random.choice([-1, 1], (len(pool), 1))
    halves = (signs * scales / np.sqrt(shape[-1])).astype(np.float16).view(np.uint8)
    pool[:, offset : offset + halves.shape[1]] = halves
    return np.resize(pool, (*shape[:-1], shape[-1] // elements * size))


def tensors_of(shape: Shape, usual: Type) -> Iterator[tuple[str, Type, tuple[int, ...]]]:
    layers, width, inner = shape[:3]
    queries, keys = shape.heads * shape.head_size, shape.cached_heads * shape.head_size
    yield "token_embd", Type.Q6_K if shape.is_tied else usual, (shape.vocabulary, width)
    yield "output_norm", Type.F32, (width,)
    if not shape.is_tied:
        yield "output", Type.Q6_K, (shape.vocabulary, width)
    stack, suffix = ((shape.experts,), "_exps") if shape.experts else ((), "")
    for i in range(layers):
        has_more_bits = not layers // 8 <= i < 7 * layers // 8 or (i - layers // 8) % 3 == 2
        finer = Type.Q6_K if usual == Type.Q4_K and has_more_bits else usual
        own = {
            "attn_norm": (Type.F32, (width,)),
            "attn_q": (usual, (queries, width)),
            "attn_k": (usual, (keys, width)),
            "attn_v": (finer, (keys, width)),
            "attn_output": (usual, (width, queries)),
            "ffn_norm": (Type.F32, (width,)),
            f"ffn_gate{suffix}": (usual, (*stack, inner, width)),
            f"ffn_up{suffix}": (usual, (*stack, inner, width)),
            f"ffn_down{suffix}": (finer, (*stack, width, inner)),
        }
        if shape.experts:
            own["ffn_gate_inp"] = (Type.F32, (shape.experts, width))
            own["attn_q_norm"] = own["attn_k_norm"] = (Type.F32, (shape.head_size,))
        yield from ((f"blk.{i}.{name}", *described) for name, described in own.items())


def write_settings(writer: gguf.GGUFWriter, shape: Shape) -> None:
    writer.add_block_count(shape.layers)
    writer.add_context_length(1 << 17)
    writer.add_embedding_length(shape.width)
    writer.add_feed_forward_length(shape.inner)
    writer.add_head_count(shape.heads)
    writer.add_head_count_kv(shape.cached_heads)
    writer.add_key_length(shape.head_size)
    writer.add_value_length(shape.head_size)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_rope_freq_base(5e5)
    if shape.experts:
        writer.add_expert_count(shape.experts)
        writer.add_expert_used_count(8)
        writer.add_expert_feed_forward_length(shape.inner)
    words = ["<|end_of_text|>", *sorted(ByteLevel.alphabet()), "ab"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("llama-bpe")
    writer.add_token_list(words + [f"word{i}" for i in range(shape.vocabulary - len(words))])
    writer.add_token_types(
        [gguf.TokenType.CONTROL] + [gguf.TokenType.NORMAL] * (shape.vocabulary - 1)
    )
    writer.add_token_merges(["a b"])
    writer.add_bos_token_id(0)
    writer.add_eos_token_id(0)


def write(path: Path, shape: Shape, mix: str) -> None:
    random = np.random.default_rng(0)
    writer = gguf.GGUFWriter(path, "qwen3moe" if shape.experts else "llama")
    write_settings(writer, shape)
    tensors = list(tensors_of(shape, MIXES[mix]))
    for name, kind, extents in tensors:
        elements, size = gguf.GGML_QUANT_SIZES[kind]
        count = int(np.prod(extents)) // elements * size
        writer.add_tensor_info(f"{name}.weight", extents, np.dtype(np.float32), count, kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    for _, kind, extents in tensors:
        if kind != Type.F32:
            writer.write_tensor_data(random_blocks(kind, extents, random))
        elif len(extents) == 1:
            writer.write_tensor_data(np.ones(extents, np.float32))
        else:
            writer.write_tensor_data(
                random.normal(0, extents[1] ** -0.5, extents).astype(np.float32)
            )
    writer.close()
