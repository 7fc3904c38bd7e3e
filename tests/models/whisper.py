"""whisper-tiny as an encoder and a decoder with a KV cache, and a sentence for it to hear."""

import json
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch
import transformers
from huggingface_hub import hf_hub_download

from bench.decoding import present_of
from decoders import cache_of, tensors_of
from exporting import Feed, write_data_sets

WHISPER = "openai/whisper-tiny"
VOICE = "rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
SENTENCE = "We will meet the teacher tomorrow morning."
PHONEMES = "wiː wɪl mˈiːt ðə tˈiːtʃɚ təmˈɑːɹoʊ mˈɔːɹnɪŋ."  # noqa: RUF001
PROMPT = ["<|startoftranscript|>", "<|en|>", "<|transcribe|>", "<|notimestamps|>"]
SAMPLE_RATE = 16_000
LAYERS, HEADS, HEAD_SIZE = 4, 6, 64
# The encoder's positions, 50 to a second. A software driver takes minutes over the usual 30 s.
WINDOWS = {"whisper": 1500, "whisper_short": 300}


def cache_names(part: str) -> list[str]:
    """As Optimum's exports have them. The "encoder" part is for cross-attention."""
    return [
        f"past_key_values.{i}.{part}.{kind}" for i in range(LAYERS) for kind in ("key", "value")
    ]


@cache
def spectrogram(positions: int) -> np.ndarray:
    """Of the sentence, as a Piper voice speaks it in ONNX Runtime."""
    repository, file = VOICE
    voice = json.loads(Path(hf_hub_download(repository, f"{file}.json")).read_text())
    ids = [i for symbol in "_".join(f"^{PHONEMES}$") for i in voice["phoneme_id_map"][symbol]]
    feed = {
        "input": np.array([ids]),
        "input_lengths": np.array([len(ids)]),
        "scales": np.array([0, 1, 0], np.float32),  # No noise, and the usual pace.
    }
    sound = onnxruntime.InferenceSession(hf_hub_download(*VOICE)).run(None, feed)[0].ravel()
    length = len(sound) * SAMPLE_RATE // voice["audio"]["sample_rate"]
    resampled = np.fft.irfft(np.fft.rfft(sound), length) * length / len(sound)
    extract = transformers.WhisperFeatureExtractor.from_pretrained(WHISPER)
    features = extract(resampled, sampling_rate=SAMPLE_RATE).input_features
    return np.array(features, np.float32)[..., : 2 * positions].copy()


def tokenizer() -> Any:
    return transformers.WhisperTokenizer.from_pretrained(WHISPER)


class Half(torch.nn.Module):
    def __init__(self, positions: int) -> None:
        super().__init__()
        self.whisper = transformers.WhisperForConditionalGeneration.from_pretrained(WHISPER)
        self.whisper.config.max_source_positions = positions
        encoder = self.whisper.model.encoder
        table = encoder.embed_positions.weight[:positions].clone()
        encoder.embed_positions = torch.nn.Embedding.from_pretrained(table)


class Encoder(Half):
    """It also gives the keys and values that the decoder attends to."""

    def forward(self, input_features: torch.Tensor) -> tuple[torch.Tensor, ...]:
        hidden = self.whisper.model.encoder(input_features).last_hidden_state
        projected = [
            project(hidden).unflatten(-1, (HEADS, HEAD_SIZE)).transpose(1, 2)
            for layer in self.whisper.model.decoder.layers
            for project in (layer.encoder_attn.k_proj, layer.encoder_attn.v_proj)
        ]
        return hidden, *projected


class Decoder(Half):
    def forward(
        self, input_ids: torch.Tensor, past: list[torch.Tensor], heard: list[torch.Tensor]
    ) -> tuple[torch.Tensor, ...]:
        both = transformers.EncoderDecoderCache(cache_of(past), cache_of(heard))
        # With their keys and values in the cache, the encoder's states only have to exist.
        unread = torch.zeros(1, heard[0].shape[2], HEADS * HEAD_SIZE)
        logits = self.whisper(
            encoder_outputs=(unread,), decoder_input_ids=input_ids, past_key_values=both
        ).logits
        return logits, *tensors_of(both.self_attention_cache)


def write_encoder(positions: int, folder: Path) -> None:
    torch.onnx.export(
        Encoder(positions).eval(),
        (torch.from_numpy(spectrogram(positions)),),
        folder / "model.onnx",
        input_names=["input_features"],
        output_names=["last_hidden_state", *cache_names("encoder")],
        verbose=False,
    )
    write_data_sets(folder, [{"input_features": spectrogram(positions)}])


def write_decoder(positions: int, folder: Path) -> None:
    names = cache_names("decoder")
    with torch.no_grad():
        _, *heard = (
            x.contiguous()
            for x in Encoder(positions).eval()(torch.from_numpy(spectrogram(positions)))
        )
    prompt = torch.tensor([tokenizer().convert_tokens_to_ids(PROMPT)])
    torch.onnx.export(
        Decoder(positions).eval(),
        (prompt, [torch.zeros(1, HEADS, 5, HEAD_SIZE) for _ in names], heard),
        folder / "model.onnx",
        input_names=["input_ids", *names, *cache_names("encoder")],
        output_names=["logits", *map(present_of, names)],
        dynamic_shapes=({1: "sequence"}, [{2: "past"}] * len(names), [None] * len(heard)),
        verbose=False,
    )
    feed: Feed = {"input_ids": prompt.numpy(), **empty_cache()}
    feed.update(zip(cache_names("encoder"), (x.numpy() for x in heard), strict=True))
    write_data_sets(folder, [feed])


def empty_cache() -> Feed:
    return dict.fromkeys(cache_names("decoder"), np.zeros((1, HEADS, 0, HEAD_SIZE), np.float32))


WRITERS: dict[str, Callable[[Path], None]] = {
    f"{name}_{part}": partial(write, positions)
    for name, positions in WINDOWS.items()
    for part, write in (("encoder", write_encoder), ("decoder", write_decoder))
}
