"""`LanguageModel`: a model on a device, for tokens, texts and chats."""

import queue
from collections.abc import Generator, Iterable, Mapping, Sequence
from contextlib import closing
from functools import cached_property
from operator import index
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from weft import _core
from weft._records import GeneratedToken, LanguageModelInfo, ModelStatistics
from weft._types import Array, DeviceLike, OnProgress, PathLike
from weft.llm._dispatcher import Dispatcher
from weft.llm._hub import locate
from weft.llm._options import GenerateOptions

if TYPE_CHECKING:
    from weft.llm._text import Message, TextCodec


class LanguageModel:
    """Safe to use from several threads, whose requests are generated together.

    `model` is a .gguf file, a Hugging Face folder, or a name on that hub. All that generating needs
    is compiled now. `context` is the most tokens in one sequence: by default the model's own limit,
    but at most 8,192. Up to `max_sequences` share a cache of `cache_tokens`, by default up to four
    contexts. `quantize` rounds the matrices that are not quantised, as they load. `precision` is
    "f16" by default, unless the weights are float32.

    The further keywords of `generate`, `complete` and `chat` are the fields of `GenerateOptions`.
    Closing one of their generators frees its place.
    """

    def __init__(
        self,
        model: PathLike,
        device: DeviceLike | None = None,
        *,
        context: int | None = None,
        max_sequences: int = 1,
        cache_tokens: int | None = None,
        quantize: Literal["q8_0", "q4_0"] | None = None,
        precision: Literal["f32", "f16"] | None = None,
        on_progress: OnProgress | None = None,
    ) -> None:
        path = locate(model)
        self._device = _core.to_device(device)
        sizes = (context or 0, max_sequences, cache_tokens or 0)
        self._native = _core.LanguageModel(
            path, self._device, *sizes, quantize or "", precision, on_progress
        )
        self._dispatcher = Dispatcher(self._native)

    @cached_property
    def info(self) -> LanguageModelInfo:
        return self._native.info()

    @property
    def device(self) -> _core.Device:
        return self._device

    def statistics(self) -> ModelStatistics:
        return self._native.statistics()

    def generate(
        self, tokens: Iterable[int], **options: Any
    ) -> Generator[GeneratedToken, None, None]:
        """The continuation of `tokens`, with the stop token if one ends it."""
        arrived: queue.SimpleQueue[GeneratedToken | Exception] = queue.SimpleQueue()
        request = self._dispatcher.submit(
            list(map(index, tokens)), GenerateOptions(**options), arrived.put
        )
        try:
            while True:
                token = arrived.get()
                if isinstance(token, Exception):
                    raise token
                yield token
                if token.finish_reason:
                    return
        finally:
            self._dispatcher.cancel(request)

    def logits(self, tokens: Iterable[int]) -> Array:
        """[tokens, vocabulary]: the logits of the token after each. The first call compiles."""
        return np.asarray(self._native.logits(list(map(index, tokens))))

    @cached_property
    def _codec(self) -> "TextCodec":
        from weft.llm._text import TextCodec  # Tokens alone need none of its libraries.

        return TextCodec(self._native.text_format())

    @cached_property
    def _text_stop_tokens(self) -> list[int]:
        """Some folders name the token that ends a turn only in their tokenizer's settings."""
        end = self._codec.end_token
        return self.info.stop_tokens + ([] if end is None else [end])

    def encode(self, text: str) -> list[int]:
        """With the token that begins a text, if the model has one. No other is a special token."""
        return self._codec.encode(text)

    def encode_chat(
        self, messages: Sequence["Message"], variables: Mapping[str, Any] | None = None
    ) -> list[int]:
        """The prompt for an answer to `messages`. The template also gets `variables`."""
        return self._codec.encode_chat(messages, variables)

    def decode(self, tokens: Sequence[int]) -> str:
        """Special tokens are left out."""
        return self._codec.decode(tokens)

    def complete(
        self, text: str, *, stop: str | Sequence[str] = (), **options: Any
    ) -> Generator[str, None, None]:
        """The continuation of `text` in pieces, up to any of the strings in `stop`."""
        prompt = self.encode(text)
        return self._pieces(prompt, stop, options, after=prompt)

    def chat(
        self,
        messages: Sequence["Message"],
        *,
        stop: str | Sequence[str] = (),
        variables: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Generator[str, None, None]:
        """The answer to messages such as `{"role": "user", "content": "Hello"}`, in pieces."""
        return self._pieces(self.encode_chat(messages, variables), stop, options)

    def _pieces(
        self,
        prompt: list[int],
        stop: str | Sequence[str],
        options: dict[str, Any],
        after: Sequence[int] = (),
    ) -> Generator[str, None, None]:
        from weft.llm._text import TextStream

        stream = TextStream(self._codec, [stop] if isinstance(stop, str) else stop, after)
        with closing(
            self.generate(prompt, **{"stop_tokens": self._text_stop_tokens} | options)
        ) as tokens:
            while not stream.finish_reason:
                if text := stream.add(next(tokens)):
                    yield text
