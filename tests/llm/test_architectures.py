"""Each architecture and each block type, against transformers and the gguf package."""

import gguf
import numpy as np
import pytest
import torch
import transformers

import checkpoints
from weft.llm import LanguageModel

TOKENS = np.random.default_rng(0).integers(3, checkpoints.VOCABULARY, 14).tolist()
BLOCK_TYPES = "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4 TQ2_0"


def logits_of(model, tokens):
    with torch.no_grad():
        return model(torch.tensor([tokens])).logits[0].float().numpy()


def check_generation(own, model, tolerance):
    """Decoding takes other kernels than a prompt, and carries the state from step to step."""
    answer = list(own.generate(TOKENS, max_tokens=5, temperature=0, logprobs=3, stop_tokens=[]))
    logits = logits_of(model, TOKENS + [each.token for each in answer])[len(TOKENS) - 1 : -1]
    for each, expected in zip(answer, torch.tensor(logits).log_softmax(1).numpy(), strict=True):
        tokens, logprobs = zip(*each.top_logprobs, strict=True)
        assert (tokens[0], logprobs[0]) == (each.token, each.logprob)
        np.testing.assert_allclose(logprobs, np.sort(expected)[:-4:-1], atol=tolerance)
        np.testing.assert_allclose(logprobs, expected[list(tokens)], atol=tolerance)


@pytest.mark.parametrize("name", checkpoints.MODELS)
def test_logits_are_those_of_transformers(name, saved, device):
    model, folder = saved(name)
    for path, where in [(folder, device), (folder.with_suffix(".gguf"), "cpu")]:
        own = LanguageModel(path, where, context=64)
        np.testing.assert_allclose(own.logits(TOKENS), logits_of(model, TOKENS), atol=1e-4)
        check_generation(own, model, 1e-4)


@pytest.mark.parametrize(("name", "backend"), [("qwen3_5", "webgpu"), ("gemma3", "gl")])
def test_other_backends(name, backend, saved):
    model, folder = saved(name)
    check_generation(LanguageModel(folder.with_suffix(".gguf"), backend, context=64), model, 1e-4)


def random_blocks(kind, shape, random):
    """Any bytes will do, as long as a block's weights are finite and small."""
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    count = np.prod(shape) // elements
    blocks = random.integers(256, size=(count * 40 + 2000, size), dtype=np.uint8)
    with np.errstate(all="ignore"):
        largest = np.abs(gguf.dequantize(blocks, kind)).max(axis=1)
    return np.resize(
        blocks[(largest > 1e-3) & (largest < 0.3)], (*shape[:-1], shape[-1] // elements * size)
    )


def write_in_blocks(model, path, kind_of):
    """Leaves `model` with the weights that the file has."""
    random, decoded = np.random.default_rng(1), {}

    def encode(name, matrix):
        blocks = random_blocks(kind_of(name), matrix.shape, random)
        decoded[name] = gguf.dequantize(blocks, kind_of(name))
        return blocks, kind_of(name)

    checkpoints.write_gguf(model, path, encode=encode)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.QWEN3, model.config.num_hidden_layers)
    for key, weight in model.named_parameters():
        if (name := names.get_name(key, try_suffixes=[".weight"])) in decoded:
            weight.data = torch.tensor(decoded[name])


@pytest.mark.parametrize(
    "types", [BLOCK_TYPES.split()[:7], BLOCK_TYPES.split()[7:]], ids=["first", "second"]
)
def test_block_types_mixed_in_one_file(types, tmp_path, device):
    sizes = {"hidden_size": 256, "intermediate_size": 256, "head_dim": 64, "num_attention_heads": 4}
    model = checkpoints.make_model("qwen3", num_hidden_layers=1, **sizes)
    roles = ["attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"]
    kinds = dict(zip(roles, types, strict=True)) | {"token_embd": types[0], "output": types[2]}
    write_in_blocks(
        model,
        tmp_path / "model.gguf",
        lambda name: gguf.GGMLQuantizationType[kinds[name.split(".")[-2]]],
    )
    check_generation(
        LanguageModel(tmp_path / "model.gguf", device, context=64, precision="f32"), model, 1e-4
    )


@pytest.mark.parametrize("name", BLOCK_TYPES.split())
def test_a_block_type_unpacks_exactly(name, tmp_path):
    """With an inert layer, the logits of one-hot embeddings are the head's weights times 16."""
    kind = gguf.GGMLQuantizationType[name]
    model = checkpoints.make_model("qwen2", hidden_size=256, num_hidden_layers=1, rms_norm_eps=0.0)
    for key, weight in model.named_parameters():
        weight.data.fill_("norm" in key)
    model.model.embed_tokens.weight.data[:256] = torch.eye(256)
    blocks = random_blocks(kind, (checkpoints.VOCABULARY, 256), np.random.default_rng(2))
    encode = lambda key, matrix: (blocks, kind) if key == "output.weight" else (matrix, None)  # noqa: E731
    checkpoints.write_gguf(model, tmp_path / "model.gguf", encode=encode)
    logits = LanguageModel(tmp_path / "model.gguf", "cpu", context=256).logits(range(256))
    np.testing.assert_array_equal(logits.T / 16, gguf.dequantize(blocks, kind))


def test_quantised_experts(tmp_path, device):
    model = checkpoints.make_model("qwen3_moe")
    kind = gguf.GGMLQuantizationType.Q8_0
    for key, weight in model.named_parameters():
        if weight.ndim > 1 and "mlp.gate.weight" not in key:
            weight.data = torch.tensor(
                gguf.dequantize(gguf.quantize(weight.data.numpy(), kind), kind)
            )
    checkpoints.write_gguf(model, tmp_path / "model.gguf", encode=checkpoints.quantised_to("Q8_0"))
    check_generation(
        LanguageModel(tmp_path / "model.gguf", device, context=64, precision="f32"), model, 1e-4
    )


@pytest.mark.parametrize(
    ("quantize", "least", "most"), [(None, 0, 2e-3), ("q8_0", 2e-3, 3e-2), ("q4_0", 3e-2, 0.4)]
)
def test_bfloat16_shards_are_rounded_as_they_load(quantize, least, most, tmp_path, device):
    checkpoints.make_model("llama").bfloat16().save_pretrained(tmp_path, max_shard_size="60KB")
    assert len(list(tmp_path.glob("*.safetensors"))) > 2
    expected = logits_of(
        transformers.AutoModelForCausalLM.from_pretrained(tmp_path, dtype=torch.float32), TOKENS
    )
    own = LanguageModel(tmp_path, device, context=64, quantize=quantize)
    assert least < np.linalg.norm(own.logits(TOKENS) - expected) / np.linalg.norm(expected) < most
