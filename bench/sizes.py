"""Counts the programs that models compile as their input sizes vary within a factor of two.

    ./dev python -m bench.sizes [--runs 200] [--ocr FOLDER] [CASE...]

By default it compiles for every size in the ranges and runs nothing, which is quick on any device.
`--runs` runs that many random sizes instead.

Most networks are small, with random weights: their shapes behave as those of the full ones do.
`kokoro` downloads the real model, and `ocr_det` and `ocr_rec` need RapidOCR's `models` folder.
"""

import argparse
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

import weft

Feed = dict[str, np.ndarray]
Sizes = dict[str, int]
Ranges = dict[str, tuple[int, int, int]]

TARGET = 3  # The most programs in all, as a multiple of those of the first size.
IMAGE_AXES = {"x": {0: "batch", 2: "height", 3: "width"}}
RANDOM = np.random.default_rng(0)


@dataclass
class Case:
    """`write` makes the model's file at a path, or finds it elsewhere."""

    write: Callable[[Path], Path]
    feed: Callable[[Sizes], Feed]
    ranges: Ranges

    def draw(self) -> Sizes:
        return {
            name: int(RANDOM.choice(range(least, most + 1, step)))
            for name, (least, most, step) in self.ranges.items()
        }


def export(
    path: Path, forward: Callable[..., Any], network: Any, feed: Feed, axes: dict[str, Any]
) -> Path:
    import torch

    class Wrapper(torch.nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.network = network

        def forward(self, *inputs: torch.Tensor) -> Any:
            return forward(*inputs)

    inputs = tuple(torch.from_numpy(x) for x in feed.values())
    torch.onnx.export(
        Wrapper().eval(), inputs, path, input_names=list(feed), dynamic_axes=axes, dynamo=False
    )
    return path


def floats(*shape: int) -> np.ndarray:
    return RANDOM.standard_normal(shape, dtype=np.float32)


def doubling(least: int, step: int = 1) -> tuple[int, int, int]:
    return least, 2 * least, step


def sides(least: int, step: int = 1) -> Ranges:
    return {"x[0]": (1, 1, 1), "x[2]": doubling(least, step), "x[3]": doubling(least, step)}


def picture(sizes: Sizes) -> Feed:
    return {"x": floats(sizes["x[0]"], 3, sizes["x[2]"], sizes["x[3]"])}


def export_on_pictures(path: Path, forward: Callable[..., Any], network: Any) -> Path:
    return export(path, forward, network, {"x": floats(1, 3, 168, 196)}, IMAGE_AXES)


def write_resize(path: Path) -> Path:
    import torch
    from torch.nn.functional import interpolate

    conv = torch.nn.Conv2d(3, 8, 3, stride=2, padding=1)

    def forward(x: torch.Tensor) -> torch.Tensor:
        y = interpolate(conv(x), scale_factor=1.5, mode="bicubic")
        return interpolate(y, size=x.shape[2:], mode="bilinear")

    return export_on_pictures(path, forward, conv)


def write_dinov2(path: Path) -> Path:
    from transformers import Dinov2Config, Dinov2Model

    config = Dinov2Config(hidden_size=32, num_hidden_layers=2, num_attention_heads=2)
    network = Dinov2Model(config)
    return export_on_pictures(path, lambda x: network(x)[0], network)


def write_detr(path: Path) -> Path:
    from transformers import DetrConfig, DetrForObjectDetection, ResNetConfig

    backbone = ResNetConfig(embedding_size=8, hidden_sizes=[16, 16, 32, 32], depths=[1] * 4)
    sizes: dict[str, Any] = {"layers": 1, "ffn_dim": 64, "attention_heads": 2}
    halves = {f"{half}_{key}": n for half in ("encoder", "decoder") for key, n in sizes.items()}
    config = DetrConfig(backbone_config=backbone, d_model=32, num_queries=10, **halves)
    network = DetrForObjectDetection(config)
    return export_on_pictures(path, lambda x: network(x).logits, network)


def t5_step(sizes: Sizes) -> Feed:
    return {
        "token": np.ones((1, 1), np.int64),
        "encoded": floats(1, sizes["source"], 32),
        "past_key": floats(1, 2, sizes["past"], 16),
        "past_value": floats(1, 2, sizes["past"], 16),
    }


def write_t5(path: Path) -> Path:
    from transformers import DynamicCache, EncoderDecoderCache, T5Config, T5Model

    config = T5Config(vocab_size=64, d_model=32, d_kv=16, d_ff=64, num_layers=1, num_heads=2)
    decoder = T5Model(config).decoder

    def forward(token: Any, encoded: Any, key: Any, value: Any) -> Any:
        own: Any = DynamicCache()
        own.update(key, value, 0)
        cache = EncoderDecoderCache(own, DynamicCache())
        y = decoder(token, encoder_hidden_states=encoded, past_key_values=cache, use_cache=True)
        return y[0], own.layers[0].keys, own.layers[0].values

    axes = {"encoded": {1: "source"}, "past_key": {2: "past"}, "past_value": {2: "past"}}
    return export(path, forward, decoder, t5_step({"source": 5, "past": 7}), axes)


def find_kokoro(_: Path) -> Path:
    from huggingface_hub import hf_hub_download

    return Path(hf_hub_download("onnx-community/Kokoro-82M-v1.0-ONNX", "onnx/model.onnx"))


def sentence(sizes: Sizes) -> Feed:
    return {
        "input_ids": RANDOM.integers(43, 69, (1, sizes["input_ids[1]"])),
        "style": floats(1, 256) / 10,
        "speed": np.ones(1, np.float32),
    }


def cases(ocr: Path | None) -> dict[str, Case]:
    frames = {"/encoder/Range": doubling(150)}  # Kokoro computes how long the speech is.
    found = {
        "resize": Case(write_resize, picture, sides(48) | {"x[0]": doubling(3)}),
        "dinov2": Case(write_dinov2, picture, sides(168, 14)),
        "detr": Case(write_detr, picture, sides(160)),
        "t5_decoder": Case(write_t5, t5_step, {"source": doubling(12), "past": doubling(12)}),
        "kokoro": Case(find_kokoro, sentence, {"input_ids[1]": doubling(48)} | frames),
    }
    if ocr:
        line = sides(160) | {"x[2]": (48, 48, 1)}
        found["ocr_det"] = Case(lambda _: next(ocr.glob("*det*.onnx")), picture, sides(192, 32))
        found["ocr_rec"] = Case(lambda _: next(ocr.glob("*rec*.onnx")), picture, line)
    return found


def count_programs(path: Path, case: Case, device: str, runs: int) -> tuple[int, int]:
    """Those of the first size, and those of all."""
    if runs == 0:
        first = weft.Model(path, device, size_ranges=case.draw()).statistics().programs
        return first, weft.Model(path, device, size_ranges=case.ranges).statistics().programs
    model = weft.Model(path, device)
    counts = []
    for _ in range(runs):
        model.run(case.feed(case.draw()))
        counts.append(model.statistics().programs)
    return counts[0], counts[-1]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", metavar="CASE")
    parser.add_argument("--runs", type=int, default=0)
    parser.add_argument("--device", default="auto")
    parser.add_argument("--ocr", type=Path, help="the folder of RapidOCR's ONNX files")
    parser.add_argument("--keep", type=Path, help="a folder that keeps the exported models")
    options = parser.parse_args()
    known = cases(options.ocr)
    if unknown := set(options.names) - set(known):
        parser.error(f"no case {', '.join(sorted(unknown))}; there are {', '.join(known)}")

    print("| Model | Programs of the first size | In all |\n|---|--:|--:|")
    is_met = True
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.names or known:
            path = (options.keep or Path(scratch)) / f"{name}.onnx"
            path = path if path.exists() else known[name].write(path)
            first, total = count_programs(path, known[name], options.device, options.runs)
            print(f"| `{name}` | {first} | {total} |", flush=True)
            is_met = is_met and total <= TARGET * first
    return 0 if is_met else 1


if __name__ == "__main__":
    sys.exit(main())
