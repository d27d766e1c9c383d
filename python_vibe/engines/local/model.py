"""What the decoding loop needs from a model, and the cache of what the model last read."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

BATCH = 512
Sample = Callable[[np.ndarray], int]


class Constraint(Protocol):
    """Holds one reply to a grammar."""

    def forced(self, last: int) -> list[int]: ...

    def choose(self, logits: np.ndarray, sample: Sample) -> int: ...

    def accept(self, token: int) -> None: ...


class Vocabulary(Protocol):
    def render(self, messages: list[dict[str, Any]], tools: list[dict[str, Any]] | None) -> str:
        """The prompt, by the model's own chat template."""

    def encode(self, text: str) -> list[int]: ...

    def decoder(self) -> Callable[[int], str]:
        """Turns one reply's tokens into text, holding back a character until all of it has come."""

    def ends_reply(self, token: int) -> bool: ...


def continuation(vocabulary: Vocabulary, last: str, text: str) -> list[int]:
    """The tokens of `text` after a token that reads `last`. None at all if the tokenizer would join the two."""
    head, whole = vocabulary.encode(last), vocabulary.encode(last + text)
    return whole[len(head) :] if whole[: len(head)] == head else []


class Model(ABC):
    vocabulary: Vocabulary
    context_size: int
    tuned = False
    resample = False
    notes = False
    min_confidence = 0.0
    # False for recurrent layers, whose state cannot be wound back past a wrong guess.
    rewinds = True

    def __init__(self) -> None:
        self._cached: list[int] = []

    def logits(self, tokens: list[int], rows: int) -> np.ndarray:
        """The logits after each of the last `rows` tokens, valid until the next call. Only new tokens are computed."""
        keep = min(_shared(self._cached, tokens), len(tokens) - rows)
        # If this call is interrupted, nothing is known to be cached.
        self._cached = []
        done = self._rewind(keep)
        while len(tokens) - done > BATCH:
            end = min(done + BATCH, len(tokens) - rows)
            self._read(tokens[done:end], 1)
            done = end
        logits = self._read(tokens[done:], rows)
        self._cached = list(tokens)
        return logits

    def unread(self, tokens: list[int]) -> int:
        return len(tokens) - _shared(self._cached, tokens)

    def action_constraint(self, barred: tuple[str, ...], *, note: bool = False) -> Constraint | None:
        return None

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def _rewind(self, keep: int) -> int:
        """Forget all but the first `keep` tokens or, failing that, all. Return how many are left."""

    @abstractmethod
    def _read(self, tokens: list[int], rows: int) -> np.ndarray:
        """Add tokens to the cache, and return the logits after each of the last `rows`."""


def _shared(first: list[int], second: list[int]) -> int:
    size = min(len(first), len(second))
    if first[:size] == second[:size]:
        return size
    return next(index for index in range(size) if first[index] != second[index])
