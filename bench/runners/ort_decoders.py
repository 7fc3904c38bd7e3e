"""The ways in which ONNX Runtime WebGPU can decode with its cache on the device."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import onnxruntime
from onnxruntime import InferenceSession, OrtValue

from bench.decoding import blank_cache, feed_for, present_of


class GrowingCache:
    """Each step's present, a new buffer, is the next step's past."""

    def __init__(self, session: InferenceSession, capacity: int) -> None:
        self.session = session
        self.allocate = partial(session.create_ortvalue_from_shape_and_type, device_type="webgpu")
        self.vocabulary = session.get_outputs()[0].shape[-1]
        self.blanks = blank_cache(session)
        self.binding = session.io_binding()
        self.cache: dict[str, OrtValue] = {}

    def new_cache(self, length: int) -> dict[str, OrtValue]:
        return {
            name: self.allocate((1, x.shape[1], length, x.shape[3]), x.dtype)
            for name, x in self.blanks.items()
        }

    def bind_cache(self, past: int, total: int) -> None:
        old = self.cache if past else self.new_cache(0)
        self.cache = self.new_cache(total)
        for name, value in self.cache.items():
            self.binding.bind_ortvalue_input(name, old[name])
            self.binding.bind_ortvalue_output(present_of(name), value)

    def __call__(self, tokens: Sequence[int], past: int) -> np.ndarray:
        logits = np.empty((1, len(tokens), self.vocabulary), np.float32)
        for name, value in feed_for(tokens, past).items():
            self.binding.bind_cpu_input(name, value)
        self.binding.bind_ortvalue_output("logits", OrtValue.ortvalue_from_numpy(logits))
        self.bind_cache(past, past + len(tokens))
        self.session.run_with_iobinding(self.binding)
        return np.asarray(logits[0, -1])


class SharedCache(GrowingCache):
    """The past and the present are one buffer, bound once, that has room for every token."""

    def __init__(self, session: InferenceSession, capacity: int) -> None:
        super().__init__(session, capacity)
        self.cache = self.new_cache(capacity)
        self.share(self.binding)

    def share(self, binding: onnxruntime.IOBinding) -> None:
        for name, value in self.cache.items():
            binding.bind_ortvalue_input(name, value)
            binding.bind_ortvalue_output(present_of(name), value)

    def bind_cache(self, past: int, total: int) -> None:
        pass


class CapturedSteps(SharedCache):
    """Replays a graph for single tokens. It needs the model that takes a mask of fixed length."""

    def __init__(self, session: InferenceSession, capacity: int) -> None:
        super().__init__(session, capacity)
        self.positions = np.arange(capacity)[None]
        self.mask = self.allocate((1, capacity), np.int64)
        self.bound: dict[int, tuple[onnxruntime.IOBinding, OrtValue, OrtValue]] = {}
        self.uncaptured = onnxruntime.RunOptions()
        self.uncaptured.add_run_config_entry("gpu_graph_id", "-1")

    def bind(self, length: int) -> tuple[onnxruntime.IOBinding, OrtValue, OrtValue]:
        binding = self.session.io_binding()
        ids = self.allocate((1, length), np.int64)
        logits = self.allocate((1, length, self.vocabulary), np.float32)
        binding.bind_ortvalue_input("input_ids", ids)
        binding.bind_ortvalue_input("attention_mask", self.mask)
        binding.bind_ortvalue_output("logits", logits)
        self.share(binding)
        return binding, ids, logits

    def __call__(self, tokens: Sequence[int], past: int) -> np.ndarray:
        length = len(tokens)
        if length not in self.bound:
            self.bound[length] = self.bind(length)
        binding, ids, on_device = self.bound[length]
        ids.update_inplace(np.array([tokens], np.int64))
        self.mask.update_inplace((self.positions < past + length).astype(np.int64))
        self.session.run_with_iobinding(binding, None if length == 1 else self.uncaptured)
        # The binding's own download would bring the cache along.
        logits = np.empty((1, length, self.vocabulary), np.float32)
        onnxruntime.copy_tensors([on_device], [OrtValue.ortvalue_from_numpy(logits)])
        return np.asarray(logits[0, -1])


VARIANTS = {"growing": GrowingCache, "shared": SharedCache, "capture": CapturedSteps}
