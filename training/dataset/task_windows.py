"""Cutting translated conversations into rows in which each target is grounded, and little context is repeated."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import accumulate
from typing import NotRequired, cast

from python_vibe.formats.context import ContextError, CountTokens, clip, condense, size
from python_vibe.formats.prompt import Turn
from training.dataset.windows import PAST_THE_LIMIT, as_context, is_target, row_of

UNGROUNDED = "a write quotes lines that its row cannot show"
_CODE_SPAN = re.compile(r"`([^`\n]+)`")
_NAME = re.compile(r"[A-Za-z_]\w{3,}")


class Reply(Turn):
    """An assistant turn, with what its row must hold for it to be learned."""

    # A patch's Find, and an action and result that show it.
    quotes: NotRequired[str]
    read_again: NotRequired[list[Turn]]
    # The summary of a `done`.
    claims: NotRequired[str]
    # It changes files, or its result is their diff.
    shows_work: NotRequired[bool]


def task_windows(turns: list[Turn], limit: int, count: CountTokens, no_loss: Counter[str]) -> Iterator[list[Turn]]:
    """Rows of at most `limit` tokens, which together supervise each target once. A system turn starts a new task."""
    starts = [at for at, turn in enumerate(turns) if turn["role"] == "system"]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        task = turns[start:end]
        if targets := [at for at, turn in enumerate(task) if is_target(turn)]:
            for row in _task_rows(task[: targets[-1] + 1], limit, count, no_loss):
                yield [_plain(turn) for turn in row]


def _task_rows(task: list[Turn], limit: int, count: CountTokens, no_loss: Counter[str]) -> Iterator[list[Turn]]:
    system, first, *rest = task
    if not _fits(task, limit, count):
        first = first | {"content": clip(first["content"], limit // 3, count)}
    context = [system, first]
    for turn in rest:
        if is_target(turn):
            reply = cast(Reply, turn)
            prompt, reason = _prompt_for(reply, context, limit, count)
            if reason:
                no_loss[reason] += 1
                turn = as_context(turn)
            else:
                if prompt[: len(context)] != context:
                    yield from row_of(context)
                context = prompt
        context.append(turn)
    yield from row_of(context)


def _fits(turns: list[Turn], limit: int, count: CountTokens) -> bool:
    """Whether they take at most `limit` tokens, counting no more of them than it takes to tell."""
    return all(used <= limit for used in accumulate(size([turn], count) for turn in turns))


def _prompt_for(reply: Reply, context: list[Turn], limit: int, count: CountTokens) -> tuple[list[Turn], str]:
    """What precedes a target: the context, condensed if need be, and any read that it needs. Or why nothing can."""
    room = limit - size([reply], count)
    quoted, again = reply.get("quotes", ""), reply.get("read_again", [])
    if not again and not _shows(context, quoted):
        return context, UNGROUNDED
    prompt: list[Turn] | None = context if _shows(context, quoted) else [*context, *again]
    if prompt and not _fits(prompt, room, count):
        prompt = _condensed(context, room, limit, count)
        if prompt and not _shows(prompt, quoted):
            if not again:
                return context, UNGROUNDED
            prompt = _condensed([*context, *again], room, limit, count)
            if prompt:
                prompt[-2] = again[0]
    if prompt is None or not _shows(prompt, quoted) or not _fits(prompt, room, count):
        return context, PAST_THE_LIMIT
    if "claims" in reply and not _bears_out(prompt, reply["claims"]):
        return context, "done: its work is not in its row"
    return prompt, ""


def _condensed(context: list[Turn], room: int, limit: int, count: CountTokens) -> list[Turn] | None:
    """The runner's own condensed form, with the least budget that keeps the last action and its result whole."""
    needed = size([*context[:2], *context[2:][-2:]], count)
    try:
        kept = condense(context, min(room, max(needed + limit // 32, limit * 3 // 8)), count)
    except ContextError:
        return None
    return list(map(as_context, kept))


def _shows(turns: list[Turn], quoted: str) -> bool:
    """Whether the text stands in a result, the first message or an earlier write."""
    return not quoted or any(quoted in turn["content"] for turn in reversed(turns[1:]))


def _bears_out(prompt: list[Turn], summary: str) -> bool:
    """Whether a row shows a task's changes, and nearly all the code names that its summary mentions."""
    text = "\n".join(turn["content"] for turn in prompt[1:])
    if prompt[1]["content"].startswith("Task: ") and not (
        any(turn.get("shows_work") for turn in prompt) or "\nuser: Wrote " in prompt[1]["content"]
    ):
        return False
    names = {name for span in _CODE_SPAN.findall(summary) for name in _NAME.findall(span)}
    return sum(name not in text for name in names) <= len(names) // 5


def _plain(turn: Turn) -> Turn:
    plain: Turn = {"role": turn["role"], "content": turn["content"]}
    return plain | {"weight": 0} if turn.get("weight") == 0 else plain
