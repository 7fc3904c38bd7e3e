"""`weft chat`, and `weft serve` with OpenAI's client."""

import asyncio
import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import httpx
import openai
import pytest

import weft
from weft.llm import LanguageModel, _access, _server

COMMAND = [sys.executable, "-m", "weft"]
ENVIRONMENT = os.environ | {"PYTHONPATH": str(Path(weft.__file__).parents[1]), "PYTHONUTF8": "1"}
KEY = "open sesame"
QUESTION = [{"role": "user", "content": "What is a licence?"}]
ENDLESS = {"model": "any", "max_tokens": 900, "extra_body": {"ignore_eos": True}}


def run(*words, **options):
    return subprocess.run(
        [*COMMAND, *map(str, words)], env=ENVIRONMENT, capture_output=True, timeout=200, **options
    )


@contextmanager
def serving(path, *flags):
    command = [
        *COMMAND,
        "serve",
        path,
        "--port",
        "0",
        "--device",
        "vulkan",
        "--api-key",
        KEY,
        *flags,
    ]
    with subprocess.Popen(command, env=ENVIRONMENT, stdout=subprocess.PIPE, text=True) as process:
        try:
            url = process.stdout.readline().split()[-1]
            yield process, openai.OpenAI(base_url=url, api_key=KEY, max_retries=0)
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def path(saved):
    return saved("llama")[1].with_suffix(".gguf")


@pytest.fixture(scope="module")
def server(path):
    with serving(path, "--max-queue", "32", "--allow-origin", "https://app.example") as started:
        yield started


@pytest.fixture(scope="module")
def client(server):
    return server[1]


@pytest.fixture(scope="module")
def model(path):
    return LanguageModel(path, "cpu")


def test_chat_answers_once_or_converses(path, model):
    flags = ["--device", "cpu", "--temperature", 0, "--max-tokens", 8]
    first = "".join(model.chat(QUESTION, temperature=0, max_tokens=8))
    assert (
        run("chat", path, "--prompt", QUESTION[0]["content"], *flags).stdout.decode()
        == first + "\n"
    )
    messages = [
        *QUESTION,
        {"role": "assistant", "content": first},
        {"role": "user", "content": "Why?"},
    ]
    second = "".join(model.chat(messages, temperature=0, max_tokens=8))
    assert (
        run("chat", path, *flags, input=b"What is a licence?\nWhy?\n").stdout.decode()
        == f"{first}\n{second}\n"
    )
    missing = run("chat", path.with_name("absent.gguf"), *flags, text=True)
    assert (missing.returncode, missing.stderr.count("\n")) == (1, 1)
    assert "absent.gguf" in missing.stderr


def test_chat_says_when_it_finds_no_gpu(path):
    done = run("chat", path, "--prompt", "A", "--max-tokens", 1, "--context", 64, text=True)
    assert done.returncode == 0
    assert ("no GPU found" in done.stderr) != weft.Device("auto").info.is_hardware


def test_chat_completions(client, model):
    assert [each.id for each in client.models.list()] == ["llama"]
    asked = {"model": "llama", "messages": QUESTION, "max_completion_tokens": 12, "seed": 5}
    asked |= {"logprobs": True, "top_logprobs": 2}
    whole = client.chat.completions.create(**asked)
    (choice,) = whole.choices
    assert choice.message.content == "".join(model.chat(QUESTION, max_tokens=12, seed=5))
    assert (choice.message.role, choice.finish_reason) == ("assistant", "length")
    assert (whole.usage.prompt_tokens, whole.usage.completion_tokens) == (
        len(model.encode_chat(QUESTION)),
        12,
    )
    expected = model.generate(model.encode_chat(QUESTION), max_tokens=12, seed=5, logprobs=2)
    for entry, token in zip(choice.logprobs.content, expected, strict=True):
        assert entry.logprob == pytest.approx(token.logprob, abs=1e-4)
        assert [x.logprob for x in entry.top_logprobs] == pytest.approx(
            [x for _, x in token.top_logprobs], abs=1e-4
        )

    *chunks, last = client.chat.completions.create(
        **asked, stream=True, stream_options={"include_usage": True}
    )
    assert "".join(chunk.choices[0].delta.content for chunk in chunks) == choice.message.content
    assert (chunks[0].choices[0].delta.role, chunks[-1].choices[0].finish_reason) == (
        "assistant",
        "length",
    )
    assert (last.usage.total_tokens, last.usage.prompt_tokens_details.cached_tokens) == (
        whole.usage.total_tokens,
        16,
    )


