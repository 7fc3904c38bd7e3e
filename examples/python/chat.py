"""Chats with SmolLM2, and prints each token as it comes. The KV cache stays on the device.

./dev python -m bench.llama HuggingFaceTB/SmolLM2-135M-Instruct build/smollm2/model.onnx
./dev python examples/python/chat.py build/smollm2

The first command downloads the model, and writes it as ONNX with 4-bit weights.
"""

import argparse
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

import weft


class Chat:
    def __init__(self, folder: Path, device: str, temperature: float) -> None:
        self.stream = weft.Stream(weft.Model(folder / "model.onnx", device))
        self.tokenizer = Tokenizer.from_str((folder / "tokenizer.json").read_text("utf-8"))
        self.start, self.end = self.encode("<|im_start|><|im_end|>")
        self.tokenizer.encode_special_tokens = True  # From here on, these markers are plain text.
        self.temperature = temperature
        self.random = np.random.default_rng()
        self.length = 0  # Of the text that is in the cache.
        self.unread: list[int] = []  # The text after that.

    def encode(self, text: str) -> list[int]:
        return list(self.tokenizer.encode(text, add_special_tokens=False).ids)

    def next_token(self) -> int:
        total = self.length + len(self.unread)
        inputs = {
            "input_ids": np.array([self.unread]),
            "attention_mask": np.ones((1, total), np.int64),
        }
        logits = self.stream.run(inputs)["logits"][0, -1]
        self.length, self.unread = total, []
        # The largest logit after Gumbel noise is a sample from the softmax.
        return int(np.argmax(logits + self.temperature * self.random.gumbel(size=len(logits))))

    def reply(self, message: str, most_tokens: int) -> Iterator[str]:
        end_of_turn = [self.end, *self.encode("\n")]
        self.unread += [self.start, *self.encode(f"user\n{message}"), *end_of_turn]
        self.unread += [self.start, *self.encode("assistant\n")]
        decoder = DecodeStream(skip_special_tokens=True)  # A character may take several tokens.
        for _ in range(most_tokens):
            if (token := self.next_token()) == self.end:
                break
            self.unread.append(token)
            yield decoder.step(self.tokenizer, token) or ""
        self.unread += end_of_turn


def printable(text: str) -> str:
    return "".join(letter for letter in text if letter.isprintable() or letter in "\n\t")


def messages() -> Iterator[str]:
    while True:
        try:
            if message := input("> " if sys.stdin.isatty() else "").strip():
                yield message
        except EOFError:
            return


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path, help="holds model.onnx and tokenizer.json")
    parser.add_argument("--device", default="auto")
    parser.add_argument(
        "--temperature", type=float, default=0.3, help="0 takes the likeliest token"
    )
    parser.add_argument("--max-tokens", type=int, default=256, help="in one reply")
    arguments = parser.parse_args()
    try:
        chat = Chat(arguments.folder, arguments.device, arguments.temperature)
        for message in messages():
            for piece in chat.reply(message, arguments.max_tokens):
                print(printable(piece), end="", flush=True)
            print()
    except KeyboardInterrupt:
        print()
    except (OSError, ValueError, IndexError, RuntimeError) as error:
        sys.exit(f"{parser.prog}: {error}")


if __name__ == "__main__":
    main()
