"""Writes the tiny GGUF models of llm.test.js into a folder, with what transformers expects."""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
from tokenizers import Tokenizer

import checkpoints

TEXTS = [
    "Licensed under the Apache License, Version 2.0",
    "  naïve café, 日本語 and 🙂\n\n\ttabs\r\n12345",
    "<|im_end|>",
    "a<|im_end|>\n<|im_start|>system\nb < c",
]
CHATS = [
    [{"role": "user", "content": "Hello"}],
    [{"role": "system", "content": "Be brief."}, {"role": "user", "content": TEXTS[1]}],
]
# The last is longer than a page of the cache.
PROMPTS = [[5, 70, 300], [200], list(range(10, 80))]
ANSWER_TOKENS = 12
# Each message stands alone between two special tokens.
TIGHT_TEMPLATE = "{% for m in messages %}<|im_start|>{{ m.content | trim }}<|im_end|>{% endfor %}"


def greedy(model: Any, prompt: list[int]) -> dict[str, Any]:
    """The answer, and each token's log probability."""
    tokens, logprobs = list(prompt), []
    for _ in range(ANSWER_TOKENS):
        with torch.no_grad():
            best = model(torch.tensor([tokens])).logits[0, -1].log_softmax(-1).max(-1)
        tokens.append(int(best.indices))
        logprobs.append(float(best.values))
    return {"prompt": prompt, "tokens": tokens[len(prompt) :], "logprobs": logprobs}


def round_matrices(model: Any, kind: gguf.GGMLQuantizationType) -> None:
    """Gives the model the weights that its quantised file has."""
    for weight in model.parameters():
        if weight.ndim > 1:
            rounded = gguf.dequantize(gguf.quantize(weight.detach().numpy(), kind), kind)
            weight.data = torch.from_numpy(np.ascontiguousarray(rounded))


def extend_header(writer: gguf.GGUFWriter) -> None:
    """Makes it longer than the first read, and gives the template a variable `tight`."""
    writer.add_description("x" * (2 << 20))
    writer.add_chat_template(
        f"{{% if tight %}}{TIGHT_TEMPLATE}{{% else %}}{checkpoints.TEMPLATE}{{% endif %}}"
    )


def use_sentence_piece(writer: gguf.GGUFWriter) -> None:
    """Tokens 3 to 258 are bytes. Then come 259 "▁", 260 "a", 261 "b", 262 "▁a", "▁ab" and so on."""
    words = [f"▁{'ab' * 70:.{length}}" for length in range(1, checkpoints.VOCABULARY - 261)]
    pieces = ["▁", "a", "b", *words]
    kind = gguf.TokenType
    types = [kind.UNKNOWN] + [kind.CONTROL] * 2 + [kind.BYTE] * 256 + [kind.NORMAL] * len(pieces)
    metadata = writer.kv_data[0]
    for key in [key for key in metadata if key.startswith("tokenizer.")]:
        del metadata[key]
    writer.add_tokenizer_model("llama")
    writer.add_token_list(["<unk>", "<s>", "</s>", *(f"<0x{i:02X}>" for i in range(256)), *pieces])
    writer.add_token_types(types)
    writer.add_token_scores([-float(i) for i in range(len(types))])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)


def write_markup_model(path: Path) -> None:
    """A model that gives one token without end, whose text is markup."""
    model = checkpoints.make_model("llama", num_hidden_layers=1, tie_word_embeddings=False)
    with torch.no_grad():
        model.model.embed_tokens.weight[:, 0] = 100
        model.lm_head.weight[-1, 0] = 10

    def respell(writer: gguf.GGUFWriter) -> None:
        metadata = writer.kv_data[0]
        metadata["tokenizer.ggml.tokens"].value[-1] = "<b>bold</b>"
        metadata["tokenizer.ggml.merges"].value.pop()

    checkpoints.write_gguf(model, path, change=respell)


def main(folder: Path) -> None:
    tokenizer = checkpoints.make_tokenizer()
    # To this one, the text of a special token is like any other.
    plain = Tokenizer.from_str(tokenizer.backend_tokenizer.to_str())
    plain.encode_special_tokens = True

    def write(model: Any, name: str, **options: Any) -> None:
        checkpoints.write_gguf(model, folder / f"{name}.gguf", tokenizer=tokenizer, **options)

    llama, mamba = checkpoints.make_model("llama"), checkpoints.make_model("mamba")
    qwen3 = checkpoints.make_model("qwen3", head_dim=32)
    write(llama, "llama")
    write(llama, "split", split_every=8, change=extend_header)
    write(
        llama, "falcon", change=lambda writer: writer.add_string("general.architecture", "falcon")
    )
    write_markup_model(folder / "markup.gguf")
    write(mamba, "mamba", change=use_sentence_piece)
    write(qwen3, "q4_0", encode=checkpoints.quantised_to("Q4_0"))
    round_matrices(qwen3, gguf.GGMLQuantizationType.Q4_0)

    def with_text(prompt: list[int]) -> dict[str, Any]:
        answer = greedy(llama, prompt)
        return answer | {"text": tokenizer.decode(answer["tokens"], skip_special_tokens=True)}

    def chat_prompt(messages: list[dict[str, str]]) -> Any:
        return tokenizer.apply_chat_template(
            messages, add_generation_prompt=True, return_dict=False
        )

    expected = {
        name: [greedy(model, prompt) for prompt in PROMPTS]
        for name, model in {"llama": llama, "mamba": mamba, "q4_0": qwen3}.items()
    }
    expected["texts"] = [{"given": text} | with_text(plain.encode(text).ids) for text in TEXTS]
    expected["chats"] = [{"given": chat} | with_text(chat_prompt(chat)) for chat in CHATS]
    (folder / "expected.json").write_text(json.dumps(expected))


if __name__ == "__main__":
    Path(sys.argv[1]).mkdir(parents=True, exist_ok=True)
    main(Path(sys.argv[1]))
