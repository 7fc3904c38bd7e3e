"""Tiny random language models, and their conversion to GGUF by llama.cpp's conventions.

`python checkpoints.py FOLDER NAME...` writes FOLDER/NAME/, and FOLDER/NAME.gguf in float32.
"""

import json
import math
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, trainers

Array = np.ndarray[Any, Any]
Encoder = Callable[[str, Array], tuple[Array, gguf.GGMLQuantizationType | None]]

VOCABULARY = 384
TEMPLATE = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
COMMON = {
    "vocab_size": VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 96,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "max_position_embeddings": 1024,
    "bos_token_id": 1,
    "eos_token_id": 2,
    "pad_token_id": 0,
}
LLAMA3_ROPE = {
    "rope_type": "llama3",
    "rope_theta": 5e5,
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 64,
}
YARN = {
    "rope_type": "yarn",
    "rope_theta": 1e4,
    "factor": 4.0,
    "original_max_position_embeddings": 256,
}
GEMMA_ROPES = {
    "full_attention": {"rope_type": "linear", "rope_theta": 1e6, "factor": 8.0},
    "sliding_attention": {"rope_type": "default", "rope_theta": 1e4},
}
# transformers' type, GGUF's architecture, and the settings that are not COMMON.
MODELS: dict[str, tuple[str, str, dict[str, Any]]] = {
    "llama": ("llama", "llama", {"rope_parameters": LLAMA3_ROPE, "tie_word_embeddings": True}),
    "mistral": ("mistral", "llama", {"sliding_window": 9, "head_dim": 32}),
    "smollm3": ("smollm3", "smollm3", {"num_hidden_layers": 4}),
    "qwen2": ("qwen2", "qwen2", {"rope_parameters": YARN, "num_key_value_heads": 1}),
    "qwen3": ("qwen3", "qwen3", {"head_dim": 24, "num_attention_heads": 6}),
    "qwen3_moe": (
        "qwen3_moe",
        "qwen3moe",
        {
            "num_experts": 6,
            "num_experts_per_tok": 2,
            "moe_intermediate_size": 32,
            "norm_topk_prob": True,
        },
    ),
    "qwen3_5": (
        "qwen3_5_text",
        "qwen35",
        {
            "head_dim": 32,
            "layer_types": ["linear_attention", "full_attention"],
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
            "linear_key_head_dim": 16,
            "linear_value_head_dim": 16,
        },
    ),
    "gemma3": (
        "gemma3_text",
        "gemma3",
        {
            "head_dim": 16,
            "query_pre_attn_scalar": 16,
            "sliding_window": 7,
            "rope_parameters": GEMMA_ROPES,
            "layer_types": ["sliding_attention", "full_attention"],
            "final_logit_softcapping": 5.0,
        },
    ),
    "mamba": ("mamba", "mamba", {"state_size": 8, "time_step_rank": 4, "intermediate_size": 128}),
}


def make_tokenizer() -> Any:
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Digits(individual_digits=True),
            pre_tokenizers.ByteLevel(add_prefix_space=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=VOCABULARY,
        special_tokens=["<|endoftext|>", "<|im_start|>", "<|im_end|>"],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator([(Path(__file__).parents[2] / "LICENSE").read_text()], trainer)
    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizer,
        bos_token="<|im_start|>",
        eos_token="<|im_end|>",
        chat_template=TEMPLATE,
    )


def make_model(name: str, **settings: Any) -> Any:
    """Norms and biases are random too, so that leaving one out shows."""
    kind, _, own = MODELS[name]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(
        kind, **json.loads(json.dumps(COMMON | own | settings))
    )
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    with torch.no_grad():
        for key, weight in model.named_parameters():
            if weight.ndim == 1 or "A_log" in key:
                weight += 0.2 * torch.randn_like(weight)
            else:
                weight.normal_(0, 1.2 / math.sqrt(weight.shape[-1]))
    return model


