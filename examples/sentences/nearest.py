"""Finds the sentence nearest in meaning to a query, with all-MiniLM-L6-v2 run by Weft.

pip install huggingface_hub tokenizers numpy
python3 examples/sentences/nearest.py "What should I cook tonight?"
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

WEFT = Path(__file__).resolve().parents[2] / "build/weft"
MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCES = [
    "The train to Edinburgh leaves from platform four.",
    "Fry the onions, add tomatoes, and serve with pasta.",
    "A graphics card multiplies large matrices very quickly.",
    "Expect heavy rain and strong winds tomorrow.",
]


def embed(texts: list[str]) -> np.ndarray:
    """One unit vector for each text: the mean over its tokens."""
    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_padding()
    encodings = tokenizer.encode_batch(texts)
    ids = np.array([encoding.ids for encoding in encodings])
    mask = np.array([encoding.attention_mask for encoding in encodings])

    model = hf_hub_download(MODEL, "onnx/model.onnx")
    with tempfile.TemporaryDirectory() as folder:
        inputs, outputs = Path(folder, "inputs.npz"), Path(folder, "outputs.npz")
        np.savez(inputs, input_ids=ids, attention_mask=mask, token_type_ids=np.zeros_like(ids))
        subprocess.run([WEFT, "run", model, "--input", inputs, "--output", outputs], check=True)
        hidden = np.load(outputs)["last_hidden_state"]

    sums = (hidden * mask[:, :, None]).sum(axis=1)
    return np.asarray(sums / np.linalg.norm(sums, axis=1, keepdims=True))


def main() -> None:
    query = " ".join(sys.argv[1:]) or "What should I cook tonight?"
    vectors = embed([query, *SENTENCES])
    similarities = vectors[1:] @ vectors[0]
    print(f"Nearest to: {query}")
    for index in np.argsort(-similarities):
        print(f"{similarities[index]:6.2f}  {SENTENCES[index]}")


if __name__ == "__main__":
    main()
