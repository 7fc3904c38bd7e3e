"""Dataclasses for results. The extension module fills in their fields by position."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

__all__ = [
    "BenchmarkResult",
    "DeviceInfo",
    "Explanation",
    "Finding",
    "KernelInfo",
    "Measurement",
    "MemoryUsage",
    "ModelInfo",
    "ModelStatistics",
    "OperandInfo",
    "OutputError",
    "PassListing",
    "Progress",
    "Statistics",
    "TuneChange",
    "TuneResult",
    "TuneTrial",
    "ValueInfo",
    "VerifyResult",
]


@dataclass(frozen=True)
class DeviceInfo:
    """An adapter. `kind` is "discrete", "integrated", "software" or "reference"."""

    backend: str
    adapter: int
    name: str
    kind: str
    driver: str
    limits: dict[str, int]
    features: list[str]

    @property
    def is_hardware(self) -> bool:
        return self.kind in ("discrete", "integrated")


@dataclass(frozen=True)
class Progress:
    """How far a long operation has come. `total` is zero if it is unknown."""

    stage: str
    done: int
    total: int


@dataclass(frozen=True)
class Measurement:
    """One execution of a kernel, on the device's clock."""

    name: str
    start_ms: float
    end_ms: float
    workgroups: tuple[int, int, int]
    elements: int
    bytes: int
    flops: int
    kind: str
    sources: list[str]

    @property
    def duration_ms(self) -> float:
        return self.end_ms - self.start_ms


@dataclass(frozen=True)
class Statistics:
    """Totals over the measurements of one name. `throughput` is in elements a second."""

    name: str
    count: int
    total_ms: float
    mean_ms: float
    min_ms: float
    max_ms: float
    elements: int
    bytes: int
    flops: int
    throughput: float
    gigabytes_per_second: float
    gigaflops_per_second: float


@dataclass(frozen=True)
class MemoryUsage:
    """The live allocations with one label."""

    label: str
    allocations: int
    current_bytes: int
    peak_bytes: int


@dataclass(frozen=True)
class BenchmarkResult:
    """The times of `benchmark`, in order."""

    times_ms: list[float]
    median_ms: float
    mean_ms: float
    min_ms: float
    max_ms: float


@dataclass(frozen=True)
class ValueInfo:
    """An input or an output, as the model declares it."""

    name: str
    dtype: np.dtype[Any] | None  # None for a type that Weft lacks.
    shape: tuple[int | str | None, ...] | None  # A dynamic axis is its name, or None.
    type: str  # As "float32[batch, 3, ?]".


@dataclass(frozen=True)
class ModelMetadata:
    """The descriptive fields of a model's file, by the names that ONNX Runtime gives them."""

    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    description: str = ""
    version: int = 2**63 - 1
    custom_metadata_map: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class ModelInfo:
    """A model's file. `unsupported` has each op or type that keeps Weft from running it."""

    inputs: list[ValueInfo]
    outputs: list[ValueInfo]
    producer: str
    opset: int
    op_counts: dict[str, int]
    weight_bytes: int
    unsupported: list[str]
    # Further inputs, with an initializer as their default.
    overridable_inputs: list[ValueInfo] = field(default_factory=list)
    opset_warning: str = ""  # If the opset is later than Weft knows, what it cannot check.
    metadata: ModelMetadata = field(default_factory=ModelMetadata)


@dataclass(frozen=True)
class ModelStatistics:
    """Figures of the last run, except `programs` (so far) and `peak_bytes` (the whole device)."""

    dispatches: int
    programs: int
    peak_bytes: int
    weight_bytes: int
    live_activation_bytes: int
    tuned_decisions: int


@dataclass(frozen=True)
class OperandInfo:
    """A tensor that a kernel reads or writes."""

    buffer: str
    dtype: np.dtype[Any]
    shape: tuple[int, ...]


@dataclass(frozen=True)
class KernelInfo:
    """One dispatch. `sources` are the ONNX nodes or labels that were fused into it."""

    name: str
    kind: str
    reads: list[OperandInfo]
    writes: list[OperandInfo]
    sources: list[str]
    workgroups: tuple[int, int, int]
    flops: int
    shader: str = field(repr=False)
    tuned: str


@dataclass(frozen=True)
class PassListing:
    """The program as it stands after one of the compiler's passes."""

    name: str
    listing: str = field(repr=False)


@dataclass(frozen=True)
class Explanation:
    """The kernels of each run, in order, and those that prepare weights once."""

    kernels: list[KernelInfo]
    load_kernels: list[KernelInfo]
    passes: list[PassListing]
    ends_at: str  # If the model runs in stages, the node that ends the one explained.


@dataclass(frozen=True)
class TuneTrial:
    """One kernel that was timed. Rank 0 is the default."""

    key: str
    candidate: str
    rank: int
    dispatches: int
    time_us: float
    kernel_us: float


@dataclass(frozen=True)
class TuneChange:
    """The candidate that tuning chose, and the default that it replaces."""

    before: TuneTrial
    after: TuneTrial


@dataclass(frozen=True)
class TuneResult:
    """`complete` is false if the budget or `should_stop` cut the search short."""

    default_ms: float
    tuned_ms: float
    changes: list[TuneChange]
    trials: list[TuneTrial] = field(repr=False)
    complete: bool


@dataclass(frozen=True)
class Finding:
    """A fault. `kind` is "divergence", "overflow", "nan" or "drift"."""

    kind: str
    nodes: list[str]
    kernel: str
    count: int
    elements: int
    max_error: float
    message: str


@dataclass(frozen=True)
class OutputError:
    """How far an output is from that of the `cpu` device."""

    name: str
    relative_error: float
    max_error: float


@dataclass(frozen=True)
class VerifyResult:
    """`absorbed` has the infinities and NaNs that reach no output."""

    findings: list[Finding]
    absorbed: list[Finding]
    outputs: list[OutputError]
    kernels: int
    unchecked_kernels: int

    @property
    def passed(self) -> bool:
        return not self.findings


@dataclass(frozen=True)
class LanguageModelInfo:
    """`context` is as loaded, and `stop_tokens` are those with which the model ends its turn."""

    architecture: str
    vocabulary: int
    context: int
    stop_tokens: list[int]


@dataclass(frozen=True)
class TextFormat:
    """A language model's tokenizer.json, and its chat template in Jinja, which may be empty."""

    tokenizer: str
    chat_template: str
    bos_token: str
    eos_token: str


@dataclass(frozen=True)
class GeneratedToken:
    """The last token of an answer has a `finish_reason`: "stop" or "length".

    `reused_tokens` is how much of the prompt was in the cache already.
    """

    request: int
    token: int
    finish_reason: str | None
    logprob: float
    top_logprobs: list[tuple[int, float]]
    reused_tokens: int
    error: str
