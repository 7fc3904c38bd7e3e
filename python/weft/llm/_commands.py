"""`weft chat` and `weft serve`."""

import argparse
import os
import re
import socket
import sys
import warnings
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import weft
from weft.llm._model import LanguageModel

# A model's text must not drive the terminal.
CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
SAMPLING = {
    "temperature": (float, "0 takes the most likely token"),
    "max_tokens": (int, "of an answer; by default, as many as fit"),
    "top_k": (int, "sample from so many of the most likely tokens"),
    "top_p": (float, "sample from the most likely tokens with this probability in all"),
    "min_p": (float, "leave out the tokens below this share of the highest probability"),
    "repetition_penalty": (float, "above 1, makes tokens less likely to come again"),
    "seed": (int, "the same seed gives the same answer"),
}


def _add_model_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("model", metavar="MODEL", help="a .gguf file, a Hugging Face folder, or a name on that hub")
    add("--context", type=int, metavar="N", help="the most tokens in a conversation (up to 8192)")
    add(
        "--quantize",
        nargs="?",
        const="q8_0",
        type=str.lower,
        choices=["q8_0", "q4_0"],
        help="round the weights as they load; alone, to q8_0",
    )
    add("--precision", choices=["f32", "f16"], help="of the cache, and of matmuls' operands")
    add("--device", default="auto", help="auto, vulkan, webgpu, gl or cpu")
    add("--adapter", type=int, metavar="N", help="as `weft devices` numbers them")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("weft")
    commands = parser.add_subparsers(required=True)
    chat = commands.add_parser(
        "chat", description="Talk with a language model. Ctrl-D ends the chat."
    )
    chat.set_defaults(run=_chat, temperature=0.7, max_sequences=1, cache_tokens=None)
    _add_model_options(chat)
    chat.add_argument("--prompt", metavar="TEXT", help="answer this once")
    chat.add_argument("--system", metavar="TEXT", help="the system message")
    for name, (kind, description) in SAMPLING.items():
        chat.add_argument("--" + name.replace("_", "-"), type=kind, metavar="N", help=description)

    serve = commands.add_parser("serve", description="Serve a language model with OpenAI's API.")
    serve.set_defaults(run=_serve)
    _add_model_options(serve)
    add = serve.add_argument
    add("--port", type=int, default=8000, metavar="N", help="8000 by default; 0 takes a free one")
    add("--host", default="127.0.0.1", metavar="ADDRESS", help="to listen on (loopback)")
    add(
        "--api-key",
        default=os.environ.get("WEFT_API_KEY"),
        metavar="KEY",
        help="also $WEFT_API_KEY",
    )
    add(
        "--allow-host",
        action="append",
        default=[],
        metavar="NAME",
        help="by which clients reach the server",
    )
    add(
        "--allow-origin",
        action="append",
        default=[],
        metavar="URL",
        help="of a page that may call it",
    )
    add("--max-sequences", type=int, default=16, metavar="N", help="generated together (16)")
    add(
        "--max-queue", type=int, default=64, metavar="N", help="further requests that may wait (64)"
    )
    add("--cache-tokens", type=int, metavar="N", help="that all sequences share (four contexts)")
    return parser


def _note(text: object, kind: str = "note") -> None:
    print(f"weft: {kind}: {CONTROL_CHARACTERS.sub('?', str(text))}", file=sys.stderr, flush=True)


def _show_progress(progress: weft.Progress) -> None:
    share = f" {100 * progress.done // progress.total}%" if progress.total else ""
    print(f"\r\x1b[K{progress.stage}{share}", end="", file=sys.stderr, flush=True)


def _load(arguments: argparse.Namespace) -> LanguageModel:
    names = ("context", "max_sequences", "cache_tokens", "quantize", "precision")
    device = weft.Device(arguments.device, adapter=arguments.adapter)
    if arguments.device == "auto" and arguments.adapter is None and not device.info.is_hardware:
        _note(f"no GPU found; using the slow software device {device.info.name}")
    try:
        return LanguageModel(
            arguments.model,
            device,
            on_progress=_show_progress if sys.stderr.isatty() else None,
            **{name: getattr(arguments, name) for name in names},
        )
    finally:
        print("\r\x1b[K" if sys.stderr.isatty() else "", end="", file=sys.stderr, flush=True)


