"""Models as people save them, and files that are damaged or of another kind."""

import json
import shutil

import gguf
import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

import checkpoints
from weft.llm import LanguageModel


def logits(path):
    return LanguageModel(path, "cpu", context=32).logits([5, 9, 200, 7, 7, 31, 90, 12, 44, 3])


def copy_with(folder, to, change):
    shutil.copytree(folder, to)
    config = json.loads((to / "config.json").read_text())
    (to / "config.json").write_text(
        json.dumps(change(config), indent=1), "utf-8-sig", newline="\r\n"
    )
    return to


def test_split_files(saved, tmp_path):
    model, folder = saved("qwen3")
    checkpoints.write_gguf(model, tmp_path / "model.gguf", split_every=10)
    first, second, third = sorted(tmp_path.iterdir())
    np.testing.assert_array_equal(logits(first), logits(folder.with_suffix(".gguf")))
    with pytest.raises(ValueError, match="give the first"):
        logits(second)
    third.unlink()
    with pytest.raises(FileNotFoundError, match=third.name):
        logits(first)


def test_gemma_as_published_with_its_vision_tower(saved, tmp_path):
    _, folder = saved("gemma3")

    def as_published(config):
        for key in ("rope_parameters", "layer_types", "hidden_activation"):
            del config[key]
        config |= {
            "rope_scaling": {"rope_type": "linear", "factor": 8.0},
            "sliding_window_pattern": 2,
        }
        return {"model_type": "gemma3", "text_config": config}

    other = copy_with(folder, tmp_path / "model", as_published)
    arrays = {
        f"language_model.{key}": x for key, x in load_file(folder / "model.safetensors").items()
    }
    save_file(
        arrays | {"vision_tower.patch.weight": np.ones(3, np.float32)}, other / "model.safetensors"
    )
    np.testing.assert_array_equal(logits(other), logits(folder))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model_type": "gpt_neox"}, "architecture 'gpt_neox' is not supported"),
        ({"rope_parameters": {"rope_type": "longrope"}}, "rope scaling 'longrope'"),
        ({"quantization_config": {"quant_method": "awq"}}, "quantised by 'awq'"),
        ({"hidden_act": "relu2"}, "activation 'relu2'"),
        ({"num_attention_heads": "four"}, "'num_attention_heads' must be a whole number"),
        ({"num_key_value_heads": 4}, r"layer 0: tensor 'blk.0.attn_k.weight' has 32 rows.* 64"),
        ({"num_hidden_layers": 3}, "'blk.2.attn_norm.weight' is missing"),
        ({"num_hidden_layers": 1}, "'blk.1.attn_k.weight' is no part of the architecture"),
    ],
)
def test_a_folder_is_refused_with_the_cause(settings, message, saved, tmp_path):
    other = copy_with(saved("llama")[1], tmp_path / "model", lambda config: config | settings)
    with pytest.raises((ValueError, NotImplementedError), match=message):
        logits(other)


def test_a_gguf_is_refused_with_the_cause(saved, tmp_path):
    model, folder = saved("llama")
    whole, path = folder.with_suffix(".gguf").read_bytes(), tmp_path / "model.gguf"
    for contents, message in [
        (whole[: len(whole) // 2], "truncated"),
        (whole[:2000], "truncated"),
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS"),
        (b"PK" + whole, "not a GGUF file"),
        (whole.replace(b"llama", b"bloom"), "architecture 'bloom'"),
    ]:
        path.write_bytes(contents)
        with pytest.raises((ValueError, NotImplementedError), match=f"model.gguf.*{message}"):
            logits(path)
    kind = gguf.GGMLQuantizationType.IQ2_XXS

    def add(writer):
        writer.add_tensor("output.weight", np.zeros((1, 66), np.uint8), raw_dtype=kind)

    checkpoints.write_gguf(model, path, change=add)
    with pytest.raises(NotImplementedError, match=r"'output\.weight': the type iq2_xxs"):
        logits(path)
