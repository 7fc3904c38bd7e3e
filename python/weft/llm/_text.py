"""Between text and tokens: the tokenizer, the chat template, and answers that stream."""

import json
import re
from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property
from typing import Any, NoReturn

import jinja2
from jinja2.sandbox import ImmutableSandboxedEnvironment
from tokenizers import Tokenizer

from weft._records import GeneratedToken, TextFormat

Message = Mapping[str, Any]

FIRST_STAND_IN = 0x10FF00  # In a private-use plane.
INCOMPLETE = "\N{REPLACEMENT CHARACTER}"


def _refuse_messages(reason: str) -> NoReturn:
    raise jinja2.TemplateError(reason)


def _to_json(value: Any, indent: int | None = None, **options: Any) -> str:
    """Jinja's own filter escapes for HTML, which no model was trained on."""
    options.setdefault("ensure_ascii", False)
    return json.dumps(value, indent=indent, **options)


class TextCodec:
    """A user's text never becomes a special token, whatever a template does with it.

    Each character that can begin a special token is swapped for a stand-in. The tokenizer looks for
    special tokens first, and only then has its normalizer swap the characters back.
    """

    def __init__(self, source: TextFormat) -> None:
        self._source = source
        try:
            described = json.loads(source.tokenizer.removeprefix("\N{BYTE ORDER MARK}"))
            added = described.get("added_tokens") or []
            special = [token for token in added if token["special"]]
            firsts = sorted({token["content"][:1] for token in special} - {""})
            self._stand_ins = {first: chr(FIRST_STAND_IN + i) for i, first in enumerate(firsts)}
            for token in special:
                token["normalized"] = False
            steps = [
                {"type": "Replace", "pattern": {"String": stand_in}, "content": first}
                for first, stand_in in self._stand_ins.items()
            ]
            steps += filter(None, [described.get("normalizer")])
            described |= {"normalizer": {"type": "Sequence", "normalizers": steps}}
            described |= {"truncation": None, "padding": None}
            self._tokenizer = Tokenizer.from_str(json.dumps(described))
        except Exception as error:  # The library raises no narrower type.
            raise ValueError(f"cannot read the model's tokenizer: {error}") from None
        # Other added tokens, such as "<think>", stay whole: templates look for them.
        whole = [token["content"] for token in added if not token["special"]]
        whole = [text for text in whole if text and set(text) & set(firsts)]
        self._swapped = re.compile("|".join(map(re.escape, whole + firsts)) or "(?!)")

    def _escape(self, value: Any) -> Any:
        if isinstance(value, str):
            value.encode()  # Refuses a lone surrogate.
            return self._swapped.sub(lambda found: self._stand_ins.get(found[0], found[0]), value)
        if isinstance(value, Mapping):
            return {self._escape(key): self._escape(each) for key, each in value.items()}
        return [self._escape(each) for each in value] if isinstance(value, list | tuple) else value

    def _encode(self, text: str, *, as_whole_text: bool) -> list[int]:
        # Unlike `encode`, this releases the GIL.
        (encoded,) = self._tokenizer.encode_batch_fast([text], add_special_tokens=as_whole_text)
        return list(encoded.ids)

    def encode(self, text: str) -> list[int]:
        return self._encode(self._escape(text), as_whole_text=True)

    def decode(self, tokens: Sequence[int], *, shows_special: bool = False) -> str:
        return str(self._tokenizer.decode(list(tokens), skip_special_tokens=not shows_special))

    @property
    def end_token(self) -> int | None:
        found: int | None = self._tokenizer.token_to_id(self._source.eos_token)
        return found

    @property
    def has_chat_template(self) -> bool:
        return bool(self._source.chat_template)

    @cached_property
    def _template(self) -> jinja2.Template:
        environment = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
        )
        environment.filters["tojson"] = _to_json
        environment.globals["raise_exception"] = _refuse_messages
        environment.globals["strftime_now"] = lambda form: datetime.now().strftime(form)
        # transformers' tag for training changes nothing that is rendered.
        text = re.sub(
            r"(\{%-?\s*(?:end)?)generation(?=\s*-?%\})", r"\1with", self._source.chat_template
        )
        return environment.from_string(text)

    def encode_chat(
        self, messages: Sequence[Message], variables: Mapping[str, Any] | None = None
    ) -> list[int]:
        if not self.has_chat_template:
            raise ValueError("the model has no chat template, so it can only continue a text")
        values = self._escape({**(variables or {}), "messages": list(messages)})
        values |= {"bos_token": self._source.bos_token, "eos_token": self._source.eos_token}
        try:
            text = self._template.render({"add_generation_prompt": True} | values)
        except Exception as error:  # A template's expressions can raise anything.
            reason = str(error).translate({ord(b): a for a, b in self._stand_ins.items()})
            raise ValueError(
                f"the model's chat template fails on these messages: {reason}"
            ) from None
        return self._encode(text, as_whole_text=False)

    def spell(self, token: int, after: Sequence[int]) -> str:
        """The text of one token. Some tokenizers drop the space that begins a text."""
        before = self.decode(after[-1:], shows_special=True)
        both = self.decode([*after[-1:], token], shows_special=True)
        is_apart = both.startswith(before) and not before.endswith(INCOMPLETE)
        return both[len(before) :] if is_apart else self.decode([token], shows_special=True)


class TextStream:
    """The text of an answer, without half characters, and without what may begin a stop string."""

    def __init__(self, codec: TextCodec, stop: Sequence[str], after: Sequence[int] = ()) -> None:
        self._codec = codec
        self._stop = [text for text in stop if text]
        self._tokens = list(after[-4:])  # The last whose text is known, and those after them.
        self._known = len(self._tokens)
        self._held = ""
        self.finish_reason: str | None = None

    def add(self, generated: GeneratedToken) -> str:
        self.finish_reason = generated.finish_reason
        if self.finish_reason != "stop":
            self._tokens.append(generated.token)
        before = self._codec.decode(self._tokens[: self._known])
        text = self._codec.decode(self._tokens)
        if self.finish_reason or (len(text) > len(before) and not text.endswith(INCOMPLETE)):
            self._held += text[len(before) :]
            del self._tokens[: self._known]
            self._known = len(self._tokens)
        if found := [place for stop in self._stop if (place := self._held.find(stop)) >= 0]:
            self.finish_reason = "stop"
            return self._held[: min(found)]
        end = len(self._held)
        if not self.finish_reason:
            unsure = (
                i for i in range(end) for stop in self._stop if stop.startswith(self._held[i:])
            )
            end = next(unsure, end)
        text, self._held = self._held[:end], self._held[end:]
        return text
