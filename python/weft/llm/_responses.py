"""Writes OpenAI's responses for completions, whole or as the chunks of a stream."""

import time
import uuid
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from weft._records import GeneratedToken
from weft.llm._requests import Completion
from weft.llm._text import INCOMPLETE, TextCodec, TextStream

Json = dict[str, Any]
LOWEST_LOGPROB = -9999.0  # JSON has no infinity.


class Scored(NamedTuple):
    text: str
    logprob: float
    offset: int
    alternatives: list[tuple[str, float]]


@dataclass
class Choice:
    stream: TextStream
    last_token: list[int]
    text: str = ""
    scored: list[Scored] = field(default_factory=list)
    tokens: int = 0
    reused_tokens: int = 0


def _described(text: str, logprob: float) -> Json:
    return {
        "token": text,
        "logprob": logprob,
        "bytes": None if INCOMPLETE in text else list(text.encode()),
    }


class Answer:
    def __init__(self, codec: TextCodec, model_name: str, request: Completion) -> None:
        self._codec = codec
        self._request = request
        self._choices = [
            Choice(TextStream(codec, request.stop, () if request.is_chat else prompt), prompt[-1:])
            for prompt, _ in request.choices
        ]
        self._has_logprobs = request.choices[0][1].logprobs is not None
        kind = "chat.completion.chunk" if request.streams else "chat.completion"
        self._header = {
            "id": f"{'chatcmpl' if request.is_chat else 'cmpl'}-{uuid.uuid4().hex}",
            "object": kind if request.is_chat else "text_completion",
            "created": int(time.time()),
            "model": model_name,
        }

    def has_ended(self, index: int) -> bool:
        return self._choices[index].stream.finish_reason is not None

    def add(self, index: int, token: GeneratedToken) -> Json | None:
        """Returns the stream's next chunk, if the token makes one."""
        choice = self._choices[index]
        text = choice.stream.add(token)
        scored = []
        if self._has_logprobs and token.finish_reason != "stop":
            own, *others = [
                (self._codec.spell(each, choice.last_token), max(logprob, LOWEST_LOGPROB))
                for each, logprob in [(token.token, token.logprob), *token.top_logprobs]
            ]
            scored = [Scored(*own, len(choice.text), others)]
        choice.text += text
        choice.scored += scored
        choice.tokens += 1
        choice.last_token, choice.reused_tokens = [token.token], token.reused_tokens
        if not (text or scored or self.has_ended(index) or choice.tokens == 1):
            return None
        role = {"role": "assistant"} if choice.tokens == 1 else {}
        return self._header | {"choices": [self._entry(index, text, scored, "delta", role)]}

    def usage_chunk(self) -> Json:
        return self._header | {"choices": [], "usage": self._usage()}

    def whole(self) -> Json:
        entries = [
            self._entry(i, choice.text, choice.scored, "message", {"role": "assistant"})
            for i, choice in enumerate(self._choices)
        ]
        return self._header | {"choices": entries, "usage": self._usage()}

    def _entry(self, index: int, text: str, scored: list[Scored], key: str, role: Json) -> Json:
        return {
            "index": index,
            **({key: role | {"content": text}} if self._request.is_chat else {"text": text}),
            "logprobs": self._logprobs(scored) if self._has_logprobs else None,
            "finish_reason": self._choices[index].stream.finish_reason,
        }

    def _logprobs(self, scored: list[Scored]) -> Json:
        if self._request.is_chat:
            return {
                "content": [
                    _described(each.text, each.logprob)
                    | {"top_logprobs": [_described(*other) for other in each.alternatives]}
                    for each in scored
                ]
            }
        return {
            "tokens": [each.text for each in scored],
            "token_logprobs": [each.logprob for each in scored],
            # Of two tokens with one spelling, the likelier stays.
            "top_logprobs": [dict(reversed(each.alternatives)) for each in scored],
            "text_offset": [each.offset for each in scored],
        }

    def _usage(self) -> Json:
        prompt, generated = self._request.prompt_tokens, sum(each.tokens for each in self._choices)
        return {
            "prompt_tokens": prompt,
            "completion_tokens": generated,
            "total_tokens": prompt + generated,
            "prompt_tokens_details": {"cached_tokens": self._choices[0].reused_tokens},
        }
