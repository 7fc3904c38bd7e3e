"""Decoders with a KV cache, in the form of ONNX Runtime GenAI's builder and in torch.onnx's."""

import shutil
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

import onnxruntime
import torch
import transformers
from tokenizers import Tokenizer

from bench import decoding, llama
from exporting import Feed, write_data_sets

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"
QUESTION = "<|im_start|>user\nWhat is the capital of France?<|im_end|>\n<|im_start|>assistant\n"
TINY = llama.SHAPES["tiny"]


def prompt_for(folder: Path) -> list[int]:
    if (file := folder / "tokenizer.json").exists():
        return list(Tokenizer.from_file(str(file)).encode(QUESTION).ids)
    return [7, 300, 41, 8, 511]


class Recording:
    """Stands in for a session, and keeps what it is fed."""

    def __init__(self, session: onnxruntime.InferenceSession) -> None:
        self.session = session
        self.get_inputs = session.get_inputs
        self.feeds: list[Feed] = []

    def run(self, names: Sequence[str], feed: Feed) -> object:
        self.feeds.append(feed)
        return self.session.run(names, feed)


def write_first_steps(folder: Path, tolerance: float = 1e-4) -> None:
    """Data sets for the prompt and for two tokens after it."""
    recording = Recording(onnxruntime.InferenceSession(folder / "model.onnx"))
    list(islice(decoding.greedy(decoding.through_host(recording), prompt_for(folder)), 3))
    write_data_sets(folder, recording.feeds, tolerance)


def write_tiny(folder: Path, *, precision: str) -> None:
    llama.write(folder / "model.onnx", TINY, llama.RandomWeights(), precision=precision)
    write_first_steps(folder, {"f32": 1e-4, "f16": 1e-2}[precision])


def write_smollm2(folder: Path, *, four_bit: bool) -> None:
    checkpoint = llama.Checkpoint(SMOLLM2)
    llama.write(folder / "model.onnx", checkpoint.config, checkpoint, four_bit=four_bit)
    shutil.copyfile(checkpoint.files["tokenizer.json"], folder / "tokenizer.json")
    write_first_steps(folder)


def cache_of(tensors: Sequence[torch.Tensor]) -> transformers.DynamicCache:
    """From the keys and the values of each layer in turn."""
    cache = transformers.DynamicCache()
    for layer, (keys, values) in enumerate(zip(tensors[::2], tensors[1::2], strict=True)):
        cache.update(keys, values, layer)
    return cache


def tensors_of(cache: Iterable[Any]) -> list[torch.Tensor]:
    return [x for keys, values, *_ in cache for x in (keys, values)]


class FlatCache(torch.nn.Module):
    def __init__(self, model: torch.nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, past: list[torch.Tensor]
    ) -> tuple[torch.Tensor, ...]:
        result = self.model(input_ids, attention_mask, past_key_values=cache_of(past))
        return result.logits, *tensors_of(result.past_key_values)


def export_with_cache(model: transformers.PreTrainedModel, path: Path) -> None:
    config = model.config
    names = [
        name
        for layer in range(config.num_hidden_layers)
        for name in llama.cache_names("past_key_values", layer)
    ]
    past = [torch.zeros(1, config.num_key_value_heads, 4, config.head_dim) for _ in names]
    torch.onnx.export(
        FlatCache(model).eval(),
        (torch.ones(1, 3, dtype=torch.int64), torch.ones(1, 7, dtype=torch.int64), past),
        path,
        input_names=["input_ids", "attention_mask", *names],
        output_names=["logits", *map(decoding.present_of, names)],
        dynamic_shapes=({1: "sequence"}, {1: "total"}, [{2: "past"}] * len(names)),
        verbose=False,
    )


def write_tiny_by_torch(folder: Path, *, attention: str) -> None:
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        num_hidden_layers=TINY.layers,
        hidden_size=TINY.width,
        num_attention_heads=TINY.heads,
        num_key_value_heads=TINY.kv_heads,
        intermediate_size=TINY.mlp_width,
        vocab_size=TINY.vocabulary,
        initializer_range=0.1,
    )
    model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation=attention)
    export_with_cache(model, folder / "model.onnx")
    write_first_steps(folder)


WRITERS: dict[str, Callable[[Path], None]] = {
    "tiny_llama_q4": partial(write_tiny, precision="f32"),
    "tiny_llama_q4f16": partial(write_tiny, precision="f16"),
    "tiny_llama_torch_eager": partial(write_tiny_by_torch, attention="eager"),
    "tiny_llama_torch_sdpa": partial(write_tiny_by_torch, attention="sdpa"),
    "smollm2": partial(write_smollm2, four_bit=False),
    "smollm2_q4": partial(write_smollm2, four_bit=True),
}
