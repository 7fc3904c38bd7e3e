"""Writes a Llama decoder as ONNX, in the form that ONNX Runtime GenAI's model builder gives it.

python3 -m bench.llama 1b build/llama/model.onnx
python3 -m bench.llama HuggingFaceTB/SmolLM2-135M-Instruct build/smollm2/model.onnx
"""

import argparse
import json
import shutil
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple, Protocol

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

BLOCK = 32  # Weights that share a scale.
PRECISIONS = {"f32": np.float32, "f16": np.float16}
MICROSOFT = "com.microsoft"
MICROSOFT_OPS = ("GroupQueryAttention", "MatMulNBits", "SkipSimplifiedLayerNormalization")


class Config(NamedTuple):
    layers: int
    width: int
    heads: int
    kv_heads: int
    mlp_width: int
    vocabulary: int
    positions: int = 4096
    rope_base: float = 500_000
    epsilon: float = 1e-5

    @property
    def head_size(self) -> int:
        return self.width // self.heads


SHAPES = {
    # Llama 3.2 1B's.
    "1b": Config(layers=16, width=2048, heads=32, kv_heads=8, mlp_width=8192, vocabulary=128_256),
    "tiny": Config(layers=2, width=128, heads=4, kv_heads=2, mlp_width=256, vocabulary=512),
}


class Quantised(NamedTuple):
    """A matrix as MatMulNBits takes it: each value is (nibble - 8) * scale."""

    nibbles: np.ndarray  # [rows, blocks, BLOCK / 2]
    scales: np.ndarray  # [rows, blocks]


def quantise(matrix: np.ndarray) -> Quantised:
    """Rounds to nearest, with the value of largest magnitude in each block at -8."""
    blocks = matrix.reshape(len(matrix), -1, BLOCK)
    scales = np.take_along_axis(blocks, np.abs(blocks).argmax(-1, keepdims=True), -1) / -8
    levels = np.clip(np.rint(blocks / np.where(scales == 0, 1, scales)) + 8, 0, 15).astype(np.uint8)
    return Quantised(levels[..., 0::2] | levels[..., 1::2] << 4, scales[..., 0])


class Weights(Protocol):
    """Tensors by their names in transformers. A matrix has a row for each output."""

    def floats(self, name: str, *shape: int) -> np.ndarray: ...
    def quantised(self, name: str, rows: int, columns: int) -> Quantised: ...


