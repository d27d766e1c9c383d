"""What the runner needs from anything that generates text."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

from python_vibe.formats.prompt import SYSTEM_WITH_NOTES, Turn
from python_vibe.formats.trace import ToolCall

OnText = Callable[[str], None]


@dataclass(frozen=True)
class Request:
    # With `tools`, turns may also carry `tool_calls` and `tool_call_id` in the OpenAI shape.
    turns: list[Turn]
    max_tokens: int = 1024
    temperature: float = 0.0
    seed: int = 0
    # The reply is to hold actions.
    action: bool = False
    # With `action`, an engine that has grammars enforces the form of the first.
    grammar: bool = True
    # Actions that the grammar leaves out, since they would be refused.
    barred: tuple[str, ...] = ()
    top_p: float = 1.0
    stop: tuple[str, ...] = ()
    # Function definitions in the OpenAI shape.
    tools: list[dict[str, Any]] = field(default_factory=list)

    @property
    def allows_note(self) -> bool:
        """Whether the system prompt lets a note come before the action, so that the grammar must too."""
        return bool(self.turns) and self.turns[0]["content"] == SYSTEM_WITH_NOTES


@dataclass(frozen=True)
class Reply:
    text: str
    prompt_tokens: int = 0
    output_tokens: int = 0
    cut_off: bool = False
    # Calls that a server parsed itself. An in-process engine leaves them in the text.
    tool_calls: tuple[ToolCall, ...] = ()
    # A token was less likely than the `min_confidence` that the model records.
    unsure: bool = False
    # What a server separated from the text as the model's reasoning.
    reasoning: str = ""


class Engine(Protocol):
    name: str
    context_size: int
    # Whether the model records that it was trained on the action protocol.
    tuned: bool
    # Whether it records that it is small enough to gain by having its futile patches sampled again.
    resample: bool
    # Whether it records that it was trained to write a note before an action.
    notes: bool

    def count_tokens(self, text: str) -> int:
        """Exact where the tokenizer is at hand, else an estimate on the high side."""

    def generate(self, request: Request, on_text: OnText | None = None) -> Reply:
        """Stream the reply to `on_text`. A prompt that does not fit is a ContextError, never trimmed."""

    def close(self) -> None: ...
