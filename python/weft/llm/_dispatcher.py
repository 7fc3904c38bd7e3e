"""Steps a model on a thread of its own while it has requests, and hands each its tokens."""

import threading
from collections.abc import Callable, Sequence

from weft import _core
from weft._records import GeneratedToken
from weft.llm._options import GenerateOptions

# It is called on the dispatcher's thread, and must not block.
Receiver = Callable[[GeneratedToken | Exception], object]


class Dispatcher:
    def __init__(self, model: _core.LanguageModel) -> None:
        self._model = model
        self._lock = threading.Lock()
        self._receivers: dict[int, Receiver] = {}
        self._is_running = False

    def submit(self, prompt: Sequence[int], options: GenerateOptions, receiver: Receiver) -> int:
        with self._lock:
            request = self._model.submit(prompt, options)
            self._receivers[request] = receiver
            if not self._is_running:
                threading.Thread(target=self._run, name="weft.llm", daemon=True).start()
                self._is_running = True
        return request

    def cancel(self, request: int) -> None:
        # Without the lock, as the garbage collector may call this on a thread that holds it.
        if self._receivers.pop(request, None) is not None:
            self._model.cancel(request)

    def _run(self) -> None:
        while True:
            try:
                self._deliver(self._model.step())
            except Exception as error:
                for request, receiver in list(self._receivers.items()):
                    self._receivers.pop(request, None)
                    receiver(error)
            with self._lock:
                self._is_running = bool(self._receivers)
                if not self._is_running:
                    return

    def _deliver(self, tokens: list[GeneratedToken]) -> None:
        with self._lock:
            for token in tokens:
                take = self._receivers.pop if token.finish_reason else self._receivers.get
                if receiver := take(token.request, None):
                    receiver(
                        RuntimeError(token.error) if token.finish_reason == "failed" else token
                    )
