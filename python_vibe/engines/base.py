"""What the runner needs from anything that generates text."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from python_vibe.formats.prompt import Turn


@dataclass(frozen=True)
class Request:
    turns: list[Turn]
    max_tokens: int = 1024
    temperature: float = 0.0
    seed: int = 0
    # The reply must be one action: an engine that has grammars enforces it.
    action: bool = False


@dataclass(frozen=True)
class Reply:
    text: str
    prompt_tokens: int = 0
    output_tokens: int = 0
    cut_off: bool = False


class Engine(Protocol):
    name: str
    context_size: int

    def count_tokens(self, text: str) -> int:
        """Exact where the tokenizer is at hand, else an estimate on the high side."""

    def generate(self, request: Request, on_text: Callable[[str], None] | None = None) -> Reply:
        """Stream the reply to `on_text`. A prompt that does not fit is an error, never trimmed."""

    def close(self) -> None: ...
