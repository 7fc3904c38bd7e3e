"""How an answer is sampled, and when it ends."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class GenerateOptions:
    """Penalties apply first, and then `temperature`, `top_k`, `top_p` and `min_p`, in that order.

    A temperature of zero takes the most likely token. By default an answer may fill the context,
    has a seed of its own, and ends at the model's stop tokens. With `logprobs`, each token comes
    with its log probability and with so many of the most likely tokens, up to 20.
    """

    max_tokens: int | None = None
    temperature: float = 1.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    seed: int | None = None
    stop_tokens: Sequence[int] | None = None
    logprobs: int | None = None
