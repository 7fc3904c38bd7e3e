"""Writes models in the layout of the repositories that transformers.js loads, for web/test.

PYTHONPATH=. python tests/models/hub_repositories.py FOLDER
"""

import json
import shutil
import sys
from pathlib import Path
from typing import Any, cast

import onnx
import torch
import transformers
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper

from bench import llama
from bench.decoding import present_of
from decoders import cache_of, tensors_of
from exporting import FirstOutput

WHISPER = "openai/whisper-tiny"
WIDTH, HEADS, POSITIONS = 32, 2, 50
PAST = [
    f"past_key_values.0.{part}.{kind}"
    for part in ("decoder", "encoder")
    for kind in ("key", "value")
]


def download(repository: str, folder: Path, *names: str) -> None:
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(hf_hub_download(repository, name), folder / name)


def change_json(path: Path, **changes: Any) -> None:
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def export(
    module: torch.nn.Module,
    inputs: dict[str, torch.Tensor],
    outputs: list[str],
    dynamic_shapes: Any = None,
) -> onnx.ModelProto:
    program: Any = torch.onnx.export(
        module.eval(),
        tuple(inputs.values()),
        input_names=list(inputs),
        output_names=outputs,
        dynamic_shapes=dynamic_shapes,
        verbose=False,
    )
    return cast(onnx.ModelProto, program.model_proto)


def write_minilm(folder: Path) -> None:
    files = ("config.json", "tokenizer.json", "tokenizer_config.json", "onnx/model.onnx")
    download("Xenova/all-MiniLM-L6-v2", folder, *files)


def write_classifier(folder: Path) -> None:
    sizes: dict[str, Any] = {
        "embedding_size": 16,
        "hidden_sizes": [16, 32],
        "depths": [1, 1],
        "num_labels": 10,
    }
    model = transformers.ResNetForImageClassification(transformers.ResNetConfig(**sizes))
    model.config.save_pretrained(folder)
    download("microsoft/resnet-50", folder, "preprocessor_config.json")
    change_json(folder / "preprocessor_config.json", size={"shortest_edge": 224})
    inputs = {"pixel_values": torch.zeros(2, 3, 224, 224)}
    axes = (({0: "batch_size", 2: "height", 3: "width"},),)
    graph = export(FirstOutput(model, list(inputs)), inputs, ["logits"], axes)
    onnx.save(graph, folder / "onnx/model.onnx")


def write_generator(folder: Path) -> None:
    """A decoder as ONNX Runtime GenAI's builder writes it, whose words are w0, w1 and so on."""
    shape = llama.SHAPES["tiny"]
    llama.write(folder / "onnx/model.onnx", shape, llama.RandomWeights())
    transformers.LlamaConfig(
        architectures=["LlamaForCausalLM"],
        vocab_size=shape.vocabulary,
        hidden_size=shape.width,
        num_hidden_layers=shape.layers,
        num_attention_heads=shape.heads,
        num_key_value_heads=shape.kv_heads,
    ).save_pretrained(folder)
    words = {f"w{i}": i for i in range(shape.vocabulary)}
    tokenizer: dict[str, Any] = {
        "model": {"type": "WordPiece", "vocab": words, "unk_token": "w0"},
        "pre_tokenizer": {"type": "WhitespaceSplit"},
        "added_tokens": [],
        **dict.fromkeys(("normalizer", "post_processor", "decoder")),
    }
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))
    (folder / "tokenizer_config.json").write_text("{}")


class WhisperDecoder(torch.nn.Module):
    """With a past, it gives only the present of its self-attention."""

    def __init__(self, whisper: torch.nn.Module) -> None:
        super().__init__()
        self.whisper = whisper

    def forward(
        self, input_ids: torch.Tensor, heard: torch.Tensor, *past: torch.Tensor
    ) -> tuple[torch.Tensor, ...]:
        both = transformers.EncoderDecoderCache(cache_of(past[:2]), cache_of(past[2:]))
        logits = self.whisper(
            encoder_outputs=(heard,), decoder_input_ids=input_ids, past_key_values=both
        ).logits
        cross = [] if past else tensors_of(both.cross_attention_cache)
        return logits, *tensors_of(both.self_attention_cache), *cross