def test_text_completions(client, model):
    texts = [
        "".join(model.complete(text, temperature=0, max_tokens=16)) for text in ("The", "A work")
    ]
    both = client.completions.create(
        model="llama", prompt=["The", "A work"], temperature=0, n=2, logprobs=1
    )
    assert [choice.text for choice in both.choices] == [texts[0], texts[0], texts[1], texts[1]]
    assert len(both.choices[0].logprobs.token_logprobs) == 16
    stop = texts[0][6:10]
    chunks = list(
        client.completions.create(
            model="llama", prompt=model.encode("The"), temperature=0, stop=stop, stream=True
        )
    )
    assert "".join(chunk.choices[0].text for chunk in chunks) == texts[0][: texts[0].index(stop)]
    assert chunks[-1].choices[0].finish_reason == "stop"


@pytest.mark.parametrize(
    ("headers", "body", "status", "message"),
    [
        ({"Authorization": "Bearer guess"}, {}, 401, "API key"),
        ({"Host": "rebound.example"}, {}, 403, "rebound.example"),
        ({"Origin": "https://other.example"}, {}, 403, "other.example"),
        ({"Origin": "https://app.example"}, {"max_tokens": 1}, 200, "chat.completion"),
        ({}, b"{", 400, "not valid JSON"),
        ({}, b"[" * 100_000, 400, "not valid JSON"),
        ({}, b" " * (5 << 20), 413, "larger than"),
        (
            {},
            {"messages": [{"role": "user", "content": "word " * 2000}]},
            400,
            "context_length_exceeded",
        ),
        ({}, {"messages": [{"role": "user", "content": "\ud800"}]}, 400, "surrogates"),
        (
            {},
            {"messages": [{"role": "user", "content": [{"type": "image_url"}]}]},
            400,
            "must be text",
        ),
        ({}, {"temperature": -1, "stream": True}, 400, "temperature"),
        ({}, {"max_tokens": 10**30}, 400, "max_tokens"),
        ({}, {"tools": [{"type": "function"}]}, 400, "'tools' is not supported"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_refusals(headers, body, status, message, client):
    content = body if isinstance(body, bytes) else json.dumps({"messages": QUESTION} | body)
    headers = {"Authorization": f"Bearer {KEY}"} | headers
    response = httpx.post(
        f"{client.base_url}chat/completions", content=content, headers=headers, timeout=60
    )
    assert response.status_code == status
    assert message in response.text


def resident_bytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * os.sysconf(
        "SC_PAGESIZE"
    )


def test_many_clients_of_which_some_hang_up(server):
    process, client = server

    def ask(i, hangs_up=False):
        asked = ENDLESS | {"max_tokens": 900 if hangs_up else 12}
        with client.completions.create(
            prompt=f"Section {i}", temperature=0, stream=True, **asked
        ) as chunks:
            return next(chunks) if hangs_up else "".join(chunk.choices[0].text for chunk in chunks)

    alone = {i: ask(i) for i in range(32) if i % 4 != 0}
    sizes = []
    with ThreadPoolExecutor(32) as pool:
        for _ in range(4):
            answers = list(pool.map(lambda i: ask(i, hangs_up=i not in alone), range(32)))
            assert {i: answers[i] for i in alone} == alone
            sizes.append(resident_bytes(process))
    assert sizes[-1] - sizes[1] < 20 << 20


def test_a_full_queue_is_refused_and_leaving_frees_a_place(path):
    with (
        serving(path, "--max-sequences", "1", "--max-queue", "1") as (_, client),
        ExitStack() as waiting,
    ):

        def status():
            try:
                return client.with_raw_response.completions.create(
                    model="any", prompt="A", max_tokens=1
                ).status_code
            except openai.RateLimitError as error:
                return error.status_code

        with pytest.raises(openai.BadRequestError, match="3 choices are more than the 2"):
            client.completions.create(model="any", prompt="A", max_tokens=1, n=3)

        # These two hold their places for as long as their bodies have not come.
        head = (
            "POST /v1/completions HTTP/1.1\r\nHost: localhost\r\nExpect: 100-continue\r\n"
            f"Authorization: Bearer {KEY}\r\nContent-Length: 9\r\n\r\n"
        )
        for _ in range(2):
            address = ("127.0.0.1", client.base_url.port)
            connection = waiting.enter_context(socket.create_connection(address, timeout=60))
            connection.sendall(head.encode())
            # The server asks for the body once the request has its place.
            assert connection.recv(100).startswith(b"HTTP/1.1 100")
        assert status() == 429
        waiting.close()
        assert any(status() == 200 or time.sleep(0.1) for _ in range(600))


def test_a_body_that_never_comes_gives_its_place_up(model, monkeypatch):
    monkeypatch.setattr(_server, "MAX_BODY_SECONDS", 0.01)
    app = _server.make_app(model, "any", _access.Access("127.0.0.1"), max_requests=1)

    async def silence():
        yield await asyncio.Future()

    async def statuses():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            url = "http://localhost/v1/completions"
            return [(await client.post(url, content=silence())).status_code for _ in range(2)]

    assert asyncio.run(statuses()) == [408, 408]
