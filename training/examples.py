"""An example is a row's tokens plus a mask. Both back ends train on exactly these."""

import re
from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NotRequired, TypedDict

from python_vibe.engines.messages import template_messages
from python_vibe.errors import UserError
from python_vibe.formats.trace import read_jsonl

Span = tuple[int, int]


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
        messages = template_messages(row["messages"][:upto])
        return tokenizer.apply_chat_template(
            messages, tools=row.get("tools") or None, tokenize=False, add_generation_prompt=prompt
        )
    except (TemplateError, TypeError, RecursionError) as error:
        raise RowError(f"the model's chat template rejects it: {error}") from None


def tokenize(text: str, tokenizer: Any) -> Any:
    """All of `text` and nothing else, though a tokenizer.json may ask for truncation or padding."""
    backend = tokenizer.backend_tokenizer
    backend.no_truncation()
    backend.no_padding()
    return backend.encode(text, add_special_tokens=False)


def encode(row: Row, tokenizer: Any) -> Example:
    """Supervise each assistant turn from its first token through its end-of-turn token."""
    row, text = rendered(row, tokenizer)
    encoded = tokenize(text, tokenizer)
    starts = [start for start, _ in encoded.offsets]
    mask = [False] * len(starts)
    for start, end in supervised_spans(row, tokenizer, text, text[starts[-1] :] if starts else ""):
        first, last = bisect_left(starts, starts[bisect_right(starts, start) - 1]), bisect_left(starts, end)
        mask[first:last] = [True] * (last - first)
    mask[0] = False
    return Example(encoded.ids, mask)


def rendered(row: Row, tokenizer: Any) -> tuple[Row, str]:
    """The row through its last target, and the text that the model reads for it."""
    if not (targets := _targets(row)):
        raise RowError("it has no assistant turn to learn from")
    row = {**row, "messages": row["messages"][: targets[-1] + 1]}
    return row, render(row, tokenizer).rstrip()


def supervised_spans(row: Row, tokenizer: Any, text: str, closing: str) -> list[Span]:
    """Where each target lies in the row's text. `closing` is the text of its last token."""
    marked = _marked_turns(row, tokenizer, text, closing) if closing else {}
    return [marked.get(index) or _rendered_turn(row, tokenizer, text, index) for index in _targets(row)]


def _targets(row: Row) -> list[int]:
    return [i for i, m in enumerate(row["messages"]) if i and m.get("role") == "assistant" and m.get("weight") != 0]


def _marked_turns(row: Row, tokenizer: Any, text: str, closing: str) -> dict[int, Span]:
    """Each assistant turn's place, found in one pass from the template's own marks. Empty if they leave any doubt."""
    turns = [index for index, message in enumerate(row["messages"]) if message.get("role") == "assistant"]
    upto = turns[0] or turns[-1]
    cue = render(row, tokenizer, upto, prompt=True).removeprefix(render(row, tokenizer, upto))
    # A reasoning model's cue goes on to open a thought, which its earlier turns lack.
    header = cue[: cue.find("\n") + 1] or cue
    starts = [match.start() for match in re.finditer(re.escape(header), text)] if header.strip() else []
    if len(starts) != len(turns) or closing not in tokenizer.added_tokens_encoder or _holds(row["messages"], closing):
        return {}
    ends = [text.find(closing, start, limit) for start, limit in zip(starts, [*starts[1:], None], strict=True)]
    return {
        index: (start + len(cue if text.startswith(cue, start) else header), end + len(closing))
        for index, start, end in zip(turns, starts, ends, strict=True)
        if end >= 0
    }


def _holds(value: Any, text: str) -> bool:
    pending = [value]
    for item in pending:
        if isinstance(item, str):
            if text in item:
                return True
        elif isinstance(item, dict | list):
            pending += [*item, *item.values()] if isinstance(item, dict) else item
    return False


def _rendered_turn(row: Row, tokenizer: Any, text: str, index: int) -> Span:
    """One turn's place, found by rendering the conversation up to it."""
    before, through = render(row, tokenizer, index, prompt=True), render(row, tokenizer, index + 1).rstrip()
    if not (text.startswith(through) and through.startswith(before) and before != through):
        raise RowError("the model's chat template does not show where its assistant turns lie")
    return len(before), len(through)


def read_examples(path: Path, tokenizer: Any) -> list[Example]:
    examples = []
    for number, row in read_jsonl(path, Row, "a row of messages"):
        try:
            _check_spelling(row)
            _check_calls_are_shown(row, tokenizer)
            examples.append(encode(row, tokenizer))
        except RowError as error:
            raise UserError(f"{path}:{number} cannot be trained on: {error}.") from None
    return examples


def _check_spelling(row: Row) -> None:
    """A chat template takes these without a word, and the row then teaches the wrong turns."""
    for message in row["messages"]:
        role, weight = message.get("role"), message.get("weight")
        if not isinstance(role, str) or not re.fullmatch("(?!human$|gpt$)[a-z_]+", role):
            raise RowError(f'it has the role {role!r:.40}. Write "system", "user", "assistant" or "tool"')
        if not isinstance(weight, int | float | None):
            raise RowError(f"it has the weight {weight!r:.40}. Write the number 0 or 1")


def _check_calls_are_shown(row: Row, tokenizer: Any) -> None:
    """A template with no place for tool calls leaves them out, and the row then teaches empty replies."""
    if not any(message.get("tool_calls") for message in row["messages"]):
        return
    without = [
        {key: value for key, value in message.items() if key != "tool_calls"}
        | {"content": message.get("content") or ""}
        for message in row["messages"]
    ]
    if render(row, tokenizer) == render({**row, "messages": without}, tokenizer):
        raise RowError("the model's chat template leaves out tool calls. Use a base that has them, such as Qwen2.5")
