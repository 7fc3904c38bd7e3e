"""whisper-tiny transcribes synthesised speech, with ONNX Runtime's tokens."""

import numpy as np
import onnxruntime
import pytest

import weft
import whisper
from real_models import relative_error, runs

MOST_TOKENS = 20


def transcribe(step):
    """The tokens, and the logits that chose them."""
    tokenizer = whisper.tokenizer()
    unread, tokens, logits = tokenizer.convert_tokens_to_ids(whisper.PROMPT), [], []
    while len(tokens) < MOST_TOKENS and unread != [tokenizer.eos_token_id]:
        logits.append(step(np.array([unread]))[0, -1])
        unread = [int(logits[-1].argmax())]
        tokens += unread
    return tokens, logits


def by_onnx_runtime(encoder, decoder, features):
    hidden, *heard = onnxruntime.InferenceSession(encoder).run(None, features)
    session = onnxruntime.InferenceSession(decoder)
    state = whisper.empty_cache() | dict(zip(whisper.cache_names("encoder"), heard, strict=True))

    def step(ids):
        logits, *present = session.run(None, {"input_ids": ids, **state})
        state.update(zip(whisper.cache_names("decoder"), present, strict=True))
        return logits

    return hidden, *transcribe(step)


def by_weft(encoder, decoder, features, device):
    heard = weft.Model(encoder, device).run(features)
    hidden = heard.pop("last_hidden_state")
    stream = weft.Stream(weft.Model(decoder, device), initial=heard)
    return hidden, *transcribe(lambda ids: stream.run({"input_ids": ids})["logits"])


@pytest.mark.parametrize(("name", "device"), runs(whisper_short="vulkan", whisper=None))
def test_transcribes_speech(case_folder, name, device):
    files = [case_folder(f"{name}_{part}") / "model.onnx" for part in ("encoder", "decoder")]
    features = {"input_features": whisper.spectrogram(whisper.WINDOWS[name])}
    expected_hidden, expected_tokens, expected_logits = by_onnx_runtime(*files, features)

    hidden, tokens, logits = by_weft(*files, features, device)

    assert tokens == expected_tokens
    assert whisper.tokenizer().decode(tokens, skip_special_tokens=True).strip() == whisper.SENTENCE
    errors = (
        relative_error(hidden, expected_hidden),
        max(map(relative_error, logits, expected_logits)),
    )
    print("{} on {}: errors {:.1e} (encoder), {:.1e} (logits)".format(name, device, *errors))
    assert max(errors) < 1e-4