def write_folder(name: str, folder: Path, **settings: Any) -> Any:
    model = make_model(name, **settings)
    model.save_pretrained(folder)
    make_tokenizer().save_pretrained(folder)
    return model


def regrouped(array: Array, axis: int, groups: tuple[int, int], start: int = 0) -> Array:
    """Swaps the first two of the `groups` that `axis` is cut into, from `start` on."""
    head, rest = np.split(np.moveaxis(array, axis, 0), [start])
    swapped = rest.reshape(*groups, -1, *rest.shape[1:]).swapaxes(0, 1).reshape(rest.shape)
    return np.moveaxis(np.concatenate([head, swapped]), 0, axis)


def converted(architecture: str, config: Any, key: str, array: Array) -> Array:
    if architecture in ("llama", "smollm3") and key.endswith(("q_proj.weight", "k_proj.weight")):
        heads = config.num_attention_heads if "q_proj" in key else config.num_key_value_heads
        return array.reshape(heads, 2, -1, array.shape[1]).swapaxes(1, 2).reshape(array.shape)
    if (
        architecture in ("gemma3", "qwen35")
        and key.endswith("norm.weight")
        and "linear_attn" not in key
    ):
        return array + 1
    array = (
        -np.exp(array)
        if key.endswith("A_log")
        else array.squeeze(1)
        if "conv1d.weight" in key
        else array
    )
    if "linear_attn" not in key or "linear_attn.norm" in key:
        return array
    groups = (
        config.linear_num_key_heads,
        config.linear_num_value_heads // config.linear_num_key_heads,
    )
    start = 2 * groups[0] * config.linear_key_head_dim if "qkv" in key or "conv1d" in key else 0
    return regrouped(array, 1 if "out_proj" in key else 0, groups, start)


def tensors_of(model: Any, architecture: str) -> Iterator[tuple[str, Array]]:
    config = model.config
    number = next(arch for arch, name in gguf.MODEL_ARCH_NAMES.items() if name == architecture)
    names = gguf.get_tensor_name_map(number, config.num_hidden_layers)
    for key, weight in model.named_parameters():
        array = converted(architecture, config, key, weight.detach().float().numpy())
        key = key.replace("dt_bias", "dt_proj.bias").replace(
            "experts.down_proj", "experts.down_proj.weight"
        )
        parts = {key: array}
        if key.endswith("gate_up_proj"):
            halves = zip(("gate", "up"), np.split(array, 2, axis=1), strict=True)
            parts = {key.replace("gate_up_proj", f"{half}_proj.weight"): x for half, x in halves}
        for own, x in parts.items():
            name = names.get_name(own, try_suffixes=(".weight", ".bias"))
            assert name, own
            yield name, np.ascontiguousarray(x)
    if getattr(config, "rope_parameters", {}).get("rope_type") == "llama3":
        scaled = model.model.rotary_emb.inv_freq.numpy()
        plain = config.rope_parameters["rope_theta"] ** -(np.arange(len(scaled)) / len(scaled))
        yield "rope_freqs.weight", (plain / scaled).astype(np.float32)


def write_attention_settings(writer: gguf.GGUFWriter, config: Any) -> None:
    size = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    rope = config.rope_parameters.get("full_attention", config.rope_parameters)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(size)
    writer.add_value_length(size)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_freq_base(rope["rope_theta"])
    writer.add_rope_dimension_count(int(size * rope.get("partial_rotary_factor", 1)))
    if rope["rope_type"] in ("linear", "yarn"):
        writer.add_rope_scaling_type(gguf.RopeScalingType(rope["rope_type"]))
        writer.add_rope_scaling_factor(rope["factor"])
    if rope["rope_type"] == "yarn":
        writer.add_rope_scaling_orig_ctx_len(rope["original_max_position_embeddings"])
    if getattr(config, "sliding_window", None):
        writer.add_sliding_window(config.sliding_window)


