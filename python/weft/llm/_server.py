"""OpenAI's API for one model, as an ASGI application."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from weft._records import GeneratedToken
from weft.llm._access import Access, guarded
from weft.llm._model import LanguageModel
from weft.llm._requests import Completion, RequestError, read_completion
from weft.llm._responses import Answer, Json

MAX_BODY_BYTES = 4 << 20
# A client that loses its network says nothing, and would keep its place for ever.
MAX_BODY_SECONDS = 60


async def _read_json(request: Request) -> object:
    too_large = RequestError(f"the body is larger than {MAX_BODY_BYTES} bytes", status=413)
    if int(request.headers.get("content-length", 0)) > MAX_BODY_BYTES:
        raise too_large
    body = bytearray()
    try:
        async with asyncio.timeout(MAX_BODY_SECONDS):
            async for part in request.stream():
                body += part
                if len(body) > MAX_BODY_BYTES:
                    raise too_large
    except TimeoutError:
        message = f"the body did not arrive within {MAX_BODY_SECONDS} seconds"
        raise RequestError(message, status=408) from None
    try:
        return json.loads(body)
    except (ValueError, RecursionError) as error:
        raise RequestError(f"the body is not valid JSON: {error}") from None


def _refusal(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        error = RequestError(error.detail, status=error.status_code)
    assert isinstance(error, RequestError)
    return Response(json.dumps(error.body), error.status, media_type="application/json")


class Service:
    """The routes. At most `max_requests` choices are being generated or waiting."""

    def __init__(self, model: LanguageModel, name: str, max_requests: int) -> None:
        self._model = model
        self._room = self._max_requests = max_requests
        self._description = {
            "id": name,
            "object": "model",
            "created": int(time.time()),
            "owned_by": "weft",
        }
        self._name = name

    async def list_models(self, _: Request) -> Response:
        return JSONResponse({"object": "list", "data": [self._description]})

    async def describe_model(self, request: Request) -> Response:
        if request.path_params["name"] != self._name:
            raise RequestError(f"the only model is '{self._name}'", "model", "model_not_found", 404)
        return JSONResponse(self._description)

    @contextmanager
    def _places(self, count: int) -> Iterator[None]:
        if count > self._room:
            raise RequestError(
                "the server's queue is full; try again later", code="queue_full", status=429
            )
        self._room -= count
        try:
            yield
        finally:
            self._room += count

    async def complete(self, scope: Scope, receive: Receive, send: Send, *, is_chat: bool) -> None:
        # Leaving this block, however that comes about, frees all that the request holds.
        with ExitStack() as held, suppress(ClientDisconnect):
            held.enter_context(self._places(1))
            body = await _read_json(Request(scope, receive))
            try:
                request = await run_in_threadpool(read_completion, self._model, body, is_chat)
                count, most = len(request.choices), self._max_requests
                if count > most:
                    raise ValueError(f"{count} choices are more than the {most} of a full queue")
                held.enter_context(self._places(count - 1))
                answer = Answer(self._model._codec, self._name, request)
                chunks = self._start(request, answer, held)
            except (ValueError, TypeError, RecursionError) as error:
                raise RequestError(str(error)) from None
            responding = asyncio.create_task(self._respond(request, answer, chunks, scope, send))
            # After the body, only a disconnection comes.
            leaving = asyncio.ensure_future(receive())
            held.callback(responding.cancel)
            held.callback(leaving.cancel)
            await asyncio.wait([responding, leaving], return_when=asyncio.FIRST_COMPLETED)
            if responding.done():
                responding.result()

    def _start(self, request: Completion, answer: Answer, held: ExitStack) -> AsyncIterator[Json]:
        loop, dispatcher = asyncio.get_running_loop(), self._model._dispatcher
        arrived: asyncio.Queue[tuple[int, GeneratedToken | Exception]] = asyncio.Queue()

        def receive(index: int, token: GeneratedToken | Exception) -> None:
            loop.call_soon_threadsafe(arrived.put_nowait, (index, token))

        running: dict[int, int] = {}
        for index, (prompt, options) in enumerate(request.choices):
            running[index] = dispatcher.submit(prompt, options, partial(receive, index))
            held.callback(dispatcher.cancel, running[index])

        async def chunks() -> AsyncIterator[Json]:
            while running:
                index, token = await arrived.get()
                if isinstance(token, Exception):
                    raise RequestError(str(token), status=500)
                if index not in running:
                    continue
                chunk = answer.add(index, token)
                if answer.has_ended(index):
                    dispatcher.cancel(running.pop(index))
                if chunk is not None:
                    yield chunk

        return chunks()

    @staticmethod
    async def _respond(
        request: Completion, answer: Answer, chunks: AsyncIterator[Json], scope: Scope, send: Send
    ) -> None:
        async def events() -> AsyncIterator[str]:
            try:
                async for chunk in chunks:
                    yield f"data: {json.dumps(chunk)}\n\n"
                if request.streams_usage:
                    yield f"data: {json.dumps(answer.usage_chunk())}\n\n"
            except RequestError as error:
                yield f"data: {json.dumps(error.body)}\n\n"
            yield "data: [DONE]\n\n"

        if request.streams:
            headers = {"Cache-Control": "no-store"}
            await StreamingResponse(
                events(), headers=headers, media_type="text/event-stream"
            ).stream_response(send)
            return
        async for _ in chunks:
            pass
        await JSONResponse(answer.whole())(scope, asyncio.Future, send)


def make_app(model: LanguageModel, name: str, access: Access, max_requests: int) -> ASGIApp:
    service = Service(model, name, max_requests)

    def completing(*, is_chat: bool) -> Callable[[Request], Awaitable[ASGIApp]]:
        async def endpoint(_: Request) -> ASGIApp:
            return partial(service.complete, is_chat=is_chat)

        return endpoint

    routes = [
        Route("/v1/models", service.list_models),
        Route("/v1/models/{name:path}", service.describe_model),
        Route("/v1/chat/completions", completing(is_chat=True), methods=["POST"]),
        Route("/v1/completions", completing(is_chat=False), methods=["POST"]),
    ]
    app = guarded(
        Starlette(
            routes=routes, exception_handlers={RequestError: _refusal, HTTPException: _refusal}
        ),
        access,
    )
    return (
        CORSMiddleware(app, list(access.origins), ["GET", "POST"], ["*"]) if access.origins else app
    )
