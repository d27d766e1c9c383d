"""Cutting a conversation into rows by replaying the runner's context policy."""

from collections import Counter
from collections.abc import Iterator

from python_vibe.formats.context import ContextError, CountTokens, clip, condense, prompt_budget, size
from python_vibe.formats.prompt import Turn

# Tokens below which a shortened request no longer says what to do.
SHORTEST_TURN = 24
PAST_THE_LIMIT = "longer than max_length"


def is_target(turn: Turn) -> bool:
    return turn["role"] == "assistant" and turn.get("weight") != 0


def windows(turns: list[Turn], limit: int, count: CountTokens, no_loss: Counter[str]) -> Iterator[list[Turn]]:
    """Rows of at most `limit` tokens, which together supervise each target once.

    A row ends where a runner with a context of `limit` tokens would condense. The next starts from what it would keep.
    """
    if size(turns, count) <= limit:
        yield from row_of(turns)
        return
    context: list[Turn] = []
    for turn in turns:
        if turn["role"] == "assistant":
            fitted, whole = _prompt_for(turn, context, limit, count)
            if fitted is not context:
                yield from row_of(context)
                context = [as_context(earlier) for earlier in fitted]
            if is_target(turn) and not whole:
                no_loss[PAST_THE_LIMIT] += 1
                turn = as_context(turn)
        context.append(turn)
    yield from row_of(context)


def _prompt_for(reply: Turn, context: list[Turn], limit: int, count: CountTokens) -> tuple[list[Turn], bool]:
    """What precedes a reply, and whether the whole reply fits after it. A long target takes room from its prompt."""
    usual = prompt_budget(limit)
    room = limit - size([reply], count)
    if is_target(reply) and room < usual and (fitted := _fit(context, room, count)):
        return fitted, True
    fitted = _fit(context, usual, count)
    return fitted or context, bool(fitted) and room >= usual


def _fit(context: list[Turn], budget: int, count: CountTokens) -> list[Turn] | None:
    """Where the runner would refuse an overlong request or result, shorten that too."""
    try:
        return condense(context, budget, count)
    except ContextError:
        share = (budget - size(context[:1], count) * (context[0]["role"] == "system")) // 3
    if share < SHORTEST_TURN:
        return None
    clipped = [
        turn if turn["role"] == "system" else turn | {"content": clip(turn["content"], share, count)}
        for turn in context
    ]
    try:
        return condense(clipped, budget, count)
    except ContextError:
        return None


def as_context(turn: Turn) -> Turn:
    return turn | {"weight": 0} if turn["role"] == "assistant" else turn


def row_of(turns: list[Turn]) -> Iterator[list[Turn]]:
    """The turns up to the last target, if there is one."""
    if targets := [index for index, turn in enumerate(turns) if is_target(turn)]:
        yield turns[: targets[-1] + 1]
