"""The smaller variants of Xenova/all-MiniLM-L6-v2.

`quantized` is the published file. ONNX Runtime's tools make the others from the published float32
model, so that the tests need only those two downloads.
"""

import logging
import shutil
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path

import numpy as np
import onnx
from huggingface_hub import hf_hub_download
from onnxruntime.quantization import QuantType, quantize_dynamic
from onnxruntime.quantization.matmul_bnb4_quantizer import MatMulBnb4Quantizer
from onnxruntime.quantization.matmul_nbits_quantizer import MatMulNBitsQuantizer
from onnxruntime.transformers.float16 import convert_float_to_float16
from tokenizers import Tokenizer

from exporting import Feed, write_data_sets

# Importing the quantisers turns on the messages of every library.
logging.getLogger().setLevel(logging.WARNING)

download = partial(hf_hub_download, "Xenova/all-MiniLM-L6-v2")

SENTENCES = [
    "The train to Edinburgh leaves from platform four.",
    "Fry the onions, add tomatoes, and serve with pasta.",
    "Expect rain.",
    "Cats sleep a lot.",
    "Where is the library?",
    "Prices rose again.",
]


def feed(sentences: Sequence[str] = SENTENCES[:3]) -> Feed:
    tokenizer = Tokenizer.from_file(download("tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(sentences)
    return {
        "input_ids": np.array([x.ids for x in encodings]),
        "attention_mask": np.array([x.attention_mask for x in encodings]),
        "token_type_ids": np.array([x.type_ids for x in encodings]),
    }


def to_half(model: onnx.ModelProto) -> onnx.ModelProto:
    half: onnx.ModelProto = convert_float_to_float16(model, keep_io_types=True)
    return half


def to_four_bits(model: onnx.ModelProto) -> onnx.ModelProto:
    quantiser = MatMulNBitsQuantizer(model, block_size=32, is_symmetric=True)
    quantiser.process()
    quantiser.model.topological_sort()
    quantised: onnx.ModelProto = quantiser.model.model
    return quantised


def to_normal_floats(model: onnx.ModelProto) -> onnx.ModelProto:
    quantiser = MatMulBnb4Quantizer(model, MatMulBnb4Quantizer.NF4, block_size=64)
    quantiser.process()
    quantised: onnx.ModelProto = quantiser.model.model
    return quantised


def converted(*steps: Callable[[onnx.ModelProto], onnx.ModelProto]) -> Callable[[Path], object]:
    def write(path: Path) -> None:
        model = onnx.load(download("onnx/model.onnx"))
        for step in steps:
            model = step(model)
        onnx.save(model, path)

    return write


def dynamic(weights: QuantType) -> Callable[[Path], object]:
    return lambda path: quantize_dynamic(
        onnx.load(download("onnx/model.onnx")),
        path,
        per_channel=True,
        reduce_range=True,
        weight_type=weights,
    )


def write_variant(write_model: Callable[[Path], object], tolerance: float, folder: Path) -> None:
    write_model(folder / "model.onnx")
    write_data_sets(folder, [feed()], tolerance)


def published(path: Path) -> None:
    shutil.copyfile(download("onnx/model_quantized.onnx"), path)


WRITERS: dict[str, Callable[[Path], None]] = {
    "minilm_quantized": partial(write_variant, published, 1e-1),
    "minilm_uint8": partial(write_variant, dynamic(QuantType.QUInt8), 1e-1),
    "minilm_fp16": partial(write_variant, converted(to_half), 1e-2),
    "minilm_q4": partial(write_variant, converted(to_four_bits), 1e-4),
    "minilm_q4f16": partial(write_variant, converted(to_four_bits, to_half), 1e-2),
    "minilm_bnb4": partial(write_variant, converted(to_normal_floats), 1e-4),
}
