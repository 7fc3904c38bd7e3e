"""The common calls of ONNX Runtime, so that a script switches with `import weft as ort`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, TypeAlias

from weft import _core
from weft._model import Model
from weft._records import ModelMetadata, ValueInfo
from weft._support import warn
from weft._types import Array, ArrayLike, PathLike

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "get_all_providers",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

PROVIDER = "WeftExecutionProvider"
PROVIDER_OPTIONS = ("device", "precision")

Options: TypeAlias = Mapping[str, Any]
Providers: TypeAlias = Sequence[str | tuple[str, Options]]


class GraphOptimizationLevel(IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass(slots=True)
class SessionOptions:
    """These steer ONNX Runtime's own optimiser, threads, memory and log, and change no result.

    Weft has no use for them. It warns about the two that ask for a file.
    """

    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Weft finds the sizes from each run's inputs."""


@dataclass(slots=True)
class RunOptions:
    """Only `terminate` has an effect: any thread may set it, to cancel the runs."""

    terminate: bool = False
    logid: str = ""
    log_severity_level: int = -1
    log_verbosity_level: int = 0


@dataclass(frozen=True)
class NodeArg:
    """An input or an output. `type` is as "tensor(float)"."""

    name: str
    type: str
    shape: list[int | str | None]


class InferenceSession:
    """A `Model` behind the interface of `onnxruntime.InferenceSession`.

    Whichever of ONNX Runtime's providers are named, it runs on the default device. The provider
    `("WeftExecutionProvider", {"device": "vulkan", "precision": "f16"})` chooses otherwise.
    """

    def __init__(
        self,
        path_or_bytes: PathLike | bytes,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Options] | None = None,
        *,
        disabled_optimizers: Sequence[str] | None = None,
        enable_fallback: bool = False,
    ) -> None:
        self._session_options = sess_options or SessionOptions()
        if self._session_options.enable_profiling:
            warn("enable_profiling is ignored; use `device.monitor`, or `weft profile`")
        if self._session_options.optimized_model_filepath:
            warn("optimized_model_filepath is ignored, as Weft writes no optimised model")
        self._model = Model(path_or_bytes, **_own_options(providers or (), provider_options))

    @property
    def model(self) -> Model:
        """The underlying model, for calls that ONNX Runtime lacks, such as `tune`."""
        return self._model

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, ArrayLike],
        run_options: RunOptions | None = None,
    ) -> list[Array]:
        """The named outputs, or without names all of them, in the file's order."""
        if isinstance(output_names, str):
            raise TypeError(f"output_names must be a list, such as [{output_names!r}], or None")
        known = [output.name for output in self._model.info.outputs]
        for name in output_names or ():
            if name not in known:
                raise ValueError(f"the model has no output '{name}'; it has {', '.join(known)}")
        should_stop = None if run_options is None else lambda: run_options.terminate
        outputs = self._model.run(input_feed, should_stop=should_stop)
        return [outputs[name] for name in output_names or known]

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self._model.info.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(value) for value in self._model.info.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """The inputs that a run may leave out, since an initialiser is their default."""
        return [_node_arg(value) for value in self._model.info.overridable_inputs]

    def get_modelmeta(self) -> ModelMetadata:
        return self._model.info.metadata

    def get_session_options(self) -> SessionOptions:
        return self._session_options

    def get_providers(self) -> list[str]:
        return [PROVIDER]

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        backend, precision = self._model.device.info.backend, self._model._settings["precision"]
        return {PROVIDER: {"device": backend, "precision": precision}}

    def set_providers(
        self, providers: Providers | None = None, provider_options: Sequence[Options] | None = None
    ) -> None:
        """Loads the model again."""
        self._model = Model(self._model._source, **_own_options(providers or (), provider_options))

    def disable_fallback(self) -> None:
        """Weft never falls back."""


def get_available_providers() -> list[str]:
    return [PROVIDER]


get_all_providers = get_available_providers


def get_device() -> str:
    """Whether the default device is a "GPU" or runs on the "CPU"."""
    return "GPU" if _core.default_device().info.is_hardware else "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Weft keeps no log. Its warnings go through `warnings`."""


def _own_options(providers: Providers, provider_options: Sequence[Options] | None) -> Options:
    if isinstance(providers, str):
        providers = [providers]
    if provider_options and len(provider_options) != len(providers):
        raise ValueError("providers and provider_options must be of the same length")
    own: dict[str, Any] = {}
    for position, provider in enumerate(providers):
        name, options = (provider, {}) if isinstance(provider, str) else provider
        if not name.endswith("ExecutionProvider"):
            raise ValueError(
                f"'{name}' is no provider; a device is chosen as "
                f"providers=[('{PROVIDER}', {{'device': 'vulkan'}})]"
            )
        if name == PROVIDER:
            own = {**options, **(provider_options[position] if provider_options else {})}
    for key in own:
        if key not in PROVIDER_OPTIONS:
            raise ValueError(f"{PROVIDER} takes {' and '.join(PROVIDER_OPTIONS)}, not '{key}'")
    return own


def _node_arg(value: ValueInfo) -> NodeArg:
    name = value.type.partition("[")[0]
    element = {"float32": "float", "float64": "double"}.get(name, name)
    return NodeArg(value.name, f"tensor({element})", list(value.shape or ()))