def _questions() -> Iterator[str]:
    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401  Importing it gives `input` a line editor.
    with suppress(EOFError):
        while True:
            if line := input("> " if sys.stdin.isatty() else "").strip():
                yield line


def _answer(
    model: LanguageModel, messages: list[dict[str, str]], arguments: argparse.Namespace
) -> str:
    """Prints the answer as it comes. In a chat, Ctrl-C ends only the answer."""
    options = {name: value for name in SAMPLING if (value := getattr(arguments, name)) is not None}
    if model._codec.has_chat_template:
        first = 1 if messages[0]["role"] == "system" else 0
        while (
            len(messages) > first + 1
            and len(model.encode_chat(messages)) > 0.9 * model.info.context
        ):
            _note("the context is full, so the oldest question and answer are forgotten")
            del messages[first : first + 2]
        pieces = model.chat(messages, **options)
    else:
        pieces = model.complete(messages[-1]["content"], **options)
    answer = ""
    with closing(pieces), suppress(*([KeyboardInterrupt] if arguments.prompt is None else [])):
        for piece in pieces:
            answer += piece
            print(
                CONTROL_CHARACTERS.sub("", piece) if sys.stdout.isatty() else piece,
                end="",
                flush=True,
            )
    print(flush=True)
    return answer


def _chat(arguments: argparse.Namespace) -> None:
    import weft.llm._text  # noqa: F401  A missing library shows before the model loads.

    model = _load(arguments)
    if not model._codec.has_chat_template:
        _note("the model has no chat template, so it continues each text")
    messages = [] if arguments.system is None else [{"role": "system", "content": arguments.system}]
    for question in _questions() if arguments.prompt is None else [arguments.prompt]:
        asked = [*messages, {"role": "user", "content": question}]
        try:
            answer = _answer(model, asked, arguments)
            messages = [*asked, {"role": "assistant", "content": answer}]
        except ValueError as error:
            if arguments.prompt is not None or not sys.stdin.isatty():
                raise
            _note(error, "error")


def _serve(arguments: argparse.Namespace) -> None:
    import uvicorn

    from weft.llm._access import Access, is_loopback
    from weft.llm._server import make_app

    host = arguments.host
    if arguments.api_key == "" or arguments.max_queue < 0:
        raise ValueError(
            "the API key is empty" if arguments.api_key == "" else "--max-queue is negative"
        )
    # A port that is taken shows before the model loads. Clients connect only once it is ready.
    listener = socket.socket(
        socket.AF_INET6 if ":" in host else socket.AF_INET, proto=socket.IPPROTO_TCP
    )
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, arguments.port))
    except (OSError, OverflowError) as error:
        raise ValueError(f"cannot listen on {host}, port {arguments.port}: {error}") from None
    model = _load(arguments)
    model.encode("")  # A tokenizer that cannot be read shows now.
    if not is_loopback(host) and arguments.api_key is None:
        _note("anyone who reaches this port can use the model; see --api-key", "warning")
    path = Path(arguments.model)
    name = path.absolute().name.removesuffix(".gguf") if path.exists() else arguments.model
    access = Access(host, arguments.api_key, arguments.allow_host, arguments.allow_origin)
    app = make_app(model, name, access, arguments.max_sequences + arguments.max_queue)
    listener.listen()
    shown = f"[{host}]" if ":" in host else host
    print(f"serving {name} at http://{shown}:{listener.getsockname()[1]}/v1", flush=True)
    config = uvicorn.Config(
        app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=2
    )
    uvicorn.Server(config).run([listener])


def main(words: list[str]) -> int:
    arguments = _parser().parse_args(words)
    warnings.showwarning = lambda message, *_: _note(message, "warning")
    try:
        arguments.run(arguments)
    except ModuleNotFoundError as error:
        _note(
            f'{error.name} is missing; install Weft with its extra, as in pip install ".[llm]"',
            "error",
        )
        return 1
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes it at exit.
        return 141
    except (ValueError, TypeError, OSError, RuntimeError, MemoryError) as error:
        _note(error, "error")
        return 1
    except KeyboardInterrupt:
        return 130
    return 0
