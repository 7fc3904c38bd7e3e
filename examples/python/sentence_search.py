"""Finds the sentence nearest in meaning to a query, with all-MiniLM-L6-v2.

pip install . huggingface_hub "tokenizers<1"
python3 examples/python/sentence_search.py "What should I cook tonight?"
"""

import sys

import numpy as np
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import weft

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

    model = weft.Model(hf_hub_download(MODEL, "onnx/model.onnx"))
    inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}
    hidden = model.run(inputs)["last_hidden_state"]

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