class RandomWeights:
    """Each matrix keeps the variance of its input."""

    def __init__(self, seed: int = 0) -> None:
        self.random = np.random.default_rng(seed)

    def floats(self, name: str, *shape: int) -> np.ndarray:
        values = self.random.random(shape, np.float32)
        if len(shape) == 1:
            return values + 0.5
        values -= 0.5
        values *= (12 if "embed" in name else 12 / shape[1]) ** 0.5
        return values

    def quantised(self, name: str, rows: int, columns: int) -> Quantised:
        blocks = (rows, columns // BLOCK)
        nibbles = np.frombuffer(self.random.bytes(rows * columns // 2), np.uint8)
        # Scales of both signs cancel the mean of the levels, whose own variance is 21.5.
        scales = (self.random.random(blocks, np.float32) - 0.5) * (12 / 21.5 / columns) ** 0.5
        return Quantised(nibbles.reshape(*blocks, BLOCK // 2), scales)


class Checkpoint:
    """A Llama of transformers in one safetensors file: a folder, or a name on Hugging Face."""

    def __init__(self, source: str) -> None:
        from huggingface_hub import hf_hub_download
        from safetensors import safe_open

        local = Path(source)
        self.files = {
            name: local / name if local.is_dir() else Path(hf_hub_download(source, name))
            for name in ("config.json", "model.safetensors", "tokenizer.json")
        }
        facts = json.loads(self.files["config.json"].read_text())
        rope = facts.get("rope_parameters") or facts.get("rope_scaling") or {}
        is_plain = (
            facts["model_type"] == "llama"
            and rope.get("rope_type", rope.get("type", "default")) == "default"
            and not (facts.get("attention_bias") or facts.get("mlp_bias"))
        )
        if not is_plain:
            raise ValueError(f"{source} is not a Llama without biases and rope scaling")
        self.config = Config(
            layers=facts["num_hidden_layers"],
            width=facts["hidden_size"],
            heads=facts["num_attention_heads"],
            kv_heads=facts["num_key_value_heads"],
            mlp_width=facts["intermediate_size"],
            vocabulary=facts["vocab_size"],
            positions=facts["max_position_embeddings"],
            rope_base=(facts | rope)["rope_theta"],
            epsilon=facts["rms_norm_eps"],
        )
        self.aliases = {"lm_head": "model.embed_tokens"} if facts["tie_word_embeddings"] else {}
        self.tensors: Any = safe_open(self.files["model.safetensors"], "numpy")

    def floats(self, name: str, *shape: int) -> np.ndarray:
        values = self.tensors.get_tensor(f"{self.aliases.get(name, name)}.weight")
        if values.shape != shape:
            raise ValueError(f"{name} has shape {values.shape}, not {shape}")
        return np.asarray(values, np.float32)

    def quantised(self, name: str, rows: int, columns: int) -> Quantised:
        return quantise(self.floats(name, rows, columns))


class Builder:
    """Weights go to `data` as they are made, so that only one is in memory at a time."""

    def __init__(
        self, config: Config, weights: Weights, precision: str, four_bit: bool, data: BinaryIO
    ) -> None:
        self.config = config
        self.weights = weights
        self.dtype = np.dtype(PRECISIONS[precision])
        self.four_bit = four_bit
        self.data = data
        self.nodes: list[onnx.NodeProto] = []
        self.initializers: list[TensorProto] = []

    def weight(self, name: str, values: np.ndarray) -> str:
        stored = np.ascontiguousarray(values, self.dtype if values.dtype.kind == "f" else None)
        self.data.write(bytes(-self.data.tell() % 64))
        tensor = TensorProto(
            name=name,
            dims=stored.shape,
            data_type=helper.np_dtype_to_tensor_dtype(stored.dtype),
            data_location=TensorProto.EXTERNAL,
        )
        place = {
            "location": Path(self.data.name).name,
            "offset": self.data.tell(),
            "length": stored.nbytes,
        }
        for key, value in place.items():
            tensor.external_data.add(key=key, value=str(value))
        self.data.write(stored.data)
        self.initializers.append(tensor)
        return name

    def node(
        self, scope: str, op: str, *inputs: str, outputs: tuple[str, ...] = (), **attributes: Any
    ) -> str:
        """Returns the first output."""
        name = f"/{scope.replace('.', '/')}/{op}"
        outputs = outputs or (f"{name}/output_0",)
        domain = MICROSOFT if op in MICROSOFT_OPS else None
        self.nodes.append(helper.make_node(op, inputs, outputs, name, domain=domain, **attributes))
        return outputs[0]

    def constant(self, scope: str, value: Any) -> str:
        return self.node(scope, "Constant", value=numpy_helper.from_array(np.array(value)))

    def linear(self, name: str, x: str, inner: int, outer: int, *outputs: str) -> str:
        if not self.four_bit:
            matrix = self.weight(f"{name}.weight", self.weights.floats(name, outer, inner).T)
            return self.node(name, "MatMul", x, matrix, outputs=outputs)
        nibbles, scales = self.weights.quantised(name, outer, inner)
        return self.node(
            name,
            "MatMulNBits",
            x,
            self.weight(f"{name}.weight_Q4", nibbles),
            self.weight(f"{name}.weight_scales", scales.ravel()),
            outputs=outputs,
            K=inner,
            N=outer,
            bits=4,
            block_size=BLOCK,
        )

    def norm(self, name: str, x: str, update: str, *, is_last: bool = False) -> tuple[str, str]:
        """The norm of `x + update`, and that sum. The first layer has no update."""
        scale = self.weight(f"{name}.weight", self.weights.floats(name, self.config.width))
        epsilon = self.config.epsilon
        if not update:
            op = "SimplifiedLayerNormalization"
            return self.node(name, op, x, scale, axis=-1, epsilon=epsilon, stash_type=1), x
        normed, total = f"{name}.output", f"{name}.sum"
        outputs = (normed,) if is_last else (normed, "", "", total)
        op = "SkipSimplifiedLayerNormalization"
        return self.node(name, op, x, update, scale, outputs=outputs, epsilon=epsilon), total

    def lengths(self) -> tuple[str, str]:
        """GroupQueryAttention's `seqlens_k` and `total_sequence_length`."""
        last, total = "mask.last", "mask.total"
        ones = self.constant(last, [1])
        count = self.node(last, "ReduceSum", "attention_mask", ones)
        shape = self.node(total, "Shape", "attention_mask")
        length = self.node(total, "Gather", shape, self.constant(total, 1), axis=0)
        return (
            self.node(last, "Cast", self.node(last, "Sub", count, ones), to=TensorProto.INT32),
            self.node(total, "Cast", length, to=TensorProto.INT32),
        )

    def rotations(self) -> tuple[str, str]:
        config = self.config
        frequencies = config.rope_base ** -(np.arange(0, config.head_size, 2) / config.head_size)
        angles = np.outer(np.arange(config.positions), frequencies)
        return self.weight("cos_cache", np.cos(angles)), self.weight("sin_cache", np.sin(angles))

    def attention(self, layer: int, x: str, shared: tuple[str, ...]) -> str:
        config, name = self.config, f"model.layers.{layer}.self_attn"
        kv_width = config.kv_heads * config.head_size
        attended = self.node(
            name,
            "GroupQueryAttention",
            self.linear(f"{name}.q_proj", x, config.width, config.width),
            self.linear(f"{name}.k_proj", x, config.width, kv_width),
            self.linear(f"{name}.v_proj", x, config.width, kv_width),
            *cache_names("past_key_values", layer),
            *shared,
            outputs=(f"{name}.output", *cache_names("present", layer)),
            num_heads=config.heads,
            kv_num_heads=config.kv_heads,
            scale=config.head_size**-0.5,
            do_rotary=1,
            rotary_interleaved=0,
        )
        return self.linear(f"{name}.o_proj", attended, config.width, config.width)

    def mlp(self, name: str, x: str) -> str:
        width, mlp_width = self.config.width, self.config.mlp_width
        gate = self.linear(f"{name}.gate_proj", x, width, mlp_width)
        up = self.linear(f"{name}.up_proj", x, width, mlp_width)
        active = self.node(f"{name}.act", "Mul", gate, self.node(f"{name}.act", "Sigmoid", gate))
        return self.linear(
            f"{name}.down_proj", self.node(name, "Mul", active, up), mlp_width, width
        )

    def decoder(self) -> None:
        config, embed = self.config, "model.embed_tokens"
        shared = (*self.lengths(), *self.rotations())
        table = self.weight(
            f"{embed}.weight", self.weights.floats(embed, config.vocabulary, config.width)
        )
        x, update = self.node(embed, "Gather", table, "input_ids"), ""
        for layer in range(config.layers):
            name = f"model.layers.{layer}"
            normed, x = self.norm(f"{name}.input_layernorm", x, update)
            update = self.attention(layer, normed, shared)
            normed, x = self.norm(f"{name}.post_attention_layernorm", x, update)
            update = self.mlp(f"{name}.mlp", normed)
        normed, _ = self.norm("model.norm", x, update, is_last=True)
        if self.dtype == np.float32:
            self.linear("lm_head", normed, config.width, config.vocabulary, "logits")
        else:
            narrow = self.linear("lm_head", normed, config.width, config.vocabulary)
            self.node("lm_head", "Cast", narrow, outputs=("logits",), to=TensorProto.FLOAT)

    def cache(self, role: str, length: str) -> list[onnx.ValueInfoProto]:
        config, dtype = self.config, helper.np_dtype_to_tensor_dtype(self.dtype)
        shape: list[str | int] = ["batch_size", config.kv_heads, length, config.head_size]
        return [
            helper.make_tensor_value_info(name, dtype, shape)
            for layer in range(config.layers)
            for name in cache_names(role, layer)
        ]

    def model(self) -> onnx.ModelProto:
        self.decoder()
        value, added = helper.make_tensor_value_info, ["batch_size", "sequence_length"]
        inputs = [
            value("input_ids", TensorProto.INT64, added),
            value("attention_mask", TensorProto.INT64, ["batch_size", "total_sequence_length"]),
            *self.cache("past_key_values", "past_sequence_length"),
        ]
        outputs = [
            value("logits", TensorProto.FLOAT, [*added, self.config.vocabulary]),
            *self.cache("present", "total_sequence_length"),
        ]
        return helper.make_model(
            helper.make_graph(self.nodes, "llama", inputs, outputs, self.initializers),
            ir_version=10,
            opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(MICROSOFT, 1)],
        )


def cache_names(role: str, layer: int) -> tuple[str, str]:
    return f"{role}.{layer}.key", f"{role}.{layer}.value"


def write(
    path: Path, config: Config, weights: Weights, *, precision: str = "f32", four_bit: bool = True
) -> None:
    """Writes the graph to `path`, and the weights beside it. Logits are always float32."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.with_name(f"{path.name}.data").open("wb") as data:
        onnx.save(Builder(config, weights, precision, four_bit, data).model(), path)


def with_padded_mask(model: onnx.ModelProto) -> onnx.ModelProto:
    """Makes the lengths follow the mask's values and not its shape, as graph capture needs."""
    node, one = helper.make_node, numpy_helper.from_array(np.array([1], np.int32))
    attention = next(x for x in model.graph.node if x.op_type == "GroupQueryAttention")
    last, total = attention.input[5:7]
    nodes = [
        node("Constant", [], ["mask.axes"], value_ints=[1]),
        node("Constant", [], ["mask.one"], value=one),
        node("Cast", ["attention_mask"], ["mask.narrow"], to=TensorProto.INT32),
        node("ReduceSum", ["mask.narrow", "mask.axes"], ["mask.count"], keepdims=0),
        node("Sub", ["mask.count", "mask.one"], [last]),
        node("ReduceMax", ["mask.count"], [total], keepdims=0),
        *(x for x in model.graph.node if not x.name.startswith("/mask/")),
    ]
    graph = model.graph
    return helper.make_model(
        helper.make_graph(nodes, graph.name, graph.input, graph.output, graph.initializer),
        ir_version=model.ir_version,
        opset_imports=model.opset_import,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Write a Llama decoder with a KV cache as ONNX.")
    add = parser.add_argument
    add(
        "source", help=f"{' or '.join(SHAPES)} for random weights, a folder, or a Hugging Face name"
    )
    add("output", type=Path, help="the ONNX file; weights and any tokenizer.json go beside it")
    add("--precision", choices=PRECISIONS, default="f32", help="of activations and the cache (f32)")
    add("--unquantised", action="store_true", help="keep the matrices in that precision, not 4-bit")
    add("--layers", type=int, help="keep only the first layers")
    arguments = parser.parse_args()
    weights: Weights
    try:
        if arguments.source in SHAPES:
            config, weights = SHAPES[arguments.source], RandomWeights()
        else:
            weights = checkpoint = Checkpoint(arguments.source)
            config = checkpoint.config
            arguments.output.parent.mkdir(parents=True, exist_ok=True)
            tokenizer = checkpoint.files["tokenizer.json"]
            if (
                copy := arguments.output.with_name(tokenizer.name)
            ).resolve() != tokenizer.resolve():
                shutil.copyfile(tokenizer, copy)
        if arguments.layers is not None:
            if not 0 < arguments.layers <= config.layers:
                raise ValueError(f"--layers must be from 1 to {config.layers}")
            config = config._replace(layers=arguments.layers)
        options = {"precision": arguments.precision, "four_bit": not arguments.unquantised}
        write(arguments.output, config, weights, **options)
    except (OSError, ValueError) as error:
        parser.exit(1, f"{parser.prog}: {error}\n")


if __name__ == "__main__":
    main()
