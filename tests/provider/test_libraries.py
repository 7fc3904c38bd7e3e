"""Libraries that are built on ONNX Runtime give the CPU's answers, with every node on Weft.

WEFT_TEST_LIBRARIES lists those to try. The default ones are installed with the other suites'
packages; docs/development.md has an environment for the rest.
"""

import json
import os
import re
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download, snapshot_download

SENTENCES = ["Fry the onions until they are golden.", "Expect heavy rain tonight."]
MINILM_FILES = ["onnx/model.onnx", "*.json"]


def fastembed(provider, folder):
    from fastembed import TextEmbedding

    source = Path(snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=MINILM_FILES))
    copy = folder / provider
    copy.mkdir()
    for file in [*source.glob("*.json"), source / "onnx/model.onnx"]:
        (copy / file.name).symlink_to(file)
    model = TextEmbedding(
        "sentence-transformers/all-MiniLM-L6-v2",
        cache_dir=folder,
        specific_model_path=copy,
        providers=[provider],
    )
    return np.stack(list(model.embed(SENTENCES)))


def piper(provider, folder):
    from piper import PiperConfig, PiperVoice, SynthesisConfig

    name = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    model, config = (hf_hub_download("rhasspy/piper-voices", name + end) for end in ("", ".json"))
    voice = PiperVoice(
        session=onnxruntime.InferenceSession(model, providers=[provider]),
        config=PiperConfig.from_dict(json.loads(Path(config).read_text())),
    )
    (chunk,) = voice.synthesize("Hello.", SynthesisConfig(noise_scale=0, noise_w_scale=0))
    return chunk.audio_float_array


def rapidocr(provider, folder):
    import rapidocr
    from omegaconf import flag_override
    from PIL import Image, ImageDraw, ImageFont

    picture = Image.new("RGB", (320, 64), "white")
    ImageDraw.Draw(picture).text((10, 10), "Weft 2026", "black", ImageFont.load_default(36))
    reader = rapidocr.RapidOCR(params={"Det.limit_side_len": 64})
    # RapidOCR takes only the providers that it knows by name, so it is given the sessions.
    for part in "Det", "Cls", "Rec":
        (path,) = Path(rapidocr.__file__).parent.glob(f"models/*_{part.lower()}_*.onnx")
        with flag_override(reader.cfg, "allow_objects", True):
            reader.cfg[part].session = onnxruntime.InferenceSession(path, providers=[provider])
    result = reader(np.array(picture))
    assert " ".join(result.txts) == "Weft 2026"
    return np.concatenate([np.ravel(result.boxes) / 320, result.scores])


def sentence_transformers(provider, folder):
    from sentence_transformers import SentenceTransformer

    source = snapshot_download("Xenova/all-MiniLM-L6-v2", allow_patterns=MINILM_FILES)
    options = {"provider": provider, "file_name": "onnx/model.onnx"}
    return SentenceTransformer(source, backend="onnx", model_kwargs=options).encode(SENTENCES)


def optimum(provider, folder):
    from optimum.onnxruntime import ORTModelForSeq2SeqLM
    from transformers import AutoTokenizer

    name = "google-t5/t5-small"
    if not (folder / "t5").exists():
        ORTModelForSeq2SeqLM.from_pretrained(name, export=True).save_pretrained(folder / "t5")
    model = ORTModelForSeq2SeqLM.from_pretrained(folder / "t5", provider=provider)
    tokenizer = AutoTokenizer.from_pretrained(name)
    inputs = tokenizer("translate English to German: The house is wonderful.", return_tensors="pt")
    result = model.generate(**inputs, output_logits=True, return_dict_in_generate=True)
    assert "Das Haus ist wunderbar." in tokenizer.decode(result.sequences[0])
    return np.concatenate(result.logits)


LIBRARIES = {
    each.__name__: each for each in (fastembed, piper, rapidocr, sentence_transformers, optimum)
}


@pytest.mark.parametrize("name", os.getenv("WEFT_TEST_LIBRARIES", "fastembed,rapidocr").split(","))
def test_a_library_runs_on_weft(provider, log, tmp_path, name):
    expected = LIBRARIES[name]("CPUExecutionProvider", tmp_path)
    actual = LIBRARIES[name](provider, tmp_path)
    assert actual.shape == expected.shape
    assert np.linalg.norm(actual - expected) < 1e-4 * np.linalg.norm(expected)
    logged = log()
    assert "Weft leaves" not in logged
    assert max(map(int, re.findall(r"Weft runs (\d+) nodes", logged))) > 100
    assert "Falling back" not in logged
