"""The models of the slow suite, written as folders in the ONNX backend-test layout.

Each folder holds `model.onnx` and `test_data_set_N/{input,output}_I.pb`, with the outputs that
ONNX Runtime's CPU provider gives. To keep some for `weft check`:

    PYTHONPATH=. python tests/models/zoo.py FOLDER [NAME...]
"""

import argparse
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import timm
import torch
import torchvision
import transformers
from huggingface_hub import hf_hub_download

import decoders
import minilm_variants
import whisper
from exporting import Feed, FirstOutput, export, write_data_sets

SMALL_LAYERS = 2
SMALL_VOCABULARY = 1000
SMALL_PICTURE = 32


@dataclass(frozen=True)
class Case:
    write_model: Callable[[Path], object]
    feeds: Sequence[Feed]

    def write(self, folder: Path) -> None:
        self.write_model(folder / "model.onnx")
        write_data_sets(folder, self.feeds)


def tokens(lengths: Sequence[int], vocabulary: int, *, mask: bool = True) -> Feed:
    """A batch of random sentences with these lengths, padded on the right to the longest."""
    random = np.random.default_rng(lengths)
    present = np.arange(max(lengths)) < np.array(lengths)[:, None]
    feed = {"input_ids": random.integers(1, vocabulary, present.shape) * present}
    if mask:
        feed["attention_mask"] = present.astype(np.int64)
    return feed


def pictures(batch: int, size: int) -> Feed:
    random = np.random.default_rng(batch)
    return {"pixel_values": random.standard_normal((batch, 3, size, size), np.float32)}


def exported(
    build: Callable[[], torch.nn.Module], example: Feed, feeds: Sequence[Feed], *, dynamo: bool
) -> Case:
    """`example` is what the exporter traces: none of its dynamic axes may be one long."""

    def write_model(path: Path) -> None:
        torch.manual_seed(0)
        model = build()
        if isinstance(model, transformers.PreTrainedModel):
            model = FirstOutput(model, list(example))
        export(model, example, path, dynamo=dynamo)

    return Case(write_model, feeds)


def small_transformer(family: str, attention: str) -> torch.nn.Module:
    # The default initialiser is so narrow that attention would be nearly uniform.
    common: dict[str, Any] = {"attn_implementation": attention, "initializer_range": 0.1}
    encoder = {"num_hidden_layers": SMALL_LAYERS, "num_attention_heads": 4, **common}
    model: torch.nn.Module
    if family == "bert":
        bert = transformers.BertConfig(
            vocab_size=SMALL_VOCABULARY, hidden_size=128, intermediate_size=256, **encoder
        )
        model = transformers.BertModel(bert, add_pooling_layer=False)
    elif family == "vit":
        vit = transformers.ViTConfig(
            image_size=SMALL_PICTURE, patch_size=8, hidden_size=64, intermediate_size=128, **encoder
        )
        model = transformers.ViTModel(vit, add_pooling_layer=False)
    else:
        gpt2 = transformers.GPT2Config(
            vocab_size=SMALL_VOCABULARY,
            bos_token_id=0,
            eos_token_id=0,
            n_positions=256,
            n_embd=128,
            n_layer=SMALL_LAYERS,
            n_head=2,
            # With neither a mask nor a cache it calls `diff`, which the older exporter lacks.
            use_cache=family == "gpt2",
            **common,
        )
        model = transformers.GPT2Model(gpt2)
    # Biases start as zeros and scales as ones, which would hide a kernel that drops them.
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim == 1:
                parameter.add_(0.1 * torch.randn_like(parameter))
    return model


def small_cases() -> dict[str, Case]:
    """Each family through both exporters, with both spellings of attention."""
    batches = [[16, 16], [1], [37, 20, 5], [128]]
    feeds = {
        "bert": [tokens(lengths, SMALL_VOCABULARY) for lengths in batches],
        "gpt2": [tokens(lengths, SMALL_VOCABULARY, mask=False) for lengths in batches],
        "gpt2_masked": [tokens(lengths, SMALL_VOCABULARY) for lengths in batches],
        "vit": [pictures(batch, SMALL_PICTURE) for batch in (2, 1, 3)],
    }
    exporters = {"torchscript": False, "dynamo": True}
    return {
        f"small_{family}_{attention}_{exporter}": exported(
            partial(small_transformer, family, attention),
            feeds[family][0],
            feeds[family],
            dynamo=exporters[exporter],
        )
        for family, attention, exporter in product(feeds, ("eager", "sdpa"), exporters)
    }


def minilm() -> Case:
    def download(path: Path) -> None:
        shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), path)

    batches = [[128], [1], [7], [16, 16], [33, 21, 4], [64, 9, 50, 64, 1], [201]]
    feeds = [tokens(lengths, 30522) for lengths in batches]
    return Case(download, [f | {"token_type_ids": np.zeros_like(f["input_ids"])} for f in feeds])


def full_size_cases() -> dict[str, Case]:
    one, two = pictures(1, 224), pictures(2, 224)
    sentences = [tokens(lengths, 50257) for lengths in ([9, 6], [33])]
    return {
        "minilm": minilm(),
        "resnet18": exported(
            partial(timm.create_model, "resnet18.a1_in1k", pretrained=True),
            two,
            [one, two],
            dynamo=True,
        ),
        "resnet50": exported(torchvision.models.resnet50, two, [one], dynamo=False),
        "distilgpt2": exported(
            partial(
                transformers.AutoModelForCausalLM.from_pretrained,
                "distilbert/distilgpt2",
                use_cache=False,
            ),
            sentences[0],
            sentences,
            dynamo=True,
        ),
        "vit_b16": exported(
            partial(
                transformers.AutoModelForImageClassification.from_pretrained,
                "google/vit-base-patch16-224",
            ),
            two,
            [one],
            dynamo=False,
        ),
    }


SMALL_CASES = small_cases()
FULL_SIZE_CASES = full_size_cases()
CASES = SMALL_CASES | FULL_SIZE_CASES
# The others have tests of their own.
WRITERS: dict[str, Callable[[Path], None]] = {
    **{name: case.write for name, case in CASES.items()},
    **minilm_variants.WRITERS,
    **decoders.WRITERS,
    **whisper.WRITERS,
}


def materialise(name: str, root: Path) -> Path:
    """Returns the folder of a case under `root`, writing it first if it is not there."""
    folder = root / name
    if not folder.exists():
        # Renamed only when whole, so that an interrupted run leaves nothing to be trusted.
        unfinished = root / f"{name}.unfinished"
        shutil.rmtree(unfinished, ignore_errors=True)
        unfinished.mkdir(parents=True)
        WRITERS[name](unfinished)
        unfinished.rename(folder)
    return folder


def main() -> None:
    parser = argparse.ArgumentParser(description="Write test models as backend-test folders.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"of: {', '.join(WRITERS)}")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(WRITERS):
        parser.error(f"no such model: {', '.join(sorted(unknown))}")
    for name in arguments.names or WRITERS:
        print(materialise(name, arguments.folder), flush=True)


if __name__ == "__main__":
    main()