def merged(first: onnx.ModelProto, later: onnx.ModelProto) -> onnx.ModelProto:
    """As Optimum joins the decoders for the first step and the later ones: under an If."""
    empty = helper.make_tensor("", TensorProto.FLOAT, [0, HEADS, 1, WIDTH // HEADS], [])
    for name in map(present_of, PAST[2:]):
        later.graph.node.append(helper.make_node("Constant", [], [name], value=empty))
        later.graph.output.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, None))
    branches: dict[str, Any] = {}
    weights: list[TensorProto] = []
    for name, model in (("else_branch", first), ("then_branch", later)):
        graph = onnx.compose.add_prefix_graph(model.graph, f"{name}/", rename_inputs=False)
        branches[name] = helper.make_graph(graph.node, name, [], graph.output)
        weights += graph.initializer
    names = [output.name for output in first.graph.output]
    switch = helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1])
    inputs = [*first.graph.input]
    axes = {"decoder": "past_decoder_sequence_length", "encoder": "encoder_sequence_length_out"}
    for name in PAST:
        shape: list[str | int] = ["batch_size", HEADS, axes[name.split(".")[2]], WIDTH // HEADS]
        inputs.append(helper.make_tensor_value_info(name, TensorProto.FLOAT, shape))
    graph = helper.make_graph(
        [helper.make_node("If", [switch.name], names, **branches)],
        "merged",
        [*inputs, switch],
        [helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in names],
        weights,
    )
    return helper.make_model(graph, ir_version=first.ir_version, opset_imports=first.opset_import)


def write_whisper(folder: Path) -> None:
    """Whisper's own tokenizer around one narrow layer of random weights, for a second of sound."""
    files = ("generation_config", "preprocessor_config", "tokenizer", "tokenizer_config")
    download(WHISPER, folder, *(f"{name}.json" for name in files))
    window = {"chunk_length": 1, "n_samples": 16_000, "nb_max_frames": 2 * POSITIONS}
    change_json(folder / "preprocessor_config.json", **window)
    layer = {"layers": 1, "attention_heads": HEADS, "ffn_dim": 2 * WIDTH}
    sizes: dict[str, Any] = {
        f"{half}_{key}": layer[key] for half in ("encoder", "decoder") for key in layer
    }
    config = transformers.WhisperConfig.from_pretrained(
        WHISPER, d_model=WIDTH, max_source_positions=POSITIONS, init_std=0.3, **sizes
    )
    config.save_pretrained(folder)
    whisper = transformers.WhisperForConditionalGeneration(config)

    features = {"input_features": torch.zeros(1, config.num_mel_bins, 2 * POSITIONS)}
    encoder = FirstOutput(whisper.model.encoder, list(features))
    onnx.save(export(encoder, features, ["last_hidden_state"]), folder / "onnx/encoder_model.onnx")

    inputs = {
        "input_ids": torch.ones(1, 4, dtype=torch.int64),
        "encoder_hidden_states": torch.zeros(1, POSITIONS, WIDTH),
    }
    lengths = zip(PAST, (5, 5, POSITIONS, POSITIONS), strict=True)
    past = {name: torch.zeros(1, HEADS, length, WIDTH // HEADS) for name, length in lengths}
    outputs, axes = ["logits", *map(present_of, PAST)], ({1: "decoder_sequence_length"}, None)
    first = export(WhisperDecoder(whisper), inputs, outputs, axes)
    past_axes = ({2: "past"}, {2: "past"}, None, None)
    later = export(WhisperDecoder(whisper), inputs | past, outputs[:3], (*axes, past_axes))
    onnx.save(merged(first, later), folder / "onnx/decoder_model_merged.onnx")


def main() -> None:
    for write in (write_minilm, write_classifier, write_generator, write_whisper):
        folder = Path(sys.argv[1]) / write.__name__.removeprefix("write_")
        (folder / "onnx").mkdir(parents=True)
        torch.manual_seed(0)
        write(folder)


if __name__ == "__main__":
    main()
