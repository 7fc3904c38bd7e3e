"""Reads the bodies of OpenAI's requests for completions."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from weft.llm._model import LanguageModel
from weft.llm._options import GenerateOptions

MAX_CHOICES = 16
MAX_STOP_STRINGS, LONGEST_STOP_STRING = 16, 256
# Each would change the answer, so it is refused unless it has one of these values.
UNSUPPORTED: dict[str, list[Any]] = {
    "tools": [[]],
    "functions": [[]],
    "logit_bias": [{}],
    "response_format": [{"type": "text"}],
    "suffix": [""],
    "best_of": [1],
    "echo": [False],
    "audio": [],
}
KINDS = {
    int: "a whole number",
    float: "a number",
    bool: "true or false",
    dict: "an object",
    list: "a list",
}


class RequestError(Exception):
    def __init__(
        self, message: str, param: str | None = None, code: str | None = None, status: int = 400
    ) -> None:
        super().__init__(message)
        self.status = status
        kind = "server_error" if status >= 500 else "invalid_request_error"
        self.body = {"error": {"message": message, "type": kind, "param": param, "code": code}}


@dataclass(frozen=True)
class Completion:
    """A request, with a prompt and options for each of its choices."""

    is_chat: bool
    choices: list[tuple[list[int], GenerateOptions]]
    prompt_tokens: int
    stop: list[str]
    streams: bool
    streams_usage: bool


def _field(body: dict[str, Any], name: str, kind: type, default: Any = None) -> Any:
    value = body.get(name)
    if value is None:
        return default
    if type(value) is not kind and not (kind is float and type(value) is int):
        raise RequestError(f"'{name}' must be {KINDS[kind]}", name)
    return value


def _is_list_of(value: Any, kind: type) -> bool:
    return isinstance(value, list) and all(type(each) is kind for each in value)


def _message(given: Any) -> dict[str, Any]:
    role = given.get("role") if isinstance(given, dict) else None
    if role not in ("system", "developer", "user", "assistant", "tool"):
        raise RequestError("each message needs a role: system, user, assistant or tool", "messages")
    content = given.get("content")
    if _is_list_of(content, dict) and all(isinstance(part.get("text"), str) for part in content):
        content = "\n".join(part["text"] for part in content)
    if not isinstance(content, str) and (content is not None or role != "assistant"):
        raise RequestError("a message's content must be text, or a list of text parts", "messages")
    return {**given, "role": "system" if role == "developer" else role, "content": content or ""}


def _chat_prompts(model: LanguageModel, body: dict[str, Any]) -> list[list[int]]:
    messages = [_message(each) for each in _field(body, "messages", list, [])]
    if not messages:
        raise RequestError("'messages' must have at least one message", "messages")
    return [model.encode_chat(messages, _field(body, "chat_template_kwargs", dict))]


def _text_prompts(model: LanguageModel, body: dict[str, Any]) -> list[list[int]]:
    given: Any = body.get("prompt")
    prompts = given if isinstance(given, list) and not _is_list_of(given, int) else [given]
    if len(prompts) > MAX_CHOICES or not all(
        isinstance(x, str) or _is_list_of(x, int) for x in prompts
    ):
        raise RequestError(
            f"'prompt' must be a text or tokens, or a list of up to {MAX_CHOICES} of those",
            "prompt",
        )
    tokens: list[list[int]] = [model.encode(x) if isinstance(x, str) else x for x in prompts]
    if not all(0 <= token < model.info.vocabulary for prompt in tokens for token in prompt):
        raise RequestError(f"a token must be from 0 to {model.info.vocabulary - 1}", "prompt")
    return tokens


def _stop_strings(body: dict[str, Any]) -> list[str]:
    given = body.get("stop")
    stop = [] if given is None else [given] if isinstance(given, str) else given
    if (
        not _is_list_of(stop, str)
        or len(stop) > MAX_STOP_STRINGS
        or any(len(x) > LONGEST_STOP_STRING for x in stop)
    ):
        raise RequestError(
            f"'stop' must be up to {MAX_STOP_STRINGS} texts "
            f"of up to {LONGEST_STOP_STRING} characters",
            "stop",
        )
    return stop


def _options(model: LanguageModel, body: dict[str, Any], is_chat: bool) -> GenerateOptions:
    numbers = (
        "temperature",
        "top_p",
        "min_p",
        "presence_penalty",
        "frequency_penalty",
        "repetition_penalty",
    )
    if is_chat:
        logprobs = _field(body, "top_logprobs", int, 0) if _field(body, "logprobs", bool) else None
    else:
        logprobs = _field(body, "logprobs", int)
    most = _field(body, "max_tokens", int, None if is_chat else 16)
    return GenerateOptions(
        max_tokens=_field(body, "max_completion_tokens", int, most),
        top_k=max(_field(body, "top_k", int, 0), 0),  # Other servers take -1 for no limit.
        seed=_field(body, "seed", int),
        stop_tokens=[] if _field(body, "ignore_eos", bool) else model._text_stop_tokens,
        logprobs=logprobs,
        **{name: _field(body, name, float) for name in numbers if body.get(name) is not None},
    )


def read_completion(model: LanguageModel, body: Any, is_chat: bool) -> Completion:
    if not isinstance(body, dict):
        raise RequestError("the body must be a JSON object")
    for name, harmless in UNSUPPORTED.items():
        if body.get(name) not in [None, *harmless]:
            raise RequestError(f"'{name}' is not supported", name)
    options, stop = _options(model, body, is_chat), _stop_strings(body)
    read: Callable[..., list[list[int]]] = _chat_prompts if is_chat else _text_prompts
    prompts = read(model, body)
    if (longest := max(map(len, prompts))) >= model.info.context:
        raise RequestError(
            f"the prompt has {longest} tokens, which leaves no room "
            f"in a context of {model.info.context}",
            "messages" if is_chat else "prompt",
            "context_length_exceeded",
        )
    count = _field(body, "n", int, 1)
    if not 1 <= count * len(prompts) <= MAX_CHOICES:
        raise RequestError(f"a request may have from 1 to {MAX_CHOICES} choices", "n")
    seeds = [None if options.seed is None else (options.seed + i) % 2**64 for i in range(count)]
    return Completion(
        is_chat,
        [(prompt, replace(options, seed=seed)) for prompt in prompts for seed in seeds],
        sum(map(len, prompts)),
        stop,
        _field(body, "stream", bool, False),
        _field(_field(body, "stream_options", dict, {}), "include_usage", bool, False),
    )
