"""An example is a row's tokens plus a mask. Both back ends train on exactly these."""

import os
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from python_vibe.errors import UserError
from python_vibe.formats.trace import read_jsonl


class Row(TypedDict):
    """One line of a dataset. An assistant message with `"weight": 0` is context only."""

    messages: list[dict[str, Any]]
    tools: NotRequired[list[dict[str, Any]] | None]


@dataclass(frozen=True)
class Example:
    ids: list[int]
    # True where the token is a target, predicted from the tokens before it. The last token always is.
    mask: list[bool]


class RowError(ValueError):
    """A row cannot be made into an example."""


def render(row: Row, tokenizer: Any, upto: int | None = None, *, prompt: bool = False) -> str:
    from jinja2 import TemplateError

    try:
        return tokenizer.apply_chat_template(
            row["messages"][:upto], tools=row.get("tools") or None, tokenize=False, add_generation_prompt=prompt
        )
    except (TemplateError, TypeError) as error:
        raise RowError(f"the model's chat template rejects it: {error}") from None


def encode(row: Row, tokenizer: Any) -> Example:
    """Supervise each assistant turn from its first token through its end-of-turn token."""
    messages = row["messages"]
    targets = [i for i, m in enumerate(messages) if i and m.get("role") == "assistant" and m.get("weight") != 0]
    if not targets:
        raise RowError("it has no assistant turn to learn from")
    text = render(row, tokenizer, targets[-1] + 1).rstrip()
    encoded = tokenizer.backend_tokenizer.encode(text, add_special_tokens=False)
    starts = [start for start, _ in encoded.offsets]
    mask = [False] * len(starts)
    for index in targets:
        before, through = render(row, tokenizer, index, prompt=True), render(row, tokenizer, index + 1).rstrip()
        if not (through.startswith(before) and text.startswith(through)):
            # Templates such as Qwen3's render a turn differently once another follows it.
            before, through = _within(text, before, through, tokenizer.eos_token)
        first = bisect_left(starts, starts[bisect_right(starts, len(before)) - 1])
        end = bisect_left(starts, len(through))
        mask[first:end] = [True] * (end - first)
    mask[0] = False
    return Example(encoded.ids, mask)


def _within(text: str, before: str, through: str, end_of_turn: str) -> tuple[str, str]:
    """Find a turn in the full text by counting the end-of-turn markers ahead of it."""
    closed = before.count(end_of_turn)
    parts = text.split(end_of_turn)
    if through.count(end_of_turn) != closed + 1 or len(parts) < closed + 2:
        raise RowError("the model's chat template does not mark where its assistant turns end")
    header = os.path.commonprefix([before.rpartition(end_of_turn)[2], parts[closed]])  # noqa: RUF071
    return end_of_turn.join([*parts[:closed], header]), end_of_turn.join([*parts[: closed + 1], ""])


def read_examples(path: Path, tokenizer: Any) -> list[Example]:
    examples = []
    for number, row in read_jsonl(path, Row, "a row of messages"):
        try:
            examples.append(encode(row, tokenizer))
        except RowError as error:
            raise UserError(f"{path}:{number} cannot be trained on: {error}.") from None
    return examples