def write_settings(writer: gguf.GGUFWriter, config: Any) -> None:
    writer.add_block_count(config.num_hidden_layers)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    if writer.arch == "mamba":
        writer.add_head_count(0)
        writer.add_layer_norm_rms_eps(config.layer_norm_epsilon)
        writer.add_ssm_conv_kernel(config.conv_kernel)
        writer.add_ssm_inner_size(config.intermediate_size)
        writer.add_ssm_state_size(config.state_size)
        writer.add_ssm_time_step_rank(config.time_step_rank)
        return
    write_attention_settings(writer, config)
    if writer.arch == "gemma3":
        writer.add_sliding_window_pattern(config.layer_types.index("full_attention") + 1)
        writer.add_final_logit_softcapping(config.final_logit_softcapping)
    if writer.arch == "qwen3moe":
        writer.add_expert_count(config.num_experts)
        writer.add_expert_used_count(config.num_experts_per_tok)
        writer.add_expert_feed_forward_length(config.moe_intermediate_size)
    if writer.arch == "qwen35":
        writer.add_full_attention_interval(config.layer_types.index("full_attention") + 1)
        writer.add_rope_dimension_sections([2, 1, 1, 0])
        writer.add_ssm_conv_kernel(config.linear_conv_kernel_dim)
        writer.add_ssm_state_size(config.linear_key_head_dim)
        writer.add_ssm_group_count(config.linear_num_key_heads)
        writer.add_ssm_time_step_rank(config.linear_num_value_heads)
        writer.add_ssm_inner_size(config.linear_num_value_heads * config.linear_value_head_dim)


def write_tokenizer(writer: gguf.GGUFWriter, tokenizer: Any) -> None:
    """For a byte-level BPE that takes digits one by one, as SmolLM's does."""
    described = json.loads(tokenizer.backend_tokenizer.to_str())
    special = {token["id"] for token in described["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokenizer.convert_ids_to_tokens(range(len(tokenizer))))
    types = (gguf.TokenType.NORMAL, gguf.TokenType.CONTROL)
    writer.add_token_types([types[i in special] for i in range(len(tokenizer))])
    writer.add_token_merges([" ".join(pair) for pair in described["model"]["merges"]])
    writer.add_bos_token_id(tokenizer.bos_token_id)
    writer.add_eos_token_id(tokenizer.eos_token_id)
    writer.add_add_bos_token(False)
    writer.add_chat_template(tokenizer.chat_template)


def write_gguf(
    model: Any,
    path: Path,
    *,
    tokenizer: Any = None,
    encode: Encoder | None = None,
    split_every: int = 0,
    change: Callable[[gguf.GGUFWriter], object] | None = None,
) -> None:
    """`encode(name, matrix)` gives a matrix's stored array and its type.

    `change` gets the writer last.
    With `split_every`, the files are named as in PATH-00001-of-00003.gguf.
    """
    architecture = next(
        arch for kind, arch, _ in MODELS.values() if kind == model.config.model_type
    )
    writer = gguf.GGUFWriter(path, architecture, split_max_tensors=split_every)
    write_settings(writer, model.config)
    write_tokenizer(writer, tokenizer or make_tokenizer())
    for name, array in tensors_of(model, architecture):
        is_matrix = array.ndim > 1 and array.shape[-1] % 32 == 0 and "gate_inp" not in name
        stored, kind = encode(name, array) if encode and is_matrix else (array, None)
        writer.add_tensor(name, stored, raw_dtype=kind)
    if change:
        change(writer)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def quantised_to(type_name: str) -> Encoder:
    """An `encode` for the types that the gguf package can round to, such as Q8_0."""
    kind = gguf.GGMLQuantizationType[type_name]
    return lambda name, matrix: (gguf.quantize(matrix, kind), kind)


if __name__ == "__main__":
    for each in sys.argv[2:]:
        write_gguf(write_folder(each, Path(sys.argv[1], each)), Path(sys.argv[1], f"{each}.gguf"))
